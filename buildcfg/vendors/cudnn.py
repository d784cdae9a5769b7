"""cuDNN, whose main library is a front for parts that it opens by name."""

import re

from buildcfg.facts.libraries import stem
from buildcfg.loader import File

# Some wheels of cuDNN 9 lack other engines that the library names, and work without them.
_NEEDED = re.compile(
    r"libcudnn_((ops|cnn|adv)(_infer|_train)?|graph|heuristic|engines_(pre|runtime_)compiled)"
)


def parts(file: File) -> list[tuple[str, ...]]:
    """Each part that this library of cuDNN cannot do without, under the names that it tries."""
    if not file.library_name.startswith("libcudnn"):
        return []
    # auditwheel gives a library the whole version as its SONAME.
    version = file.library_name.partition(".so")[2]
    major = ".".join(version.split(".")[:2])
    named = set(map(stem, file.binary.marks.opens))
    opened = named.difference(map(stem, (file.library_name, *file.binary.needed)))
    needed = sorted(filter(_NEEDED.fullmatch, opened))
    return [(f"{part}.so{major}", f"{part}.so{version}") for part in needed]
