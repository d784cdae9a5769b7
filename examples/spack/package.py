import os

from spack.package import (
    Executable,
    conflicts,
    depends_on,
    join_path,
    run_after,
    run_before,
    variant,
    version,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Vectors(CMakePackage, CudaPackage):
    """An example of a package that buildcfg configures and verifies."""

    url = f"file://{os.getcwd()}/vectors-1.0.tar.gz"
    manual_download = True

    version("1.0")

    variant("openmp", default=True, description="Use the compiler's OpenMP runtime")
    variant(
        "driver",
        default="toolkit",
        values=str,
        when="+cuda",
        description="Oldest NVIDIA driver to run on; by default, whichever the toolkit needs",
    )

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("cmake@3.18:", type="build")
    depends_on("py-buildcfg", type="build")
    depends_on("blas")

    conflicts("cuda_arch=none", when="+cuda", msg="List the GPUs, as in cuda_arch=80")

    @property
    def flags_file(self):
        return join_path(self.stage.path, "flags.cmake")

    def buildcfg(self, *arguments):
        """Run a command with this spec as its profile."""
        spec = self.spec
        profile = {
            "blas": spec["blas"].name,
            "blas-root": spec["blas"].prefix,
            "blas-integers": 32,
            "openmp": spec["c"].name if spec.satisfies("+openmp") else "none",
            "cuda": "none",
        }
        if spec.satisfies("+cuda"):
            profile.update(
                {
                    "cuda": spec["cuda"].version.up_to(2),
                    "cuda-root": spec["cuda"].prefix,
                    "gpus": ",".join(spec.variants["cuda_arch"].value),
                }
            )
            if spec.variants["driver"].value != "toolkit":
                profile["driver"] = spec.variants["driver"].value
        program = Executable(spec["py-buildcfg"].prefix.bin.buildcfg)
        program(*arguments, *(f"--{option}={value}" for option, value in profile.items()))

    @run_before("cmake")
    def generate_flags(self):
        self.buildcfg("gen", "--output", self.flags_file)

    def cmake_args(self):
        return ["-C", self.flags_file]

    @run_after("install")
    def verify_prefix(self):
        self.buildcfg("verify", self.prefix)
