"""Whatever looks like code or a package is judged, or named with the reason."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from buildcfg.elf.read import read_file
from buildcfg.sources.inputs import read_inputs
from support.elves import (
    archive,
    c_source,
    compile_to,
    conda_package,
    executable,
    library,
    sh,
    wheel,
)
from support.images import docker_archive, oci_layout
from support.parts import program
from support.verdicts import run, verify

pytestmark = pytest.mark.usefixtures("here")

TOO_NEW = ["cuGetProcAddress_v2"]
WHEEL = "p-1-py3-none-linux_x86_64.whl"


@pytest.fixture
def bad(here):
    """A failing library, outside a folder `out` that holds a good one."""
    library("out/libgood.so")
    return library("elsewhere/bad.so", imports=TOO_NEW)


def fails_on_the_symbol(*paths):
    report = verify(*paths, "--driver", "470")
    return (report.status, report.errors) == (1, {"driver-symbol"})


def skipped(*paths):
    found = read_inputs(paths)
    assert not found.unreadable
    return {entry.path: entry.reason for entry in found.skipped}


def tarball(path, *files):
    with tarfile.open(path, f"w:{path.rpartition('.')[2]}") as tar:
        for file in files:
            tar.add(file)
    return path


def test_packages_deep_in_a_folder_with_a_loose_binary(bad):
    Path("out/dist").mkdir()
    path = wheel(f"out/dist/{WHEEL}", {"p/bad.so": bad})
    assert fails_on_the_symbol("out")
    os.remove(path)
    conda_package(Path("out/dist/p-1-0.conda"), {"lib/bad.so": bad})
    assert fails_on_the_symbol("out")


def test_a_linked_folder_is_read_once(bad):
    Path("out/plugins").symlink_to("../elsewhere")
    Path("out/again").symlink_to("plugins")
    Path("out/self").symlink_to(".")
    assert fails_on_the_symbol("out")
    assert len(read_inputs(["out"]).files) == 2
    assert not skipped("out")
    Path("out/up").symlink_to("..")
    assert "above" in skipped("out")["out/up"]


def test_an_absolute_link_in_a_staged_install_stays_inside(bad):
    library("out/usr/lib/liba.so.1")
    Path("out/usr/lib/liba.so").symlink_to("/usr/lib/liba.so.1")
    Path("out/lib").symlink_to("/usr/lib")
    assert (len(read_inputs(["out"]).files), skipped("out")) == (2, {})


def test_archives_that_hold_binaries_are_named(bad):
    inner = Path(wheel(WHEEL, {"p/bad.so": bad}))
    wheel("out/outer-1-py3-none-linux_x86_64.whl", {"o/a.so": bad, f"o/{WHEEL}": inner})
    wheel("out/release.zip", {"bad.so": bad})
    tarball("out/release.tar.gz", bad)
    tarball("out/release.tar.xz", bad)
    reasons = skipped("out")
    assert len(reasons) == 4
    assert all("bad.so; unpack it" in reason for reason in reasons.values())
    Path("out/cut.tar.gz").write_bytes(Path("out/release.tar.gz").read_bytes()[:60])
    assert "cannot be looked into" in skipped("out")["out/cut.tar.gz"]


def test_what_a_healthy_environment_holds_makes_no_noise(bad):
    Path("out/man8").mkdir()
    Path("out/man8/ld.so.8").write_text(".TH LD.SO 8")
    Path("out/libscript.so").write_text("/* GNU ld script */\nGROUP ( libgood.so -lm )")
    Path("out/libempty.a").write_text("!<arch>\n")
    Path("out/libmac.so").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(100))
    Path("out/README").symlink_to("gone")
    tarball("out/p-1.tar.gz", "out/libscript.so")
    wheel("out/man8/pip-1-py3-none-any.whl", {"pip/__init__.py": b""})
    compile_to("out/a.o", "int a;", "-c", "-g", "-gsplit-dwarf")
    sh("objcopy", "--only-keep-debug", "out/libgood.so", "out/libgood.so.debug")
    found = read_inputs(["out"])
    assert [file.path for file in found.files] == ["out/a.o", "out/libgood.so"]
    assert not (found.packages or found.skipped or found.unreadable)
    for debug in ("out/a.dwo", "out/libgood.so.debug"):
        result = run("verify", "out/libgood.so", debug)
        assert (result.exit_code, "only debug information" in result.stderr) == (2, True)


def test_what_stands_in_place_of_a_library(bad):
    Path("out/libdangling.so.1").symlink_to("libdangling.so.1.2")
    Path("out/libnote.so").write_text("See the release page.")
    sh("gzip", shutil.copy(bad, "out/libpacked.so.1"))
    reasons = skipped("out")
    assert "a compressed library" in reasons["out/libpacked.so.1.gz"]
    assert "libdangling.so.1.2, which does not exist" in reasons["out/libdangling.so.1"]
    assert "text and no linker script" in reasons["out/libnote.so"]
    Path("out/libplugin.so").write_text("<?xml version='1.0'?><Error>AccessDenied</Error>")
    result = run("verify", "out")
    assert (result.exit_code, "libplugin.so: a web page" in result.stderr) == (2, True)


def test_a_named_path_with_nothing_to_judge_is_refused_beside_a_good_file(bad):
    for folder in ("empty", "sources", "packed"):
        Path(folder).mkdir()
    Path("libscript.so").write_text("INPUT(libgone.so.1)")
    tarball("sources/p.tar.gz", "libscript.so")
    tarball("packed/p.tar.gz", bad)
    for path in ("empty", "sources", "packed", "packed/p.tar.gz", "libscript.so"):
        result = run("verify", "out/libgood.so", path)
        assert (result.exit_code, path in result.stderr) == (2, True), result.stderr


def test_a_named_linker_script_brings_in_its_files(bad):
    Path("elsewhere/libinner.so").write_text('INPUT(AS_NEEDED("bad.so"), -lscript)')
    Path("elsewhere/libscript.so").write_text("OUTPUT_FORMAT(elf64-x86-64) GROUP(-linner)")
    assert fails_on_the_symbol("out/libgood.so", "elsewhere/libscript.so")


def test_a_link_into_a_folder_that_may_not_be_read(bad):
    Path("out/plugin").symlink_to("../elsewhere/bad.so")
    Path("elsewhere").chmod(0)
    command = [sys.executable, "-m", "buildcfg", "verify", "out"]
    if os.geteuid() == 0:
        command = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search", *command]
    done = subprocess.run(command, capture_output=True, text=True)
    Path("elsewhere").chmod(0o755)
    assert done.returncode == 2
    assert "out/plugin: cannot be read: Permission denied" in done.stderr


def test_a_thin_archive_is_read_through_its_members(bad):
    failing = compile_to("objects/bad.o", c_source(["f"], TOO_NEW), "-c")
    sh("ar", "rcT", "out/libthin.a", failing)
    sh("ar", "rcT", "libnested.a", archive("libinner.a", failing))
    assert Path("out/libthin.a").read_bytes().startswith(b"!<thin>")
    assert fails_on_the_symbol("out/libthin.a")
    assert fails_on_the_symbol("libnested.a")
    packed = wheel(WHEEL, {"p/a.so": bad, "p/libthin.a": Path("out/libthin.a")})
    assert "thin archive" in skipped(packed)[f"{WHEEL}/p/libthin.a"]
    shutil.rmtree("objects")
    assert "bad.o is not there" in skipped("out")["out/libthin.a"]
    assert run("verify", "out/libthin.a", "out/libgood.so").exit_code == 2


@pytest.mark.parametrize(
    ("compiler", "flag", "nm"),
    [("gcc", "-flto", "gcc-nm"), ("clang", "-flto", "llvm-nm"), ("clang", "-flto=thin", "llvm-nm")],
)
def test_lto_objects_have_the_symbols_that_nm_lists(compiler, flag, nm):
    imports = [*TOO_NEW, *(f"import_{number}" for number in range(2000))]
    for count in (1, 30, 2000):
        source = c_source(["defined"], imports[:count], weak=["optional"])
        path = compile_to("out/a.o", source, "-c", flag, compiler=compiler)
        listed = [line.split()[-2:] for line in sh(nm, path).splitlines()]
        binary = read_file(str(path))
        assert binary.imports_matching(r"\w+") == sorted(name for k, name in listed if k == "U")
        assert "defined" in binary.exports
        assert binary.machine == os.uname().machine
    assert fails_on_the_symbol("out")
    assert fails_on_the_symbol(archive("liba.a", path))


def test_the_texts_that_say_what_to_link(bad):
    texts = {
        "lib/pkgconfig/a.pc": b"Libs: -L/build -la\n",
        "lib/cmake/a/aTargets.cmake": b'if(A)\n  INTERFACE_LINK_LIBRARIES "/build/libb.so"\n',
        "share/cmake-3.25/Modules/FindA.cmake": b"set(A_LIBRARY a)\n",
    }
    for name, text in texts.items():
        Path("out", name).parent.mkdir(parents=True)
        Path("out", name).write_bytes(text)
    packages = wheel(WHEEL, texts), conda_package(Path("p-1-0.conda"), texts)
    found = read_inputs(["out", *map(str, packages)])
    for each in (found, *found.packages):
        assert {text.path.removeprefix("out/"): text.text for text in each.texts} == {
            "lib/pkgconfig/a.pc": "Libs: -L/build -la\n",
            "lib/cmake/a/aTargets.cmake": '  INTERFACE_LINK_LIBRARIES "/build/libb.so"\n',
        }


def test_an_image_inside_a_folder_is_named(bad):
    layout = oci_layout(Path("out/layout"), Path(tarball("layer.tar.gz", bad)))
    docker_archive(Path("out/saved.tar"), layout)
    Path("out/app.sif").write_bytes(bytes(100))
    assert skipped("out") == dict.fromkeys(
        ["out/layout", "out/saved.tar", "out/app.sif"],
        "a container image; name it by itself to check it",
    )


def test_a_launcher_does_not_stand_for_the_code_packed_behind_it(bad):
    launcher = executable("out/app").read_bytes()
    Path("out/app.AppImage").write_bytes(launcher[:8] + b"AI\2" + launcher[11:] + b"hsqs")
    Path("payload").write_bytes(bytes(50_000) + b"MEI\x0c\x0b\x0a\x0b\x0e" + bytes(80))
    sh("objcopy", "--add-section", "pydata=payload", "out/app")
    assert skipped("out") == {
        "out/app": "it holds more code, packed by PyInstaller",
        "out/app.AppImage": "it holds more code, packed by AppImage",
    }
    assert verify("out", "--strict").status == 1


def test_diff_vouches_for_no_release_that_it_read_in_part(bad):
    tarball("out/plugins.tar.gz", bad)
    result = run("diff", "out/libgood.so", "out")
    assert (result.exit_code, "plugins.tar.gz" in result.stderr) == (2, True)
    shutil.copy(bad, "out")
    assert run("diff", "out/libgood.so", "out").exit_code == 1
