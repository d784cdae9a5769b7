import json
import os
import sys
from pathlib import Path

import jsonschema
import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from buildcfg import load_profile
from buildcfg.check.refusals import review
from buildcfg.errors import ProfileError
from buildcfg.facts.gpus import gpus
from buildcfg.profile import KEYS, shipped_profiles, to_dict, to_toml
from buildcfg.profile.values import Choice, Choices
from support.elves import sh
from support.verdicts import run

ROOT = Path(__file__).parents[2]
STORED = sorted((ROOT / "tests/data/format1").glob("*.toml"))
EVERY_KEY = ROOT / "tests/data/format1/every_key.toml"


def load(content, name="profile.toml"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_profile(name)


def problems(content):
    with pytest.raises(ProfileError) as caught:
        load(content)
    return caught.value.problems


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_stored_profiles_open_whole(path):
    assert to_dict(load_profile(path)) == tomli.loads(path.read_text())


def test_the_stored_profile_has_every_key_of_the_first_release():
    profile = load_profile(EVERY_KEY)
    assert all(getattr(profile, key.field) for key in KEYS if key.name != "system.cpu")


@pytest.mark.parametrize("name", shipped_profiles())
def test_shipped_profiles_can_work(name):
    profile = load_profile(name)
    assert profile.description
    assert review(profile) == []


def test_the_schema_is_current_and_takes_every_profile():
    committed = (ROOT / "docs/schemas/profile.json").read_text()
    assert committed == sh(sys.executable, ROOT / "scripts/profile_schema.py")
    for path in [*STORED, *shipped_profiles().values()]:
        jsonschema.validate(tomli.loads(path.read_text()), json.loads(committed))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"blas": {"vendor": "mlk"}}, json.loads(committed))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace('"mkl"', '" Intel-oneAPI-MKL "').replace('"gnu"', '"GNU"'),
        lambda text: text.replace("[cuda]", "[CUDA]").replace("vendor =", "Vendor ="),
        lambda text: text.replace('"2.30"', "2.30").replace('"11.2"', "11.2"),
        lambda text: text.replace("= 32", '= "32"').replace("= true", '= "Yes"'),
        lambda text: text.replace('["cudart", "libstdc++"]', '"libstdc++, cudart"'),
        lambda text: text.replace('"70"', "70"),
        lambda text: text.replace("[[waive]]", "[waive]"),
    ],
)
def test_profiles_as_people_save_them(here, save):
    assert load(save(EVERY_KEY.read_text())) == load_profile(EVERY_KEY)


def test_numbers_keep_their_trailing_zeros(here):
    profile = load("[system]\nglibc = 2.30\n[cuda]\ndriver = 450.80")
    assert profile.glibc == (2, 30)
    assert str(profile.driver) == ">=450.80"


@pytest.mark.parametrize(
    ("spelling", "targets"),
    [
        ("7.0,A100", "sm_70 sm_80"),
        ("sm_80;compute_86", "sm_80 sm_86"),
        ("7.5 8.0+PTX", "sm_75 80+PTX"),
        ("80-real;90a-real;100f-virtual;120", "80-real 90a-real 100f-virtual 120"),
        ("RTX 4090, V100 H100", "sm_70 sm_89 sm_90"),
        ("10.0", "sm_100"),
        ("none", ""),
    ],
)
def test_gpu_spellings(spelling, targets):
    assert list(map(str, load_profile(None, {"cuda.gpus": spelling}).gpus)) == targets.split()


def test_all_problems_come_at_once_with_the_nearest_valid_word(here):
    found = problems(
        'driver = "470"\n[cuda]\nverison = "12.4"\ngpus = ["RXT 4090", "7.1"]\n'
        '[blas]\nvendor = "opnblas"\n'
        '[[waive]]\nrule = "unsafe-rapth"\nreason = "x"\n[[waive]]\nrule = "machine"'
    )
    hints = [
        "'cuda.driver'",
        "'cuda.version'",
        "'RTX 4090'",
        "'70'",
        "'openblas'",
        "'unsafe-rpath'",
    ]
    assert len(found) == 7
    assert all(hint in problem for hint, problem in zip([*hints, "a reason"], found, strict=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('description = "café"'.encode("utf-16"), "not UTF-8"),
        ('description = "café"'.encode("cp1252"), "not UTF-8"),
        ('[cuda]\rversion = "12.4"\r', "carriage return"),
        ("[cuda]\ndriver = 450.80.02", "straight double quotes"),
        ('[cuda]\nversion =\xa0"12.4"', r"'version =\xa0"),
        ("[cuda]\nversion = \u201c12.4\u201d", "straight double quotes"),
        ("[cuda]\nversion = 12", "such as 12.4"),
        ('[cuda]\nversion = "12.7"', "did you mean '12.6'"),
        ('[cuda]\nversion = ""', "empty"),
        ('[cuda]\ngpus = "RTX 6070"', "give its compute capability"),
        ('[cuda]\ngpus = "native"', "depends on the build machine"),
        ('[cuda]\nproject = "mxnet"', "above the first"),
        ('[cuda]\nnvml = "off"\n[CUDA]\nnvml = "link"', "set twice"),
        ("[cuda]\nnvml = []", "not a list"),
        ("[sytsem]", "unknown key"),
        ("format = 2", "needs an upgrade"),
        ('extends = "profile.toml"', "cycle"),
        ('extends = "cu112-driver45"', "did you mean 'cu112-driver450'"),
        ('extends = "gone.toml"', "No such file"),
        ("#" * (1 << 20) + "\n", "limit of 1 MiB"),
        ("a = " + "[" * 5000, "nest"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_profile_names_its_cause(here, content, cause):
    (problem,) = problems(content)
    assert cause in problem


def test_a_fifo_with_no_writer_does_not_hang(here):
    os.mkfifo("pipe.toml")
    with pytest.raises(ProfileError, match="not a regular file"):
        load_profile("pipe.toml")


def test_extends_then_the_file_then_options(here):
    Path("sub").mkdir()
    load(
        'extends = "cu112-driver450"\n[blas]\nroot = "mkl"\n[openmp]\nruntime = "llvm"',
        "sub/a.toml",
    )
    load('extends = "sub/a.toml"\n[openmp]\nruntime = "intel"\n[cuda]\nnvml = "link"', "b.toml")
    options = ["--nvml", "lazy", "--gpus", "70", "--gpus", "80", "--set", "system.glibc=2.28"]
    resolved = tomli.loads(run("gen", "--format", "toml", "--profile", "b.toml", *options).stdout)
    assert resolved["blas"] == {"vendor": "mkl", "link": "auto", "root": str(here / "sub/mkl")}
    assert resolved["openmp"] == {"runtime": "intel"}
    assert (resolved["cuda"]["nvml"], resolved["cuda"]["gpus"]) == ("lazy", ["70", "80"])
    assert resolved["system"] == {"glibc": "2.28"}


def _values(key):
    words = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
    if isinstance(key.read, Choice):
        one = st.sampled_from(key.read.values)
        return st.lists(one) if isinstance(key.read, Choices) else one
    gpu = st.builds(
        "{}{}".format, st.sampled_from(list(gpus())), st.sampled_from(["", "a+PTX", "-real"])
    ) | st.sampled_from(["A100", "9.0", "sm_90a"])
    return {
        "description": words,
        "project": st.sampled_from(["MXNet@1.9.1", "/p/My File.toml"]),
        "cuda": st.sampled_from(["None", "11.2", "12.4.1", "14.0"]),
        "driver": st.sampled_from(["450", "==535", ">470,<=550.54,!=535.98", "~=535.104"]),
        "gpus": st.lists(gpu),
        "linker": st.sampled_from(["ld.gold", "bfd@2.30", "/usr/bin/LD"]),
        "cpu": st.sampled_from(["x86-64", "X86_64_v3", "zen2", "neoverse_v1"]),
        "glibc": st.integers(5, 50).map("2.{}".format),
        "glibcxx": st.integers(1, 40).map("3.4.{}".format),
    }.get(key.field, words.map("/{}x".format))


@given(st.fixed_dictionaries({}, optional={key.name: _values(key) for key in KEYS}))
def test_any_profile_survives_toml(tmp_path_factory, overrides):
    if "system.cpu" in overrides:
        overrides.pop("system.arch", None)
    profile = load_profile(None, overrides)
    assert load(to_toml(profile), tmp_path_factory.getbasetemp() / "round.toml") == profile


def test_the_profiles_command_lists_and_prints(here):
    assert "cu112-driver450" in run("profiles").stdout
    assert load(run("profiles", "CPU-MKL").stdout) == load_profile("cpu-mkl")
    unknown = run("profiles", "cpu-mlk")
    assert (unknown.exit_code, unknown.stdout) == (2, "")
    assert "did you mean 'cpu-mkl'" in unknown.stderr
