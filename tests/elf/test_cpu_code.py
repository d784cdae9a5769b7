"""What the reader says that machine code needs, held against qemu and the real process."""

import random
import subprocess
import sys

import pytest

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.read import read_file
from buildcfg.facts.cpus import LEVELS, level_with
from support import cpus
from support.elves import archive, compile_to, library
from support.parts import aarch64_root, program

SHAPES = {
    "library": ("", "-shared", "-fPIC"),
    "extension": (cpus.INITIALIZER, "-shared", "-fPIC", "-s"),
    "bare library": ("", "-shared", "-fPIC", "-fno-asynchronous-unwind-tables", "-fuse-ld=lld"),
    "program": (cpus.MAIN,),
    "static program": (cpus.MAIN, "-static", "-s"),
}


def cpu_of(path):
    return read_file(str(path), ReadOptions(cpu_level=True)).cpu


def level_of(path):
    code = cpu_of(path)
    assert not code.unsure
    return level_with(need.feature for need in code.needs)


def build(folder, shape, source, *flags, compiler="gcc"):
    """The file, and a command that runs its `work`."""
    more, *shape_flags = SHAPES[shape]
    path = compile_to(
        folder / "file", source + more, "-O3", *flags, *shape_flags, compiler=compiler
    )
    return path, path if "program" in shape else cpus.caller_of(path)


def oldest_that_runs(command):
    return next((level for level in cpus.MODELS if cpus.runs_on(level, command)), "x86-64-v4")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_built_for_a_level_needs_it(tmp_path, shape, level):
    path, command = build(tmp_path, shape, cpus.ORDINARY, f"-march={level}")
    assert level_of(path) == oldest_that_runs(command) == level


@pytest.mark.parametrize("way", cpus.DISPATCHING)
@pytest.mark.parametrize(
    ("shape", "compiler"), [("library", "gcc"), ("extension", "clang"), ("static program", "gcc")]
)
def test_code_that_dispatches_needs_only_the_baseline(tmp_path, shape, compiler, way):
    path, command = build(tmp_path, shape, cpus.DISPATCHING[way], compiler=compiler)
    assert level_of(path) == oldest_that_runs(command) == "x86-64"


@pytest.mark.parametrize("shape", ["library", "extension", "program"])
def test_a_test_does_not_excuse_what_lies_on_both_its_sides(tmp_path, shape):
    path, command = build(tmp_path, shape, cpus.DISPATCHING["branch"], "-march=x86-64-v3")
    assert level_of(path) == oldest_that_runs(command) == "x86-64-v3"


@pytest.mark.parametrize("shape", ["library", "bare library"])
def test_a_constructor_that_does_not_wait_for_the_test(tmp_path, shape):
    path, command = build(tmp_path, shape, cpus.EARLY_KERNEL)
    assert level_of(path) == oldest_that_runs(command) == "x86-64-v4"
    assert {need.evidence for need in cpu_of(path).needs} == {"start-up"}


@pytest.mark.parametrize("level", ["x86-64-v3", "x86-64-v4"])
def test_a_large_library_that_also_asks_about_the_cpu(tmp_path, level):
    """As Eigen does, for the sizes of the caches."""
    copies = "".join(f"int work{n}(int n) {{ n += {n}; {cpus.BODY} }}" for n in range(12))
    asks = 'int asks(void) { return __builtin_cpu_supports("sse2"); }'
    path, command = build(tmp_path, "library", cpus.ORDINARY + copies + asks, f"-march={level}")
    assert level_of(path) == oldest_that_runs(command) == level


def test_a_small_file_with_a_test_but_no_code_without_avx_is_unsure(tmp_path):
    path, command = build(tmp_path, "library", cpus.DISPATCHING["pointer"], "-march=x86-64-v3")
    assert oldest_that_runs(command) == "x86-64-v3"
    assert [use.feature for use in cpu_of(path).unsure] == ["avx"]


def test_kernels_that_a_caller_picks_by_name(tmp_path):
    source = cpus.ORDINARY.replace("work", "work_avx2")
    assert level_of(library(tmp_path / "libk.so", "-O3", "-mavx2", source=source)) == "x86-64"


def test_avx_beside_baseline_code_with_no_test_in_sight_is_unsure(tmp_path):
    source = f"""{cpus.ORDINARY} __attribute__((target("avx2"))) static int other(int n) {cpus.BODY}
        int (*table[])(int) = {{work, other}};"""
    code = cpu_of(library(tmp_path / "libk.so", "-O3", source=source))
    assert not code.needs
    assert "avx" in {use.feature for use in code.unsure}


@pytest.mark.parametrize("flags", ["-Wl,-z,x86-64-v3", "-march=x86-64-v3 -mneeded"])
def test_the_property_note(tmp_path, flags):
    path, command = build(tmp_path, "library", "int work(int n) { return 0; }", *flags.split())
    assert level_of(path) == oldest_that_runs(command) == "x86-64-v3"
    assert {need.evidence for need in cpu_of(path).needs} == {"note"}


def test_objects_and_archives(tmp_path):
    def unit(name, source, *flags):
        return compile_to(tmp_path / name, source, "-c", "-O3", *flags)

    plain, newer = unit("plain.o", cpus.ORDINARY), unit("newer.o", cpus.ORDINARY, "-mavx2")
    test = unit("test.o", 'int has(void) { return __builtin_cpu_supports("avx2"); }')
    assert level_of(plain) == "x86-64"
    assert level_of(unit("noted.o", "int n;", "-march=x86-64-v2", "-mneeded")) == "x86-64-v2"
    assert level_of(archive(tmp_path / "libpicks.a", plain, newer, test)) == "x86-64"
    code = cpu_of(archive(tmp_path / "libnewer.a", plain, newer))
    assert not code.needs
    assert ("avx2", "newer.o") in {(use.feature, use.place) for use in code.unsure}


def test_damage_gives_a_record_or_a_clear_error(tmp_path):
    content = build(tmp_path, "extension", cpus.EARLY_KERNEL)[0].read_bytes()
    chance, outcomes = random.Random(11), set()
    for _ in range(200):
        damaged = bytearray(content)
        for _ in range(40):
            damaged[chance.randrange(64, len(damaged))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            outcomes.add(type(read_file(str(tmp_path / "damaged"), ReadOptions(cpu_level=True))))
        except Corrupt:
            outcomes.add(Corrupt)
    assert len(outcomes) >= 2


HALVES_A_TINY_NUMBER = """int work(int); volatile double tiny = 2.3e-308;
    int main(void) { work(1); volatile double half = tiny / 4; return !*(volatile long *)&half; }"""
IN_A_CONSTRUCTOR = """#include <xmmintrin.h>
    %s __attribute__((constructor)) static void start(void) { %s; }"""
FLUSH = "_MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON)"
OLD_FAST_MATH = "crtfastmath"


@pytest.mark.parametrize(
    ("source", "flags", "flushes"),
    [
        ("", OLD_FAST_MATH, True),
        ("", f"{OLD_FAST_MATH} -fuse-ld=lld -s", True),
        ("", f"{OLD_FAST_MATH} -Wl,-z,pack-relative-relocs", True),
        (IN_A_CONSTRUCTOR % ("", FLUSH), "-O0", True),
        (IN_A_CONSTRUCTOR % ("", FLUSH), "-O2 -mavx", True),
        (IN_A_CONSTRUCTOR % ("", "_mm_setcsr(0x9fc0)"), "-O2", True),
        (IN_A_CONSTRUCTOR % (f"void flush(void) {{ {FLUSH}; }}", "flush()"), "-O2", True),
        (
            IN_A_CONSTRUCTOR % ("", f"int old = _mm_getcsr(); {FLUSH}; _mm_setcsr(old)"),
            "-O2",
            False,
        ),
        (IN_A_CONSTRUCTOR % ("", "_MM_SET_ROUNDING_MODE(_MM_ROUND_UP)"), "-O2", False),
        (IN_A_CONSTRUCTOR % (f"void on_request(void) {{ {FLUSH}; }}", ""), "-O2", False),
        ("", "-O2", False),
    ],
)
def test_flush_to_zero(tmp_path, source, flags, flushes):
    flags = [crtfastmath("gcc") if flag == OLD_FAST_MATH else flag for flag in flags.split()]
    path = library(tmp_path / "libf.so", *flags, defines=["work"], source="\n" + source)
    probe = compile_to(tmp_path / "probe", HALVES_A_TINY_NUMBER, path, f"-Wl,-rpath,{tmp_path}")
    assert read_file(str(path)).flushes_to_zero == bool(subprocess.call(probe)) == flushes


def crtfastmath(compiler):
    """What -ffast-math adds to a shared library before GCC 13."""
    ask = [program(compiler), "-print-file-name=crtfastmath.o"]
    return subprocess.check_output(ask, text=True).strip()


@pytest.mark.parametrize("flushes", [True, False])
def test_flush_to_zero_on_aarch64(tmp_path, flushes):
    gcc = {"compiler": "aarch64-linux-gnu-gcc"}
    flags = [crtfastmath(**gcc)] if flushes else []
    path = library(tmp_path / "libf.so", *flags, defines=["work"], **gcc)
    probe = compile_to(tmp_path / "p", HALVES_A_TINY_NUMBER, path, f"-Wl,-rpath,{tmp_path}", **gcc)
    status = subprocess.call([program("qemu-aarch64"), "-L", aarch64_root(), probe])
    assert read_file(str(path)).flushes_to_zero == bool(status) == flushes


def test_the_usual_read_does_without_the_disassembler(tmp_path):
    path = library(tmp_path / "libf.so", "-O3", "-mavx2", crtfastmath("gcc"), source=cpus.ORDINARY)
    script = f"""import sys
from buildcfg.elf.read import read_file
binary = read_file({str(path)!r})
assert binary.flushes_to_zero and binary.cpu is None
assert not {{"iced_x86", "archspec"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)
