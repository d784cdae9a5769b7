"""What a C++ symbol's name says about how its file was built."""

import re
from collections.abc import Iterator
from typing import Literal

Abi = Literal["old", "new", "libc++"]
"""libstdc++ with _GLIBCXX_USE_CXX11_ABI at 0 or at 1, or LLVM's library."""

ABI_PHRASES: dict[Abi, str] = {
    "old": "libstdc++'s old ABI (_GLIBCXX_USE_CXX11_ABI=0)",
    "new": "libstdc++'s new ABI (_GLIBCXX_USE_CXX11_ABI=1)",
    "libc++": "libc++",
}

_SIGNS: dict[Abi, tuple[bytes, ...]] = {
    "old": (b"_ZNSs", b"_ZNKSs", b"RKSs"),
    "new": (b"cxx11",),
    "libc++": (b"St3__1",),
}
_LONGEST, _MOST_REFERENCES = 2000, 32
_TAG = "B5cxx11"
# How each of libstdc++'s ABIs mangles std::string.
_STRINGS: dict[Abi, str] = {
    "new": "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
    "old": "Ss",
}
_LIBCXX = re.compile(r"std::__1::")
_NEW = re.compile(r"__cxx11::|\[abi:cxx11\]")
_OLD = re.compile(r"\bstd::(string|basic_string|list|basic_[io]?stringstream)\b")


def demangle(name: str) -> str:
    """The name as C++ spells it. Any other name, or a huge one, is returned as it is."""
    if not name.startswith("_Z") or not name.isascii():
        return name
    # Each reference back to an earlier part can double the result, and the parser recurses.
    if len(name) > _LONGEST or len(re.findall(r"[ST][0-9A-Z]*_", name)) > _MOST_REFERENCES:
        return name
    import pydemumble

    return str(pydemumble.demangle(name)) or name


def string_abi(name: str) -> Abi | None:
    """The ABI that a symbol, mangled or not, shows through the standard types in it."""
    spelled = demangle(name)
    if _LIBCXX.search(spelled):
        return "libc++"
    if _NEW.search(spelled):
        return "new"
    return "old" if _OLD.search(spelled) else None


def abis_in(names: bytes) -> frozenset[Abi]:
    """The ABIs that a table of mangled names shows."""
    return frozenset(abi for abi, signs in _SIGNS.items() if any(sign in names for sign in signs))


def twins(name: str) -> Iterator[tuple[Abi, str]]:
    """How libstdc++'s other ABI would probably mangle the same declaration.

    A name that mentions several standard types is not guessed right, as it refers back to them.
    """
    # The new ABI tags a function that shows it only in its result.
    untagged = name.replace(_TAG, "")
    end = _end_of_name(untagged)
    own = next((spelling for spelling in _STRINGS.values() if spelling in untagged[end:]), "")
    for abi, spelling in _STRINGS.items():
        head, tail = untagged[:end], untagged[end:]
        tag = _TAG if abi == "new" and not own else ""
        twin = head + tag + (tail.replace(own, spelling, 1) if own else tail)
        if end and twin != name:
            yield abi, twin


def _end_of_name(name: str) -> int:
    """Where the namespaces and the name end, and the parameters or a template's arguments begin."""
    start = re.match(r"_Z(NK?)?(?=\d)", name)
    at = start.end() if start else 0
    while start and (length := re.match(r"\d{1,4}", name[at : at + 4])):
        at += length.end() + int(length[0])
        if not start[1]:
            break
    return at


def is_device_link_symbol(name: str) -> bool:
    """Code from `nvcc -rdc=true` imports such a symbol, and only the device link defines it."""
    return name.startswith("__cudaRegisterLinkedBinary")
