"""What the shipped project files set and refuse, where that depends on a version or a driver."""

import json

import pytest

from support.verdicts import run


def gen(options, format="json"):
    return run("gen", "--format", format, "--project", *options.split())


def settings(options):
    result = gen(options)
    assert result.exit_code == 0, result.stderr
    return {entry["name"]: entry["value"] for entry in json.loads(result.stdout)["settings"]}


@pytest.mark.parametrize(
    ("alias", "name"),
    [("llama.cpp", "ggml"), ("llama.cpp@b5000", "ggml"), ("Torch@2.6", "pytorch@2.6")],
)
def test_other_names(alias, name):
    assert (
        gen(f"{alias} --gpus 80", "cmake").stdout == gen(f"{name} --gpus 80", "cmake").stdout != ""
    )


def test_a_misspelt_alias_gets_a_suggestion():
    assert "did you mean 'llama.cpp'" in gen("lama.cpp").stderr


def test_a_patch_release_is_known_and_the_next_release_is_not():
    assert gen("pytorch@2.14.1").stderr == ""
    assert "pytorch@2.15 is unknown" in gen("pytorch@2.15").stderr


@pytest.mark.parametrize(
    ("refused", "rule", "nearest"),
    [
        ("ctranslate2 --blas mkl", "blas-integers", "ctranslate2 --blas mkl --blas-integers 64"),
        ("ctranslate2 --blas blis", "blas-vendor", "ctranslate2 --blas none"),
        ("faiss --blas none", "blas-vendor", "faiss --blas generic"),
        ("faiss --blas-integers 64", "blas-integers", "faiss --blas-integers 32"),
        ("faiss --openmp none", "openmp-runtime", "faiss --openmp intel"),
        ("ggml --blas generic --blas-integers 64", "blas-integers", "ggml --blas-integers 64"),
        ("lightgbm --blas mkl", "feature-missing", "lightgbm --blas none"),
        ("lightgbm --cuda 11.7", "toolkit-mismatch", "lightgbm@4.6 --cuda 11.7"),
        ("lightgbm --gpus 80 --openmp none", "openmp-runtime", "lightgbm --openmp none"),
        ("lightgbm@4.6 --gpus 52,80", "gpu-coverage", "lightgbm@4.6 --gpus 60,80"),
        ("pytorch --blas-integers 64", "blas-integers", "pytorch --blas-integers 32"),
        ("pytorch@2.8 --gpus 100f", "gpu-support", "pytorch@2.9 --gpus 100f"),
        ("pytorch@2.9 --cuda 11.8", "toolkit-mismatch", "pytorch@2.8 --cuda 11.8"),
        ("pytorch@2.12 --cuda 12.0", "toolkit-mismatch", "pytorch@2.11 --cuda 12.0"),
        ("pytorch --cuda 12.4", "toolkit-mismatch", "pytorch@2.13 --cuda 12.4"),
        ("suitesparse --blas none", "blas-vendor", "suitesparse --blas blis"),
        ("suitesparse --cuda 11.1", "toolkit-mismatch", "suitesparse --cuda 11.2"),
        ("xgboost --blas openblas", "feature-missing", "xgboost --blas none"),
        ("xgboost --cuda 12.8", "toolkit-mismatch", "xgboost@3.1 --cuda 12.8"),
        ("xgboost --gpus 80 --openmp none", "openmp-runtime", "xgboost --openmp none"),
    ],
)
def test_refuses_what_the_project_cannot_do_and_no_more(refused, rule, nearest):
    result = gen(refused)
    assert (result.exit_code, result.stdout) == (1, "")
    assert rule in result.stderr
    assert gen(nearest).exit_code == 0


@pytest.mark.parametrize(
    ("options", "mode"),
    [("--driver 535 --gpus 80", "speed"), ("--driver 550 --gpus 80", None), ("--gpus 80", None)],
)
def test_ggml_avoids_zstd_only_for_drivers_that_lack_it(options, mode):
    assert settings(f"ggml --cuda 12.8 {options}").get("GGML_CUDA_COMPRESSION_MODE") == mode


def test_exports_warn_for_a_project_that_does_not_read_them():
    assert "cannot give the project's own options" in gen("ggml --cuda none", "env").stderr
    assert gen("pytorch --cuda none", "env").stderr == ""


@pytest.mark.parametrize(
    ("options", "switches"),
    [
        (
            "suite-sparse --blas openblas --blas-integers 64 --cuda none --openmp none",
            "SUITESPARSE_USE_64BIT_BLAS=ON SUITESPARSE_USE_CUDA=OFF SUITESPARSE_USE_OPENMP=OFF",
        ),
        (
            "kokkos --gpus H100,A100 --openmp gnu",
            "Kokkos_ENABLE_CUDA=ON Kokkos_ENABLE_OPENMP=ON Kokkos_ARCH_AMPERE80=ON",
        ),
        ("ggml --cpu x86-64-v2", "GGML_AVX=OFF GGML_AVX2=OFF GGML_FMA=OFF"),
        (
            "ctranslate2 --blas openblas --gpus 80 --openmp intel",
            "WITH_MKL=OFF WITH_OPENBLAS=ON WITH_CUDA=ON OPENMP_RUNTIME=COMP",
        ),
    ],
)
def test_a_projects_own_switches(options, switches):
    expected = dict(switch.split("=") for switch in switches.split())
    assert expected.items() <= settings(options).items()


def test_kokkos_is_given_one_gpu():
    names = settings("kokkos --gpus 90,120,75")
    assert [name for name in names if "_ARCH_" in name] == ["Kokkos_ARCH_TURING75"]
