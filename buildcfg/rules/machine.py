from buildcfg.rules import (
    BUILDING,
    LINK_INPUTS,
    MACHINE,
    RUNNING,
    Context,
    Facts,
    Harm,
    Kind,
    Rule,
    Symptom,
    unset,
)

_SUPPORTED = ("x86_64", "aarch64")

OTHER_ARCH = Kind(
    "other-arch", "is built for {built_for}, not {arch}", user_fix="Use a build for {arch}."
)
OTHER_HOST = Kind(
    "other-host", "is {arch}, but the profile is for {promised}", "", OTHER_ARCH.user_fix
)
_ANOTHER_WAY = "Check it another way, or leave it out."
UNSUPPORTED = Kind(
    "unsupported",
    "is built for {built_for}, which buildcfg does not check",
    _ANOTHER_WAY,
    _ANOTHER_WAY,
)


def check(context: Context) -> Facts:
    arch, promised = context.target.arch, context.profile.arch
    if not arch:
        yield unset("system.arch")
    if promised and promised != arch:
        yield OTHER_HOST.error(MACHINE, arch=arch, promised=promised)
    for file in context.artifact.given:
        built_for = file.binary.machine
        if built_for and arch and built_for != arch:
            yield OTHER_ARCH.error(file, built_for=built_for, arch=arch)
        elif built_for and built_for not in _SUPPORTED:
            yield UNSUPPORTED.warning(file, built_for=built_for)
            yield UNSUPPORTED.undecided(file, built_for=built_for)


RULE = Rule(
    id="machine",
    stages=BUILDING | LINK_INPUTS | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="A file for another CPU",
    explanation="A cross build can pick up the builder's own libraries or tools. The loader "
    "passes over a library for another CPU, so the error often says that the file does not exist. "
    "Instructions within one architecture, such as those of -march=native, leave no trace.",
    builder_fix="Rebuild it for the profile's CPU, or correct system.arch.",
    user_fix="Use a build for this machine's CPU.",
    check=check,
    symptoms=(
        Symptom(
            r"Exec format error|wrong ELF class|skipping incompatible|file in wrong format",
            "The file is built for another CPU.",
            "OSError: libfoo.so: wrong ELF class: ELFCLASS32",
        ),
        Symptom(
            r"Illegal instruction|\bSIGILL\b",
            "The code was tuned for the builder's CPU, as by -march=native or GGML_NATIVE.",
            "Illegal instruction (core dumped)",
        ),
    ),
)
