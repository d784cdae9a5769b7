from buildcfg.loader import File
from buildcfg.loader.libc import GLIBC_INTERPRETERS, needs_glibc, needs_musl
from buildcfg.needs import starting
from buildcfg.rules import (
    ALL_FILES,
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
NEEDS_MUSL = Kind(
    "needs-musl",
    "is built for musl, the C library of Alpine Linux, not for glibc",
    "Build it on a system with glibc, or link it statically if it is a program.",
    "Use a build for glibc, such as a manylinux wheel.",
)
NEEDS_GLIBC = Kind(
    "needs-glibc",
    "is built for glibc, not for musl",
    "Build it with the musl toolchain too.",
    "Use a build for musl, such as a musllinux wheel, or an image that has glibc.",
)
NOT_GLIBC = Kind("not-glibc", "files built for musl ({files}); only glibc's loader is modelled")
_INTERPRETER = "names {interpreter} as its loader (PT_INTERP), "
_PATCH = "run `patchelf --set-interpreter {usual}` on it."
MISSING_INTERPRETER = Kind(
    "missing-interpreter",
    _INTERPRETER + "which this machine does not have",
    user_fix="Install that loader or a build for this system. If the path is only unusual, "
    + _PATCH,
)
OWN_INTERPRETER = Kind(
    "own-interpreter",
    _INTERPRETER + "and starts only on machines that have that file",
    "Link it without -Wl,--dynamic-linker, or " + _PATCH,
    "Use another build, or " + _PATCH,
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
    files = [
        file
        for file in context.artifact.given
        if file.binary.is_linked and file.binary.machine in ([arch] if arch else _SUPPORTED)
    ]
    yield from _c_library(files, context)
    for file in files if context.stage != "link-inputs" else ():
        if file.binary.interpreter and not needs_musl(file.binary):
            yield from _interpreter(file, context)


def _c_library(files: list[File], context: Context) -> Facts:
    artifact = context.artifact
    wrong = [file for file in files if _lacks_its_libc(file, context)]
    if any(needs_musl(file.binary) for file in artifact.files):
        wrong += [file for each in artifact.processes for file in starting.with_another_libc(each)]
    for file in wrong:
        yield (NEEDS_MUSL if needs_musl(file.binary) else NEEDS_GLIBC).error(file)
    if musl := [file.path for file in files if needs_musl(file.binary) and file not in wrong]:
        yield NOT_GLIBC.undecided(ALL_FILES, files=musl)


def _lacks_its_libc(file: File, context: Context) -> bool:
    artifact, binary = context.artifact, file.binary
    if not starting.is_whole_system(artifact):
        # A wheel's tag is for package-claim to judge.
        is_conda = file.package and file.package.kind == "conda"
        return bool(context.target.glibc or is_conda) and needs_musl(binary)
    if not needs_musl(binary):
        lacks_glibc = needs_glibc(binary) and not starting.has_glibc(artifact)
        return lacks_glibc and starting.has_musl(artifact, binary.machine)
    if binary.interpreter:
        return not starting.find_interpreter(file, artifact)
    return not starting.has_musl(artifact, binary.machine)


def _interpreter(program: File, context: Context) -> Facts:
    if starting.has_usual_interpreter(program) and not starting.has_glibc(context.artifact):
        # A system with no glibc at all is reported as that.
        return
    named = {
        "interpreter": program.binary.interpreter,
        "usual": GLIBC_INTERPRETERS[program.binary.machine],
    }
    found = starting.find_interpreter(program, context.artifact)
    if starting.is_whole_system(context.artifact):
        if not found:
            yield MISSING_INTERPRETER.error(program, **named)
    elif not found:
        yield OWN_INTERPRETER.error(program, **named)
    elif not found.package:
        # Nix and Homebrew do this, and install the loader on every machine.
        is_promised = context.target.glibc and context.stage != "running"
        yield OWN_INTERPRETER.fact("warning" if is_promised else "note", program, **named)


RULE = Rule(
    id="machine",
    stages=BUILDING | LINK_INPUTS | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="A file for another CPU, C library or loader",
    explanation="A cross build can pick up the builder's own libraries or tools. The loader "
    "passes over a library for another CPU, so the error often says that the file does not exist. "
    "So does the error of a program whose loader, the file named in its PT_INTERP, is absent. "
    "Files built for musl and for glibc, the two C libraries of Linux, do not load together, and "
    "where musl is what was meant they are reported as not checked.",
    builder_fix="Rebuild it for the profile's CPU, or correct system.arch.",
    user_fix="Use a build for this machine's CPU.",
    check=check,
    symptoms=(
        Symptom(
            r"Exec format error|wrong ELF class|skipping incompatible|file in wrong format",
            "The file is built for another CPU.",
            "OSError: libfoo.so: wrong ELF class: ELFCLASS32",
        ),
    ),
)
