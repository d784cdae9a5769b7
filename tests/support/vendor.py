"""The toolkits, CMakes and BLAS builds that the tests use. Each getter returns a path."""

from support.debian import debian_prefix
from support.parts import conda_prefix, pypi_prefix, site_packages

CMAKES = {"oldest": "3.16.3.post1", "newest": "4.5.2"}


def cmake(age="newest"):
    return site_packages(pypi_prefix(f"cmake=={CMAKES[age]}")) / "cmake/data/bin/cmake"


def cuda12():
    """CUDA 12.4 in conda's layout: nvcc, cudart, nvml.h, and stubs under targets/."""
    return conda_prefix(
        "cuda-version=12.4", "cuda-nvcc-impl", "cuda-driver-dev", "cuda-nvml-dev", "cuda-cudart-dev"
    )


def cuda13():
    """CUDA 13.0 as pip installs it: nvcc, cudart and nvml.h, with no stubs and no `.so` links."""
    prefix = pypi_prefix(
        "nvidia-cuda-nvcc==13.0.88",
        "nvidia-cuda-crt==13.0.88",
        "nvidia-nvvm==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-cuda-cccl==13.0.85",
        "nvidia-nvml-dev==13.0.87",
    )
    return site_packages(prefix) / "nvidia/cu13"


def cuda_stubs():
    """The folder with CUDA 12.4's libcuda.so and libnvidia-ml.so."""
    return cuda12() / "targets/x86_64-linux/lib/stubs"


def cuda_headers():
    """The folder with CUDA 12.4's cuda.h and nvml.h."""
    return cuda12() / "targets/x86_64-linux/include"


def cuobjdump():
    return site_packages(pypi_prefix("nvidia-cuda-cuobjdump==13.2.86")) / (
        "nvidia/cu13/bin/cuobjdump"
    )


def old_mkl():
    """MKL 2020.4, shared only. Its OpenMP runtime is `old_intel_openmp()`."""
    return conda_prefix("mkl=2020.4", "mkl-include=2020.4", deps=False)


def old_intel_openmp():
    return pypi_prefix("intel-openmp==2020.0.133")


def new_mkl():
    """MKL 2025.3, shared and static, with Intel's own libiomp5. It has no `.so` links."""
    parts = ("mkl", "mkl-devel", "mkl-include", "mkl-static", "intel-openmp")
    return pypi_prefix(*(f"{part}==2025.3.0" for part in parts))


def openblas(threads="serial", integers=32):
    """A prefix with one shared and static OpenBLAS; `threads` is serial, pthread or openmp."""
    name, runtime = ("openblas64", "openblas64-0") if integers == 64 else ("openblas", "openblas0")
    return debian_prefix(f"lib{name}-{threads}-dev", f"lib{runtime}-{threads}")


def blis(threads="serial", integers=32):
    """A prefix with one shared and static BLIS; `threads` is serial, pthread or openmp."""
    name, runtime = ("blis64", "blis64-4") if integers == 64 else ("blis", "blis4")
    return debian_prefix(f"lib{name}-{threads}-dev", f"lib{runtime}-{threads}")
