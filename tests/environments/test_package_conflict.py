"""Breakages that pip and conda cause, and the commands that repair them."""

import json

import pytest

from support.elves import library, runpath
from support.imitations import commands_in, doctor, extension, first_entry, pack, write
from support.verdicts import Report, verify


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """A framework, the library that it pins, an older release of that, and a rival package."""
    folder = tmp_path_factory.mktemp("wheels")
    builds = {("comm-cu13", "2.30"): ["send", "window"], ("comm-cu13", "2.9"): ["send"]}
    for (name, version), defines in (builds | {("comm-cu12", "2.21"): ["send"]}).items():
        library(folder / f"{name}{version}/vendor/comm/libcomm.so.2", defines=defines)
        pack(folder / f"{name}{version}", name, version)
    comm = folder / "comm-cu132.30/vendor/comm/libcomm.so.2"
    flags = (comm, runpath("$ORIGIN/../vendor/comm"))
    extension(folder / "files/frame/_C", *flags, imports=["send", "window"])
    write(folder / "files/frame/__init__.py", "from . import _C")
    pack(folder / "files", "frame", "2.14", ['comm-cu13==2.30; platform_system == "Linux"'])
    return folder


BREAKAGES = {
    "two-owners": (["install comm-cu12"], ["libcomm.so.2", "comm-cu12 2.21", "comm-cu13 2.30"]),
    "gone": (["install comm-cu12", "uninstall -y comm-cu12"], ["libcomm.so.2", "comm-cu13 2.30"]),
    "not-installed": (["uninstall -y comm-cu13"], ["frame 2.14", "comm-cu13==2.30"]),
    "wrong-version": (["install comm-cu13==2.9"], ["frame 2.14", "comm-cu13==2.30", "2.9"]),
}


@pytest.mark.parametrize("kind", BREAKAGES)
def test_the_first_entry_names_the_packages_and_its_command_repairs_them(env, wheels, kind):
    commands, words = BREAKAGES[kind]
    env.pip("install", "frame", wheels=wheels)
    assert not doctor(env.folder).findings
    for command in commands:
        env.pip(*command.split(), wheels=wheels)
    assert "ImportError" in env.failure("import frame")
    entry = first_entry("doctor", env.folder)
    assert entry.startswith("error[package-conflict]")
    assert [word for word in words if word not in entry] == []
    for report in (doctor(env.folder), doctor(env.site / "frame"), verify(env.site)):
        assert [(f["kind"], f["severity"]) for f in report.findings] == [(kind, "error")]
    env.pip(*commands_in(entry)[0], wheels=wheels)
    assert not env.failure("import frame")
    assert not doctor(env.folder).errors


def test_two_owners_that_break_nothing_are_a_warning(env):
    for name, defines in {"vision": ["show"], "vision-headless": []}.items():
        env.forget(env.site / "cv")
        extension(env.site / "cv/_cv", defines=defines)
        env.record(name)
    assert not env.failure("import cv._cv")
    [found] = doctor(env.site).findings
    assert (found["kind"], found["severity"]) == ("two-owners", "warning")
    assert found["package"]["name"] == "vision-headless"


@pytest.mark.parametrize(("installed", "severity"), [("9.13", "error"), ("9.30", "warning")])
def test_a_pinned_library_of_another_version_is_found_with_no_symbol_missing(
    env, installed, severity
):
    dnn = library(env.site / "vendor/libdnn.so.9")
    env.record("dnn", installed)
    env.record("toolkit", requires=["dnn==9.24.*; extra == 'dnn'", "unused==1; extra == 'all'"])
    extension(env.site / "frame/_C", dnn, runpath("$ORIGIN/../vendor"))
    env.record("frame", requires=["toolkit[dnn]"])
    [found] = doctor(env.site).findings
    assert (found["kind"], found["severity"]) == ("wrong-version", severity)
    assert "dnn==9.24.*" in found["fix"]


def test_requirements_that_do_not_bear_on_native_code_are_left_to_pip(env):
    library(env.site / "native/libnative.so")
    env.record("native", "1.0")
    write(env.site / "pure.py")
    env.record("pure", "1.0")
    extension(env.site / "app/_core")
    others = [
        'native>=2; sys_platform == "win32"',
        'native>=2; extra == "gpu"',
        "native (>=0.9,<2)",
    ]
    env.record("app", requires=["pure>=2", "uninstalled", 'native>=2; python_version<"3"', *others])
    assert not doctor(env.site).findings


def test_a_deleted_module_is_an_error_and_a_deleted_plugin_a_warning(env):
    module, plugin = extension(env.site / "app/_core"), library(env.site / "app/libextra.so")
    extension(env.site / "app/_other")
    write(env.site / "app/__init__.py", "import app._core")
    env.record("app")
    plugin.unlink()
    assert not env.failure("import app")
    assert [found["severity"] for found in doctor(env.site).findings] == ["warning"]
    module.unlink()
    assert env.failure("import app")
    assert doctor(env.site).errors == {"package-conflict"}


@pytest.fixture
def search_library(env, tmp_path):
    """A conda package that was built against libmath.so.2, beside a release with libmath.so.3."""
    library(env.folder / "lib/libmath.so.3")
    env.record_conda("math", "2026.1.0")
    old = library(tmp_path / "libmath.so.2")
    extension(env.site / "search/_search", old, runpath("$ORIGIN/../../.."))


def test_a_dependency_of_another_major_release_is_named(env, search_library):
    env.record_conda("search", "1.10.0", depends=["math", "__glibc >=2.17"])
    assert "libmath.so.2" in env.failure("import search._search")
    for command in ("doctor", "verify"):
        entry = first_entry(command, env.folder)
        assert entry.startswith("error[unresolved-library]")
        assert all(word in entry for word in ("search 1.10.0", "libmath.so.3", "math<2026"))


def test_a_conda_bound_that_is_not_met_stands_for_the_missing_library(env, search_library):
    env.record_conda("search", "1.10.0", depends=["math >=2025.3.0,<2026.0a0"])
    [found] = doctor(env.folder).findings
    assert (found["kind"], found["severity"]) == ("wrong-version", "error")
    assert "conda install 'math>=2025.3.0,<2026.0a0'" in found["fix"]


def test_the_command_for_an_absent_package_suits_all_that_require_it(env, tmp_path):
    here = runpath("$ORIGIN/../../..")
    extension(env.site / "search/_search", library(tmp_path / "libmath.so.2"), here)
    env.record_conda("search", "1.10.0", depends=["math"])
    (env.folder / "lib/libalias.so.3").symlink_to("libmath_rt.so.2")
    record = {"depends": ["math >=2025,<2026"], "files": ["lib/libalias.so.3"]}
    write(env.folder / "conda-meta/alias-1.0-0.json", json.dumps(record))
    extension(env.site / "arrays/_core", library(tmp_path / "libalias.so.3"), here)
    env.record_conda("arrays", depends=["alias"])
    assert "libalias.so.3" in env.failure("import arrays._core")
    findings = doctor(env.folder).findings
    assert {each["package"]["name"] for each in findings} == {"search", "alias"}
    assert {(each["kind"], each["severity"]) for each in findings} == {("not-installed", "error")}
    assert all("conda install 'math>=2025,<2026'" in each["fix"] for each in findings)


def test_a_conda_package_that_pip_has_upgraded_is_no_conflict(env):
    old = [extension(env.site / "arrays/_old"), write(env.site / "arrays-1.0.dist-info/METADATA")]
    extension(env.site / "arrays/_core")
    env.record_conda("arrays", "1.0")
    for path in old:
        path.unlink()
    old[1].parent.rmdir()
    env.forget(env.site / "arrays")
    env.record("arrays", "2.0")
    assert not doctor(env.folder).findings


@pytest.mark.parametrize("text", ["", '{"files": ["lib/', "[1]", json.dumps({"files": 3})])
def test_a_damaged_record_is_named_as_not_checked(env, text):
    library(env.folder / "lib/libmath.so.3")
    write(env.folder / "conda-meta/math-1.0-0.json", text)
    report = Report("doctor", env.folder, "--strict")
    assert report.status == 1
    assert "math-1.0-0.json" in json.dumps(report.data["not_checked"])
