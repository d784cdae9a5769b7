"""Files as a machine would load and run them. Comments name the public report of each fault."""

import shutil

import pytest

from support.device_code import cuda_library
from support.elves import executable, library, rpath, runpath, wheel
from support.parts import aarch64_root
from support.roots import NVML, SYSTEM, Root, stand_in, system_library

JIT_LINK = "libnvJitLink.so.12"


def versioned(path, *versions):
    """A library with one function for each version."""
    script = path.with_name("versions.map")
    script.write_text("".join(f"{v} {{ global: f{n}; }};" for n, v in enumerate(versions)))
    return library(
        path, f"-Wl,--version-script={script}", defines=[f"f{n}" for n in range(len(versions))]
    )


def test_a_modules_old_copy_beats_the_packages_own(root, monkeypatch):  # jax-ml/jax#28929
    root.module().driver()
    new = library(root / f"/env/own/{JIT_LINK}", defines=["link_12_9"])
    library(root / f"/apps/cuda/12.1/lib64/{JIT_LINK}")
    library(root / "/env/runpath.so", new, runpath("$ORIGIN/own"), imports=["link_12_9"])
    library(root / "/env/rpath.so", new, rpath("$ORIGIN/own"), imports=["link_12_9"])
    assert root.doctor("/env/runpath.so").findings == []
    monkeypatch.setenv("LD_LIBRARY_PATH", "/apps/cuda/12.1/lib64")
    monkeypatch.setenv("LOADEDMODULES", "gcc/12.1:cuda/12.1")
    assert root.doctor("/env/rpath.so").findings == []
    report = root.doctor("/env/runpath.so")
    assert report.errors == {"unresolved-symbol"}
    for text in ("/apps/cuda/12.1/lib64/", "(module cuda/12.1)", f"own/{JIT_LINK} would work"):
        assert text in report.says("unresolved-symbol")
    monkeypatch.setenv("LD_PRELOAD", f"/env/own/{JIT_LINK}")
    assert root.doctor("/env/runpath.so").findings == []


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        (JIT_LINK, "_nvJitLinkGetErrorLogSize_12_9"),  # NVIDIA/cuvs#1794
        ("libmkl_rt.so.2", "iJIT_NotifyEvent"),  # pytorch/pytorch#123097
    ],
)
def test_the_only_copy_lacks_a_symbol(root, name, symbol):
    library(root / "/env/user.so", library(root / f"{SYSTEM}/{name}"), imports=[symbol])
    report = root.doctor("/env/user.so")
    assert report.errors == {"unresolved-symbol"}
    assert symbol in report.says("unresolved-symbol")


def test_the_drivers_real_exports_decide(node):  # openucx/ucx#10698, apache/mxnet#19917
    query = "nvmlDeviceGetComputeRunningProcesses"
    library(node / "/env/old.so", stand_in(NVML), imports=[query])
    library(node / "/env/new.so", stand_in(NVML), imports=[f"{query}_v2"])
    assert node.doctor("/env/old.so").findings == []
    report = node.doctor("/env/new.so")
    assert report.errors == {"driver-symbol"}
    assert "(new in driver 450.66)" in report.says("driver-symbol")


def test_cudnn_parts_from_two_releases(root):  # pytorch/pytorch#188892
    engine = "libcudnn_engines_tensor_ir.so.9"
    opens = f'const char *part(void) {{ return "{engine}"; }}'
    library(root / "/env/libcudnn_graph.so.9", runpath("$ORIGIN"), source=opens)
    assert root.doctor("/env").findings == []
    library(root / f"{SYSTEM}/{engine}")
    assert "from another cuDNN" in root.doctor("/env").says("unresolved-library")
    library(root / f"/env/{engine}")
    assert root.doctor("/env").findings == []


def test_the_first_import_decides_which_copy_all_get(root):  # scipy/scipy#17070
    old = versioned(root / f"{SYSTEM}/libstdc++.so.6", "GLIBCXX_3.4")
    new = versioned(root / "/env/lib/libstdc++.so.6", "GLIBCXX_3.4", "GLIBCXX_3.4.30")
    library(root / "/env/scipy.so", old, imports=["f0"])
    library(root / "/env/gdal.so", new, runpath("$ORIGIN/lib"), imports=["f1"])
    report = root.doctor("/env/scipy.so", "/env/gdal.so")
    assert report.errors == {"symbol-version"}
    assert "GLIBCXX_3.4.30" in report.says("symbol-version")
    assert root.doctor("/env/gdal.so", "/env/scipy.so").findings == []
    unordered = root.doctor("/env")
    assert (unordered.errors, unordered.warnings) == (set(), {"symbol-version"})


def test_load_order_also_loses_plain_symbols(root):
    library(root / "/env/a.so", library(root / f"{SYSTEM}/libx.so", defines=["getpid"]))
    new = library(root / "/env/lib/libx.so", defines=["fresh", "getpid"])
    library(root / "/env/b.so", new, runpath("$ORIGIN/lib"), imports=["fresh", "getpid"])
    assert root.doctor("/env/a.so", "/env/b.so").errors == {"unresolved-symbol"}


@pytest.mark.parametrize(
    ("name", "has", "needs"),
    [
        ("libm.so.6", "GLIBC_2.17", "GLIBC_2.34"),  # vllm#41103, flash-attention#1708
        ("libgomp.so.1", "GOMP_1.0", "OACC_2.0"),  # pytorch/pytorch#51026
    ],
)
def test_a_version_that_the_machines_copy_lacks(root, tmp_path, name, has, needs):
    library(root / "/env/user.so", versioned(tmp_path / name, has, needs), imports=["f1"])
    versioned(root / f"{SYSTEM}/{name}", has)
    assert needs in root.doctor("/env/user.so").says("symbol-version")


def test_a_missing_library_is_an_error(root, tmp_path):  # microsoft/onnxruntime#13932
    library(root / "/env/plugin.so", library(tmp_path / "libcublasLt.so.11"))
    report = root.module().driver().doctor("/env")
    assert report.errors == {"unresolved-library"}
    assert "CUDA 11" in report.says("unresolved-library")


def test_a_shipped_copy_out_of_reach_is_a_warning_only_in_a_python_package(root):
    for folder in ("/opt/a b", "/env/site-packages"):
        library(root / f"{folder}/user.so", library(root / f"{folder}/lib/libdep.so"))
    report = root.doctor("/opt/a b")
    assert report.errors == {"unresolved-library"}
    assert "LD_LIBRARY_PATH='/opt/a b/lib'" in report.says("unresolved-library")
    assert root.doctor("/env").status == 0
    executable(root / "/env/site-packages/app", root / "/env/site-packages/lib/libdep.so")
    assert root.doctor("/env").errors == {"unresolved-library"}


def test_executable_stacks_fail_from_glibc_2_41(root):  # pytorch-cpu-feedstock#350
    library(root / "/env/user.so", "-Wl,-z,execstack", runpath("relative"))
    assert root.glibc("2.40").doctor("/env").findings == []
    assert root.glibc("2.41").doctor("/env").errors == {"exec-stack"}


def test_the_machines_page_size(root):  # pypa/manylinux#735
    library(root / "/env/user.so", "-Wl,-z,max-page-size=4096")
    assert root.doctor("/env").findings == []
    root.write("/proc/self/smaps", "KernelPageSize:       64 kB\n")
    assert root.doctor("/env").errors == {"elf-layout"}


def test_static_tls_unless_preloaded(root, monkeypatch):  # LightGBM#6509, xgboost#8488
    source = "__thread char room[1024]; char *at(void) { return room; }"
    for name in ("a", "b"):  # scikit-learn#17231
        library(root / f"/env/{name}.so", "-ftls-model=initial-exec", source=source)
    assert root.doctor("/env/a.so").findings == []
    assert root.doctor("/env").warnings == {"static-tls"}
    monkeypatch.setenv("LD_PRELOAD", "/env/a.so")
    assert root.doctor("/env").findings == []


def test_two_copies_of_libgomp(root):  # pytorch/pytorch#149422
    system = library(root / f"{SYSTEM}/libgomp.so.1", defines=["GOMP_parallel"])
    own = library(root / "/env/libgomp-a34b3233.so.1", defines=["GOMP_parallel"])
    library(root / "/env/user.so", own, system, runpath("$ORIGIN"))
    assert root.doctor("/env/user.so").warnings == {"openmp-conflict"}


def test_intels_runtime_beside_llvms(root):  # lightgbm-org/LightGBM#4948
    for name in ("libomp.so", "libiomp5.so"):
        runtime = library(root / f"{SYSTEM}/{name}", defines=["__kmpc_fork_call"])
        library(root / f"/env/with_{name}", runtime)
    report = root.doctor("/env/with_libomp.so", "/env/with_libiomp5.so")
    assert report.errors == {"openmp-conflict"}


def test_mkl_rt_beside_libgomp_follows_its_variable(root, monkeypatch):  # oneDNN#515
    mkl = library(root / f"{SYSTEM}/libmkl_rt.so.1", defines=["dgemm_"])
    gomp = library(root / f"{SYSTEM}/libgomp.so.1", defines=["GOMP_parallel"])
    library(root / "/env/user.so", mkl, gomp, imports=["dgemm_", "GOMP_parallel"])
    assert root.doctor("/env").errors == {"openmp-conflict"}
    monkeypatch.setenv("MKL_THREADING_LAYER", "gnu")
    assert root.doctor("/env").findings == []


def openblas(path, config="", *flags, **options):
    source = f'const char *openblas_get_config(void) {{ return "OpenBLAS 0.3.29 {config}"; }}'
    return library(path, *flags, defines=["dgemm_"], source=source, **options)


def test_a_blas_of_another_width(root):  # OpenMathLib/OpenBLAS#5321, OpenMathLib/OpenBLAS#5934
    wide = openblas(root / f"{SYSTEM}/libopenblas.so.0", "USE64BITINT")
    library(root / "/env/one.so", wide, imports=["dgemm_"])
    assert root.doctor("/env").findings == []
    assert root.doctor("/env", "--blas-integers", "32").errors == {"blas-integers"}
    library(root / "/env/both.so", wide, openblas(root / f"{SYSTEM}/libopenblasp.so.0"))
    assert root.doctor("/env").errors == {"blas-integers"}


def test_a_pthreads_openblas_under_openmp(root):  # pytorch/pytorch#52047
    blas = openblas(root / f"{SYSTEM}/libopenblas.so.0", imports=["pthread_create"])
    gomp = library(root / f"{SYSTEM}/libgomp.so.1", defines=["GOMP_parallel"])
    library(root / "/env/user.so", blas, gomp, imports=["dgemm_", "GOMP_parallel"])
    assert root.doctor("/env").warnings == {"openmp-conflict"}


@pytest.mark.parts
@pytest.mark.parametrize(
    ("nvcc", "units", "board", "driver", "rule", "cause"),
    [
        # faiss-wheels#151, flashinfer#5238, unsloth#5876
        ("12.4", ["sass80"], "H100", "550.54.14", "gpu-coverage", "no suitable SASS"),
        ("12.4", ["sass80", "sass90"], "H100", "550.54.14", "gpu-coverage", "1 of its 2"),
        ("13.0", ["sass75 ptx75"], "V100", "580.65.06", "gpu-coverage", "sm_70"),
        # vllm#47397, cucim#170, catboost#520
        ("12.4", ["ptx80"], "A100", "535.104.05", "gpu-coverage", "needs driver 550"),
        ("12.4", ["sass80"], "A100", "470.57.02", "toolkit-driver", "needs driver 525"),
    ],
)
def test_device_code_against_this_gpu_and_driver(tmp_path, nvcc, units, board, driver, rule, cause):
    root = Root(tmp_path / "root").module(driver, [f"NVIDIA {board}"]).driver(version=driver)
    root.system("libstdc++.so.6", "libgcc_s.so.1")
    report = root.doctor(cuda_library(root / "/env/kernels.so", nvcc, *units))
    assert report.errors == {rule}
    assert cause in report.says(rule)
    assert "--driver" not in report.says(rule)


@pytest.mark.parts
def test_zstd_device_code_on_an_old_driver(node):  # ollama/ollama#12258
    flags = ["-Xfatbin=-compress-all", "--compress-mode=size"]
    built = cuda_library(node / "/env/kernels.so", "13.0", "sass80", flags=flags)
    assert "zstd" in node.doctor(built).says("gpu-coverage")


def test_ptx_made_at_run_time_by_a_newer_nvrtc(node):  # CEED/libCEED#1587
    calls = ["nvrtcGetPTX", "nvrtcGetCUBIN"]
    for release in ("12.2.140", "12.4.127"):
        real = node / f"/{release}/libnvrtc.so.{release}"
        nvrtc = library(real, defines=calls, soname="libnvrtc.so.12")
        node.link(f"/{release}/libnvrtc.so.12", real.name)
        library(node / f"/{release}/ptx.so", nvrtc, runpath("$ORIGIN"), imports=calls[:1])
    library(node / "/12.4.127/cubin.so", nvrtc, runpath("$ORIGIN"), imports=calls)
    assert node.doctor("/12.4.127/ptx.so").warnings == {"gpu-coverage"}
    assert node.doctor("/12.2.140/ptx.so").findings == []
    assert node.doctor("/12.4.127/cubin.so").findings == []


def test_a_path_may_be_inside_the_image_on_the_disk_or_outside(root, tmp_path):
    dependency = library(root / f"{SYSTEM}/libimage.so")
    own = library(root / "/opt/app/lib/libown.so")
    executable(root / "/opt/app/bin/app", dependency, own, runpath("$ORIGIN/../lib"))
    root.link("/usr/bin/app", "/opt/app/bin/app")
    outside = shutil.copytree(root / "/opt/app", tmp_path / "outside")
    packed = wheel(
        tmp_path / "a-1-py3-none-any.whl", {"a/user.so": library(tmp_path / "u.so", dependency)}
    )
    ways = ["/opt/app", "/usr/bin/app", root / "/usr/bin/app", outside, outside / "bin/app", packed]
    assert [root.doctor(way).status for way in ways] == [0] * len(ways)
    root.remove(f"{SYSTEM}/libimage.so")
    assert [root.doctor(way).errors for way in ways] == [{"unresolved-library"}] * len(ways)


def test_no_link_leads_out_of_the_image(root):
    hosts = system_library("libstdc++.so.6")
    root.link("/env/libstdc++.so.6", hosts).link("/env/up", "../" * 30 + str(hosts.parent))
    library(root / "/env/user.so", hosts, runpath("$ORIGIN", "$ORIGIN/up"))
    report = root.doctor("/env")
    assert (report.errors, report.data["file_count"]) == ({"unresolved-library"}, 1)


def test_a_program_of_this_machine_brings_no_system_libraries_along(root):
    report = root.index().remove("/usr").doctor(shutil.which("env"))
    assert "needs libc.so.6" in report.says("unresolved-library")


def test_an_image_for_another_cpu(root):
    library(root / "/env/user.so", compiler="aarch64-linux-gnu-gcc")
    assert root.doctor("/env").errors == {"machine"}
    root.remove("/lib64", "/usr/lib")
    root.copy("/usr/lib/ld-linux-aarch64.so.1", aarch64_root() / "lib/ld-linux-aarch64.so.1")
    root.copy("/usr/lib/aarch64-linux-gnu/libc.so.6", aarch64_root() / "lib/libc.so.6")
    report = root.doctor("/env")
    assert (report.data["machine"]["arch"], report.findings) == ("aarch64", [])
