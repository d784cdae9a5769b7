"""Files of one package that are builds of one thing, of which the package loads one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from buildcfg.facts.cpu_names import cpu_family
from buildcfg.loader import File
from buildcfg.loader.python import module_name

# Words that say which accelerator or which MPI a build is for.
_VARIANT = re.compile(
    r"(?<=[_./-])(?:"
    r"cpu|gpu|(?:cuda|cu|rocm|hip|xpu|sycl)(?:_?v?\d+(?:[._]\d+)?)?|nocublaslt|vulkan|opencl"
    r"|mpich|openmpi|impi|mpiabi"
    r")(?=[_./-])",
    re.IGNORECASE,
)


def _without_variant(path: str) -> str:
    """`libx.so` for `libx_cuda124.so`, and `lib/libx.so` for `lib/cu12/libx.so`."""
    return re.sub(r"[_./-]\0", "", _VARIANT.sub("\0", path))


def families(files: Iterable[File]) -> list[list[File]]:
    """Among one package's files. Names suggest a family, and what the files export confirms it."""
    named: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if file.binary.kind == "library":
            # torchcodec has one build for each release of FFmpeg, as `libx4.so` to `libx8.so`.
            named[re.sub(r"\d+(?=so$)", "", _family_name(file))].append(file)
    found = []
    for group in named.values():
        linked = {name for file in group for name in file.binary.needed}
        members = [file for file in group if any(_are_alike(file, each) for each in group)]
        if members and not any(file.library_name in linked for file in members):
            found.append(members)
    return found


def common_name(family: list[File]) -> str:
    """What the names of the members start with, as code that picks one would spell it."""
    names = [_without_variant(file.name).partition(".")[0] for file in family]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared).rstrip("-_0123456789")


def _family_name(file: File) -> str:
    return cpu_family(_without_variant(file.location))


def _are_alike(one: File, other: File) -> bool:
    if one is other:
        return False
    # An extension module may export nothing but its own name.
    are_modules = module_name(one) and module_name(other)
    if are_modules and _family_name(one) == _family_name(other):
        return True
    fewer, more = sorted(
        (one.binary.exports, other.binary.exports), key=lambda each: len(each.keys)
    )
    exports = set(fewer)
    return 2 * len(exports.intersection(more)) > len(exports)
