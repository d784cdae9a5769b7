"""Any input ends in a verdict or a clear error, soon and in little memory."""

import bz2
import os
import random
import resource
import signal
import struct
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import pytest

import buildcfg
from support.elves import archive, compile_to, conda_package, library, runpath, tar_bytes, wheel
from support.parts import program
from support.verdicts import run, verify

pytestmark = pytest.mark.usefixtures("here")

WHEEL = "p-1-py3-none-linux_x86_64.whl"
COMMAND = [sys.executable, "-m", "buildcfg"]
ENVIRONMENT = {"PYTHONPATH": str(Path(buildcfg.__file__).parents[1]), "BUILDCFG_TRACEBACK": "1"}


def capped(*arguments, limits=(), **environment):
    def restrict():
        for kind, most in [(resource.RLIMIT_AS, 300 << 20), (resource.RLIMIT_CPU, 10), *limits]:
            resource.setrlimit(kind, (most, most))

    command = [*COMMAND, "verify", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=ENVIRONMENT | environment, preexec_fn=restrict
    )
    assert "Traceback" not in done.stderr
    return done


def samples():
    shared = library("liba.so", "-lm", imports=["cuInit", "sqrt"])
    objects = [compile_to(f"{name}.o", f"int {name}(void) {{ return 1; }}", "-c") for name in "ab"]
    return [
        shared,
        objects[0],
        Path(archive("liba.a", *objects)),
        Path(wheel(WHEEL, {"p/a.so": shared})),
        conda_package(Path("p-1-0.conda"), {"lib/a.so": shared}),
        conda_package(Path("p-1-0.tar.bz2"), {"lib/a.so": shared}),
    ]


def test_a_truncated_file_never_passes():
    rng = random.Random(1)
    for path in samples():
        content = path.read_bytes()
        cuts = {0, 3, 20, 64, len(content) - 2, *rng.sample(range(9, len(content) - 2), 25)}
        for cut in cuts:
            path.write_bytes(content[:cut])
            result = run("verify", path)
            assert result.exit_code == 2, (path, cut)
            assert str(path) in result.stderr


def test_damaged_bytes_end_in_a_verdict_or_an_error():
    rng = random.Random(2)
    statuses = set()
    for path in samples():
        content = path.read_bytes()
        for _ in range(60):
            damaged = bytearray(content)
            for _ in range(rng.choice([1, 4, 30])):
                at = rng.choice(
                    [rng.randrange(min(len(content), 2000)), rng.randrange(len(content))]
                )
                damaged[at] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
            path.write_bytes(damaged)
            statuses.add(run("verify", path, "--profile", "cu112-driver450").exit_code)
            statuses.add(run("inspect", path).exit_code)
    assert statuses == {0, 1, 2}


def test_a_cut_between_two_members_is_seen():
    samples()
    content = Path("liba.a").read_bytes()
    Path("liba.a").write_bytes(content[: content.index(b"b.o/")])
    whole = tar_bytes({"lib/a.so": Path("liba.so"), "lib/b.so": Path("liba.so")})
    Path("cut.tar.bz2").write_bytes(bz2.compress(whole[: whole.index(b"lib/b.so")]))
    for path in ("liba.a", "cut.tar.bz2"):
        assert "truncated" in run("verify", path).stderr


def test_the_other_files_are_still_checked():
    leaky = library("out/good.so", runpath("/cuda/stubs"))
    Path("out/cut.so").write_bytes(leaky.read_bytes()[:3000])
    Path("out/empty.so.1").touch()
    Path("out/libscript.so").write_text("/* GNU ld script */ INPUT(good.so)")
    members = {f"p/{path.name}": path for path in Path("out").iterdir()}
    for given in ("out", wheel(WHEEL, members)):
        report = verify(given)
        assert (report.status, report.errors) == (2, {"stub-rpath"})
        assert {Path(bad["path"]).name for bad in report.data["unreadable"]} == {
            "cut.so",
            "empty.so.1",
        }


def test_a_member_with_a_wrong_checksum():
    wheel(WHEEL, {"p/a.so": library("a.so", source='char *s = "marker";')}, zipfile.ZIP_STORED)
    Path(WHEEL).write_bytes(Path(WHEEL).read_bytes().replace(b"marker", b"MARKER"))
    assert "p/a.so: corrupt: its size or checksum" in run("verify", WHEEL).stderr


def test_a_member_with_no_name():
    with zipfile.ZipFile(WHEEL, "w") as odd:
        odd.writestr("x", b"")
        odd.infolist()[0].filename = ""
    assert run("verify", WHEEL).exit_code == 2


def test_what_is_no_artifact():
    Path("empty").mkdir()
    Path("notes.txt").write_text("hello")
    Path("loop.so").symlink_to("loop.so")
    os.mkfifo("pipe")
    wheel(WHEEL, {"p/__init__.py": b""})
    causes = {
        "empty": "nothing to check",
        WHEEL: "nothing to check",
        "notes.txt": "not an ELF file",
        "gone.so": "No such file",
        "loop.so": "Too many levels of symbolic links",
        "pipe": "not a regular file",
    }
    for path, cause in causes.items():
        result = run("verify", path)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_fifos_and_link_loops_in_a_folder_or_a_run_path():
    library("out/a.so", library("libb.so"), runpath("$ORIGIN/round", "$ORIGIN"))
    os.mkfifo("out/pipe")
    Path("out/round").symlink_to("round/again")
    Path("out/up").symlink_to("..")
    done = capped("out")
    assert (done.returncode, "out/round: cannot be read: Too many levels" in done.stderr) == (
        2,
        True,
    )
    assert capped("out/a.so").returncode == 0
    members = {"lib/a.so": Path("out/a.so"), "lib/libb.so": "libc.so", "lib/libc.so": "libb.so"}
    assert capped(conda_package(Path("p-1-0.conda"), members)).returncode == 0


def test_a_file_that_may_not_be_read():
    library("out/good.so")
    library("out/secret.so").chmod(0)
    # Root reads anything, unless it gives that right up.
    drop = (
        [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
        if os.geteuid() == 0
        else []
    )
    command = [*drop, *COMMAND, "verify", "out"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ENVIRONMENT)
    assert done.returncode == 2
    assert "out/secret.so: cannot be read: Permission denied" in done.stderr


@pytest.mark.parametrize("name", ["../a.so", "/etc/a.so", "p/../../a.so"])
def test_members_outside_the_package(name):
    members = {name: library("in/a.so")}
    for path in (wheel(WHEEL, members), conda_package(Path("p-1-0.conda"), members)):
        assert "would be installed outside the package" in run("verify", path).stderr
    assert not Path("a.so").exists()


def test_sizes_past_the_limits_are_refused_from_the_headers():
    with zipfile.ZipFile(WHEEL, "w") as bomb:
        bomb.writestr("p/a.so", b"\x7fELF")
        bomb.infolist()[0].file_size = 9 << 30
    assert "past the limit of 8 GiB" in capped(WHEEL).stderr

    for kind, size, limit in [
        (tarfile.REGTYPE, 9 << 30, "8 GiB"),
        (tarfile.XHDTYPE, 1 << 30, "1 MiB"),
    ]:
        header = tarfile.TarInfo("lib/a.so")
        header.type, header.size = kind, size
        Path("p.tar.bz2").write_bytes(
            bz2.compress(header.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20))
        )
        assert f"past the limit of {limit}" in capped("p.tar.bz2").stderr

    content = bytearray(library("a.so").read_bytes())
    (sections_at,) = struct.unpack_from("<Q", content, 0x28)
    struct.pack_into("<H", content, 0x3C, 0)
    struct.pack_into("<Q", content, sections_at + 32, 1 << 24)
    Path("a.so").write_bytes(content)
    os.truncate("a.so", 2 << 30)
    assert "past the limit of 256 MiB" in capped("a.so").stderr


def test_a_string_table_that_lost_its_terminators():
    source = "".join(f".globl name_{n:040}\nname_{n:040}: ret\n" for n in range(20_000))
    path = compile_to("a.so", source, "-shared", "-s", "-nostdlib", language="assembler")
    path.write_bytes(path.read_bytes().replace(b"\0name_", b"_name_"))
    assert "symbol names are past the limit" in capped(path).stderr


def test_a_member_that_inflates_past_its_stated_size():
    with zipfile.ZipFile(WHEEL, "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("p/a.so", b"\x7fELF" + bytes(64 << 20))
        bomb.infolist()[0].file_size = 1000
    done = capped(WHEEL, limits=[(resource.RLIMIT_FSIZE, 1 << 20)])
    assert "size or checksum" in done.stderr


def test_a_full_temporary_disk(here):
    wheel(WHEEL, {"p/a.so": library("a.so", source="char big[4 << 20] = {1};")})
    Path("tmp").mkdir()
    done = capped(WHEEL, limits=[(resource.RLIMIT_FSIZE, 1 << 20)], TMPDIR=str(here / "tmp"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "Set TMPDIR" in done.stderr
    assert list(Path("tmp").iterdir()) == []


def test_ctrl_c_leaves_nothing_behind(here):
    big = library("a.so").read_bytes() + bytes(100 << 20)
    with zipfile.ZipFile(WHEEL, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        out.writestr("p/a.so", big)
        out.writestr("p/b.so", big)
    copies = [Path(f"{number}{WHEEL}") for number in range(50)]
    for copy in copies:
        copy.symlink_to(WHEEL)
    Path("tmp").mkdir()
    process = subprocess.Popen(
        [*COMMAND, "verify", *copies],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT | {"TMPDIR": str(here / "tmp")},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    family = f"{process.pid} $(cat /proc/{process.pid}/task/*/children)"
    while "(deleted)" not in subprocess.getoutput(f"for p in {family}; do ls -l /proc/$p/fd; done"):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert (*process.communicate(), process.returncode) == (b"", b"", 130)
    assert list(Path("tmp").iterdir()) == []


@pytest.mark.parametrize("arguments", [["gen", "--profile", "cpu-mkl"], ["verify", "a.so"]])
def test_a_closed_pipe_and_a_full_stdout(arguments):
    library("a.so")
    reading, writing = os.pipe()
    os.close(reading)
    options = {"stderr": subprocess.PIPE, "env": ENVIRONMENT, "text": True}
    closed = subprocess.run([*COMMAND, *arguments], stdout=writing, **options)
    os.close(writing)
    assert (closed.returncode, closed.stderr) == (141, "")
    with open("/dev/full", "w") as device:
        full = subprocess.run([*COMMAND, *arguments], stdout=device, **options)
    assert (full.returncode, full.stderr) == (2, "error: No space left on device\n")
