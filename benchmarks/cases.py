"""The rows of the benchmark: a command, the same work through the API, and its peer."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import inputs
from case import Case, buildcfg, floor, line, reading
from elftools.elf.elffile import ELFFile
from images import image_cases

from support import vendor
from support.parts import program

# Sets every key that a rule waits for, so that none is skipped.
PROFILE = {
    "cuda.version": "12.4",
    "cuda.driver": "550",
    "cuda.gpus": "70,75,80,86,89,90",
    "cuda.nvml": "lazy",
    "blas.vendor": "mkl",
    "blas.integers": "32",
    "openmp.runtime": "gnu",
    "link.static": "cudart",
    "link.linker": "bfd@2.27",
    "system.arch": "x86_64",
    "system.glibc": "2.28",
}
OPTIONS = [f"--set={key}={value}" for key, value in PROFILE.items()]

START_AND_INFLATE = "Import click and packaging, and inflate the libraries on two cores"
FIVE_WHEELS = ("numpy", "scipy", "pyarrow", "torch", "xgboost")
MACHINES = [
    f"{gpu}@{driver}" for gpu in ("A100", "T4", "L4", "H100") for driver in (535, 550, 570, 580)
]


def gen(form):
    consumer = inputs.conan_consumer()
    conan = line(inputs.peer("conan"), "install", consumer, "--no-remote", "--output-folder=.")
    case = Case(
        buildcfg("gen", "--profile", "cu112-driver450", "--format", form),
        f"generate(load_profile('cu112-driver450'), {form!r})",
        "conan install",
        f"CONAN_HOME={line(consumer / 'home')} {conan}",
        3.3,
    )
    if form != "cmake":
        return case
    return case._replace(
        floor_name="Import click and tomli", floor=floor("imports", "click", "tomli")
    )


def verify(path, *peer, **more):
    call = f"verify({str(path)!r}, load_profile(None, {PROFILE}))"
    return Case(buildcfg("verify", path, *OPTIONS), call, *peer, **more)


def against_auditwheel(name, target=0):
    path = inputs.wheel(name)
    case = verify(path, "auditwheel show", line(inputs.peer("auditwheel"), "show", path), target)
    return case._replace(
        floor_name=START_AND_INFLATE,
        floor=floor("start_and_inflate", path) if target else "",
        reading=reading(path) if target else "",
    )


def against_inflating(name):
    path = inputs.wheel(name)
    case = verify(path, "inflating its largest member", floor("inflate", path), limit=1.2)
    return case._replace(
        floor_name="Import click and packaging, and inflate that member into a temporary file",
        floor=floor("start_inflate_and_keep", path),
        reading=reading(path),
    )


def against_one_core(path, reading_only=False):
    """The rules run on one core, so on a prefix they hide how well the reading is shared out."""
    cores = sorted(os.sched_getaffinity(0))
    command = reading(path) if reading_only else verify(path).command
    one, two = (line(program("taskset"), "-c", ",".join(map(str, cores[:n]))) for n in (1, 2))
    return Case(f"{two} {command}", "", "one core", f"{one} {command}", 0 if reading_only else 1.7)


def with_the_cpu_level(name):
    without = verify(inputs.wheel(name)).command
    return Case(f"{without} --cpu=x86-64-v2", "", "without --cpu", without, limit=1.15)


def libmxnet():
    path = inputs.libmxnet()
    with path.open("rb") as file:
        names = ELFFile(file).get_section_by_name(".dynstr").header
    return verify(path, "cuobjdump", f"{cuobjdump()} {line(path)}", 20)._replace(
        floor_name="Import click, and hash the symbol names",
        floor=floor("start_and_hash", path, names.sh_offset, names.sh_size),
        reading=reading(path),
    )


def matrix(path):
    def on(machines):
        return buildcfg("matrix", path, *(f"--on={machine}" for machine in machines))

    call = f"matrix([{str(path)!r}], {MACHINES})"
    return Case(on(MACHINES), call, "one machine", on(MACHINES[:1]), limit=1.3)


def matrix_against_verify(path):
    command = buildcfg("matrix", path, f"--on={MACHINES[0]}")
    return Case(command, "", "verify", verify(path).command, limit=1.3)


def growth(make, count):
    small = verify(make(count // 10)).api_call
    return verify(make(count), "a tenth of them, both by API", limit=11, peer_api_call=small)


def cuobjdump():
    return line(vendor.cuobjdump(), "--list-elf", "--list-ptx")


def against_binutils(path, unpack, target=0):
    each = f'nm -D -u "$0"; objdump -p "$0"; {cuobjdump()} "$0"'
    script = f"{line(*unpack)} && find . -type f -name '*.so*' -exec sh -c {line(each)} {{}} ';'"
    return verify(path, f"{unpack[0]}, nm, objdump, cuobjdump", script, target)


def cuda_wheel(name):
    path = inputs.wheel(name)
    return against_binutils(path, ["unzip", "-q", path, "*.so*"], 3)


def against_lddtree(folder):
    # One process for all the files, which is the peer's fastest way. It exits 1 for a missing one.
    listing, lddtree = inputs.linked_files(folder), program("lddtree")
    script = line("xargs", "-0", "-a", listing, "/usr/bin/python3", lddtree) + " || true"
    return verify(folder, "lddtree", script, 2)


def torch_environment():
    folder = inputs.cuda_torch_environment()
    return against_lddtree(folder)._replace(
        floor_name="Import click, open every file, and search constant data once",
        floor=floor("start_and_search", folder),
        reading=reading(folder),
    )


def inspect(name):
    path = inputs.wheel(name)
    return Case(buildcfg("inspect", path), f"inspect({str(path)!r})")


def diff(old, new):
    paths = [str(inputs.wheel(name)) for name in (old, new)]
    return Case(buildcfg("diff", *paths), f"diff(*{paths})")


def doctor_path():
    path = str(inputs.science_prefix() / "lib/libgdal.so")
    return Case(buildcfg("doctor", path), f"doctor([{path!r}])", "ldd -r", line("ldd", "-r", path))


def explain_log():
    path = inputs.build_log()
    return Case(f"{buildcfg('explain', '-')} < {line(path)}", f"explain(open({str(path)!r}, 'rb'))")


CASES: dict[str, Callable[[], Case]] = {
    **{
        f"gen {form}": lambda form=form: gen(form)
        for form in ("cmake", "env", "container", "json", "toml")
    },
    "verify one small library": lambda: verify(inputs.many_files(1000) / "libcore.so"),
    "verify lightgbm wheel": lambda: against_auditwheel("lightgbm"),
    "verify numpy wheel": lambda: against_auditwheel("numpy", 18),
    "verify scipy wheel": lambda: against_auditwheel("scipy", 35),
    "verify pyarrow wheel": lambda: against_auditwheel("pyarrow", 10),
    "verify torch wheel": lambda: against_auditwheel("torch", 40),
    "verify mxnet-cu112 wheel": lambda: against_auditwheel("mxnet-cu112", 10),
    "verify CUDA wheel, mxnet-cu112": lambda: cuda_wheel("mxnet-cu112"),
    "verify CUDA wheel, xgboost": lambda: cuda_wheel("xgboost"),
    "verify CUDA wheel, cuBLAS": lambda: cuda_wheel("cublas"),
    "verify nccl .tar.bz2": lambda: against_binutils(inputs.nccl(), ["tar", "-xjf", inputs.nccl()]),
    **{
        f"inflate floor, {name} wheel": lambda name=name: against_inflating(name)
        for name in ("mxnet-cu112", "xgboost", "cublas")
    },
    "two cores, five wheels": lambda: against_one_core(inputs.wheel_folder(*FIVE_WHEELS)),
    "two cores, conda prefix": lambda: against_one_core(inputs.science_prefix()),
    "two cores, conda prefix, reading only": lambda: against_one_core(
        inputs.science_prefix(), reading_only=True
    ),
    "CPU level, scipy wheel": lambda: with_the_cpu_level("scipy"),
    "verify libmxnet.so": libmxnet,
    "verify libmkl_core.a": lambda: verify(
        inputs.libmkl_core(), "readelf -r", line("readelf", "-r", "-W", inputs.libmkl_core()), 1.5
    ),
    "verify conda prefix": lambda: against_lddtree(inputs.science_prefix()),
    "verify CUDA torch environment": torch_environment,
    "matrix, CUDA torch environment": lambda: matrix_against_verify(
        inputs.cuda_torch_environment()
    ),
    "matrix, CUDA torch environment on 16 machines": lambda: matrix(
        inputs.cuda_torch_environment()
    ),
    "matrix, xgboost wheel on 16 machines": lambda: matrix(inputs.wheel("xgboost")),
    **image_cases(verify, line),
    "inspect lightgbm wheel": lambda: inspect("lightgbm"),
    "inspect cuBLAS wheel": lambda: inspect("cublas"),
    "diff numpy, scipy wheels": lambda: diff("numpy", "scipy"),
    "doctor": lambda: Case(buildcfg("doctor"), "doctor()"),
    "doctor libgdal.so": doctor_path,
    "explain a line": lambda: Case(
        buildcfg("explain", "cannot find -lcuda"), "explain('cannot find -lcuda')"
    ),
    "explain 100 MB log": explain_log,
    "profiles": lambda: Case(buildcfg("profiles"), "load_profile('cpu-mkl')"),
    "growth, 10,000 files": lambda: growth(inputs.many_files, 10_000),
    "growth, 1,000,000 symbols": lambda: growth(inputs.many_symbols, 1_000_000),
    "growth, 50,000 units": lambda: growth(inputs.many_units, 50_000),
}

for module in sorted(Path(__file__).parent.glob("*_cases.py")):
    CASES |= import_module(module.stem).CASES
