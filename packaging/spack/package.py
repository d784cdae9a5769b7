import os

from spack.package import depends_on, license, version
from spack_repo.builtin.build_systems.python import PythonPackage


class PyBuildcfg(PythonPackage):
    """Generate CMake settings for CUDA, BLAS and OpenMP builds, and verify the result."""

    url = f"file://{os.getcwd()}/buildcfg-0.2.1.tar.gz"
    manual_download = True

    license("Apache-2.0")

    version("0.2.1")

    depends_on("python@3.10:", type=("build", "run"))
    depends_on("py-hatchling@1.27:", type="build")

    depends_on("py-archspec@0.2.5:", type=("build", "run"))
    depends_on("py-click@8.2.1:", type=("build", "run"))
    depends_on("py-iced-x86@1.17.0:", type=("build", "run"))
    depends_on("py-isal@1.6.1:", type=("build", "run"))
    depends_on("py-packaging@24.2:", type=("build", "run"))
    depends_on("py-pydemumble@0.0.1:", type=("build", "run"))
    depends_on("py-pyelftools@0.29:", type=("build", "run"))
    depends_on("py-tomli@2.2.1:", type=("build", "run"))
    depends_on("py-zstandard@0.23.0:", type=("build", "run"))
