from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom

_FIRST_GLIBC_TO_REFUSE = (2, 41)

REQUESTED = Kind(
    "requested", "asks for an executable stack, which dlopen refuses from glibc 2.41 on"
)
NO_STACK_NOTE = Kind(
    "no-stack-note",
    "has no .note.GNU-stack[ in {members}], so what links it gets an executable stack",
    "Assemble with -Wa,--noexecstack, or link with -Wl,-z,noexecstack.",
    varies=("members",),
)


def check(context: Context) -> Facts:
    glibc, report = context.target.glibc, REQUESTED.error
    if context.stage == "running" and not glibc:
        report = REQUESTED.undecided
    is_older = glibc and glibc < _FIRST_GLIBC_TO_REFUSE
    if context.stage == "running" and context.target.is_one_machine and is_older:
        return
    for file in context.artifact.files:
        if file.binary.kind == "library" and file.binary.executable_stack:
            yield report(file)
        elif (members := file.binary.features.get("no-stack-note")) is not None:
            yield NO_STACK_NOTE.warning(file, members=members)


RULE = Rule(
    id="exec-stack",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="A library that asks for an executable stack",
    explanation="One assembly file without a stack note marks the whole library. Older glibc "
    "obliged; from 2.41 dlopen fails, so files that worked for years stop loading. A profile's "
    "glibc is a floor, so such a system is always in it.",
    builder_fix="Link with -Wl,-z,noexecstack, as the flags from `buildcfg gen` do.",
    user_fix="Use a newer release of the package, or run `patchelf --clear-execstack` on the file.",
    check=check,
    symptoms=(
        Symptom(
            r"cannot enable executable stack as shared object requires",
            "The library asks for an executable stack, and this glibc is 2.41 or later.",
            "libtorch_cpu.so: cannot enable executable stack as shared object requires",
        ),
    ),
)
