"""The parts of the search that depend on the machine, on the program's rights or on its loader."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from buildcfg.facts.cpus import LEVELS
from buildcfg.loader import Environment, FileTree, Loader, Systems
from buildcfg.loader.libc import GLIBC_INTERPRETERS
from buildcfg.sources.inputs import read_inputs
from buildcfg.target.disk import Disk
from buildcfg.target.glibc import read_environment
from support.elves import executable, library, rpath, runpath, sh
from support.roots import ldconfig, system_library
from support.verdicts import Report, verify

ARCH = os.uname().machine
pytestmark = pytest.mark.usefixtures("here")
only_x86 = pytest.mark.skipif(ARCH != "x86_64", reason="the subfolders are those of x86-64")


def this_machine(**variables):
    return read_environment(Disk("/"), ARCH, variables)[0]


def copies_loaded(path, environment, name="libdep.so"):
    """For each different process, the folder of the copy that the search reaches."""
    tree = FileTree(read_inputs([path]))
    links = [
        link
        for process in Loader(tree, environment).load_everywhere(*tree.given)
        for link in process.loaded[0].links
        if link.name == name
    ]
    return [link.file and os.path.relpath(os.path.dirname(link.file.location)) for link in links]


def dependency(folder):
    """A library that prints its folder when it is loaded."""
    source = f'__attribute__((constructor)) static void say(void) {{ puts("{folder}"); }}'
    return library(f"{folder}/libdep.so", source=f"#include <stdio.h>\n{source}")


def really_loaded(path, **variables):
    done = subprocess.run([path], env=variables, capture_output=True, text=True)
    return done.stdout.split() or [None]


@only_x86
def test_every_copy_that_some_cpu_gets_is_judged():
    folders = ["lib", "lib/glibc-hwcaps/x86-64-v3", "lib/haswell"]
    executable("app", *map(dependency, folders), runpath("$ORIGIN/lib"))
    assert sorted(copies_loaded("app", Environment())) == folders
    new_glibc = Environment(systems=Systems(glibc=(2, 37)))
    assert copies_loaded("app", new_glibc) == folders[:2]
    new_cpus = Environment(systems=Systems(glibc=(2, 34), cpu_levels=LEVELS[2:]))
    assert copies_loaded("app", new_cpus) == folders[1:2]


def test_lib_has_one_value_on_each_distribution():
    executable("app", dependency("lib64"), dependency("lib"), runpath("$ORIGIN/$LIB"))
    assert copies_loaded("app", Environment()) == ["lib64", None, "lib"]
    assert copies_loaded("app", this_machine()) == really_loaded("./app")


@only_x86
@pytest.mark.parametrize(
    "subfolders",
    [["glibc-hwcaps/x86-64-v2", "tls"], ["glibc-hwcaps/power9", "x86_64"], ["haswell"]],
)
def test_the_cache_prefers_a_copy_for_this_cpu(here, subfolders):
    """The real loader is a copy that reads its cache from the working folder."""
    for folder in ("lib", *(f"lib/{each}" for each in subfolders)):
        dependency(folder)
    root = here / "root"
    shutil.copytree("lib", f"{root}{here}/lib")
    (root / "etc").mkdir()
    (root / "etc/ld.so.conf").write_text(f"{here}/lib\n")
    ldconfig("-r", root)
    shutil.copy(root / "etc/ld.so.cache", here)
    loader = Path(GLIBC_INTERPRETERS[ARCH]).read_bytes()
    Path("ld.so").write_bytes(loader.replace(b"/etc/ld.so.cache\0", b"././/ld.so.cache\0"))
    Path("ld.so").chmod(0o755)
    executable("app", "lib/libdep.so")
    cache = read_environment(Disk(str(root)), ARCH, {})[0].cache
    environment = replace(this_machine(), cache=cache, of_interpreter=None)
    assert copies_loaded("app", environment) == sh("./ld.so", "./app").split()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
@pytest.mark.parametrize("own", ["$ORIGIN/own", "{here}/own"])
def test_a_program_with_raised_rights_distrusts_variables_and_its_origin(here, own):
    dependency("other")
    executable("app", dependency("own"), runpath(own.format(here=here)))
    variables = {"LD_LIBRARY_PATH": f"{here}/other", "LD_PRELOAD": f"{here}/other/libdep.so"}
    os.chown("app", 0, os.getegid() + 1)
    os.chmod("app", 0o2755)
    if (real := really_loaded("./app", **variables)) == ["other"]:
        pytest.skip("this machine ignores the setgid bit")
    assert copies_loaded("app", this_machine(**variables)) == real


def test_a_shipped_part_of_glibc_wins_but_the_builders_own_does_not_count(here):
    Path("lib").mkdir()
    libm = Path(shutil.copy(system_library("libm.so.6"), "lib/libm.so.6"))
    executable("app", libm, rpath("$ORIGIN/lib"))
    assert re.search(rf"libm.so.6 => {here}/lib/", sh("ldd", here / "app"))
    assert copies_loaded("app", Environment(), "libm.so.6") == ["lib"]
    executable("plain", libm, rpath(Path(system_library("libm.so.6")).parent))
    assert copies_loaded("plain", Environment(), "libm.so.6") == [None]


def test_a_library_gets_the_libc_of_the_program_that_opens_it():
    Path("lib").mkdir()
    shutil.copy(system_library("libc.so.6"), "lib/libc.so.6")
    library("libplugin.so", rpath("$ORIGIN/lib"), "-lc")
    assert copies_loaded("libplugin.so", Environment(), "libc.so.6") == [None]


def test_a_loader_of_its_own_has_its_own_cache_and_default_folders(here):
    """As with Nix. In this copy, each of those paths is changed to one that does not exist."""
    folders = this_machine().default_folders
    listed = "".join(f"{folder}/\0" for folder in folders)
    nowhere = "".join(f"/{'lib'.ljust(len(folder) - 1, 'x')}/\0" for folder in folders)
    loader = Path(GLIBC_INTERPRETERS[ARCH]).read_bytes().replace(listed.encode(), nowhere.encode())
    Path("ld.so").write_bytes(loader.replace(b"/etc/ld.so.cache\0", b"/etx/ld.so.cache\0"))
    Path("ld.so").chmod(0o755)
    executable("app", f"-Wl,--dynamic-linker={here}/ld.so")
    done = subprocess.run(["./app"], env={}, capture_output=True, text=True)
    assert "libc.so.6: cannot open" in done.stderr
    assert copies_loaded("app", this_machine(), "libc.so.6") == [None]


@only_x86
def test_a_fault_in_the_copy_for_newer_cpus_fails_verify():
    library("lib/glibc-hwcaps/x86-64-v2/libdep.so")
    app = executable(
        "app", library("lib/libdep.so", defines=["f"]), runpath("$ORIGIN/lib"), imports=["f"]
    )
    assert "undefined symbol: f" in subprocess.run(["./app"], capture_output=True, text=True).stderr
    for report in (verify(app), Report("doctor", app)):
        assert report.errors == {"unresolved-symbol"}
        assert "x86-64-v2/libdep.so" in report.says("unresolved-symbol")


def test_a_program_under_a_librarys_name_stops_the_search():
    executable("first/libdep.so")
    app = executable("app", dependency("lib"), runpath("$ORIGIN/first", "$ORIGIN/lib"))
    assert really_loaded("./app") == [None]
    assert verify(app).errors == Report("doctor", app).errors == {"unresolved-library"}
