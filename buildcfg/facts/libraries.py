"""Libraries by name: the driver's own, and those that a Linux system supplies."""

import re
from functools import cache
from typing import NamedTuple

from buildcfg.facts.tables import Version, parse_version, read_table

CAPABILITIES = ("compute", "utility", "video", "graphics", "display", "ngx")

GLIBC_LIBRARIES = frozenset(
    {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"}
    | {"libresolv.so.2", "libmvec.so.1", "libanl.so.1"}
    | {"ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"}
)
_GCC_RUNTIME_STEMS = ("libstdc++", "libgcc_s", "libgfortran", "libquadmath", "libatomic")

# Versions that are no numbers, each with the glibc that first defined it.
GLIBC_ABI_VERSIONS = {"GLIBC_ABI_DT_RELR": (2, 36)}


def without_hash(name: str) -> str:
    """A library's name before auditwheel added one or more `-1a2b3c4d` to it."""
    return re.sub(r"(-[0-9a-f]{8})+(?=\.)", "", name)


@cache
def stem(name: str) -> str:
    """`libgomp` for `libgomp-a34b3233.so.1.0.0`, with or without a folder."""
    return re.sub(r"\.(so|a)(\..*)?$", "", without_hash(name.rpartition("/")[2]))


def is_system_library(name: str) -> bool:
    """One of glibc's, or of GCC's runtime."""
    return name in GLIBC_LIBRARIES or stem(name) in _GCC_RUNTIME_STEMS


@cache
def is_nvidias_own(name: str) -> bool:
    """A library of the toolkit or its companions, which comes built and linked as NVIDIA chose."""
    names = (
        r"libcu(dart|blas(Lt)?|dnn(_[a-z_]+)?|fftw?|file(_rdma)?|pti|rand|solver(Mg)?|sparse(Lt)?)"
        r"|libcutensor(Mg)?|libnccl|libnpp[a-z]+"
        r"|libcu(dss|statevec|tensornet|densitymat|blasmp|solverMp|fftMp)|libnvinfer\w*"
        r"|libnv(comp|jpeg2k|tiff|shmem_device)"
        r"|libnv(rtc(\.alt)?|JitLink|jpeg|blas|shmem_host|perf_(host|target)|fatbin|vm)"
    )
    return re.fullmatch(rf"({names})(_static\w*)?", stem(name)) is not None


# Found in the names of kernels from NVIDIA's static libraries, which pick their kernels by GPU.
NVIDIA_KERNEL = (
    r"^(kepler|maxwell|pascal|volta|turing|ampere)_\w*(gemm|cudnn)\w*_\d+x\d+|_xmma_"
    r"|^nvjet_|^[sdczh]gemm_(\w*sm\d\d_ldg|\d+x\d+x\d+_[NT]{2})|^_Z\d+gemmSN_"
    r"|^_ZN\d+(cublas\w*|cudnn|cusparse|cusolver|nvjpeg\w*|nvcomp|npp\w*)\d|cublas[A-Z]\w+Params"
)


class DriverLibrary(NamedTuple):
    stem: str
    soname: str
    capabilities: tuple[str, ...]
    """A container gets the library with any one of these."""
    packages: dict[str, str]
    """By distribution: ubuntu, debian, rhel. `<branch>` stands for the driver branch."""


@cache
def driver_libraries() -> dict[str, DriverLibrary]:
    return {
        row["stem"]: DriverLibrary(
            row["stem"],
            row["soname"],
            tuple(filter(None, row["capabilities"].split(","))),
            {name: row[name] for name in ("ubuntu", "debian", "rhel") if row[name]},
        )
        for row in read_table("driver_libraries")
    }


def driver_library(name: str) -> DriverLibrary | None:
    return driver_libraries().get(stem(name))


def glibc_of_manylinux(tag: str) -> Version | None:
    """The glibc that a wheel's platform tag promises to run on."""
    if match := re.match(r"manylinux_(\d+)_(\d+)_", tag):
        return int(match[1]), int(match[2])
    alias = tag.partition("_")[0]
    rows = read_table("manylinux")
    return next((parse_version(row["glibc"]) for row in rows if row["alias"] == alias), None)


@cache
def runtime_versions_beside(glibc: Version, arch: str) -> dict[str, Version]:
    """The GLIBC, GLIBCXX, CXXABI and GCC versions that any system with this glibc has."""
    rows = [row for row in read_table("manylinux") if row["arch"] == arch]
    older = [row for row in rows if parse_version(row["glibc"]) <= glibc] or rows[:1]
    names = ("GLIBCXX", "CXXABI", "GCC")
    stock = {name: parse_version(row[name]) for row in older[-1:] for name in names}
    return {"GLIBC": max([glibc, *(parse_version(row["glibc"]) for row in rows[:1])]), **stock}


@cache
def _glibc_symbols() -> frozenset[str]:
    return frozenset(row["symbol"] for row in read_table("glibc_symbols"))


# The standard library, the C++ ABI, the unwinder and libgcc's helpers.
_GCC_RUNTIME_SYMBOL = (
    r"_Z(T[VISTC]|Th.*?_|Tv.*?_n\d+_|GV|GTt)?(N?K?S[tabsiod]|N?K?\d+__(gnu_|cxxabi)|n[wa]|d[la])"
    r"|_ZT[IS]P?K?D?[a-z]$|__cxa_|__gxx_|_Unwind_|__dynamic_cast|__once_proxy|_gfortran_|__atomic_"
    r"|__gcc_|__\w+[a-z]{2}[234]$"
)


def is_system_symbol(name: str) -> bool:
    """Whether glibc or GCC's runtime could supply a symbol to a file that did not link them."""
    return bool(re.match(_GCC_RUNTIME_SYMBOL, name)) or name in _glibc_symbols()
