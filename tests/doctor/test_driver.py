"""The driver of a machine: healthy ones, and each way for it to be wrong."""

import os
import shutil

import pytest

from support import vendor
from support.elves import executable, library, rpath, sh
from support.parts import conda_prefix
from support.roots import CUDA, DRIVER, NVML, SYSTEM, VIDEO, stand_in
from support.verdicts import Report

COMPAT = "/usr/local/cuda/compat"


def assert_healthy(report):
    assert (report.status, report.findings, report.data["not_checked"]) == (0, [], [])


def test_bare_metal_is_healthy(node):
    report = node.bare_metal().doctor("--strict")
    assert_healthy(report)
    machine = report.data["machine"]
    assert machine["kernel_module"] == DRIVER
    assert machine["runtime"] is None
    assert machine["gpus"] == [{"name": "NVIDIA A100-SXM4-80GB", "sm": 80}]
    assert machine["glibc"] == sh("getconf", "GNU_LIBC_VERSION").split()[1]
    assert machine["libraries"][CUDA]["found_by"] == "ld.so.cache"
    assert machine["libraries"][NVML]["version"] == DRIVER


def test_a_container_with_an_unused_compat_copy_and_stubs_is_healthy(node, monkeypatch):
    monkeypatch.setenv("NVIDIA_DRIVER_CAPABILITIES", "compute,utility")
    node.write("/.dockerenv").driver(CUDA, version="470.57.02", folder=COMPAT)
    assert_healthy(node.stub("/usr/local/cuda/lib64/stubs/libcuda.so").doctor())


def test_the_open_kernel_module_and_a_driver_on_the_library_path(root, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/usr/local/nvidia/lib:/usr/local/nvidia/lib64")
    root.module().driver(version="580.178.04", folder="/usr/local/nvidia/lib64")
    banner = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build"
    assert_healthy(root.write("/proc/driver/nvidia/version", banner).doctor())


def test_apptainers_links_are_files_with_a_versioned_twin(root, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/.singularity.d/libs")
    for name in (CUDA, NVML):
        root.copy(f"/.singularity.d/libs/{name}", stand_in(name))
        root.copy(f"/.singularity.d/libs/{name[:-1]}{DRIVER}", stand_in(name))
    assert_healthy(root.module().doctor())


def test_intended_forward_compatibility_is_healthy_and_raises_the_driver(node):
    node.driver(CUDA, version="580.65.06", folder=COMPAT, accepts=(535, 570, 580)).index(COMPAT)
    assert_healthy(node.doctor())
    assert_healthy(node.doctor("--cuda", "13.0"))


def test_an_unused_compat_copy_that_would_help_is_offered(node):
    node.driver(CUDA, version="580.65.06", folder=COMPAT, accepts=(535, 570, 580))
    said = node.doctor("--cuda", "13.0").says("host-driver")
    assert "CUDA 13.0 needs 580" in said
    assert f"export LD_LIBRARY_PATH={COMPAT}" in said


@pytest.mark.parametrize(
    ("version", "accepts", "board", "cause"),
    [
        ("520.61.05", (), "Tesla T4", "older than the kernel module"),  # vllm-project/vllm#33116
        ("595.45.04", (570, 580), "Tesla T4", f"570 and 580 but not {DRIVER}"),
        ("580.65.06", (535,), "NVIDIA GeForce RTX 4090", "error 804"),
    ],
)
def test_a_compat_copy_that_harms(root, version, accepts, board, cause):
    root.module(boards=[board]).driver()
    root.driver(CUDA, version=version, folder=COMPAT, accepts=accepts).index(COMPAT)
    report = root.doctor()
    assert report.errors == {"host-driver"}
    for text in (cause, "wins through ld.so.cache", f"{CUDA} would work", "LD_LIBRARY_PATH="):
        assert text in report.says("host-driver")


@pytest.mark.parts
@pytest.mark.parametrize(("module", "errors"), [(DRIVER, set()), ("545.23.06", {"host-driver"})])
def test_a_real_compat_library_says_which_modules_it_takes(root, monkeypatch, module, errors):
    real = conda_prefix("cuda-compat-impl=575.57.08", deps=False) / "cuda-compat" / CUDA
    shutil.copyfile(real, root / f"/opt/renamed/{CUDA}")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/renamed")
    report = root.module(module).driver(version=module).doctor()
    root.remove("/opt")
    assert report.errors == errors
    assert report.data["machine"]["libraries"][CUDA]["version"] == "575.57.08"


def test_wsl_has_no_module_and_its_libraries_are_no_stubs(root):
    root.write("/dev/dxg").stub(f"/usr/lib/wsl/lib/{CUDA}").stub(f"/usr/lib/wsl/lib/{NVML}", NVML)
    report = root.bare_metal().index("/usr/lib/wsl/lib").doctor()
    assert (report.status, report.findings, report.unsettled) == (0, [], {"host-driver"})
    hidden = root.driver(CUDA, folder="/opt/linux").index("/opt/linux", "/usr/lib/wsl/lib")
    assert "WSL cannot use" in hidden.doctor().says("host-driver")


def test_a_login_node_serves_a_cpu_build_but_no_cuda(root):
    executable(root / "/opt/app/bin/app")
    root.bare_metal()
    assert_healthy(root.doctor("/opt/app", "--strict"))
    assert_healthy(root.doctor("--profile", "cpu-openblas"))
    assert_healthy(root.doctor("--cuda", "12.4", "--driverless"))
    assert root.doctor().errors == root.doctor("--cuda", "12.4").errors == {"host-driver"}
    assert "job on a GPU node" in root.doctor().says("host-driver")


def test_a_library_that_links_the_driver_needs_one(root):  # open-mpi/ompi#8884
    library(root / "/opt/libmpi.so", stand_in(CUDA))
    report = root.doctor("/opt/libmpi.so")
    assert report.errors == {"host-driver"}
    assert "libmpi.so links it" in report.says("host-driver")


@pytest.mark.parametrize("name", [CUDA, "libcuda.so"])  # numba/numba#9732
def test_a_stub_that_wins(node, monkeypatch, name):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/cuda/stubs")
    report = node.stub(f"/cuda/stubs/{name}").doctor()
    assert report.errors == {"host-driver"}
    for text in ("is a stub", "through LD_LIBRARY_PATH", "ake /cuda/stubs o"):
        assert text in report.says("host-driver")


@pytest.mark.parts
def test_the_toolkits_real_stubs(node, monkeypatch):
    for name in (CUDA, NVML):
        node.copy(f"/plain/{name}", vendor.cuda_stubs() / name.removesuffix(".1"))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/plain")
    assert node.doctor().says("host-driver").count("is a stub") == 2


def test_a_stub_that_wins_only_through_a_files_rpath(node):
    node.stub(f"/cuda/stubs/{CUDA}")
    executable(node / "/opt/app", stand_in(CUDA), rpath("/cuda/stubs"))
    assert_healthy(node.doctor())
    assert "wins through the RPATH of app" in node.doctor("/opt/app").says("host-driver")


def test_a_preloaded_stub(node):
    node.stub("/opt/libfake.so").write("/etc/ld.so.preload", "# note\n/opt/libfake.so\n")
    assert "out of /etc/ld.so.preload" in node.doctor().says("host-driver")


def test_libraries_updated_under_a_running_module(root):  # NVIDIA/k8s-device-plugin#1431
    report = root.module().driver(version="535.129.03").doctor()
    assert report.errors == {"host-driver"}
    assert f"from driver 535.129.03, but the kernel module is {DRIVER}" in report.says(
        "host-driver"
    )
    assert "reboot" in report.says("host-driver")


def test_libraries_with_no_module(root):
    assert "no NVIDIA kernel module" in root.driver().doctor().says("host-driver")


def test_device_nodes(node):
    assert node.remove("/dev/nvidia-uvm").doctor().warnings == {"host-driver"}
    assert node.write("/.dockerenv").remove("/dev/nvidia0").doctor().errors == {"host-driver"}


@pytest.mark.parametrize(
    ("closed", "errors"),
    [("nvidia1", set()), ("nvidia0 nvidia1", {"host-driver"}), ("nvidiactl", {"host-driver"})],
)
def test_device_nodes_that_the_user_may_not_open(root, monkeypatch, closed, errors):
    # Permission bits do not bind the superuser, who may be running this.
    monkeypatch.setattr(os, "access", lambda path, _: os.path.basename(path) not in closed.split())
    assert root.module(boards=["Tesla T4"] * 2).driver().doctor().errors == errors


def test_only_the_containers_own_gpus_count(root):
    root.module(boards=["Tesla V100-SXM2-32GB", "NVIDIA H100 80GB HBM3"]).driver()
    gpus = root.remove("/dev/nvidia0").doctor().data["machine"]["gpus"]
    assert [gpu["sm"] for gpu in gpus] == [90]


@pytest.mark.parametrize(
    ("lost", "reason"),
    [("/proc", "version is missing"), ("/proc/driver/nvidia/gpus", "GPUs"), ("/dev", "/dev is")],
)
def test_what_is_missing_is_not_checked(node, lost, reason):
    report = node.remove(lost).doctor()
    assert (report.status, report.findings) == (0, [])
    assert reason in str(report.data["not_checked"])
    assert node.doctor("--strict").status == 1


def test_an_unknown_board_is_not_checked(root):
    report = root.module(boards=["NVIDIA Z9000"]).driver().doctor()
    assert "Z9000 is not in the tables" in str(report.data["not_checked"])


def test_no_cache_or_a_corrupt_one_leaves_the_default_folders(node):
    for reason in ("missing", "not a cache"):
        report = Report("doctor", "--root", node.path)
        assert report.findings == []
        assert reason in report.data["not_checked"][0]["reason"]
        assert report.data["machine"]["libraries"][CUDA]["found_by"] == "the default folders"
        node.write("/etc/ld.so.cache", "rubbish")


@pytest.mark.parametrize(
    ("options", "errors", "warnings"),
    [
        ("--driver 470 --cuda 12.4 --gpus V100,A100 --glibc 2.17", set(), set()),
        ("--driver 550", {"host-driver"}, set()),
        ("--driver <535", {"host-driver"}, set()),
        ("--gpus H100", {"gpu-support"}, set()),
        ("--gpus V100", set(), {"gpu-support"}),
        ("--glibc 2.99", {"symbol-version"}, set()),
        ("--arch aarch64", {"machine"}, set()),
        ("--features video", {"host-capability"}, set()),
    ],
)
def test_the_machine_against_a_profile(node, options, errors, warnings):
    report = node.doctor(*options.split())
    assert (report.errors, report.warnings) == (errors, warnings)


def test_host_libraries_that_need_a_newer_glibc_than_the_image(node):  # apptainer/apptainer#945
    source = "void *dlopen(); void *use(void) { return dlopen(0, 0); }"
    library(node / "/.singularity.d/libs/libGLdispatch.so.0", source=source)
    library(node / f"{SYSTEM}/{VIDEO}", source=source)
    assert_healthy(node.doctor())
    node.glibc("2.31")
    assert "libGLdispatch.so.0: needs GLIBC_2.34" in node.doctor().says("symbol-version")
    assert node.doctor("--features", "video").errors == {"symbol-version"}
