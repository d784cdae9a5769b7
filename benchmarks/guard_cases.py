"""What the guard adds to a compile and to a link, and what flags.cmake adds to a configure."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from case import Case, line

from buildcfg.api import generate, load_profile
from support import vendor

PROJECT = Path(__file__).parent.parent / "tests/gen/projects/numbers"
_scratch = tempfile.TemporaryDirectory()


@cache
def flags():
    """A profile that gives the guard every kind of work."""
    keys = {
        "cuda.root": str(vendor.cuda12()),
        "cuda.gpus": "A100,H100",
        "cuda.driverless": True,
        "blas.vendor": "mkl",
        "blas.root": str(vendor.new_mkl()),
        "openmp.runtime": "gnu",
        "link.static": ["cudart"],
        "system.cpu": "x86-64-v2",
    }
    path = Path(_scratch.name, "flags.cmake")
    path.write_text(generate(load_profile(None, keys)))
    return path


def configure(*options):
    return line(vendor.cmake(), "-S", PROJECT, "-G", "Ninja", *options)


@cache
def guard():
    build = Path(_scratch.name, "build")
    subprocess.run(
        configure("-C", flags(), "-B", build), shell=True, check=True, capture_output=True
    )
    return next(build.glob("CMakeFiles/buildcfg-*/guard.sh"))


def guarded(mode, words, allowance_ms, repeats):
    """`true` stands for the compiler, so that only the guard's own time shows."""
    arguments = Path(_scratch.name, f"{mode}.words")
    arguments.write_text("\n".join(words))

    def loop(*launcher):
        command = line(*launcher, "/bin/true")
        return (
            # The guard also looks at what a link has made.
            f"cp /bin/true libx.so; set -- $(cat {line(arguments)}); "
            f'for _ in $(seq {repeats}); do BUILDCFG_QUIET=1 {command} "$@" || exit 2; done'
        )

    return Case(
        loop("/bin/sh", guard(), mode),
        peer_name="no guard",
        peer=loop(),
        allowance_ms=allowance_ms,
        repeats=repeats,
    )


def compile_case():
    words = [f"-DOPTION_{n}=1" for n in range(26)] + [f"-I/src/part{n}/include" for n in range(27)]
    words += ["-O2", "-fPIC", "-fopenmp", "-o", "CMakeFiles/x.dir/a.cpp.o", "-c", "/src/a.cpp"]
    return guarded("compile-CXX", words, allowance_ms=1, repeats=500)


def link_case():
    objects = [f"CMakeFiles/x.dir/src/file{n}.cpp.o" for n in range(3000)]
    words = ["-shared", "-o", "libx.so", *objects, "-lcuda", "-lblas", "-lcudart", "-fopenmp"]
    return guarded("link", words, allowance_ms=20, repeats=30)


def configure_case():
    return Case(
        configure("-C", flags(), "-B", "build"),
        peer_name="no flags.cmake",
        peer=configure("-B", "build", f"-DCMAKE_PREFIX_PATH={vendor.new_mkl()}"),
        limit=2,
    )


CASES = {
    "guard on a compile": compile_case,
    "guard on a link of 3,000 objects": link_case,
    "configure with flags.cmake": configure_case,
}
