"""What the benchmarks read and compare with. Each is fetched or made once, and cached."""

import shutil
import struct
import sys
import zipfile
from pathlib import Path

from support import vendor
from support.elves import compile_to, library, runpath, sh
from support.parts import cached, conda_file, conda_prefix, wheel_file

WHEELS = {
    "lightgbm": "lightgbm-4.6.0-py3-none-manylinux_2_28_x86_64.whl",
    "numpy": "numpy-2.4.6-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
    "scipy": "scipy-1.17.1-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
    "pyarrow": "pyarrow-27.0.0-cp311-cp311-manylinux_2_28_x86_64.whl",
    "torch": "torch-2.13.0+cpu-cp311-cp311-manylinux_2_28_x86_64.whl",
    "mxnet-cu112": "mxnet_cu112-1.9.1-py3-none-manylinux2014_x86_64.whl",
    "xgboost": "xgboost-3.2.0-py3-none-manylinux_2_28_x86_64.whl",
    "cublas": "nvidia_cublas_cu12-12.4.5.8-py3-none-manylinux2014_x86_64.whl",
}


def wheel(name):
    return wheel_file(WHEELS[name])


def virtual_environment(*requirements):
    def fill(folder):
        sh(sys.executable, "-m", "venv", folder)
        sh(folder / "bin/pip", "install", "--quiet", *requirements)

    return cached(f"venv {' '.join(requirements)}", fill)


def peer(program):
    return virtual_environment("auditwheel==6.8.2", "conan==2.36.0") / "bin" / program


def conan_consumer():
    """A folder with an empty consumer, and a Conan home that has a profile and no remote."""

    def fill(folder):
        folder.mkdir()
        (folder / "conanfile.txt").write_text("[generators]\nCMakeToolchain\n")
        sh("env", f"CONAN_HOME={folder}/home", peer("conan"), "profile", "detect")

    return cached("conan consumer", fill)


def libmxnet():
    def fill(folder):
        with zipfile.ZipFile(wheel("mxnet-cu112")) as packed:
            packed.extractall(folder, [name for name in packed.namelist() if ".so" in name])

    return cached("mxnet-cu112 libraries", fill) / "mxnet/libmxnet.so"


def libmkl_core():
    return vendor.new_mkl() / "lib/libmkl_core.a"


def nccl():
    return conda_file("nccl-2.7.8.1-h51cf6c1_1.tar.bz2")


def science_prefix():
    packages = "python=3.11 scipy scikit-learn r-base gdal pyqt matplotlib pandas libblas=*=*mkl"
    return conda_prefix(*packages.split())


def cuda_torch_environment():
    return virtual_environment("torch==2.14.1") / "lib"


def linked_files(folder):
    """A file that lists the libraries and programs in a folder, each after a NUL."""

    def is_linked(path):
        with path.open("rb") as file:
            head = file.read(18)
        return head.startswith(b"\x7fELF") and head[16:17] in (b"\2", b"\3")

    def fill(listing):
        files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
        listing.mkdir()
        (listing / "files").write_text("\0".join(map(str, filter(is_linked, files))))

    return cached(f"list {folder}", fill) / "files"


def build_log():
    """100 MB of compiler lines, with one known error at the end."""

    def fill(folder):
        folder.mkdir()
        line = (
            "[{}/900000] /usr/bin/c++ -O3 -fPIC -I/src/include -MD -o obj/unit.o -c /src/unit.cc\n"
        )
        with (folder / "build.log").open("w") as log:
            log.writelines(map(line.format, range(1_120_000)))
            log.write("ld: cannot find -lcuda: No such file or directory\n")

    return cached("build log", fill) / "build.log"


def wheel_folder(*names):
    def fill(folder):
        folder.mkdir()
        for name in names:
            (folder / WHEELS[name]).symlink_to(wheel(name))

    return cached(f"wheels {' '.join(names)}", fill)


def many_files(count):
    def fill(folder):
        core = library(folder / "libcore.so", defines=[f"f{number}" for number in range(200)])
        imports = [f"f{number}" for number in range(100)]
        first = library(folder / "0.so", core, runpath("$ORIGIN"), imports=imports)
        for number in range(1, count):
            shutil.copy(first, folder / f"{number}.so")

    return cached(f"{count} files", fill)


def many_symbols(count):
    def fill(folder):
        names = [f"_ZN9namespace5Class{number}methodEv" for number in range(count)]
        shared = ("-shared", "-Wa,--noexecstack", "-s")
        defining = "".join(f".globl {name}\n{name}: ret\n" for name in names)
        core = compile_to(
            folder / "libcore.so", defining, *shared, "-Wl,-soname,libcore.so", language="assembler"
        )
        using = ".data\n" + "".join(f".quad {name}\n" for name in names[::10])
        compile_to(
            folder / "user.so", using, *shared, core, runpath("$ORIGIN"), language="assembler"
        )

    return cached(f"{count} symbols", fill)


def many_units(count):
    def fill(folder):
        folder.mkdir()
        ptx = b".version 8.0\n.entry k(){}".ljust(32)
        entry = struct.pack("<HHIQIIHHIIIQ16x", 1, 0x101, 64, len(ptx), 0, 0, 0, 8, 80, 0, 0, 0x11)
        unit = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry + ptx)) + entry + ptx
        Path(folder, "units").write_bytes(unit * count)
        source = f'.section .nv_fatbin,"a"\n.incbin "{folder}/units"\n'
        compile_to(folder / "lib.so", source, "-shared", "-Wa,--noexecstack", language="assembler")

    return cached(f"{count} units", fill)
