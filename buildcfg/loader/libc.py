"""Which C library a file was built for."""

import re
from functools import cache

from buildcfg.elf.records import Binary

GLIBC_INTERPRETERS = {
    "x86_64": "/lib64/ld-linux-x86-64.so.2",
    "aarch64": "/lib/ld-linux-aarch64.so.1",
}


@cache
def is_musl_libc(name: str) -> bool:
    """Alpine names it libc.musl-ARCH.so.1, and musl's own build plain libc.so."""
    return bool(re.fullmatch(r"(.*/)?(libc\.musl-|ld-musl-)\w+\.so\.1|libc\.so", name))


def needs_musl(binary: Binary) -> bool:
    if not any(map(is_musl_libc, (binary.interpreter or "", *binary.needed))):
        return False
    # Android's C library is named libc.so too, but it has symbol versions.
    return not any(need.version.startswith("LIBC") for need in binary.imports)


def needs_glibc(binary: Binary) -> bool:
    has_versions = any(need.version.startswith("GLIBC_") for need in binary.imports)
    return not needs_musl(binary) and (has_versions or "libc.so.6" in binary.needed)


def is_system_path(location: str) -> bool:
    """Whether a file lies where distributions keep their C library."""
    return bool(re.fullmatch(r"(/usr)?/lib(64)?(/[^/]*-linux-gnu)?/[^/]*", location))
