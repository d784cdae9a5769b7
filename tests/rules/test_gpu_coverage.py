"""Verdicts on real device code. The first table is what an H200 with driver 580.178.04 did."""

import re
from pathlib import Path

import pytest

from buildcfg.facts.symbols import LIBCUDA, NVML
from support import vendor
from support.device_code import cuda_library, cuda_object, gencode, link, nvcc
from support.elves import archive, library, runpath, sh
from support.parts import program, wheel_file
from support.verdicts import verify

pytestmark = [pytest.mark.parts, pytest.mark.usefixtures("here")]

H200 = ("--gpus", "H200", "--driver", "==580.178.04")

DEVICE_CODE_ON_H200 = [
    ("12.4", ["sass90"], [], True),
    ("13.0", ["sass90a"], [], True),
    ("13.2", ["sass90"], [], True),
    ("12.4", ["sass52"], [], False),
    ("12.4", ["sass80"], [], False),
    ("12.4", ["sass89"], [], False),
    ("13.0", ["sass100"], [], False),
    ("12.4", ["ptx52"], [], True),
    ("12.4", ["ptx80"], [], True),
    ("13.0", ["ptx80"], [], True),
    ("13.0", ["ptx90a"], [], True),
    ("13.0", ["ptx100"], [], False),
    ("13.2", ["sass80 ptx80"], [], False),
    ("13.2", ["sass90 ptx90"], [], True),
    ("13.0", ["sass90"], ["--compress-mode=size"], True),
    ("13.0", ["sass90", "sass80"], [], False),
]


@pytest.mark.parametrize(("version", "units", "flags", "runs"), DEVICE_CODE_ON_H200, ids=str)
def test_device_code_on_an_h200(version, units, flags, runs):
    """Also faiss-wheels#151, flashinfer#5238, sparkinfer#718, abacus#2776 and spack#42244."""
    report = verify(cuda_library("liba.so", version, *units, flags=flags), *H200)
    assert (report.status, report.errors) == ((0, set()) if runs else (1, {"gpu-coverage"}))


@pytest.mark.parametrize(
    ("soname", "name"), [(LIBCUDA, "cuLaunchHostFunc_v2"), (NVML, "nvmlDeviceGetRemappedRows_v2")]
)
def test_imports_on_an_h200(soname, name):
    options = ("--driver", "==580.178.04" if soname == LIBCUDA else "==580.95.05")
    stub = library(f"link/{soname}", defines=[name])
    assert verify(library("libstrong.so", stub, imports=[name]), *options).status == 1
    assert verify(library("libweak.so", stub, weak=[name]), *options).status == 0


def test_real_stubs_on_an_h200():
    stubs = vendor.cuda_stubs()
    leaky = library("liba.so", stubs / "libcuda.so", runpath(stubs), imports=["cuInit"])
    assert verify(leaky, *H200).errors == {"stub-rpath"}
    loader = (stubs / "libnvidia-ml.a", "-Wl,--exclude-libs,ALL")
    static = library("libb.so", *loader, imports=["nvmlDeviceGetGpuFabricInfo"])
    assert verify(static, "--driver", "470", "--nvml", "lazy").status == 0


def test_ptx_is_judged_by_the_oldest_driver_that_drives_the_gpu():
    """vllm-project/vllm#47397."""
    path = cuda_library("liba.so", "12.4", "sass80 ptx80")
    assert verify(path, "--driver", "525", "--gpus", "A100,L4,B200", "--strict").status == 0
    said = verify(path, "--driver", "525", "--gpus", "H100").says("gpu-coverage")
    assert "PTX 8.4 needs driver 550.54.14, not 525.60.13" in said
    assert verify(path, "--gpus", "H100").unsettled == {"gpu-coverage"}
    assert verify(path, "--driver", "470").errors == {"toolkit-driver"}
    assert verify(path, "--cuda", "11.8").errors == {"toolkit-mismatch"}
    assert verify(path, "--cuda", "12.2").warnings == {"toolkit-mismatch"}
    assert verify(path, "--static", "none").errors == {"static-choice"}
    assert verify(path, "--static", "cudart", "--cuda", "12.4", "--strict").status == 0


def test_zstd_needs_driver_550():
    """ollama/ollama#12258."""
    path = cuda_object("a.o", "13.0", "sass80", "--compress-mode=size")
    for gpus in ("A100", "none"):
        said = verify(path, "--gpus", gpus, "--driver", "535").says("gpu-coverage")
        assert "zstd-compressed device code needs driver 550.54.14" in said
    assert "gpu-coverage" not in verify(path, "--gpus", "A100", "--driver", "550").errors


def test_a_unit_with_no_kernels_needs_no_image_but_its_ptx_must_load():
    """rapidsai/cucim#170."""
    empty = cuda_object("a.o", "12.4", "ptx80", source="int host_only() { return 0; }")
    path = link("liba.so", "12.4", empty)
    assert verify(path, "--gpus", "V100", "--driver", "525").status == 0
    assert verify(path, "--gpus", "A100", "--driver", "525").errors == {"gpu-coverage"}


def test_family_and_architecture_targets():
    path = cuda_library("liba.so", "13.0", "sass100f sass120a")
    runs = {gpu: verify(path, "--gpus", gpu).status == 0 for gpu in ("100", "103", "120", "121")}
    assert runs == {"100": True, "103": True, "120": True, "121": False}


def test_an_ordinary_unit_that_lacks_a_gpu_is_an_error_that_names_its_kernels():
    path = cuda_library("liba.so", "12.4", "sass70 sass80 sass90", "sass80", "sass90a")
    (found,) = verify(path, "--gpus", "V100,A100,H100").findings
    assert (found["severity"], found["kind"]) == ("error", "unit-lacks-code")
    assert found["evidence"]["gpus"] == [70, 90]
    assert found["evidence"]["kernels"] == ["_Z12kernel_unit1Pi"]
    assert "kernel_unit1(int*)" in found["message"]


@pytest.mark.parametrize(
    ("version", "targets", "flags"),
    [
        ("12.4", "sass80", []),
        ("12.4", "sass80", ["-Xfatbin=-compress-all"]),
        ("12.4", "ptx80", []),
        ("13.0", "sass80", ["--compress-mode=size"]),
    ],
)
def test_kernel_names_agree_with_cuobjdump(version, targets, flags):
    source = "__device__ __noinline__ int helper(int x) { return x * x; }\n" + "".join(
        f"__global__ void kernel_{n}(int *out) {{ *out = helper({n}); }}\n" for n in range(60)
    )
    code = cuda_object("a.o", version, targets, *flags, source=source)
    listing = sh(vendor.cuobjdump(), "--dump-resource-usage", "--dump-ptx", code)
    expected = sorted(set(re.findall(r"(?:Function|\.entry) (_Z\d+kernel_\w+)", listing)))
    assert len(expected) == 60
    for path in (code, link("liba.so", version, code)):
        assert verify(path, "--gpus", "T4").findings[0]["evidence"]["kernels"] == expected


def test_only_evidence_of_dispatch_excuses_a_unit():
    special = verify(cuda_library("liba.so", "12.4", "sass70 sass90", "sass90a"), "--gpus", "V100")
    assert (special.findings, [note["kind"] for note in special.data["notes"]]) == ([], ["partial"])

    source = "static __global__ void same(int *out) { *out = 7; } void *keep_%d = (void *)same;"
    twins = [cuda_object(f"{n}.o", "12.4", f"sass{n}", source=source % n) for n in (70, 80)]
    path = link("libb.so", "12.4", *twins)
    assert verify(path, "--gpus", "V100,A100", "--driver", "525", "--strict").status == 0
    assert verify(path, "--gpus", "H100").errors == {"gpu-coverage"}

    mixed = verify(cuda_library("libc.so", "12.4", "sass70", "sass80 sass90a"), "--gpus", "V100")
    assert (mixed.findings, mixed.unsettled) == ([], {"gpu-coverage"})


@pytest.mark.parametrize(
    ("version", "ending", "target", "serves", "lacks"),
    [
        ("12.4", "fatbin", "sm_80", "L4", "T4"),
        ("12.4", "cubin", "sm_80", "L4", "H100"),
        ("12.4", "ptx", "compute_80", "H100", "T4"),
        ("13.0", "cubin", "sm_100", "103", "120"),
        ("13.0", "cubin", "sm_100a", "100", "103"),
        ("13.0", "ptx", "compute_90a", "H100", "B200"),
    ],
)
def test_loose_gpu_code_is_judged(version, ending, target, serves, lacks):
    """gpu-burn keeps its only kernels in such a file."""
    library("app/libhost.so")
    Path("k.cu").write_text("__global__ void compare(int *out) { *out = 7; }")
    nvcc(version, f"-{ending}", f"-arch={target}", "k.cu", "-o", f"app/k.{ending}")
    for path in ("app", f"app/k.{ending}"):
        assert verify(path, "--gpus", serves, "--driver", "580", "--strict").status == 0
        assert "compare(int*)" in verify(path, "--gpus", lacks).says("gpu-coverage")


def test_cubins_of_one_kernel_for_several_gpus_stand_in_for_each_other():
    Path("k.cu").write_text("__global__ void compare(int *out) { *out = 7; }")
    Path("app").mkdir()
    for sm in (70, 80):
        nvcc("12.4", "-cubin", f"-arch=sm_{sm}", "k.cu", "-o", f"app/k{sm}.cubin")
    assert verify("app", "--gpus", "V100,A100", "--driver", "525", "--strict").status == 0
    assert verify("app", "--gpus", "H100").errors == {"gpu-coverage"}
    Path("app/k80.cubin").write_bytes(Path("app/k80.cubin").read_bytes()[:500])
    assert verify("app", "--gpus", "V100").status == 2


def test_nvidias_cublas_has_no_error_on_a_gpu_that_it_supports():
    path = wheel_file("nvidia_cublas_cu12-12.4.5.8-py3-none-manylinux2014_x86_64.whl")
    gpus = "50,52,60,61,70,75,80,86,89,90"
    assert verify(path, "--gpus", gpus, "--driver", "525", "--cuda", "12.4").errors == set()
    assert verify(path, "--gpus", "K80").errors == {"gpu-coverage"}


@pytest.mark.parametrize(
    ("version", "compiled", "linked", "runs"),
    [
        ("12.4", "sass80 ptx80", "sass80", True),
        ("13.2", "sass80 ptx80", "sass80", False),
        ("13.0", "sass80", "sass80", False),
        ("13.0", "sass90", "sass75", True),
        ("13.0", "sass80", "sass90", False),
    ],
)
def test_separable_compilation_on_an_h100(version, compiled, linked, runs):
    """As measured with driver 580.178.04, which links the relocatable code anew."""
    code = cuda_object("a.o", version, compiled, "-rdc=true")
    nvcc(version, "-shared", *gencode(linked), "-o", "liba.so", code)
    assert verify("liba.so", *H200).errors == (set() if runs else {"gpu-coverage"})


def test_relinking_counts_after_lld_too():
    code = cuda_object("a.o", "12.4", "sass80 ptx80", "-rdc=true")
    program("ld.lld")
    nvcc("12.4", "-shared", "-Xcompiler=-fuse-ld=lld", *gencode("sass80"), "-o", "liba.so", code)
    assert "LLD" in sh("readelf", "-p", ".comment", "liba.so")
    assert verify("liba.so", *H200).errors == set()


def test_relinking_does_not_help_an_ordinary_unit():
    code = cuda_object("a.o", "13.0", "sass90 ptx80", "-rdc=true")
    nvcc("13.0", "-dlink", *gencode("sass90"), "-o", "linked.o", code)
    path = link("liba.so", "13.0", code, "linked.o", cuda_object("b.o", "13.0", "sass80"))
    assert verify(path, *H200).errors == {"gpu-coverage"}


def test_relocatable_kernels_that_the_device_link_left_out():
    code = cuda_object("a.o", "13.0", "sass90", "-rdc=true")
    nvcc("13.0", "-shared", "-o", "liba.so", code)
    for path in ("liba.so", link("libb.so", "13.0", code)):
        assert "no device link" in verify(path, "--gpus", "T4").says("gpu-coverage")


def test_lto_ir_alone_is_not_checked():
    path = cuda_object("a.o", "13.0", "", "-dc", "-gencode=arch=compute_90,code=lto_90")
    assert verify(path, "--gpus", "T4").unsettled == {"gpu-coverage"}


def test_the_newest_toolkit_in_a_file_counts_in_any_order():
    old, new = cuda_object("a.o", "12.4", "sass80"), cuda_object("b.o", "13.0", "sass80")
    for path in (
        archive("ab.a", old, new),
        library("ab.so", old, new, library("link/libcudart.so.12")),
    ):
        assert verify(path, "--driver", "525").errors == {"toolkit-driver"}


def test_a_dependencys_device_code_counts():
    inner = cuda_library("libinner.so", "12.4", "sass80")
    top = library("top/liba.so", "-L.", f"-l:{inner}", runpath("$ORIGIN/.."))
    assert verify(top, "--gpus", "H100").errors == {"gpu-coverage"}
    assert verify(top, "--cuda", "none").errors == {"toolkit-mismatch"}
