"""What a file needs before any library is searched for: its loader and its C library."""

from collections.abc import Iterator

from buildcfg.loader import File, Process
from buildcfg.loader.libc import GLIBC_INTERPRETERS, is_system_path, needs_glibc, needs_musl
from buildcfg.needs.artifact import Artifact


def find_interpreter(program: File, artifact: Artifact) -> File | None:
    """The loader that a program names. A package's is looked for on disk only on a machine."""
    named = [program.binary.interpreter or ""]
    paths = artifact.loader.run_path(program, program.location, named)
    return next(filter(None, map(artifact.tree.find, paths)), None)


def has_usual_interpreter(program: File) -> bool:
    return program.binary.interpreter == GLIBC_INTERPRETERS.get(program.binary.machine)


def has_musl(artifact: Artifact, arch: str) -> bool:
    return artifact.tree.resolve(f"/lib/ld-musl-{arch}.so.1") is not None


def is_whole_system(artifact: Artifact) -> bool:
    """Whether the files lie in a machine or an image, whose own loaders then decide."""
    return artifact.loader.environment.is_machine


def has_glibc(artifact: Artifact) -> bool:
    return is_whole_system(artifact) and bool(artifact.loader.environment.systems.glibc)


def with_another_libc(process: Process) -> Iterator[File]:
    """The files that were built for the other C library than the one that starts the process."""
    first = (process.interpreter or process.root).binary
    if needs_musl(first):
        yield from (file for file in process.files if needs_glibc(file.binary))
    elif needs_glibc(first):
        yield from (file for file in process.files if needs_musl(file.binary))


def stray_libc(process: Process) -> tuple[File, str] | None:
    """A libc.so.6 that a program gets in place of its loader's own, and what leads to it."""
    links = process.loaded[0].links if has_usual_interpreter(process.root) else ()
    for link in links:
        is_diverted = link.found_by.kind in ("rpath", "runpath", "library-path")
        if (
            link.name == "libc.so.6"
            and link.file
            and is_diverted
            and not is_system_path(link.file.location)
        ):
            return link.file, str(link.found_by)
    return None
