"""CPU names and levels, against the compiler's own idea of them."""

import re

import pytest

from buildcfg.facts.cpu_names import cpu_family, names_a_cpu
from buildcfg.facts.cpus import (
    LEVELS,
    compiler_flags,
    cpu_with_flags,
    find_cpu,
    flags_beyond,
    march_values_within,
)
from support.elves import sh

MACROS = {"sse4_2": "SSE4_2", "popcnt": "POPCNT", "avx": "AVX", "avx2": "AVX2", "bmi2": "BMI2"}
MACROS |= {"fma": "FMA", "abm": "LZCNT", "avx512vl": "AVX512VL", "avx512_vnni": "AVX512VNNI"}


def features_of_flags(flags):
    defined = re.findall(r"__(\w+)__ 1", sh("gcc", *flags.split(), "-dM", "-E", "-", input=""))
    return {feature for feature, macro in MACROS.items() if macro in defined}


@pytest.mark.parametrize("name", [*LEVELS, "sandybridge", "haswell", "zen2", "cascadelake"])
def test_the_flags_turn_on_what_the_cpu_has_and_no_more(name):
    cpu = find_cpu(name)
    best, *others = map(features_of_flags, compiler_flags(cpu))
    assert best == cpu.features & MACROS.keys()
    assert all(other <= best for other in others)


def test_what_may_stay_on_a_command_line():
    cpu = find_cpu("x86-64-v2")
    assert all(features_of_flags(f"-march={v}") <= cpu.features for v in march_values_within(cpu))
    assert "nehalem" in march_values_within(cpu)
    assert "-mavx" in flags_beyond(cpu) and "-msse4.2" not in flags_beyond(cpu)


@pytest.mark.parametrize(
    ("text", "name", "arch", "level"),
    [
        ("x86_64_v3", "x86-64-v3", "x86_64", "x86-64-v3"),
        ("X86_64", "x86-64", "x86_64", "x86-64"),
        ("skylake-avx512", "skylake_avx512", "x86_64", "x86-64-v4"),
        ("znver3", "zen3", "x86_64", "x86-64-v3"),
        ("sandybridge", "sandybridge", "x86_64", "x86-64-v2"),
        ("neoverse-v1", "neoverse_v1", "aarch64", None),
        ("armv8.2-a", "armv8.2a", "aarch64", None),
    ],
)
def test_spellings(text, name, arch, level):
    cpu = find_cpu(text)
    assert (cpu.name, cpu.arch, cpu.level) == (name, arch, level)


@pytest.mark.parametrize(
    ("text", "advice"), [("native", "oldest CPU"), ("v3", "x86-64-v3"), ("haswel", "haswell")]
)
def test_refusals_give_the_spelling(text, advice):
    with pytest.raises(ValueError, match=advice):
        find_cpu(text)


def test_a_level_from_cpuinfo():
    nehalem = "fpu sse2 pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
    assert cpu_with_flags(nehalem.split()).name == "x86-64-v2"
    assert cpu_with_flags(nehalem.replace("popcnt", "avx2").split()).name == "x86-64"


@pytest.mark.parametrize(
    "family",
    [
        "_swigfaiss.abi3.so _swigfaiss_avx2.abi3.so _swigfaiss_avx512_spr.abi3.so",
        "libggml-cpu-x64.so libggml-cpu-sse42.so libggml-cpu-haswell.so libggml-cpu-zen4.so",
        "libmkl_def.so.2 libmkl_mc3.so.2 libmkl_avx2.so.2 libmkl_avx512.so.2",
        "libmkl_vml_cmpt.so.2 libmkl_vml_avx2.so.2",
        "lib/libz.so.1 lib/glibc-hwcaps/x86-64-v3/libz.so.1 lib/haswell/libz.so.1",
        "bin.SSE2/gmx bin.AVX2_256/gmx bin.AVX_512/gmx",
        "fuzz_cpp.so fuzz_cpp_x86_64_v3.so",
        "libippsl9.so libippsk0.so",
        "_nat.abi3.so _nat_bmi2_adx.abi3.so",
        "_ghash_portable.abi3.so _ghash_clmul.abi3.so",
    ],
)
def test_files_that_are_picked_by_cpu(family):
    assert len({cpu_family(path) for path in family.split()}) == 1


def test_other_names_are_kept_apart():
    paths = "libmkl_core.so libmkl_avx2.so libmkl_vml_avx2.so a/libx.so b/libx.so libx.so.1 libx.so"
    assert len(set(map(cpu_family, paths.split()))) == len(paths.split())
    assert all(map(names_a_cpu, ["dgemm_kernel_HASWELL", "dot_avx512", "crc32c_sse42"]))
    assert not any(map(names_a_cpu, ["assert_frozen", "classes", "atom_count", "passes2"]))
