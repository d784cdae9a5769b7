"""cpu-level and fast-math, through each command that knows the CPU."""

import json

import pytest

from support import cpus
from support.elves import compile_to, executable, library, runpath, sh, wheel
from support.parts import wheel_file
from support.roots import Root, clear_variables
from support.verdicts import Report, run, verify

NEHALEM = "fpu sse2 pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
HASWELL = f"{NEHALEM} avx avx2 bmi1 bmi2 f16c fma abm movbe"


def built_for(level, path, *flags):
    return library(path, "-O3", f"-march={level}", *flags, source=cpus.ORDINARY)


def kinds(report, among="findings"):
    return {each["kind"] for each in report.data[among] if each["rule"] == "cpu-level"}


def required_cpu(*paths):
    return json.loads(run("inspect", *paths, "--format", "json").stdout)["requires"]["cpu"]


@pytest.mark.parametrize(
    ("built", "promised", "passes"),
    [
        ("x86-64-v3", "x86-64-v2", False),
        ("x86-64-v3", "x86-64-v3", True),
        ("x86-64-v3", "sandybridge", False),
        ("sandybridge", "sandybridge", True),
        ("x86-64-v4", "zen3", False),
        ("x86-64-v4", "zen4", True),
        ("icelake-server", "x86-64-v4", False),
    ],
)
def test_a_promise_is_held_by_features(tmp_path, built, promised, passes):
    report = verify(built_for(built, tmp_path / "libw.so"), "--cpu", promised, "--strict")
    assert report.errors == (set() if passes else {"cpu-level"})
    assert report.status == (not passes)


def test_the_fix_names_a_cpu_that_works(tmp_path):
    path = built_for("icelake-server", tmp_path / "libw.so")
    (finding,) = verify(path, "--cpu", "x86-64").findings
    assert finding["evidence"]["suits"] == required_cpu(path) == "icelake"
    assert verify(path, "--cpu", "icelake").status == 0


def test_nothing_is_claimed_without_a_promise_or_on_aarch64(tmp_path):
    report = verify(built_for("x86-64-v4", tmp_path / "libw.so"), "--strict")
    assert report.status == 0
    assert "cpu-level" in {entry["rule"] for entry in report.data["not_checked"]}
    arm = library(tmp_path / "libarm.so", compiler="aarch64-linux-gnu-gcc")
    assert "cpu-level" in verify(arm, "--cpu", "neoverse_n1").unsettled
    assert required_cpu(arm) is None


def test_an_object_with_newer_code_is_undecided(tmp_path):
    path = compile_to(tmp_path / "w.o", cpus.ORDINARY, "-c", "-O3", "-mavx2")
    assert verify(path, "--cpu", "x86-64-v2").unsettled == {"cpu-level"}
    assert verify(path, "--cpu", "x86-64-v3", "--strict").status == 0


def test_sse3_alone_is_a_note(tmp_path):
    source = "#include <pmmintrin.h>\n__m128d add(__m128d a) { return _mm_hadd_pd(a, a); }"
    path = library(tmp_path / "libw.so", "-O2", "-msse3", source=f"\n{source}")
    report = verify(path, "--cpu", "x86-64", "--strict")
    assert (report.status, kinds(report, "notes")) == (0, {"near-baseline"})


def test_a_family_fails_only_if_no_member_suits(tmp_path):
    members = {
        "p/_w_avx2.so": built_for("x86-64-v3", tmp_path / "_w_avx2.so"),
        "p/_w_avx512.so": built_for("x86-64-v4", tmp_path / "_w_avx512.so"),
    }
    newer = wheel(tmp_path / "p-1-py3-none-linux_x86_64.whl", members)
    assert "cpu-level" in verify(newer, "--cpu", "x86-64-v2").errors
    assert required_cpu(newer) == "x86-64-v3"
    members["p/_w.so"] = built_for("x86-64", tmp_path / "_w.so")
    whole = wheel(tmp_path / "p-2-py3-none-linux_x86_64.whl", members)
    report = verify(whole, "--cpu", "x86-64")
    assert (kinds(report), kinds(report, "notes")) == (set(), {"alternative"})
    assert required_cpu(whole) == "x86-64"


def test_two_build_folders_are_no_family(tmp_path):
    folders = [built_for("x86-64", tmp_path / "build/libw.so").parent]
    folders.append(built_for("x86-64-v3", tmp_path / "build-avx2/libw.so").parent)
    assert verify(*folders, "--cpu", "x86-64").errors == {"cpu-level"}


def test_a_member_that_is_linked_by_name_is_no_alternative(tmp_path):
    built_for("x86-64", tmp_path / "libw.so")
    newer = built_for("x86-64-v3", tmp_path / "libw_avx2.so")
    program = compile_to(tmp_path / "main", cpus.MAIN, newer, runpath("$ORIGIN"))
    assert not cpus.runs_on("x86-64-v2", program)
    assert verify(tmp_path, "--cpu", "x86-64-v2").errors == {"cpu-level"}


def test_what_only_a_newer_member_links(tmp_path):
    helper = built_for("x86-64-v3", tmp_path / "libhelper.so")
    library(tmp_path / "plugin_avx2.so", helper, runpath("$ORIGIN"))
    library(tmp_path / "plugin.so")
    assert verify(tmp_path, "--cpu", "x86-64", "--strict").status == 0


@pytest.mark.parametrize(("inside", "runs"), [("x86-64-v3", True), ("x86-64-v2", False)])
def test_glibc_hwcaps(tmp_path, inside, runs):
    plain = built_for("x86-64", tmp_path / "libw.so")
    built_for("x86-64-v3", tmp_path / f"glibc-hwcaps/{inside}/libw.so")
    program = compile_to(tmp_path / "main", cpus.MAIN, plain, runpath("$ORIGIN"))
    assert cpus.runs_on("x86-64-v2", program) == runs
    assert verify(tmp_path, "--cpu", "x86-64-v2").errors == (set() if runs else {"cpu-level"})


def test_a_dependency_found_by_search_counts(tmp_path):
    dependency = built_for("x86-64-v3", tmp_path / "deps/libw.so")
    user = library(tmp_path / "libuser.so", dependency)
    assert verify(user, "--search", dependency.parent, "--cpu", "x86-64-v2").errors == {"cpu-level"}


def test_inspect_and_diff(tmp_path):
    old, new = (built_for(f"x86-64-v{n}", tmp_path / f"{n}/libw.so") for n in (2, 3))
    (tmp_path / "met.toml").write_text(run("inspect", old, "--format", "toml").stdout)
    assert verify(old, "--profile", tmp_path / "met.toml").status == 0
    assert verify(new, "--profile", tmp_path / "met.toml").errors == {"cpu-level"}
    raised, lowered = run("diff", old, new), run("diff", new, old)
    assert "raises the CPU floor from x86-64-v2 to x86-64-v3" in raised.stdout
    assert "fewer places" in raised.stdout
    assert "lowers the CPU floor from x86-64-v3 to x86-64-v2" in lowered.stdout


@pytest.mark.parametrize(
    ("flags", "name", "runs"),
    [(NEHALEM, "x86-64-v2", False), (HASWELL, "x86-64-v3", True)],
)
def test_doctor_and_a_saved_host(tmp_path, monkeypatch, flags, name, runs):
    clear_variables(monkeypatch)
    root = Root(tmp_path / "root").write("/proc/cpuinfo", f"flags\t\t: {flags}\n")
    path = built_for("x86-64-v3", root / "/env/libw.so")
    errors = set() if runs else {"cpu-level"}
    assert root.doctor(path, "--save", tmp_path / "host.toml").errors == errors
    assert f'cpu = "{name}"' in (tmp_path / "host.toml").read_text()
    assert verify(path, "--profile", tmp_path / "host.toml").errors == errors
    assert root.doctor("--cpu", "x86-64-v3").errors == errors


def test_fast_math_is_a_warning_for_a_library_alone(tmp_path):
    start_file = sh("gcc", "-print-file-name=crtfastmath.o").strip()
    path = library(tmp_path / "libf.so", start_file)
    assert (verify(path).warnings, verify(path).status) == ({"fast-math"}, 0)
    assert "fast-math" in Report("doctor", path).warnings
    assert not verify(executable(tmp_path / "main", start_file)).findings


@pytest.mark.parts
@pytest.mark.parametrize(
    ("name", "level"),
    [
        # Each level is the oldest of qemu's CPUs on which the package imports and computes.
        ("simsopt-1.11.0-cp311-cp311-manylinux_2_28_x86_64.whl", "x86-64-v4"),
        ("simsopt-1.11.1-cp311-cp311-manylinux_2_28_x86_64.whl", "x86-64-v3"),
        (
            "ctranslate2-4.5.0-cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64.whl",
            "x86-64-v2",
        ),
        ("numpy-2.2.6-cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64.whl", "x86-64"),
        ("faiss_cpu-1.9.0-cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64.whl", "x86-64"),
    ],
)
def test_published_wheels(name, level):
    path = wheel_file(name)
    assert required_cpu(path) == level
    report = verify(path, "--cpu", level)
    assert "cpu-level" not in report.errors | report.unsettled


@pytest.mark.parts
def test_a_published_wheel_that_flushes_to_zero():
    name = "gevent-21.12.0-cp310-cp310-manylinux_2_12_x86_64.manylinux2010_x86_64.whl"
    assert "fast-math" in verify(wheel_file(name)).warnings
