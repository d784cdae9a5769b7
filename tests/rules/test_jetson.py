"""Tegra's GPU code and JetPack's drivers."""

import subprocess

import pytest

from buildcfg.facts.gpus import sass_runs_on
from buildcfg.facts.tables import parse_version
from support.device_code import cuda_library, toolkit
from support.elves import sh
from support.verdicts import verify

pytestmark = pytest.mark.parts


@pytest.mark.parametrize("release", ["13.0", "13.2"])
def test_which_sass_suits_which_gpu_agrees_with_nvlink(tmp_path, release):
    tools, family = toolkit(release) / "bin", (80, 86, 87, 88, 89)
    source, code, linked = (tmp_path / name for name in ("k.ptx", "k.cubin", "linked.cubin"))
    source.write_text(".version 9.0\n.target sm_80\n.address_size 64\n.visible .entry k(){ret;}\n")
    for target in family:
        sh(tools / "ptxas", "-c", f"-arch=sm_{target}", source, "-o", code)
        for gpu in family:
            link = [tools / "nvlink", f"-arch=sm_{gpu}", code, "-o", linked]
            refused = subprocess.run(link, capture_output=True).returncode
            is_linked = not refused and b".text.k" in linked.read_bytes()
            assert sass_runs_on(target, "", gpu, parse_version(release)) == is_linked, (target, gpu)


@pytest.mark.parametrize(
    ("release", "code", "gpu", "runs"),
    [
        ("13.0", "sass80", "87", False),
        ("13.0", "sass87", "L4", False),
        ("13.0", "sass87", "87", True),
        ("13.2", "sass80", "87", True),
    ],
)
def test_tegra_is_apart_before_cuda_13_2(tmp_path, release, code, gpu, runs):
    report = verify(cuda_library(tmp_path / "libk.so", release, code), "--gpus", gpu)
    assert ("gpu-coverage" not in report.errors) == runs


def test_jetpack_6_2_has_cuda_12_6(tmp_path):
    path = cuda_library(tmp_path / "libk.so", "12.4", "ptx80")
    assert not verify(path, "--gpus", "87", "--driver", "540.4.0").findings
    assert not verify(path, "--gpus", "87", "--driver", "==540.4.0", "--cuda", "12.4").findings
    assert "gpu-coverage" in verify(path, "--gpus", "87", "--driver", "540.2.0").errors
