"""What the name of an undefined symbol says about why it is undefined."""

import re
from typing import NamedTuple

from buildcfg.facts.cxx import demangle, is_device_link_symbol, string_abi
from buildcfg.facts.drivers import branches
from buildcfg.facts.symbols import drivers_exporting, library_of
from buildcfg.vendors import blas


class Cause(NamedTuple):
    text: str
    fix: str
    rule: str = "unresolved-symbol"


def is_from_linker(context: str) -> bool:
    # lld and mold use the loader's words.
    return bool(re.search(r"referenceto|ld:error:undefined", context))


def cause_of(symbol: str, context: str = "") -> Cause | None:
    """None if the name tells no more than its message. `context` is that of its `Sighting`."""
    name = demangle(symbol)
    if re.search(r"nvlink\w+:Undefined", context):
        return _NO_DEVICE_FUNCTION
    if "GLIBC_PRIVATE" in context:
        return _TWO_GLIBCS
    if is_device_link_symbol(name):
        return _NO_DEVICE_LINK
    if re.search(r"@+(GLIBC|GLIBCXX|CXXABI)_\d", name):
        return _NEWER_SYSTEM
    if (function := re.match(r"(\w+)\(", name)) and _of_c_name(function[1], at_link=False):
        return _NO_EXTERN_C
    return _of_c_name(name.partition("@")[0], is_from_linker(context)) or _of_cxx_name(name)


def _of_c_name(name: str, at_link: bool) -> Cause | None:
    if not re.fullmatch(r"\w+", name):
        return None
    for pattern, cause in _BY_PATTERN.items():
        if re.fullmatch(pattern, name):
            return cause
    if not library_of(name):
        return None
    if at_link:
        return _DRIVER_NOT_LINKED._replace(rule="stub-rpath")
    # No driver is too old for a call that all of them have.
    drivers = drivers_exporting(name)
    is_in_all = drivers and drivers.open_from and drivers.open_from <= branches()[0].first_release
    return _DRIVER_NOT_LINKED if is_in_all else None


def _of_cxx_name(name: str) -> Cause | None:
    """A name that was cut off stays mangled, so each pattern also has that form."""
    owner = re.sub(r"^(vtable|typeinfo|typeinfo name|VTT) for ", "", name)
    if re.match(r"(\S+ )?(at|c10|c10d|caffe2|torch)::|_Z[A-Z]*(2at|3c10|4c10d|5torch)\d", owner):
        return _OTHER_PYTORCH
    if re.match(r"(std|__cxxabiv1)::|operator (new|delete)", owner):
        return _CXX_LIBRARY
    if string_abi(name) or "__cxx11" in name:
        return _CXX_ABI
    return None


_NO_DEVICE_LINK = Cause(
    "CUDA code was compiled as separable (nvcc -rdc=true or -dc), and the device link that must "
    "follow was left out.",
    "Link with nvcc, or add the object that `nvcc -dlink` makes. In CMake, set "
    "CUDA_RESOLVE_DEVICE_SYMBOLS on the target.",
)
_NO_DEVICE_FUNCTION = Cause(
    "Device code calls a function that no input of the device link defines for this GPU.",
    "Give the device link the object or static library that has it, compiled with -rdc=true for "
    "the same GPUs. CUDA calls made from a kernel need -lcudadevrt.",
)
_TWO_GLIBCS = Cause(
    "Parts of two different glibc releases were loaded together.",
    "Take the folder with the second glibc off LD_LIBRARY_PATH, the run path or the link line.",
    "symbol-version",
)
_NEWER_SYSTEM = Cause(
    "A library on the link line was built for a newer glibc or libstdc++ than the linker found.",
    "Link with a compiler and sysroot at least as new as that library's, or use an older build "
    "of the library.",
    "symbol-version",
)
_NO_EXTERN_C = Cause(
    'A C function was declared in C++ without extern "C", so the file asks for a C++ name that '
    "no library has.",
    'Put the header that declares it inside extern "C" { ... }, and rebuild.',
)
_DRIVER_NOT_LINKED = Cause(
    "The file calls the NVIDIA driver, but is not linked to the driver's library.",
    "Link it with -lcuda, or -lnvidia-ml for NVML, and -L<toolkit>/lib64/stubs. Building with "
    "`buildcfg gen` or `buildcfg run` supplies the stubs.",
)
_OTHER_PYTORCH = Cause(
    "The file was built against another PyTorch than the one that it is used with. PyTorch's "
    "C++ names change between releases, and with the C++ ABI that it was built for.",
    "Install the build of this extension that is made for your PyTorch, or rebuild it with "
    "`pip install --no-build-isolation --no-cache-dir`. When linking, also check that the "
    "PyTorch libraries are on the link line.",
)
_CXX_LIBRARY = Cause(
    "The symbol belongs to the C++ standard library. That library is not linked, or is older "
    "than the compiler that built the file, or is libstdc++ in place of libc++.",
    "Link with the C++ compiler that built the code, not with gcc or cc, and run with a C++ "
    "library at least as new as that compiler.",
)
_CXX_ABI = Cause(
    "The name holds a standard type that each C++ ABI spells differently. If the library that "
    "should define it is linked, the two sides were built for different ABIs.",
    "Build both sides with the same value of _GLIBCXX_USE_CXX11_ABI and the same C++ library.",
)

_BLAS_CALL = (
    rf"{blas.CALL}|clapack_\w+|(scipy_)?(i[sdcz]amax|xerbla|lsame|ilaenv|[sdcz]{{1,2}}"
    r"(copy|swap|asum|nrm2|scal|dot|rot[gm]?|(g[ebgt]|h[ebps]|s[ybpt]|t[rbpg]|p[obpt]|or|un|la|bd)"
    r"[a-z0-9]{1,3}))_(64_?)?"
)

_BY_PATTERN = {
    r"__gxx_personality_v0|__cxa_\w+": _CXX_LIBRARY,
    rf"(?=scipy_|\w+64_?$)(?:{_BLAS_CALL})": Cause(
        "This BLAS name has the prefix or suffix of a special build: 64_ for 64-bit integers, or "
        "scipy_ for the OpenBLAS in NumPy's and SciPy's wheels. No such BLAS is linked or loaded.",
        "Link the BLAS build whose headers the file was compiled with, or rebuild the file for "
        "the BLAS that you have.",
    ),
    _BLAS_CALL: Cause(
        "The file calls BLAS or LAPACK, and no library with that routine is linked. Some BLAS "
        "builds lack the CBLAS, LAPACK or LAPACKE part.",
        "Add the BLAS, such as -lopenblas, after the objects on the link line, or build with "
        "`buildcfg gen --blas VENDOR`.",
    ),
    r"(mkl|MKL)_\w+|(vsl|Dfti)[A-Za-z]\w+": Cause(
        "The file calls MKL, and one of MKL's layers is not linked or is of another release.",
        "Link libmkl_rt, or all three layers of one release; `buildcfg gen --blas mkl` does so.",
        "mkl-layers",
    ),
    r"iJIT_\w+": Cause(
        "The file expects Intel's profiling calls from MKL's packages, which have not supplied "
        "them since 2024.1.",
        "Install mkl<2024.1, or a newer build of the file's package.",
    ),
    r"_?_kmpc?_\w+": Cause(
        "The file was compiled for LLVM's or Intel's OpenMP runtime. That runtime is not linked, "
        "or is too old; GNU's libgomp does not have this call.",
        "Link with the compiler that built the file, and pass it -fopenmp (-qopenmp for Intel's).",
    ),
    r"(GOMP|omp)_\w+": Cause(
        "The file uses OpenMP, and no OpenMP runtime is linked, or the one found is older than "
        "the compiler.",
        "Pass -fopenmp when linking as well as when compiling, and use that compiler's runtime.",
    ),
    r"_gfortran_\w+": Cause(
        "The file holds Fortran code, as a static LAPACK does, and gfortran's runtime is not "
        "linked or is of an older release.",
        "Add -lgfortran after that code on the link line, or link with gfortran.",
    ),
    r"_?Py(?!Init_)[A-Z_]\w+": Cause(
        "The symbol is Python's. The file was built for another version of Python than the one "
        "that loads it, or is used outside Python without being linked to libpython.",
        "Reinstall or rebuild it with the interpreter that will import it. To embed Python, link "
        "with the flags from `python3-config --ldflags --embed`.",
    ),
    r"_*(nccl|cudnn|cublas|cusparse|cusolver|cufft|curand|cupti|cuFile|nvrtc|nvJitLink)[A-Z]\w+": (
        Cause(
            "The symbol is from one of NVIDIA's libraries. The copy that was found is older than "
            "the one that the file was built with, or the library is not linked at all.",
            "Upgrade that library. If pip or conda installed a newer one, take the system's CUDA "
            "off LD_LIBRARY_PATH, so that it does not win.",
        )
    ),
    r"(__)?cuda[A-Z]\w+": Cause(
        "The CUDA runtime is not linked, or is older than the toolkit that built the file.",
        "Link the runtime (-lcudart) after the file, from a toolkit at least as new as its own.",
        "toolkit-mismatch",
    ),
}
