"""A user's own project file."""

import json
import re
from pathlib import Path

import pytest

from buildcfg.api import BuildcfgError, Refusal, generate, load_profile
from support.cmake_builds import Build

MANUAL = Path(__file__).parents[2] / "docs/projects.md"


def plan(project, **keys):
    overrides = {key.replace("_", ".", 1): value for key, value in keys.items()}
    return json.loads(generate(load_profile(None, {"project": str(project), **overrides}), "json"))


def values(project, **keys):
    return {entry["name"]: entry["value"] for entry in plan(project, **keys)["settings"]}


@pytest.fixture
def solver(tmp_path):
    path = tmp_path / "solver.toml"
    path.write_text(re.search(r'```toml\n(name = "solver".*?)```', MANUAL.read_text(), re.S)[1])
    return path


def test_the_manuals_example(solver):
    assert values(solver, blas_vendor="intel-oneapi-mkl")["SOLVER_BLAS"] == "MKL"
    assert "SOLVER_BLAS" not in values(solver, blas_vendor="blis")
    assert values(solver, cuda_gpus="8.0,90+PTX")["SOLVER_GPUS"] == "8.0;9.0+PTX"
    assert values(f"{solver}@2.1", cuda_gpus="A100")["SOLVER_GPUS"] == "8.0"
    assert "SOLVER_GPUS" not in values(f"{solver}@2.0rc1", cuda_gpus="80")
    with pytest.raises(Refusal, match="it calls BLAS with 32-bit integers"):
        values(solver, blas_integers=64)


def test_found_value_reaches_the_cache(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text('name = "own"\n[[set]]\nname = "RT"\nvalue = "{openmp_library}"\nreason = "r"')
    build = Build(tmp_path, "numbers").gen(project=path, openmp_runtime="gnu")
    build.configure()
    assert build.cached("RT").endswith("/libgomp.so")
    assert str(tmp_path) not in build.flags.read_text()


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        ("name = ", ["not valid TOML"]),
        ("nmae = 'x'", ["needs 'name'", "did you mean 'name'?"]),
        ("name = 'x'\nset = 3", ["set: entry 1: expected a table"]),
        (
            "name = 'x'\n[[set]]\nname = 'A B'\nvalue = '{gpu}'\nsince = 'new'",
            ["needs 'reason'", "not a variable's name", "did you mean 'gpus'?", "since: Invalid"],
        ),
        ("name = 'x'\n[[set]]\nname = 'A'\nreason = 'r'\nby = 'blas'", ["needs either 'value'"]),
        (
            "name = 'x'\n[[set]]\nname = 'A'\nreason = 'r'\nby = 'blas'\nvalues = { mlk = 1 }",
            ["did you mean 'mkl'?"],
        ),
        (
            "name = 'x'\n[[set]]\nname = 'A'\nreason = 'r'\nvalue = '-L{mkl_root}'",
            ["must be the whole value"],
        ),
        (
            "name = 'x'\n[[refuse]]\nrule = 'blas-vender'\nreason = 'r'\nfix = 'f'\n"
            "when = { openmp = 'gcc' }",
            ["did you mean 'blas-vendor'?", "when: openmp: unknown value 'gcc'"],
        ),
    ],
)
def test_bad_file_gets_all_its_problems_at_once(tmp_path, text, problems):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(BuildcfgError) as error:
        plan(path)
    assert [problem for problem in problems if problem not in str(error.value)] == []
    assert all(line.startswith(f"{path}: ") for line in str(error.value).splitlines())


@pytest.mark.parametrize(
    ("project", "problem"),
    [
        ("mxnte", "did you mean 'mxnet'?"),
        ("mxnet@1.x", "is not a version"),
        ("mxnet@1.2", "known from 1.6 on"),
        ("absent.toml", "cannot be read"),
    ],
)
def test_bad_project_name(project, problem):
    with pytest.raises(BuildcfgError, match=re.escape(problem)):
        plan(project)


def test_version_newer_than_the_file_gets_a_warning():
    assert "is unknown" in plan("mxnet@3.0")["warnings"][0]["message"]
    assert plan("mxnet@master")["project"] == "mxnet@2.0"
