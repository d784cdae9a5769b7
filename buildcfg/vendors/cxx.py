"""The C++ standard library."""

from buildcfg.loader import File

_LOCALE_CLASSIC = "_ZNSt6locale7classicEv"


def exports_libstdcxx(file: File) -> bool:
    """Whether the file is libstdc++, or offers its static copy to the rest of the process."""
    return _LOCALE_CLASSIC in file.binary.exports
