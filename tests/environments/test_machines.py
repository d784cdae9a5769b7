"""Environments on a node with a GPU, and what `inspect` says of them."""

import json

import pytest

from support.elves import library, runpath
from support.imitations import Environment, doctor, extension, write
from support.roots import CUDA, DRIVER, SYSTEM, Root, stand_in
from support.verdicts import run, verify


@pytest.fixture
def node(tmp_path):
    return Root(tmp_path / "root").module().driver()


@pytest.fixture
def env(node):
    return Environment(node / "/env")


@pytest.fixture
def cuda13(env, tmp_path):
    """Flags that link the runtime of CUDA 13, which is too new for the node's driver."""
    runtime = library(env.site / "nvidia/libcudart.so.13")
    env.record("nvidia-cuda-runtime", "13.0")
    return runtime, runpath("$ORIGIN/../nvidia")


def blockers(env, machine):
    [cell] = json.loads(run("matrix", env.site, "--on", machine, "--format", "json").stdout)[
        "cells"
    ]
    return cell["blocked_by"]


def test_a_gpu_back_end_that_cannot_start_is_an_error_where_the_gpu_is_asked_for(node, env, cuda13):
    extension(env.site / "infer/_core")
    library(env.site / "infer/libinfer_providers_cuda.so", *cuda13)
    env.record("infer")
    report = node.doctor(env.site)
    assert (report.errors, report.warnings) == (set(), {"toolkit-driver"})
    assert node.doctor(env.site, "--features", "compute").errors == {"toolkit-driver"}
    assert "infer" in blockers(env, "A100@535")
    assert blockers(env, "A100@580") == blockers(env, "cpu-mkl") == []


def test_the_cpu_member_of_a_family_does_not_answer_for_the_gpu(node, env, cuda13):
    write(env.site / "quant/__init__.py", "NAME = f'libquant_{0}.so'")
    library(env.site / "quant/libquant_cpu.so", defines=["quantize"])
    library(env.site / "quant/libquant_cuda130.so", *cuda13, defines=["quantize"])
    env.record("quant")
    assert "quant" in blockers(env, "A100@535")
    older = library(env.site / "quant/libcudart.so.12")
    library(env.site / "quant/libquant_cuda124.so", older, runpath("$ORIGIN"), defines=["quantize"])
    env.forget(env.site / "quant")
    env.record("quant")
    assert blockers(env, "A100@535") == []
    assert not node.doctor(env.site).findings
    inspected = json.loads(run("inspect", env.site, "--format", "json").stdout)
    assert inspected["requires"]["driver"].startswith("525.")


def test_inspect_names_every_package_that_sets_a_floor(env, cuda13):
    for name in ("frame", "vision"):
        extension(env.site / name / "_C", *cuda13)
        env.record(name, "2.0")
    extension(env.site / "arrays/_C")
    env.record("arrays")
    floor = json.loads(run("inspect", env.site, "--format", "json").stdout)["set_by"]["driver"]
    assert {"frame", "vision"} <= {each["name"] for each in floor["packages"]}
    text = run("inspect", env.site).stdout
    line = text[text.index("needed by") :].partition("\n")[0]
    assert "frame 2.0" in line
    assert "vision 2.0" in line
    assert "arrays" not in line


def test_a_plugin_that_links_the_driver_needs_none(tmp_path):
    root = Root(tmp_path / "cpu-node")
    env = Environment(root / "/env")
    extension(env.site / "app/_core")
    plugin = library(env.site / "app/libjit.so", stand_in(CUDA))
    env.record("app")
    assert not root.doctor(env.site).errors
    assert root.doctor(plugin).errors == {"host-driver"}


@pytest.mark.parametrize(("linked", "is_broken"), [("cuda", True), ("libcuda.so.1", False)])
def test_triton_links_the_driver_by_a_name_that_containers_lack(
    node, env, monkeypatch, linked, is_broken
):
    monkeypatch.delenv("LIBRARY_PATH", raising=False)
    extension(env.site / "triton/_C/libtriton")
    write(env.site / "triton/backends/nvidia/driver.py", f"libraries = ['{linked}']")
    env.record("triton", "3.5.0")
    findings = node.doctor(env.site).findings
    assert [(f["path"], f["package"]["name"]) for f in findings] == (
        [("libcuda.so", "triton")] if is_broken else []
    )
    node.link("/links/libcuda.so", f"{SYSTEM}/{CUDA}").write(
        "/etc/environment", "LIBRARY_PATH=/links"
    )
    assert not node.doctor(env.site).findings


def test_libraries_older_than_the_module_are_not_cured_by_a_reboot(tmp_path):
    says = Root(tmp_path).module().driver(version="535.54.03").doctor().says("host-driver")
    assert f"install the libraries of driver {DRIVER}" in says
    assert "reboot" not in says


def test_a_folder_with_compat_in_its_name_is_not_cuda_compat(node):
    node.driver(CUDA, version="550.54.15", folder="/opt/compatibility/lib")
    report = node.index("/opt/compatibility/lib").doctor()
    assert [found["kind"] for found in report.findings] == ["mismatch"]


def test_a_path_that_does_not_exist_is_all_that_is_reported(tmp_path):
    report = doctor(tmp_path / "absent")
    assert (report.status, report.findings) == (2, [])


def test_the_plugins_of_a_whole_system_are_optional(node, absent):
    library(node / f"{SYSTEM}/perl/auto/Socket.so", absent)
    assert not node.doctor("/").findings
    assert node.doctor(f"{SYSTEM}/perl").errors == {"unresolved-library"}


def test_two_names_of_one_libgomp_are_one_copy(tmp_path):
    users = [
        library(tmp_path / f"lib{number}.so", library(tmp_path / "link" / name), runpath("$ORIGIN"))
        for number, name in enumerate(["libgomp.so.1", "libgomp.so.1.0.0"])
    ]
    assert not verify(*users).findings
    library(tmp_path / "libgomp.so.1.0.0", soname="libgomp.so.1")
    (tmp_path / "libgomp.so.1").symlink_to("libgomp.so.1.0.0")
    assert not doctor(*users, tmp_path / "libgomp.so.1.0.0").findings


def test_a_compilers_sysroot_is_no_cure_for_a_system_without_glibc(tmp_path):
    root = Root(tmp_path)
    root.copy("/opt/sysroot/libc.so.6", root / f"{SYSTEM}/libc.so.6")
    root.remove(f"{SYSTEM}/libc.so.6", f"{SYSTEM}/libm.so.6")
    source = "double cos(double); int puts(); double f(double x) { puts(); return cos(x); }"
    library(root / "/opt/app/libapp.so", "-lm", source=source)
    findings = [each for each in root.doctor("/opt").findings if each["path"].endswith("app.so")]
    assert {each["evidence"]["library"] for each in findings} == {"libc.so.6", "libm.so.6"}
    assert {(each["kind"], each["cause"]) for each in findings} == {("no-glibc", 1)}
