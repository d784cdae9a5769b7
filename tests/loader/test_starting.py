"""Files that fail before any library is searched for, against the real kernel and loaders."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from buildcfg.loader.libc import GLIBC_INTERPRETERS
from support.debian import debian_prefix
from support.elves import compile_to, conda_package, executable, library, rpath, sh, wheel
from support.roots import Root, system_library
from support.verdicts import Report, verify

pytestmark = pytest.mark.usefixtures("here")

ARCH = os.uname().machine
MANYLINUX, MUSLLINUX = (
    Path(f"p-1-py3-none-{tag}_{ARCH}.whl") for tag in ("manylinux_2_39", "musllinux_1_2")
)


def kinds(report, severity="error"):
    return {(f["rule"], f["kind"]) for f in report.findings if f["severity"] == severity}


def test_a_loader_that_does_not_exist():
    app = executable("app", "-Wl,--dynamic-linker=/nowhere/ld.so")
    with pytest.raises(FileNotFoundError):
        subprocess.run(["./app"])
    assert kinds(Report("doctor", app)) == {("machine", "missing-interpreter")}
    assert kinds(verify(app)) == {("machine", "own-interpreter")}
    assert GLIBC_INTERPRETERS[ARCH] in verify(app).says("machine")


def test_a_loader_that_only_the_builder_has(here):
    shutil.copy(GLIBC_INTERPRETERS[ARCH], "ld.so")
    app = executable("app", f"-Wl,--dynamic-linker={here}/ld.so")
    sh("./app")
    assert not Report("doctor", app).errors and not verify(app).findings
    assert kinds(verify(app, "--glibc", "2.39"), "warning") == {("machine", "own-interpreter")}
    assert ("machine", "own-interpreter") in kinds(verify(wheel(MANYLINUX, {"p/app": app})))


def test_a_conda_package_may_bring_its_loader():
    app = executable("app", "-Wl,--dynamic-linker=/b/_h_env_placehold_placehold_pl/lib/ld.so")
    members = {"bin/app": app, "lib/ld.so": Path(GLIBC_INTERPRETERS[ARCH])}
    assert "machine" not in verify(conda_package(Path("p-1-0.conda"), members)).errors


def test_a_libc_on_the_run_path_of_a_program_with_the_machines_loader():
    Path("lib").mkdir()
    shutil.copy(system_library("libc.so.6"), "lib/libc.so.6")
    app = executable("app", rpath("$ORIGIN/lib"))
    assert ("symbol-version", "stray-libc") in kinds(verify(app, "--glibc", "2.39"))
    assert not Report("doctor", app).errors


def test_symbol_versions_of_a_library_that_is_needed_by_its_origin():
    Path("map").write_text("V1 { f; };")
    api = library("libf.so", "-Wl,--version-script=map", defines=["f"], soname="$ORIGIN/libf.so")
    app = executable("app", api, imports=["f"])
    assert "needed != NULL" in subprocess.run(["./app"], capture_output=True, text=True).stderr
    assert kinds(verify(app)) == {("elf-layout", "token-in-versions")}


@pytest.fixture
def musl():
    """musl's one file, which is both its loader and its C library."""
    return next(debian_prefix("musl").parent.rglob("libc.so"))


def for_musl(path, musl, *flags):
    source = "int puts(const char *); void exit(int); void _start(void) { exit(0); }"
    return compile_to(path, source, "-nostdlib", "-fPIC", f"-L{musl.parent}", "-l:libc.so", *flags)


@pytest.mark.parts
def test_a_musl_library_where_glibc_is_promised(musl):
    plugin = for_musl("libm_only.so", musl, "-shared")
    app = executable("app", plugin, rpath("$ORIGIN"), f"-Wl,-rpath-link={musl.parent}")
    assert subprocess.run(["./app"], capture_output=True).returncode == 127
    for report in (
        verify(plugin, "--glibc", "2.28"),
        verify(app),
        Report("doctor", app),
    ):
        assert kinds(report) == {("machine", "needs-musl")}
    assert verify(wheel(MANYLINUX, {"p/p.so": plugin})).errors == {"package-claim"}
    for report in (verify(plugin), verify(wheel(MUSLLINUX, {"p/p.so": plugin}))):
        assert not report.findings and report.unsettled == {"machine"}


@pytest.mark.parts
def test_a_musl_program_works_only_with_its_loader(musl):
    app = for_musl("app", musl, f"-Wl,--dynamic-linker={musl}")
    sh("./app")
    report = Report("doctor", app)
    assert not report.findings and "machine" in report.unsettled
    lost = for_musl("lost", musl, f"-Wl,--dynamic-linker=/nowhere/ld-musl-{ARCH}.so.1")
    assert kinds(Report("doctor", lost)) == {("machine", "needs-musl")}


@pytest.mark.parts
def test_a_glibc_program_on_a_musl_system(here, musl):
    root = Root(here / "alpine")
    shutil.rmtree(root / "/")
    root.copy(f"/lib/ld-musl-{ARCH}.so.1", musl)
    root.copy("/opt/app", executable("app"))
    first = root.doctor("/opt/app").findings[0]
    assert (first["kind"], first["severity"]) == ("needs-glibc", "error")
