"""`matrix`: what runs where."""

import json
from pathlib import Path

import jsonschema
import pytest

import buildcfg
from buildcfg.facts.symbols import LIBCUDA
from support.device_code import cuda_library
from support.elves import executable, library, runpath, wheel
from support.roots import Root, clear_variables
from support.verdicts import run, verify

pytestmark = pytest.mark.usefixtures("here")

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/matrix.json").read_text())


def on(*machines):
    return [f"--on={machine}" for machine in machines]


def cells(*arguments):
    result = run("matrix", *arguments, "--format", "json")
    data = json.loads(result.stdout)
    jsonschema.validate(data, SCHEMA)
    return result.exit_code, data["cells"]


@pytest.fixture
def cuda13():
    extension = library("a.so", library("link/libcudart.so.13"), defines=["PyInit_a"])
    return wheel("train-2.0-py3-none-linux_x86_64.whl", {"train/a.so": extension})


def test_cells_come_path_by_path_and_name_the_package(cuda13):
    cpu = executable("cpu/app")
    status, found = cells(cuda13, "cpu", *on("A100@535", "a100@580.65.06", "cu130-driver580"))
    assert status == 1
    assert [(cell["path"], cell["runs"], cell["blocked_by"]) for cell in found] == [
        (cuda13, False, ["train"]),
        *[(cuda13, True, [])] * 2,
        *[(str(cpu.parent), True, [])] * 3,
    ]
    assert "ask the admin for driver 580" in found[0]["findings"][0]["fix"]


def test_the_rules_of_packaging_do_not_apply():
    path = library("liba.so", runpath("relative"))
    assert verify(path, "--profile", "cu124-driver550").errors == {
        "unsafe-rpath",
        "feature-missing",
    }
    assert cells(path, *on("cu124-driver550", "cpu-mkl"))[0] == 0


def test_text_and_markdown(cuda13):
    options = (cuda13, *on("A100@535", "H100@535", "H100@580"))
    head, row, _, heading, cause, fix = run("matrix", *options).stdout.splitlines()
    assert (head.split(), row.split()[1:]) == (
        ["A100@535", "H100@535", "H100@580"],
        ["no", "no", "yes"],
    )
    assert heading.endswith("on A100@535, H100@535 is blocked by train")
    assert "train/a.so: CUDA 13" in cause
    assert fix.startswith("  fix: ")
    odd = library("a|b*.so", soname="a.so")
    table = run("matrix", odd, *on("T4@535"), "--format", "markdown").stdout
    assert table == "|  | T4@535 |\n|---|---|\n| a\\|b\\*.so | yes |\n"


def test_a_driver_that_cannot_drive_the_gpu_stops_only_gpu_code():
    gpu = library("libgpu.so", library("link/libcudart.so.12"))
    _, (with_cuda, without) = cells(gpu, library("libcpu.so"), *on("B200@535"))
    assert ([f["rule"] for f in with_cuda["findings"]], without["runs"]) == (["gpu-support"], True)


def test_saved_hosts_and_what_the_files_cannot_settle(here, monkeypatch):
    clear_variables(monkeypatch)
    Root(here / "login").glibc("2.36").doctor("--save", "login.toml")
    Root(here / "new").glibc("2.41").module().driver().doctor("--save", "new.toml")
    stack = library("libstack.so", "-Wl,-z,execstack")
    linked = library("liblinked.so", library(f"link/{LIBCUDA}"))
    _, found = cells(stack, linked, *on("login.toml", "new.toml", "A100@535"))
    assert [cell["runs"] for cell in found] == [True, False, None, False, True, True]


@pytest.mark.parts
def test_matrix_verify_and_inspect_agree():
    path = cuda_library("liba.so", "12.4", "sass70 sass80 ptx80")
    grid = json.loads(run("inspect", path, "--format", "json").stdout)["gpus"]
    pairs = [(sm, branch) for sm in ("60", "70", "86", "90") for branch in ("525", "535", "550")]
    found = buildcfg.matrix(path, [f"{sm}@{branch}" for sm, branch in pairs])
    assert {cell.runs for cell in found} == {True, False}
    for (sm, branch), cell in zip(pairs, found, strict=True):
        passes = verify(path, "--gpus", sm, "--driver", f"=={branch}").status == 0
        assert cell.runs == passes == (grid[sm][branch] != "no"), (sm, branch)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (on("A100@"), "write a GPU and a driver"),
        (on("A1000X@535"), "unknown GPU"),
        (on("A100"), "neither a file nor a shipped profile"),
        (["--on", "A100@535", "H100@580"], "--on H100@580"),
        (["nowhere", *on("A100@535")], "No such file"),
    ],
)
def test_bad_input_is_exit_2_with_the_cause(arguments, cause):
    result = run("matrix", library("liba.so"), *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
