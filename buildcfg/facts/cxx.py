"""What a C++ symbol's name says about how its file was built."""

import re
from typing import Literal

Abi = Literal["old", "new", "libc++"]
"""libstdc++ with _GLIBCXX_USE_CXX11_ABI at 0 or at 1, or LLVM's library."""

ABI_PHRASES: dict[Abi, str] = {
    "old": "libstdc++'s old ABI (_GLIBCXX_USE_CXX11_ABI=0)",
    "new": "libstdc++'s new ABI (_GLIBCXX_USE_CXX11_ABI=1)",
    "libc++": "libc++",
}

_LIBCXX = re.compile(r"std::__1::")
_NEW = re.compile(r"__cxx11::|\[abi:cxx11\]")
_OLD = re.compile(r"\bstd::(string|basic_string|list|basic_[io]?stringstream)\b")


def demangle(name: str) -> str:
    """The name as C++ spells it. Any other name is returned as it is."""
    if not name.startswith("_Z") or not name.isascii():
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


def is_device_link_symbol(name: str) -> bool:
    """Code from `nvcc -rdc=true` imports such a symbol, and only the device link defines it."""
    return name.startswith("__cudaRegisterLinkedBinary")
