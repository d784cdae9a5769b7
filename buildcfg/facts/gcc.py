"""The GCC release whose runtime libraries first have a symbol version."""

from buildcfg.facts.tables import Version

# From "ABI Policy and Guidelines" in the libstdc++ manual: each major release of GCC, with the
# last number of its newest GLIBCXX_3.4.N and CXXABI_1.3.N.
_NEWEST = {
    4: (20, 8),
    5: (21, 9),
    6: (22, 10),
    7: (24, 11),
    8: (25, 11),
    9: (28, 12),
    11: (29, 13),
    12: (30, 13),
    13: (32, 14),
    14: (33, 15),
    15: (34, 15),
}


def first_gcc_with(family: str, version: Version) -> int:
    """The major release. For a version past the table, the earliest that can have it."""
    if family == "GCC":
        return version[0]
    column, last = ("GLIBCXX", "CXXABI").index(family), (*version, 0, 0)[2]
    fitting = (major for major, newest in _NEWEST.items() if newest[column] >= last)
    return next(fitting, max(_NEWEST) + 1)
