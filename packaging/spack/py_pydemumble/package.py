from spack.package import depends_on, version
from spack_repo.builtin.build_systems.python import PythonPackage


class PyPydemumble(PythonPackage):
    """Demangles C++ names. buildcfg needs it, and Spack's own repository lacks it."""

    pypi = "pydemumble/pydemumble-0.0.1.tar.gz"

    version("0.0.1", sha256="715f34fa999add1ef9337d1aae32d3b4b2a2a8dea0ddf363fcb1dac10593ca43")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("python@3.10:", type=("build", "run"))
    depends_on("py-nanobind@1.3.2:", type="build")
    depends_on("py-scikit-build-core@0.10:", type="build")
