"""`buildcfg run` around each build system, with real compilers and libraries."""

import re
import shutil
import sys
import zipfile

import pytest

from support import vendor
from support.cmake_builds import BUILDCFG, PROJECTS, dynamic, failure, run
from support.parts import program

LAZY = (BUILDCFG, "run", "--driverless", "--")
MESON = (sys.executable, "-m", "mesonbuild.mesonmain")


def driver_libraries(file):
    return [name for name in dynamic(file, "NEEDED") if re.match("libcuda|libnvidia", name)]


def call(library, function, env=None, check=True):
    code = f"import ctypes; print(ctypes.CDLL({str(library)!r}).{function}())"
    return run(sys.executable, "-c", code, env=env, check=check)


@pytest.mark.parts
def test_a_makefile_that_calls_a_new_nvml_function_loads_on_an_old_driver(project):
    source = PROJECTS / "calls/old_driver.c"
    run("cc", "-shared", "-fPIC", source, "-o", "libnvidia-ml.so.1")
    old_driver, library = {"LD_LIBRARY_PATH": project}, project / "libprobe.so"

    toolkit = vendor.cuda_headers().parent
    plain = (f"CUDAPATH={toolkit}", f"CC=cc -L{vendor.cuda_stubs()}")
    run(program("make"), library.name, *plain)
    assert "undefined symbol" in failure(call(library, "processes", old_driver, check=False))

    library.unlink()
    profile = ("--cuda=12.4", f"--cuda-root={vendor.cuda12()}", "--driver=525", "--nvml=auto")
    run(BUILDCFG, "run", *profile, "--", "make", library.name)
    assert call(library, "processes", old_driver).stdout == "13\n"


@pytest.mark.parts
def test_a_makefile_gets_the_profiles_toolkit_and_gpus(project):
    other = {"CUDA_HOME": vendor.cuda13(), "CUDAPATH": vendor.cuda13()}
    profile = ("--cuda=12.4", f"--cuda-root={vendor.cuda12()}", "--gpus=A100,H100")
    done = run(BUILDCFG, "run", *profile, "--", program("make"), "libkernel.so", env=other)
    images = run(vendor.cuobjdump(), "--list-elf", "libkernel.so").stdout
    assert set(re.findall(r"sm_\w+", images)) == {"sm_80", "sm_90"}
    assert "sm_75" in done.stdout.partition("-o libkernel.so")[2]

    second = run(BUILDCFG, "run", "--dir=second", *profile, "--", "make", "libstart.so")
    assert "no GPU code has been compiled" in second.stdout


@pytest.mark.parts
@pytest.mark.parametrize("option", ["-I", "-isystem", "-DUNUSED="])
def test_headers_are_the_profiles_whichever_toolkit_is_named(project, option):
    (project / "version.c").write_text("#include <cuda.h>\nversion CUDA_VERSION\n")
    profile = ("--cuda=12.4", f"--cuda-root={vendor.cuda12()}")
    compile = ("cc", "-E", f"{option}{vendor.cuda13()}/include", "version.c")
    assert "version 12040" in " ".join(
        run(BUILDCFG, "run", *profile, "--", *compile, "-P").stdout.split()
    )


@pytest.mark.parts
@pytest.mark.parametrize("integers", [32, 64])
def test_pkg_config_gives_mkl(project, integers):
    program("pkg-config")
    profile = ("--blas=mkl", f"--blas-root={vendor.new_mkl()}", f"--blas-integers={integers}")
    run(BUILDCFG, "run", *profile, "--openmp=gnu", "--", program("make"), "libdot.so")
    assert call(project / "libdot.so", "wrong_numbers").stdout == "0\n"
    assert ("libmkl_intel_ilp64.so.2" in dynamic("libdot.so", "NEEDED")) == (integers == 64)
    for package in ("blas", "lapack"):
        line = run(BUILDCFG, "run", "--", "pkg-config", "--cflags", "--libs", package).stdout
        assert "mkl" in line
        # libtool would drop a library that is named by its path.
        assert all(word.startswith("-") for word in line.split("\n")[0].split())
        assert ".buildcfg" not in line


@pytest.mark.parts
def test_another_blas_stops_the_build_with_the_cause(project):
    profile = ("--blas=mkl", f"--blas-root={vendor.new_mkl()}", "--driverless")
    done = run(BUILDCFG, "run", *profile, "--", program("make"), "MORE=-lopenblas", check=False)
    assert done.returncode == 2
    assert re.search("openblas.*blas.vendor", failure(done))


def test_autotools_configures_in_one_run_and_builds_in_the_next(project):
    run(program("autoconf"))
    run(*LAZY, "./configure")
    makefile = (project / "configured.mk").read_text()
    assert "-lcuda -lnvidia-ml" in makefile
    assert ".buildcfg" not in makefile
    run(BUILDCFG, "run", "--", program("make"), "-f", "configured.mk")
    assert driver_libraries("libstart.so") == []
    call(project / "libstart.so", "start")


@pytest.mark.parts
@pytest.mark.parametrize(
    ("blas", "root", "library"),
    [("openblas", vendor.openblas, "libopenblas.so.0"), ("mkl", vendor.new_mkl, "libmkl_rt.so.2")],
)
def test_meson_gets_the_profiles_blas(project, blas, root, library):
    program("ninja")
    program("pkg-config")
    profile = (f"--blas={blas}", f"--blas-root={root()}")
    run(BUILDCFG, "run", *profile, "--", *MESON, "setup", "build")
    run(BUILDCFG, "run", *profile, "--", "ninja", "-C", "build")
    assert library in dynamic("build/libdot.so", "NEEDED")
    assert call(project / "build/libdot.so", "wrong_numbers").stdout == "0\n"


@pytest.mark.parts
def test_meson_gets_the_profiles_toolkit_and_the_lazy_loader(project):
    program("ninja")
    (project / "meson.build").write_text(
        "project('start', 'c')\n"
        "cuda = dependency('cuda', version: '==12.4', modules: ['cuda'])\n"
        "shared_library('start', 'start.c', dependencies: cuda)\n"
    )
    profile = (f"--cuda-root={vendor.cuda12()}", "--driverless")
    run(BUILDCFG, "run", *profile, "--", *MESON, "setup", "build")
    run(BUILDCFG, "run", "--", "ninja", "-C", "build")
    assert driver_libraries("build/libstart.so") == []
    assert "release 12.4" in run(BUILDCFG, "run", "--", "ptxas", "--version").stdout


def test_setup_py(project):
    run(*LAZY, sys.executable, "setup.py", "build_ext", "--inplace")
    (module,) = project.glob("start*.so")
    assert driver_libraries(module) == []
    call(module, "start")


def test_a_wheel_is_verified_when_its_build_folder_is_gone(project):
    pip = f"{sys.executable} -m pip wheel --no-build-isolation --no-deps --no-index -w dist ."
    done = run(*LAZY, "sh", "-c", f"{pip} && rm -r build")
    assert "not verified" not in done.stdout
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        module = wheel.extract(next(name for name in wheel.namelist() if name.endswith(".so")))
    assert driver_libraries(module) == []

    bad = {"LDFLAGS": "-Wl,-z,execstack"}
    done = run(*LAZY, "sh", "-c", f"{pip} && rm -r build", env=bad, check=False)
    assert re.search(r"\.whl.*exec-stack|exec-stack.*\.whl", failure(done))


def test_a_module_that_is_gone_is_named_as_not_verified(project):
    done = run(*LAZY, "sh", "-c", f"{program('make')} && mv libstart.so installed")
    assert "not verified, since the build moved or deleted them: libstart.so" in done.stdout


def test_cmake_keeps_the_callers_toolchain_file_and_is_verified(project):
    (project / "mine.cmake").write_text("set(GREETING hello)\n")
    env, configure = {"CMAKE_TOOLCHAIN_FILE": "mine.cmake"}, (program("cmake"), "-S.", "-Bbuild")
    assert "toolchain says hello" in run(*LAZY, *configure, env=env).stdout
    run(*LAZY, "cmake", "--build", "build")
    assert driver_libraries("build/libstart.so") == []

    run(*LAZY, *configure, "-DMORE=-Wl,-z,execstack")
    assert "exec-stack" in failure(run(*LAZY, "cmake", "--build", "build", check=False))


@pytest.mark.parametrize("given_as", ["variable", "argument"])
def test_a_compiler_named_by_its_path_is_guarded(project, given_as):
    compiler = shutil.which("cc")
    env, words = ({"CC": compiler}, []) if given_as == "variable" else ({}, [f"CC={compiler}"])
    run(*LAZY, program("make"), *words, env=env)
    assert driver_libraries("libstart.so") == []


def test_a_build_that_was_made_without_the_guard_is_not_passed_in_silence(project):
    run("cc", "-shared", "-fPIC", "start.c", "-o", "libstart.so")
    assert "nothing was verified" in run(*LAZY, program("make")).stdout


def test_a_bad_file_fails_every_run_until_it_is_rebuilt(project):
    first = run(*LAZY, program("make"), "MORE=-Wl,-z,execstack", check=False)
    again = run(*LAZY, "make", check=False)
    assert "up to date" in again.stdout
    assert [(done.returncode, "exec-stack" in done.stdout) for done in (first, again)] == [
        (1, True)
    ] * 2
    run(*LAZY, "make", "--always-make")
