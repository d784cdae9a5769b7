from buildcfg.facts.cpus import LEVELS, NEAR_BASELINE, Cpu, level_features
from buildcfg.needs.cpu import Shortfall
from buildcfg.rules import (
    ALL_FILES,
    BUILDING,
    HIDDEN_CONTENT,
    LINK_INPUTS,
    MACHINE,
    RUNNING,
    Context,
    Fact,
    Facts,
    Harm,
    Kind,
    Rule,
    Symptom,
    unset,
)

_VARIES = ("features", "instruction", "place")
_SHOWN_BY = {
    "note": "its ISA property note says so, and glibc refuses to load it",
    "start-up": "its start-up code runs `{instruction}` at {place}",
    "throughout": "it is compiled for that throughout, as with `{instruction}` at {place}",
    "untested": "it has `{instruction}` at {place}, and never asks which CPU it runs on",
}
TOO_NEW = {
    name: Kind(
        name,
        "needs {needs_cpu} ({features}), which {cpu} lacks: " + evidence,
        "Build it for {cpu}, without -march=native or other flags for a newer CPU, as "
        "`buildcfg gen` does.[ Or use --cpu {suits}, if no machine is older.]",
        "Use a build for {cpu}, build the package on this machine, or use a newer CPU.",
        _VARIES,
    )
    for name, evidence in _SHOWN_BY.items()
}
UNSURE = Kind(
    "unsure",
    "holds code for {needs_cpu} (`{instruction}`[, {place}]), and the file does not show whether "
    "a test of the CPU comes first",
    varies=_VARIES,
)
_NOTHING = "Nothing needs to change."
PASSED_OVER = Kind(
    "alternative",
    "is for {needs_cpu}, and {cpu} gets another build of it",
    _NOTHING,
    _NOTHING,
    (*_VARIES, "needs_cpu"),
)
NEAR_BASELINE_ONLY = Kind(
    "near-baseline",
    "needs {features}, which only the earliest x86-64 CPUs lack",
    "Nothing, unless those matter: then build with -march=x86-64.",
    _NOTHING,
    _VARIES,
)
BEYOND_THE_RECORD = Kind(
    "beyond-the-record", "needs {features}, which a saved host does not record"
)
NOT_READ = Kind(
    "not-read", "aarch64 instructions are not read, so nothing shows that the files run on {cpu}"
)
OLDER_HOST = Kind(
    "older-host",
    "has an {cpu} CPU, which lacks {features} of the profile's {promised}",
    user_fix="Use a machine with a newer CPU, or a build for {cpu}.",
)


def check(context: Context) -> Facts:
    cpu, promised, artifact = context.target.cpu, context.profile.cpu, context.artifact
    if not cpu:
        yield unset("system.cpu")
        return
    if cpu.arch != "x86_64":
        if artifact.given:
            yield NOT_READ.undecided(ALL_FILES, cpu=cpu.name)
        return
    # Given files, their own code says what they need.
    if promised and not artifact.given and (lacking := promised.features - cpu.features):
        yield OLDER_HOST.error(
            MACHINE, cpu=cpu.name, promised=promised.name, features=sorted(lacking)
        )
    for file in artifact.given:
        if file.binary.hidden_content and not file.binary.is_linked:
            yield HIDDEN_CONTENT.undecided(file, reason=file.binary.hidden_content)
        elif file.binary.machine == "x86_64" and not file.binary.cpu:
            yield HIDDEN_CONTENT.undecided(file, reason="its instructions were not read")
    is_saved_host = context.target.is_one_machine and not context.host
    shortfalls = artifact.needs.cpu.shortfalls(cpu, () if context.host else NEAR_BASELINE)
    floor = artifact.needs.cpu.floor() if shortfalls else None
    for shortfall in shortfalls:
        yield _fact(shortfall, cpu, floor and floor.cpu and floor.cpu.name, is_saved_host)
    reported = {shortfall.file for shortfall in shortfalls}
    for shortfall in artifact.needs.cpu.shortfalls(cpu, taken_for_granted=()):
        if shortfall.needs and shortfall.file not in reported:
            yield NEAR_BASELINE_ONLY.note(shortfall.file, features=shortfall.features)


def _fact(shortfall: Shortfall, cpu: Cpu, suits: str | None, is_saved_host: bool) -> Fact:
    file, example = shortfall.file, shortfall.example
    features = shortfall.features
    evidence = {
        "cpu": cpu.name,
        "needs_cpu": shortfall.title,
        "features": features,
        "instruction": example and example.instruction,
        "place": example and example.place,
    }
    if shortfall.is_passed_over:
        return PASSED_OVER.note(file, **evidence)
    if not shortfall.shown_by:
        return UNSURE.undecided(file, **evidence)
    if is_saved_host and level_features(LEVELS[-1]).isdisjoint(features):
        return BEYOND_THE_RECORD.undecided(file, features=features)
    return TOO_NEW[shortfall.shown_by].error(file, suits=suits, **evidence)


RULE = Rule(
    id="cpu-level",
    stages=BUILDING | LINK_INPUTS | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="Code that always runs needs a newer CPU",
    explanation="-march=native lets the compiler use whatever the builder's CPU has, and the "
    "result dies on an older one. The rule reads x86-64 machine code. It counts a level in the "
    "ISA property note, instructions that start-up code gets to with no test on the way, code "
    "that is compiled for AVX throughout, and instructions in a file that has no way to ask about "
    "the CPU. Code that runs only after a test raises no alarm. Nor does a file that is named for "
    "a CPU, such as `_avx2`, where another build beside it suits the older one. SSE3 and "
    "cmpxchg16b, which only the earliest x86-64 CPUs lack, get a note under `x86-64`. Where the "
    "evidence is thin, as in most objects and archives with newer code, the check is undecided. "
    "It is always undecided on aarch64.",
    builder_fix="Set system.cpu and build with the flags from `buildcfg gen`, in place of "
    "-march=native.",
    user_fix="Use a build for an older CPU, or build the package on this machine.",
    check=check,
    symptoms=(
        Symptom(
            r"Illegal instruction|\bSIGILL\b",
            "The code was built for a newer CPU, as by -march=native or GGML_NATIVE.",
            "Illegal instruction (core dumped)",
        ),
        Symptom(
            r"CPU ISA level is lower than required|CPU does not support x86-64-v[234]",
            "The file is marked as needing a newer level of x86-64 than this CPU has.",
            "libfoo.so: CPU ISA level is lower than required",
        ),
    ),
)
