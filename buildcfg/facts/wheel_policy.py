"""What a manylinux or musllinux wheel may take from the system, and who supplies the rest.

The first three tables follow manylinux-policy.json and musllinux-policy.json of auditwheel 6.8.2.
"""

import re

from buildcfg.facts.libraries import is_nvidias_own, stem
from buildcfg.facts.tables import Version

_ON_EVERY_SYSTEM = """
    libGL.so.1 libICE.so.6 libSM.so.6 libX11.so.6 libXext.so.6 libXrender.so.1 libanl.so.1
    libatomic.so.1 libc.so.6 libdl.so.2 libgcc_s.so.1 libglib-2.0.so.0 libgobject-2.0.so.0
    libgthread-2.0.so.0 libm.so.6 libnsl.so.1 libpthread.so.0 libresolv.so.2 librt.so.1
    libstdc++.so.6 libutil.so.1 libz.so.1
"""
# Each library, with the glibc of the first tag that allows it.
_LIBRARIES: dict[str, Version] = {
    **dict.fromkeys(_ON_EVERY_SYSTEM.split(), (2, 5)),
    "libexpat.so.1": (2, 12),
    "libmvec.so.1": (2, 24),
}
# The same for symbol versions, apart from the numbered ones of glibc, libstdc++ and libgcc_s.
_VERSIONS: dict[str, Version] = {
    **dict.fromkeys(["ZLIB_1.2.0", "ZLIB_1.2.0.2", "ZLIB_1.2.0.8", "ZLIB_1.2.2"], (2, 12)),
    **dict.fromkeys(["ZLIB_1.2.2.3", "ZLIB_1.2.2.4"], (2, 12)),
    **dict.fromkeys(["ZLIB_1.2.3.3", "ZLIB_1.2.3.4", "ZLIB_1.2.3.5"], (2, 17)),
    **dict.fromkeys(["ZLIB_1.2.5.1", "ZLIB_1.2.5.2", "CXXABI_TM_1"], (2, 17)),
    **dict.fromkeys(["LIBATOMIC_1.0", "LIBATOMIC_1.1", "LIBATOMIC_1.2"], (2, 24)),
    "CXXABI_FLOAT128": (2, 24),
    **dict.fromkeys(["ZLIB_1.2.7.1", "ZLIB_1.2.9"], (2, 27)),
    "GLIBC_ABI_DT_RELR": (2, 36),
    "ZLIB_1.2.12": (2, 37),
}
_ON_MUSL_SYSTEMS = ("libz.so.1",)

# Wheels leave these to the user on purpose: a process should hold one copy, or the copy must suit
# the machine's hardware or desktop, or its licence is not the wheel's.
_LEFT_TO_THE_USER = re.compile(
    r"lib(gomp|gfortran|quadmath|i?omp5?|tbb\w*|mkl_\w+|armpl\w*|amath|astring"
    r"|mpi\w*|ibverbs|rdmacm|mlx5|fabric|uc[mpst]|pmix|numa|hwloc"
    r"|nv(ToolsExt|infer\w*|onnxparser)|OpenCL|vulkan|ze_loader|(amd)?hip\w+|roc\w+|sycl"
    r"|python3[.\w]*|torch\w*|c10\w*|tensorflow_\w+|av(codec|device|filter|format|util)|sw(resample|scale)"
    r"|xcb[\w-]*|xkbcommon[\w-]*|wayland-\w+|EGL|OpenGL|GLX|drm|gbm)"
)

# Libraries, and the packages that supply them under a name that does not say so.
_SUPPLIERS = {
    r"libcudart": r"nvidia-cuda-runtime.*",
    r"libnvToolsExt": r"nvidia-nvtx.*",
    r"lib(c10\w*|caffe2\w*|shm|gomp)": r"torch",
    r"lib(arrow\w*|parquet)": r"pyarrow",
    r"libmpi\w*": r"mpich|openmpi|impi-rt",
    r"libuc[mpst]": r"libucx.*",
    r"libhwloc": r"tcmlib",
    r"lib(iomp5|imf|svml|irng|intlc|sycl|ur_\w+)": r"intel-.*|dpcpp-.*|mkl.*",
    r"libnv(infer|onnxparser)\w*": r"tensorrt.*",
}
# These install NVIDIA's libraries through their own requirements.
_BRING_CUDA = re.compile(r"torch|cuda-toolkit|jax-cuda\d+-plugin")

# Common requirements that offer no shared library to other packages.
SUPPLY_NOTHING = frozenset(
    {"numpy", "scipy", "pandas", "pillow", "matplotlib", "cffi", "pyyaml", "requests", "tqdm"}
    | {"packaging", "setuptools", "six", "typing-extensions", "click"}
)


def allows_library(name: str, glibc: Version | None) -> bool:
    """Under a manylinux tag for this glibc or, with None, under a musllinux tag."""
    if glibc is None:
        return name in _ON_MUSL_SYSTEMS
    return name.startswith("ld-linux") or _LIBRARIES.get(name, (3,)) <= glibc


def allows_version(name: str, glibc: Version, machine: str) -> bool:
    """Numbered versions of glibc, libstdc++ and libgcc_s are for `runtime_versions_beside`."""
    if not re.match(r"ZLIB_|LIBATOMIC_|(GLIBC|GLIBCXX|CXXABI|GCC)_\D", name):
        return True
    if (name, machine) == ("LIBATOMIC_1.0", "aarch64"):
        return True
    return _VERSIONS.get(name, (3,)) <= glibc


def is_left_to_the_user(library: str) -> bool:
    return is_nvidias_own(library) or bool(_LEFT_TO_THE_USER.fullmatch(stem(library)))


def is_of_a_framework(library: str) -> bool:
    """Whether it comes with PyTorch or TensorFlow, for which other packages ship operators."""
    return bool(
        re.fullmatch(r"lib(torch(_cpu|_cuda|_python)?|c10\w*|tensorflow_\w+)", stem(library))
    )


def supplies(package: str, library: str) -> bool:
    """Whether a package, by its normalised name, is known or named as the home of a library."""
    name = stem(library)
    if any(re.fullmatch(of, name) and re.fullmatch(by, package) for of, by in _SUPPLIERS.items()):
        return True
    if _BRING_CUDA.fullmatch(package) and is_nvidias_own(library):
        return True
    # nvidia-cublas-cu12 has libcublasLt.so.12, and mkl has libmkl_rt.so.2.
    own = name.lower().removeprefix("lib").replace("_", "-")
    words = [word.removeprefix("lib") for word in package.split("-")]
    return any(own == word or (len(word) > 2 and own.startswith(word)) for word in words)
