"""A profile means what its writer meant, or is refused with the spelling to use."""

import shlex
from pathlib import Path

import pytest
import tomli

from buildcfg import load_profile
from buildcfg.errors import ProfileError
from support.elves import library
from support.verdicts import run


def resolved(options):
    return run("gen", "--format", "toml", *shlex.split(options))


@pytest.mark.parametrize(
    "drivers",
    [
        "470,535",
        "535, 470",
        [470, 535],
        ["470", "525", "535"],
        "470 535",
        "470;535",
        "470-535",
        "470 or 535",
        "r470,r535",
        "==470,==535",
        "470.*,535.*",
        "470,>=535",
        "470,==535",
    ],
    ids=str,
)
def test_a_list_of_drivers_is_refused_with_the_range_to_write(drivers):
    with pytest.raises(ProfileError, match=r"write '>=470' .* '>=470,<=535'"):
        load_profile(None, {"cuda.driver": drivers})


@pytest.mark.parametrize(
    ("drivers", "oldest"),
    [
        ("470,<560", "470.42.01"),
        ([">=470", "< 560"], "470.42.01"),
        ("470, != 535.98, <= 550", "470.42.01"),
        ("535.104.05,535.104.05", "535.104.05"),
        (">=470,==535.104.05", "535.104.05"),
        ("700", "700"),
    ],
    ids=str,
)
def test_a_range_of_drivers_starts_where_it_says(drivers, oldest):
    assert str(load_profile(None, {"cuda.driver": drivers}).driver.oldest) == oldest


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--driver 470 --driver 535", "write '>=470'"),
        ("--driver 470 --set cuda.driver=535", "write '>=470'"),
        ("--driver 12.4", "goes in cuda.version"),
        ("--driver 5350", "such as 535"),
        ("--glibc 2.17 --glibc 2.28", "given '2.17' and '2.28'"),
        ("--blas mkl --set BLAS.vendor=openblas", "given 'mkl' and 'openblas'"),
        ("--profile cu112-driver450 --profile cpu-mkl", "once for each"),
        ("--profile ''", "name is empty"),
        ("--profile cu124-driver550 --gpus ''", "write none"),
        ("--gpus A100 --gpus ' '", "write none"),
        ("--gpus ,", "write none"),
        ("--set cuda.gpus=", "write none"),
        ("--static ''", "write none"),
        ("--features ''", "write none"),
        ("--static none,cudart", "one or the other"),
        ("--gpus 860", "did you mean '86'"),
        ("--gpus 12", "did you mean '120'"),
        ("--gpus Ampere", "80,86,87"),
        ("--gpus 70-90", "list each GPU"),
        ("--gpus 7.0+", "list each GPU"),
        ("--cpu zen2 --arch aarch64", "an x86_64 CPU"),
        ("--arch x86-64-v3", "goes in system.cpu"),
        ("--set extends=cpu-mkl", "only a profile's file"),
        ("--cpu native", "x86-64"),
        ("--glibc 2.228", "such as 2.17"),
        ("--glibcxx 3.4.190", "such as 3.4.19"),
        ("--cuda-root '$CUDA_HOME'", "not expanded"),
        ("--blas-root --driverless", "folder before it is missing"),
    ],
)
def test_options_that_could_be_misread(options, advice):
    result = resolved(options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert advice in result.stderr


def test_repeated_options_add_up_or_agree():
    options = "--gpus 70 --set cuda.gpus=80 --driver 470 --driver '<560' --nvml lazy --nvml lazy"
    cuda = tomli.loads(resolved(options).stdout)["cuda"]
    assert cuda == {"driver": ">=470.42.01,<560", "gpus": ["70", "80"], "nvml": "lazy"}


def test_a_cpu_implies_its_architecture():
    system = tomli.loads(resolved("--cpu neoverse_v1").stdout)["system"]
    assert system == {"arch": "aarch64", "cpu": "neoverse_v1"}


def test_none_empties_an_inherited_list(here):
    Path("p.toml").write_text('[cuda]\ngpus = ["A100"]\ndriverless = true')
    cuda = tomli.loads(resolved("--profile p.toml --gpus none").stdout)["cuda"]
    assert cuda == {"driverless": True}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "sets no key"),
        ("\ufeff\n", "sets no key"),
        ('description = "Ours"\n[cuda]\n# driver = "470"', "sets no key"),
        ('[cuda]\ngpus = [""]', "write none"),
        ("[cuda]\ndriver = [470, 535]", "write '>=470'"),
        ('[[waive]]\nrule = "machine"\nreason = "x"\npath = ""', "path is empty"),
        ('[[waive]]\nrule = "machine"\nreason = "x"\npath = "a"\nPath = "*"', "set twice"),
    ],
)
def test_a_misread_file_does_not_pass_a_bad_library(here, content, cause):
    Path("p.toml").write_text(content, encoding="utf-8")
    bad = library("bad.so", imports=["cuGetProcAddress_v2"])
    result = run("verify", "--strict", "--profile", "p.toml", bad)
    assert result.exit_code == 2
    assert cause in result.stderr
