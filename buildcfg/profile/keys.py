"""Every key of a profile. The options, the TOML output and the schema come from this table."""

from collections.abc import Callable
from typing import NamedTuple

from buildcfg.facts.libraries import CAPABILITIES
from buildcfg.profile import values
from buildcfg.profile.gpu_list import gpu_targets
from buildcfg.profile.values import Choice, Choices


class Key(NamedTuple):
    name: str
    field: str
    option: str | None
    read: Callable[[object], object]
    help: str

    @property
    def is_list(self) -> bool:
        return self.read is gpu_targets or isinstance(self.read, Choices)


_BLAS = {
    "mkl": "intel intel-mkl intel-oneapi-mkl intel-parallel-studio onemkl",
    "openblas": "open libopenblas",
    "blis": "amdblis flame",
    "armpl": "armpl-gcc acfl",
    "nvpl": "nvpl-blas",
    "libsci": "cray-libsci",
    "atlas": "",
    "generic": "blas libblas netlib netlib-lapack flexiblas nvhpc",
    "none": "off false",
}
_OPENMP = {
    "gnu": "gcc gomp libgomp",
    "llvm": "clang omp libomp llvm-openmp aocc llvm-amdgpu acfl atfl",
    "intel": "iomp iomp5 libiomp5 intel-openmp intel-oneapi-compilers "
    "intel-oneapi-compilers-classic",
    "nvidia": "nvhpc nvomp",
    "cray": "cce craymp",
    "none": "off false",
}
_FEATURES = dict.fromkeys(CAPABILITIES, "") | {"video": "nvdec nvenc", "utility": "nvml"}
_STATIC = {"cudart": "", "nccl": "", "cudnn": "", "blas": "", "libstdc++": "stdc++"}

KEYS = (
    Key("description", "description", None, values.free_text, "What the profile is for."),
    Key(
        "project",
        "project",
        "--project",
        values.project,
        "The project to configure, as NAME[@VERSION] or a file. Default: plain CMake.",
    ),
    Key(
        "cuda.version",
        "cuda",
        "--cuda",
        values.cuda_version,
        "CUDA toolkit, such as 12.4; none for a CPU build.",
    ),
    Key(
        "cuda.driver",
        "driver",
        "--driver",
        values.driver_range,
        "Drivers to run on: 470, 450.80.02, >=470,<560 or ==580.178.04.",
    ),
    Key(
        "cuda.gpus",
        "gpus",
        "--gpus",
        gpu_targets,
        "GPUs to run on: A100, 7.0, sm_80, 90a, 8.0+PTX or a CUDAARCHS list.",
    ),
    Key(
        "cuda.nvml",
        "nvml",
        "--nvml",
        Choice({"auto": "", "link": "", "lazy": "", "off": "none false"}),
        "How NVML is used: auto, link, lazy or off.",
    ),
    Key(
        "cuda.driverless",
        "driverless",
        "--driverless",
        Choice({True: "yes on 1", False: "no off 0"}),
        "The build must also load where there is no driver.",
    ),
    Key(
        "cuda.features",
        "features",
        "--features",
        Choices(_FEATURES),
        "Driver parts needed beyond compute: utility, video, graphics, display, ngx.",
    ),
    Key(
        "cuda.root",
        "cuda_root",
        "--cuda-root",
        values.folder,
        "The toolkit's folder; otherwise found when CMake runs.",
    ),
    Key(
        "blas.vendor",
        "blas",
        "--blas",
        Choice(_BLAS),
        "mkl, openblas, blis, armpl, nvpl, libsci, atlas, generic or none; "
        "Spack's and conda's names work too.",
    ),
    Key(
        "blas.integers",
        "blas_integers",
        "--blas-integers",
        Choice({32: "lp64", 64: "ilp64"}),
        "Width of BLAS integers: 32 or 64.",
    ),
    Key(
        "blas.link",
        "blas_link",
        "--blas-link",
        Choice({"auto": "", "single": "sdl", "layered": ""}),
        "How MKL is linked: auto, single (the single dynamic library) or layered.",
    ),
    Key(
        "blas.root",
        "blas_root",
        "--blas-root",
        values.folder,
        "The BLAS's folder; otherwise found when CMake runs.",
    ),
    Key(
        "openmp.runtime",
        "openmp",
        "--openmp",
        Choice(_OPENMP),
        "The one OpenMP runtime: gnu, llvm, intel, nvidia, cray or none.",
    ),
    Key(
        "link.static",
        "static",
        "--static",
        Choices(_STATIC),
        "Which of cudart, nccl, cudnn, blas and libstdc++ are static; the rest are shared.",
    ),
    Key(
        "link.linker",
        "linker",
        "--linker",
        values.linker,
        "The linker, such as bfd@2.27; verify also takes the path of one to ask.",
    ),
    Key(
        "system.arch",
        "arch",
        "--arch",
        Choice({"x86_64": "x86-64 amd64 linux-64", "aarch64": "arm64 sbsa linux-aarch64"}),
        "The architecture: x86_64 or aarch64.",
    ),
    Key(
        "system.cpu",
        "cpu",
        "--cpu",
        values.cpu,
        "The oldest CPU to run on: x86-64, x86-64-v2, x86-64-v3, x86-64-v4, or a name as Spack "
        "spells it, such as zen2 or neoverse_v1.",
    ),
    Key(
        "system.glibc",
        "glibc",
        "--glibc",
        values.version(r"(?:glibc_)?(2\.\d{1,2}(?:\.\d{1,3})?)", "2.17"),
        "The oldest glibc to run on, such as 2.17.",
    ),
    Key(
        "system.glibcxx",
        "glibcxx",
        "--glibcxx",
        values.version(r"(?:glibcxx_)?(3\.4(?:\.\d{1,2})?)", "3.4.19"),
        "The newest GLIBCXX version that the oldest system libstdc++ has, such as 3.4.19.",
    ),
    Key(
        "system.page_size",
        "page_size",
        None,
        Choice({4096: "4k", 16384: "16k", 65536: "64k"}),
        "The largest memory page size to run on: 4096, 16384 or 65536.",
    ),
)
