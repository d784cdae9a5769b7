"""Files of one package that are builds of one thing, of which the package loads one."""

import re
from collections import defaultdict
from collections.abc import Iterable

from buildcfg.loader import File
from buildcfg.loader.python import module_name

# Words that say which hardware or which MPI a build is for.
_VARIANT = re.compile(
    r"(?<=[_./-])(?:"
    r"cpu|gpu|(?:cuda|cu|rocm|hip|xpu|sycl)(?:_?v?\d+(?:[._]\d+)?)?|nocublaslt|vulkan|opencl"
    r"|(?:no)?avx(?:2|512\w*?|vnni)?|spr|amx|fma|sse\d*|sve\d?|neon|x86[_-]64[_-]v\d|generic"
    r"|sandybridge|haswell|skylakex?|icelake|alderlake|sapphirerapids|zen\d?"
    r"|mpich|openmpi|impi|mpiabi"
    r")(?=[_./-])",
    re.IGNORECASE,
)


def without_variant(path: str) -> str:
    """`libx.so` for `libx_cuda124.so`, and `lib/libx.so` for `lib/cu12/libx.so`."""
    return re.sub(r"[_./-]\0", "", _VARIANT.sub("\0", path))


def families(files: Iterable[File]) -> list[list[File]]:
    """Among one package's files. Names suggest a family, and what the files export confirms it."""
    named: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if file.binary.kind == "library":
            # torchcodec has one build for each release of FFmpeg, as `libx4.so` to `libx8.so`.
            name = re.sub(r"\d+(?=\.so$)", "", without_variant(file.location))
            named[name].append(file)
    found = []
    for first, *others in (group for group in named.values() if len(group) > 1):
        group = [first, *others]
        linked = {name for file in group for name in file.binary.needed}
        members = [file for file in group if any(_are_alike(file, each) for each in group)]
        if members and not any(file.library_name in linked for file in members):
            found.append(members)
    return found


def _are_alike(one: File, other: File) -> bool:
    if one is other:
        return False
    # An extension module may export nothing but its own name.
    are_modules = module_name(one) and module_name(other)
    if are_modules and without_variant(one.location) == without_variant(other.location):
        return True
    exports, others = set(one.binary.exports), set(other.binary.exports)
    return 2 * len(exports & others) > min(len(exports), len(others))
