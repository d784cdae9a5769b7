"""Logs as people paste them, and the causes that a symbol's name tells."""

import gzip
import io
import json
import lzma
import re
import textwrap
from pathlib import Path

import pytest

import buildcfg
from support.cmake_builds import run as run_program
from support.elves import library
from support.verdicts import run

pytestmark = pytest.mark.usefixtures("here")

TABLE = Path(__file__).with_name("errors.tsv").read_text().splitlines()[1:]
LINES = [row.split("\t")[2] for row in TABLE]


def cut(line, width):
    return "\n".join(line[at : at + width] for at in range(0, len(line), width))


def boxed(line):
    return "\n".join(f"\u2502 {part:50} \u2502" for part in textwrap.wrap(line, 50))


PASTES = {
    "wrapped at spaces": lambda line: textwrap.fill(line, 30, subsequent_indent="    "),
    "cut by a narrow terminal": lambda line: cut(line, 37),
    "cut by a terminal, with CRLF": lambda line: cut("x" * 50 + ": " + line, 80).replace(
        "\n", "\r\n"
    ),
    "quoted in mail": lambda line: textwrap.indent(textwrap.fill(line, 40), "> "),
    "in a box": boxed,
    "coloured": lambda line: re.sub(r"\w+", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", line),
    "colours spelled out": lambda line: re.sub(r"\w+", r"^[[1m\g<0>\\x1b[0m", line),
    "colours without escapes": lambda line: re.sub(r"\w+", r"[1;31m\g<0>[0m", line),
    "curly quotes": lambda line: line.replace("`", "\u2018").replace("'", "\u2019"),
    "backticks lost to Markdown": lambda line: line.replace("`", ""),
    "no-break spaces": lambda line: line.replace(" ", "\xa0"),
    "in JSON": lambda line: json.dumps({"log": f"first\n{line}\nlast"}),
    "UTF-16": lambda line: f"first\r\n{line}\r\n".encode("utf-16"),
    "UTF-16, big-endian": lambda line: f"first\n{line}\n".encode("utf-16-be"),
}


def causes(log):
    stream = io.BytesIO(log if isinstance(log, bytes) else log.encode())
    return [(each.rule, each.cause, each.facts) for each in buildcfg.explain(stream)]


@pytest.mark.parametrize("paste", PASTES)
def test_a_pasted_error_is_explained_as_the_clean_one_is(paste):
    assert [line for line in LINES if causes(PASTES[paste](line)) != causes(line)] == []


def test_lines_that_were_never_one_stay_apart():
    log = (
        "a: undefined symbol: nvmlDeviceGetGpuFabricInfo\nmake: Error 1\n"
        "b: libfoo.so.1: cannot open shared object file\n"
        "c: libcufft.so.11: cannot open shared object file\n"
    )
    found = buildcfg.explain(log)
    assert [(each.rule, each.line_number) for each in found] == [
        ("driver-symbol", 1),
        ("unresolved-library", 3),
        ("toolkit-mismatch", 4),
    ]
    assert found[0].facts == ("nvmlDeviceGetGpuFabricInfo arrived in driver 525.60.13.",)


def test_a_compressed_log_is_read_or_refused_with_the_way_out():
    log = b"ld: cannot find -lcuda\n"
    Path("a.log.gz").write_bytes(gzip.compress(log))
    assert "[stub-rpath]" in run("explain", "a.log.gz").stdout
    Path("cut.log.gz").write_bytes(gzip.compress(log)[:-12])
    Path("a.log.xz").write_bytes(lzma.compress(log))
    for path, cause in {"cut.log.gz": "ended before", "a.log.xz": "xzcat", "-": "zcat"}.items():
        result = run("explain", path, input=gzip.compress(log))
        assert (result.exit_code, cause in result.stderr) == (2, True), result.output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["biuld.log"], "No such file"),
        (["my build.txt"], "No such file"),
        (["logs/SIGILL"], "No such file"),
        (["buildlog"], "not a file"),
        (["."], "Is a directory"),
        (["a.so"], "buildcfg doctor"),
        (["one.log", "two"], "takes one log"),
        (["two", "one.log"], "takes one log"),
        ([""], "empty"),
    ],
    ids=str,
)
def test_what_is_no_log_is_refused(words, cause):
    library("a.so")
    Path("one.log").touch()
    Path("two").touch()
    result = run("explain", *words)
    assert (result.exit_code, cause in result.stderr) == (2, True), result.output


@pytest.mark.parametrize(
    ("symbol", "told"),
    [
        ("_ZN3c105ErrorC2ENS_14SourceLocationESs", "another PyTorch .* c10::Error::Error.*ABI=0"),
        ("_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stri", "another PyTorch"),
        ("_Z5greetB5cxx11v", r"different ABIs.* greet\[abi:cxx11\]\(\).*ABI=1"),
        ("_Z11cblas_sgemm11CBLAS_ORDER15CBLAS_TRANSPOSES0_iiifPKfiS2_ifPfi", 'extern "C"'),
        ("_ZSt28__throw_bad_array_new_lengthv", r"C\+\+ standard library"),
        ("__gxx_personality_v0", r"C\+\+ standard library"),
        ("dgemm_", "calls BLAS"),
        ("dznrm2_", "calls BLAS"),
        ("clapack_sgesv", "calls BLAS"),
        ("scipy_cblas_sgemm64_", "64-bit integers"),
        ("GOMP_parallel", "no OpenMP runtime"),
        ("__kmpc_fork_call", "libgomp does not have"),
        ("_gfortran_transfer_character_write", "-lgfortran"),
        ("_PyThreadState_UncheckedGet", "another version of Python"),
        ("__cudaRegisterLinkedBinary_52_tmpxft_00017045_6_a_cpp1_ii_4778c217", "device link"),
        ("__cudaPopCallConfiguration", "CUDA runtime is not"),
        ("ncclCommRegister", "NVIDIA's libraries"),
        ("cuFileRead", "NVIDIA's libraries(?!.*driver)"),
        ("cuInit", "-lcuda"),
        ("solve_", "No (loaded library|input)"),
    ],
)
@pytest.mark.parametrize(
    "message",
    [
        "ImportError: a.so: undefined symbol: {}",
        "a.o: undefined reference to `{}'",
        "ld.lld: error: undefined symbol: {}",
    ],
)
def test_a_name_tells_its_cause(message, symbol, told):
    (found,) = buildcfg.explain(message.format(symbol))
    assert re.search(told, " ".join([found.cause, *found.facts, found.cure]))


def test_a_name_alone_is_explained():
    assert "c10::cuda::SetDevice(int)" in run("explain", "_ZN3c104cuda9SetDeviceEi").stdout


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_each_cause_of_a_real_failed_link_is_given_once(linker):
    Path("main.cpp").write_text("""
        #include <string>
        std::string greet(const std::string &);
        void sgemm_(int *);
        extern "C" { void dgemm_(), dsyev_(), GOMP_barrier(), cuInit(); }
        int main() { greet(""), sgemm_(0), dgemm_(), dsyev_(), GOMP_barrier(), cuInit(); }
    """)
    colour = "-Wl,--color-diagnostics" if linker == "lld" else "-fdiagnostics-color"
    log = run_program("g++", "main.cpp", f"-fuse-ld={linker}", colour, check=False).stdout
    found = [f"{each.cause} {each.cure}" for each in buildcfg.explain(log)]
    expected = ["different ABIs", 'extern "C"', "calls BLAS", "-fopenmp", "-lcuda"]
    assert len(found) == len(expected), log
    assert all(words in text for words, text in zip(expected, found, strict=True)), found
