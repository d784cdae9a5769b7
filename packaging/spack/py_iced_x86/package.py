from spack.package import depends_on, license, version
from spack_repo.builtin.build_systems.python import PythonPackage


class PyIcedX86(PythonPackage):
    """Decodes x86 instructions. buildcfg needs it, and Spack's own repository lacks it."""

    pypi = "iced-x86/iced-x86-1.21.0.tar.gz"

    license("MIT")

    version("1.21.0", sha256="1248b00647dd83b911214895eafbeb2642caa3007de2796ffad1c69aa6d8cd87")

    depends_on("c", type="build")
    depends_on("rust", type="build")
    depends_on("py-setuptools", type="build")
    depends_on("py-setuptools-rust", type="build")
