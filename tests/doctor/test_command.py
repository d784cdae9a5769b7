"""The command's manners, and --save."""

import os
import subprocess
import sys

import buildcfg
from support.elves import archive, compile_to, executable, library
from support.roots import DRIVER, NVML, stand_in
from support.verdicts import run, verify


def test_save_then_verify(root, tmp_path):
    saved = tmp_path / "partition.toml"
    root.module("450.51.05").driver(version="450.51.05").system("libstdc++.so.6")
    assert root.doctor("--save", saved).status == 0
    profile = buildcfg.load_profile(saved)
    assert (str(profile.driver), profile.sms, profile.page_size) == ("==450.51.05", [80], 4096)
    assert profile.glibc and profile.glibcxx and profile.arch
    assert saved.read_text().startswith("format = 1\n")

    query = "nvmlDeviceGetComputeRunningProcesses"
    for name, errors in [(query, set()), (f"{query}_v2", {"driver-symbol"})]:
        built = library(tmp_path / "libprobe.so", stand_in(NVML), imports=[name])
        assert verify("--profile", saved, built).errors == errors
    assert verify("--profile", saved, "--strict", executable(tmp_path / "cpu")).status == 0
    assert root.doctor("--profile", saved, "--strict").status == 0


def test_a_node_with_no_driver_is_saved_as_driverless(root, tmp_path):
    root.doctor("--save", tmp_path / "cpu.toml")
    built = library(tmp_path / "libprobe.so", stand_in(NVML))
    assert verify("--profile", tmp_path / "cpu.toml", built).errors == {"driver-link"}


def test_save_leaves_out_what_it_cannot_see_unless_told(node, tmp_path):
    saved = tmp_path / "saved.toml"
    node.remove("/proc/driver/nvidia/gpus").index()
    assert "leaves out cuda.gpus" in run("doctor", "--root", node.path, "--save", saved).stderr
    assert buildcfg.load_profile(saved).gpus == ()
    assert run("doctor", "--root", node.path, "--save", saved, "--gpus", "H200").stderr == ""
    assert buildcfg.load_profile(saved).sms == [90]


def test_nothing_private_is_printed_or_saved(node, tmp_path, monkeypatch):
    for name in ("AWS_SECRET_ACCESS_KEY", "ENROOT_TOKEN", "SLURM_JOB_ID", "NVIDIA_API_KEY"):
        monkeypatch.setenv(name, "secret")
    node.write("/etc/environment", "TOKEN=secret\n").index()
    for form in ("text", "json", "junit"):
        result = run("doctor", "--root", node.path, "--format", form, "--save", tmp_path / "saved")
        assert "secret" not in result.output + (tmp_path / "saved").read_text()


def test_text_from_the_machine_cannot_steer_a_terminal(root, tmp_path, monkeypatch):
    monkeypatch.setenv("NVIDIA_DRIVER_CAPABILITIES", "all \nPASSED")
    root.module(boards=["A\x1b[2J"]).write("/etc/os-release").index()
    (root / "/etc/os-release").write_bytes(b"PRETTY_NAME=\xff\x07")
    output = run("doctor", "--root", root.path, "--save", tmp_path / "saved").stdout
    assert all(line.isprintable() and not line.startswith("PASSED") for line in output.split("\n"))
    assert str(buildcfg.load_profile(tmp_path / "saved").driver) == f"=={DRIVER}"


def test_fifos_and_link_loops_in_an_image_are_not_checked(node):
    node.remove("/proc/driver/nvidia/version").link("/etc/ld.so.cache", "ld.so.cache")
    os.mkfifo(node / "/proc/driver/nvidia/version")
    report = node.doctor()
    assert (report.findings, len(report.data["not_checked"])) == ([], 2)


def test_bad_input_is_one_message(here):
    only_for_linking = archive("liba.a", compile_to("a.o", "int a;", "-c"))
    for arguments, message in [
        (["--root", "image.sqsh"], "not a folder"),
        (["nowhere.so"], "No such file"),
        ([only_for_linking], "nothing to load"),
        (["--save", "nowhere/saved.toml"], "cannot write"),
    ]:
        result = run("doctor", *arguments)
        assert result.exit_code == 2
        assert message in result.stderr


def test_a_waiver_applies(root, tmp_path):
    profile = tmp_path / "profile.toml"
    profile.write_text('[[waive]]\nrule = "host-driver"\nreason = "A builder."\n')
    report = root.doctor("--profile", profile)
    assert (report.status, len(report.data["waived"])) == (0, 1)


def test_verify_has_no_word_of_host_rules(tmp_path):
    built = library(tmp_path / "liba.so", stand_in(NVML))
    assert "host-" not in run("verify", built, "--format", "junit").stdout


def test_the_api(node):
    diagnosis = buildcfg.doctor(root=node.index().path, variables={})
    assert diagnosis.verdict.passed
    assert diagnosis.profile().sms == [80]


def test_bare_doctor_imports_nothing_heavy_and_nothing_that_runs_code(node):
    command = [sys.executable, "-X", "importtime", "-m", "buildcfg", "doctor", "--root", node.path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "buildcfg.target.machine" in done.stderr
    for module in ("elftools", "subprocess", "ctypes", "zstandard"):
        assert f" {module}\n" not in done.stderr


def test_a_library_that_no_capability_brings_is_not_missed(node, tmp_path):
    profiler = library(tmp_path / "libprofiler.so", source='char *s = "libnvidia-vksc-core.so.1";')
    assert node.doctor(profiler).findings == []
