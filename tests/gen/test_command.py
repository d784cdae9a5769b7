"""`buildcfg gen` as a user calls it."""

import json
import subprocess

import pytest
import tomli
from click.testing import CliRunner

from buildcfg.api import load_profile
from buildcfg.api.generation import FORMATS
from buildcfg.api.profiles import shipped_profiles
from buildcfg.cli import main
from support.cmake_builds import BUILDCFG, run


def gen(*arguments):
    return CliRunner().invoke(main, ["gen", *map(str, arguments)], catch_exceptions=False)


def decisions(*arguments):
    document = json.loads(gen(*arguments, "--format", "json").stdout)
    return {entry["name"]: entry["value"] for entry in document["decisions"]}


@pytest.mark.parametrize("profile", shipped_profiles())
def test_shipped_profiles_give_a_reason_for_everything(profile):
    document = json.loads(gen("--profile", profile, "--format", "json").stdout)
    assert document["settings"]
    assert all(entry["reason"] for entry in document["decisions"] + document["settings"])
    assert document["warnings"] == []


@pytest.mark.parametrize("format_name", FORMATS)
def test_output_depends_on_the_profile_alone(tmp_path, format_name):
    arguments = ("--profile", "cu112-driver450", "--format", format_name)
    other_machine = {"PYTHONHASHSEED": "7", "LC_ALL": "C", "CUDA_HOME": "/x", "MKLROOT": "/y"}
    there = subprocess.run(
        [BUILDCFG, "gen", *arguments], cwd=tmp_path, env=other_machine, capture_output=True
    )
    assert there.stdout == gen(*arguments).stdout_bytes != b""


def test_toml_is_the_resolved_profile(tmp_path):
    path = tmp_path / "resolved.toml"
    gen("--profile", "cu112-driver450", "--driver", "470", "--format", "toml", "--output", path)
    assert load_profile(path) == load_profile("cu112-driver450", {"cuda.driver": "470"})
    assert tomli.loads(path.read_text())["cuda"]["driver"] == ">=470.42.01"


@pytest.mark.parametrize(
    ("arguments", "rule", "nearest"),
    [
        ("--cuda 11.2 --driver 450.51.05", "toolkit-driver", "450.80.02"),
        ("--cuda 13.0 --gpus V100", "gpu-support", "CUDA 12.9"),
        ("--driverless --nvml link", "driver-link", "--nvml lazy"),
        ("--blas mkl --arch aarch64", "blas-vendor", "--blas openblas"),
        ("--blas mkl --blas-link single --static blas", "static-choice", "layered"),
        ("--blas mkl --blas-link single --openmp llvm", "openmp-conflict", "layered"),
    ],
)
def test_refusal_names_the_nearest_profile_and_writes_nothing(tmp_path, arguments, rule, nearest):
    output = tmp_path / "flags.cmake"
    output.write_text("old")
    result = gen(*arguments.split(), "--output", output)
    assert (result.exit_code, result.stdout, output.read_text()) == (1, "", "old")
    assert f"[{rule}]" in result.stderr
    assert nearest in result.stderr


def test_waiver_overrides_a_refusal_and_leaves_a_warning(tmp_path):
    profile = tmp_path / "profile.toml"
    profile.write_text('[[waive]]\nrule = "toolkit-driver"\nreason = "We ship cuda-compat."\n')
    result = gen("--profile", profile, "--cuda", "12.4", "--driver", "470")
    assert result.exit_code == 0
    assert "Waived: We ship cuda-compat." in result.stderr
    assert "# Warning: CUDA 12.4 needs driver 525.60.13" in result.stdout


def test_check_tells_a_fresh_file_from_a_stale_one(tmp_path):
    path = tmp_path / "flags.cmake"
    assert gen("--blas", "mkl", "--check", path).exit_code == 2
    assert gen("--blas", "mkl", "--output", path).stdout == ""
    assert gen("--blas", "MKL ", "--check", path).exit_code == 0
    stale = gen("--blas", "blis", "--check", path)
    assert (stale.exit_code, stale.stdout) == (1, "")
    assert "is stale" in stale.stderr
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert gen("--blas", "mkl", "--check", path).exit_code == 0
    path.write_bytes(path.read_bytes() + b"# more\n")
    assert gen("--blas", "mkl", "--check", path).exit_code == 1


@pytest.mark.parametrize("character", ';$"\\`[\n')
def test_path_that_cmake_cannot_carry_is_refused(character):
    result = gen("--cuda-root", f"/opt/a{character}b")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"cuda.root: CMake cannot carry {character!r}" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "nvml"),
    [
        ("--cuda 11.2 --driver 450.80.02", "lazy"),
        ("--cuda 11.2 --driver ==470", "link"),
        ("--cuda 12.4 --driver 525", "lazy"),
        ("--cuda 12.4 --driver ==550.163.01", "link"),
        ("--cuda 12.4 --driver ==550.163.01 --driverless", "lazy"),
        ("--cuda 12.4", "lazy"),
    ],
)
def test_auto_links_nvml_only_where_every_driver_has_every_call(arguments, nvml):
    assert decisions(*arguments.split(), "--nvml", "auto")["nvml"] == nvml


@pytest.mark.parametrize(
    ("driver", "gpus", "built"),
    [
        ("550", "80-virtual,H100", "80-virtual;90-real"),
        ("525", "80-virtual,H100", "80;90-real"),
        ("550", "80-real;80-virtual;90a+PTX", "80;90a"),
    ],
)
def test_gpu_gets_real_code_where_the_driver_cannot_compile_ptx(driver, gpus, built):
    assert decisions("--cuda", "12.4", "--driver", driver, "--gpus", gpus)["gpus"] == built


def test_unset_keys_decide_nothing():
    document = json.loads(gen("--format", "json").stdout)
    assert document["decisions"] == document["settings"] == []


def test_env_is_a_shell_script_and_says_what_it_cannot_do():
    result = gen("--gpus", "A100,90", "--cuda-root", "/opt/it's $here", "--format", "env")
    script = result.stdout + "printenv CUDAARCHS CUDA_HOME"
    assert run("sh", "-ec", script).stdout == "80-real;90\n/opt/it's $here\n"
    assert "CMAKE_TOOLCHAIN_FILE" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "promise"),
    [
        ("--cuda none", "a build without CUDA"),
        ("--blas none", "a build without BLAS"),
        ("--blas openblas --blas-root /opt/blas", "the BLAS's folder"),
        ("--set system.page_size=65536", "the page size"),
        ("--linker bfd@2.25", "objects for an old linker"),
    ],
)
def test_env_drops_no_promise_silently(arguments, promise):
    assert f"cannot give {promise}." in gen(*arguments.split(), "--format", "env").stderr


@pytest.mark.parametrize(
    ("arguments", "capabilities", "requirement"),
    [
        ("--profile cu112-driver450", "compute", "driver>=450.80.02"),
        ("--cuda 12.4 --features video", "compute,utility,video", "driver>=525.60.13"),
        (
            "--driver >=470,!=535,<560",
            "compute,utility",
            "driver>=470.42.01,driver<535 driver>=545.23.06,driver<560",
        ),
        ("--nvml lazy", "compute,utility", None),
        ("--cuda none", None, None),
    ],
)
def test_container_variables(arguments, capabilities, requirement):
    lines = gen(*arguments.split(), "--format", "container").stdout.splitlines()
    variables = dict(line.split("=", 1) for line in lines if not line.startswith("#"))
    assert variables.pop("NVIDIA_DRIVER_CAPABILITIES", None) == capabilities
    assert variables.pop("NVIDIA_REQUIRE_DRIVER", None) == requirement
    assert variables == {}
