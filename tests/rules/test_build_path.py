"""build-path, held against pkg-config, the linker and CMake."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.elves import conda_package, library, sh, wheel
from support.parts import program
from support.verdicts import verify

pytestmark = pytest.mark.usefixtures("here")


def flaws(*arguments):
    data = verify(*arguments).data
    found = (f for f in data["findings"] + data["notes"] if f["rule"] == "build-path")
    return {(finding["severity"], finding["kind"]) for finding in found}


def install(lines, prefix="prefix"):
    library(f"{prefix}/lib/libx.so")
    path = Path(f"{prefix}/lib/pkgconfig/x.pc")
    path.parent.mkdir(exist_ok=True)
    head = f"prefix={Path(prefix).resolve()}\nName: x\nDescription: -l-x\nVersion: 1\n"
    path.write_text(f"{head}{lines}\n")
    return path


@pytest.mark.parametrize(
    ("words", "is_valid"),
    [
        ("-lm -l:libx.so -Wl,--as-needed -pthread ${prefix}/lib/libx.so # -l-comment", True),
        ("-l m \\\n -Wl,-rpath,${prefix}/lib", True),
        ("-l-Wl,--push-state", False),
        ("-l-lpthread", False),
        ("-l${prefix}/lib/libx.so", False),
        ("-llibx.so", False),
        ("-lx.2", False),
        ("-lThreads::Threads", False),
        ("OpenMP::OpenMP_C", False),
        ("-lm;-ldl", False),
        ("BLAS_LIBRARY-NOTFOUND", False),
        ("@LIBS@", False),
    ],
)
def test_the_linker_agrees(words, is_valid):
    path = install(f"Libs: -L${{prefix}}/lib -lx {words}")
    assert flaws("prefix") == (set() if is_valid else {("error", "invalid-link-line")})
    line = shlex.split(sh("pkg-config", "--libs", path))
    link = subprocess.run([program("gcc"), "-shared", "-o", "user.so", *line], capture_output=True)
    assert (link.returncode == 0) == is_valid


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Libs: /src/out/CMakeFiles/buildcfg-1/mkl_pin.o", ("error", "build-file")),
        ("Libs: -L/src/.buildcfg/link -lblas", ("warning", "build-search-path")),
        ("Libs: HERE/out/libinner.a", ("error", "build-file")),
        ("Cflags: -IHERE/out/include", ("warning", "build-search-path")),
        ("Libs.private: HERE/out/libinner.a", ("warning", "build-file")),
        ("Libs: /home/ci/build/libinner.a", ("warning", "build-file")),
        ("Libs: -L/ci/_build_env/sysroot/usr/lib", ("note", "build-search-path")),
        ("Libs: /opt/intel/lib/libmkl_rt.so -L/opt/builder/lib", None),
        ("unused=HERE/out", None),
    ],
)
def test_paths_of_a_build_folder(here, line, expected):
    Path("out").mkdir()
    Path("out/CMakeCache.txt").touch()
    install(line.replace("HERE", str(here)))
    assert flaws("prefix") == ({expected} if expected else set())


def test_a_prefix_inside_the_build_folder_is_no_flaw():
    install("Libs: ${prefix}/lib/libx.so", "build/stage")
    Path("build/CMakeCache.txt").touch()
    assert flaws("build/stage") == set()


def test_what_cmake_exports(here):
    Path("x.c").write_text("int x;")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(x C)
        add_library(x SHARED x.c)
        target_link_libraries(x INTERFACE m $<LINK_ONLY:${EXTRA}>)
        install(TARGETS x EXPORT x LIBRARY DESTINATION lib)
        install(EXPORT x DESTINATION lib/cmake/x)
        export(EXPORT x FILE lib/cmake/x/x.cmake)
    """)
    unused = "$<$<BOOL:X-NOTFOUND>:X-NOTFOUND>"
    for extra, expected in ((unused, set()), (here / "o u t/pin.o", {("error", "build-file")})):
        sh("cmake", "-B", "o u t", "-G", "Ninja", f"-DEXTRA={extra}")
        sh("cmake", "--build", "o u t")
        sh("cmake", "--install", "o u t", "--prefix", "prefix")
        assert flaws("prefix") == expected
        # The build folder's own package file is right to name it.
        assert flaws("o u t") == set()
        shutil.rmtree("prefix")


def test_packages():
    placeholder = "/ci/conda-bld/x_1/_h_env_placehold_placehold"
    members = {"lib/libx.so": library("libx.so")}
    members["lib/pkgconfig/x.pc"] = f"Libs: {placeholder}/lib/libz.so\n".encode()
    assert flaws(conda_package(Path("x-1-0.conda"), members)) == set()
    members["lib/pkgconfig/x.pc"] = b"Libs: /ci/conda-bld/x_1/work/libz.a\n"
    report = verify(wheel(Path("x-1-py3-none-linux_x86_64.whl"), members))
    (finding,) = (f for f in report.findings if f["rule"] == "build-path")
    assert (finding["path"], finding["package"]["name"]) == ("lib/pkgconfig/x.pc", "x")
    assert finding["evidence"]["folder"] == "/ci/conda-bld/x_1"


def test_variables_that_double_one_another_end():
    doubling = "".join(f"v{n + 1}=${{v{n}}} ${{v{n}}}\n" for n in range(80))
    install(f"v0=-l-x\n{doubling}Libs: ${{v80}}")
    assert flaws("prefix") == {("error", "invalid-link-line")}


def test_a_hazard_in_a_package_that_conda_installed_is_a_note():
    install("Libs.private: -l-lpthread")
    assert flaws("prefix") == {("warning", "invalid-link-line")}
    Path("prefix/conda-meta").mkdir()
    record = '{"depends": [], "files": ["lib/libx.so", "lib/pkgconfig/x.pc"]}'
    Path("prefix/conda-meta/x-1-0.json").write_text(record)
    assert flaws("prefix") == {("note", "invalid-link-line")}
