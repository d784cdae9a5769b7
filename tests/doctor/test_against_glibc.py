"""The machine as doctor reads it, against ldd, ldconfig and ld.so themselves."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from buildcfg.elf.blob import Corrupt
from buildcfg.target.ld_cache import read_cache
from buildcfg.target.machine import read_machine
from support.elves import executable, library, runpath, sh
from support.parts import program
from support.roots import CUDA, INTERPRETER, SYSTEM, ldconfig, system_library
from support.verdicts import Report


def ldd(path):
    """The real files that it loads, the libraries that it misses and its undefined symbols."""
    done = subprocess.run([program("ldd"), "-r", path], capture_output=True, text=True)
    text = done.stdout + done.stderr
    found = re.findall(r"(\S+) \(0x", text)
    files = {os.path.realpath(path) for path in found if not path.startswith("linux-vdso")}
    missing = set(re.findall(r"(\S+) => not found", text))
    return files, missing, set(re.findall(r"undefined symbol: (\w+)", text))


def assert_agrees_with_ldd(path):
    files, missing, symbols = ldd(path)
    report = Report("doctor", path)
    loaded = report.data["machine"]["loaded"]
    assert {os.path.realpath(each["path"]) for each in loaded if each["path"]} == files
    assert {each["name"] for each in loaded if not each["path"]} == missing
    assert bool(report.errors) == bool(missing or symbols)
    assert all(symbol in report.says("unresolved-symbol") for symbol in symbols)


@pytest.mark.parametrize("name", ["clang", "ld.lld", "gcc", "ninja", "ls"])
def test_real_programs(name):
    path = Path(program(name)).resolve()
    if path.read_bytes().startswith(b"#!"):
        pytest.skip(f"{name} is started by a script on this machine")
    assert_agrees_with_ldd(path)


def test_real_libraries():
    for path in (sys.executable, *map(system_library, ("libstdc++.so.6", "libgfortran.so.5"))):
        assert_agrees_with_ldd(os.path.realpath(path))


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"LD_LIBRARY_PATH": "{here}/old"},
        {"LD_LIBRARY_PATH": "/nowhere;old"},
        {"LD_LIBRARY_PATH": ":/nowhere"},
        {"LD_LIBRARY_PATH": "$ORIGIN/../old/"},
        {"LD_LIBRARY_PATH": "{here}/old", "LD_PRELOAD": "{here}/new/libdep.so"},
        {"LD_PRELOAD": "libm.so.6 old/libdep.so:nowhere.so"},
    ],
)
def test_the_environment(here, monkeypatch, variables):
    new = library(here / "new/libdep.so", defines=["fresh"])
    library(here / "old/libdep.so")
    library(here / "libdep.so", defines=["fresh"])
    app = executable(here / "bin/app", new, runpath("$ORIGIN/../new"), imports=["fresh"])
    for name, value in variables.items():
        monkeypatch.setenv(name, value.replace("{here}", str(here)))
    assert_agrees_with_ldd(app)


def test_a_missing_library(here):
    assert_agrees_with_ldd(
        executable(here / "app", library(here / "gone/libgone.so.1", soname="libgone.so.1"))
    )


def test_the_default_folders_are_the_loaders_own():
    listed = re.findall(r"(/\S+) \(system search path\)", sh(INTERPRETER, "--help"))
    assert list(read_machine("/", {}).environment.default_folders) == listed != []


def entries_printed(*arguments):
    return re.findall(r"\t(\S+) \((.*)\) => (.*)", ldconfig("-p", *arguments))


def test_this_machines_cache():
    with open("/etc/ld.so.cache", "rb") as file:
        entries = read_cache(file.read())
    expected = [
        (name, path, bool(re.search("x86-64|AArch64", flags)))
        for name, flags, path in entries_printed()
    ]
    assert [(e.name, e.path, bool(e.machine)) for e in entries] == expected != []


@pytest.mark.parametrize("layout", ["old", "compat", "new"])
def test_each_layout_of_the_cache(node, layout):
    node.driver(CUDA, version="470.57.02", folder="/first").index("/first")
    ldconfig("-X", "-c", layout, "-r", node.path)
    cache = node / "/etc/ld.so.cache"
    content = cache.read_bytes()
    expected = [(name, path) for name, _, path in entries_printed("-C", cache)]
    assert [entry[:2] for entry in read_cache(content)] == expected != []
    assert node.doctor().data["machine"]["libraries"][CUDA]["path"] == f"/first/{CUDA}"

    @given(st.integers(0, len(content)), st.binary(max_size=8), st.booleans())
    def damage_ends_in_entries_or_corrupt(at, bytes_, truncates):
        try:
            entries = read_cache(
                content[:at] + bytes_ + content[at + len(bytes_) :] * (not truncates)
            )
        except Corrupt:
            return
        assert all("\0" not in entry.path for entry in entries)

    damage_ends_in_entries_or_corrupt()


def test_a_stale_first_entry_falls_to_the_default_folders(node):
    node.driver(CUDA, folder="/first").driver(CUDA, folder="/second").index("/first", "/second")
    libcuda = node.remove("/first").doctor().data["machine"]["libraries"][CUDA]
    assert libcuda["found_by"] == "the default folders"


def test_a_hwcaps_copy_does_not_hide_the_baseline(node):
    node.driver(CUDA, version="470.57.02", folder=f"{SYSTEM}/glibc-hwcaps/x86-64-v4")
    assert node.doctor().findings == []
