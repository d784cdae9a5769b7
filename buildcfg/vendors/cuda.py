"""CUDA: how a file uses the toolkit and the driver, and how to tell the driver's own files."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildcfg.facts.libraries import driver_library, stem
from buildcfg.facts.symbols import LIBCUDA, drivers_exporting, library_of
from buildcfg.facts.tables import Version
from buildcfg.facts.toolkits import release_span, releases_with_library, toolkits
from buildcfg.loader import File


class Runtime(NamedTuple):
    """A sign of a toolkit in a file, and the releases that it may be."""

    source: str
    """The library that the file needs, or the part of the file that shows it."""
    releases: tuple[Version, ...]

    @property
    def release(self) -> str:
        return release_span(self.releases)


class CudaUse(NamedTuple):
    driver_needed: tuple[str, ...]
    driver_opened: tuple[str, ...]
    """Driver libraries that the file only names, and so probably opens at run time."""
    driver_imports: tuple[str, ...]
    runtimes: tuple[Runtime, ...]
    static_runtime: bool
    built_with: Version | None
    """The newest toolkit that made any of its device code."""
    uses_cuda: bool

    @property
    def driver_libraries(self) -> dict[str, list[str]]:
        """By stem, those that the file cannot load without, each with what it imports of them."""
        needed: dict[str, list[str]] = {stem(name): [] for name in self.driver_needed}
        for name in self.driver_imports:
            needed.setdefault(stem(str(library_of(name))), []).append(name)
        return needed


def cuda_use(file: File, libraries: Sequence[File]) -> CudaUse:
    """`libraries` are those of its DT_NEEDED entries that were found."""
    binary = file.binary
    needed = tuple(name for name in binary.needed if driver_library(name))
    named = (name for name in binary.marks.opens if name not in needed)
    opened = tuple(sorted(n for n in named if (known := driver_library(n)) and known.soname))
    imports = tuple(sorted(_driver_imports(file, libraries)))
    has_runtime = "cudart" in binary.marks.embedded
    built_with = max(binary.device_code.toolkits, default=None)
    runtimes = tuple(_runtimes(file, built_with))
    return CudaUse(
        driver_needed=needed,
        driver_opened=opened,
        driver_imports=imports,
        runtimes=runtimes,
        static_runtime=has_runtime and stem(file.library_name) != "libcudart",
        built_with=built_with,
        uses_cuda=bool(runtimes or has_runtime or binary.device_code.units)
        or any(map(_CUDA_LIBRARY.match, binary.needed))
        or LIBCUDA in map(library_of, imports)
        or bool(binary.imports_matching(r"cuda[A-Z]\w+")),
    )


_CUDA_LIBRARY = re.compile(
    r"libcu(da|dnn|blas|fft|file|rand|solver|sparse|tensor)|libn(ccl|vrtc|pp)"
)


def _driver_imports(file: File, libraries: Sequence[File]) -> Iterator[str]:
    """The imports that only the driver can supply, known to the tables or not."""
    binary = file.binary
    own = [library for library in libraries if not is_driver_copy(library)]
    linked = set(map(stem, binary.needed))
    expects_libcuda = "libcuda" in linked or "lazy" in binary.notes or not binary.is_linked
    for name in binary.imports_matching(r"(?:cu|nvml)\w+"):
        if not (library := library_of(name)):
            continue
        is_known = drivers_exporting(name) is not None
        # A dlopen wrapper may supply the name; but with the driver linked too, either might win.
        if any(name in each.binary.exports for each in own) and not (
            is_known and stem(library) in linked
        ):
            continue
        # cuFile's functions look like the driver's but are the toolkit's.
        if is_known or library != LIBCUDA or (expects_libcuda and not name.startswith("cuFile")):
            yield name


def _runtimes(file: File, built_with: Version | None) -> Iterator[Runtime]:
    binary, found = file.binary, []
    if binary.marks.cudart_version:
        is_itself = stem(file.library_name) == "libcudart"
        source = "the runtime library" if is_itself else "static runtime"
        found.append(Runtime(source, (binary.marks.cudart_version,)))
    elif "cudart" in binary.marks.embedded and (own := releases_with_library(file.library_name)):
        found.append(Runtime("its own name", own))
    # libcudart first: it says the most.
    for name in sorted(binary.needed, key=lambda name: stem(name) != "libcudart"):
        if releases := releases_with_library(name):
            found.append(Runtime(name, (built_with,) if built_with in releases else releases))
    yield from found
    newest_major = max((runtime.releases[-1][0] for runtime in found), default=0)
    if built_with and (built_with[0] > newest_major or built_with > toolkits()[-1].version):
        yield Runtime("device code", (built_with,))


def is_driver_copy(file: File) -> bool:
    """A stub or a real library of the driver, whatever the file is called."""
    return file.binary.kind == "library" and driver_library(file.library_name) is not None


def is_stub(file: File) -> bool:
    """Real libcuda and NVML talk to the kernel module; their stubs have the same SONAME."""
    if not is_driver_copy(file) or stem(file.library_name) not in ("libcuda", "libnvidia-ml"):
        return False
    return not file.binary.marks.talks_to_kernel_driver


def nvrtc_parts(file: File) -> list[tuple[str, ...]]:
    """NVRTC opens its built-in functions by name, and compiles nothing without them."""
    if stem(file.library_name) not in ("libnvrtc", "libnvrtc.alt"):
        return []
    opens = sorted(file.binary.marks.opens)
    return [(name,) for name in opens if name.startswith("libnvrtc-builtins")]
