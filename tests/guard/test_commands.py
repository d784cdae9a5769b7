"""What the guard makes of single commands, seen in its test mode."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import vendor
from support.cmake_builds import failure, run
from support.guard import Guard
from support.parts import program

pytestmark = pytest.mark.parts

PROFILES = {
    "gpu": lambda: {
        "cuda_root": vendor.cuda12(),
        "cuda_gpus": "A100,9.0+PTX",
        "cuda_driverless": True,
        "link_static": ["cudart"],
        "system_cpu": "x86-64-v2",
        "waive": ("gpu-coverage", "it's own/*.cu"),
    },
    "shared": lambda: {"cuda_root": vendor.cuda12()},
    "mkl": lambda: {"blas_vendor": "mkl", "blas_root": vendor.new_mkl(), "openmp_runtime": "gnu"},
    "wide": lambda: {
        "blas_vendor": "openblas",
        "blas_root": vendor.openblas(integers=64),
        "blas_integers": 64,
        "openmp_runtime": "llvm",
    },
    "none": lambda: {
        "cuda_version": "none",
        "blas_vendor": "none",
        "openmp_runtime": "none",
        "waive": ("blas-vendor", "bench/*"),
    },
    "any blas": lambda: {"openmp_runtime": "gnu", "link_static": ["blas"], "blas_integers": 32},
}
GPUS = [
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=sm_90",
    "-gencode=arch=compute_90,code=compute_90",
]
MKL = "-Wl,--push-state -Wl,-Bdynamic -Wl,--no-as-needed -lbuildcfg_blas -Wl,--pop-state"


@pytest.fixture(scope="module")
def guards(tmp_path_factory):
    made = {}

    def guard(name):
        if name not in made:
            made[name] = Guard(tmp_path_factory.mktemp("a b"), **PROFILES[name]())
        return made[name]

    return guard


def libraries(guard, given, **options):
    """What becomes of the end of a link command, without what every link gets."""
    words = guard.edit("cc", "-o", "x", "a.o", *shlex.split(given), **options)[4:]
    ours = (guard.links, "-Wl,-rpath-link", f"-Wl,{guard.folder}/needed", f"-L{vendor.cuda12()}")
    return " ".join(word for word in words if not word.startswith(ours))


@pytest.mark.parametrize(
    ("profile", "given", "wanted"),
    [
        ("gpu", "/usr/lib/libcuda.so.1 -l nvidia-ml", "-lcuda -lnvidia-ml"),
        ("gpu", "-Wl,--as-needed,/x/libcuda.so,-lm", "-Wl,--as-needed,-lcuda,-lm"),
        ("gpu", "-Xlinker -l:libcuda.so.1", "-Xlinker -lcuda"),
        ("gpu", "/x/libcudart.so /x/libnccl_static.a", "-lcudart -lnccl"),
        ("gpu", "-static-libstdc++ -lcudart_static", "-lcudart_static"),
        ("gpu", "-Wl,-soname,libcuda.so.1 -lcuda_util", "-Wl,-soname,libcuda.so.1 -lcuda_util"),
        ("gpu", "-Wl,-rpath,/a:{stubs}::", "-Wl,-rpath,/a::"),
        ("gpu", "-Wl,-rpath -Wl,{stubs} -Wl,-rpath,/my/stubs", "-Wl,-rpath,/my/stubs"),
        ("mkl", "-llapack -lblas -lm", f"{MKL} -lm"),
        ("mkl", "/x/libmkl_intel_lp64.a /x/libmkl_intel_thread.a /x/libmkl_core.a", MKL),
        ("mkl", "-lmkl_rt -lgfortran", MKL.replace("_blas", "_blas_gfortran") + " -lgfortran"),
        ("mkl", "/x/libiomp5.so -lblaspp", "-lgomp -lblaspp"),
        ("wide", "-lopenblas64 -llapack", "-lbuildcfg_blas"),
        (
            "wide",
            "-Wl,-Bstatic -lgomp -Wl,-Bdynamic",
            "-Wl,-Bstatic -Wl,--push-state -Wl,-Bdynamic -lomp -Wl,--pop-state -Wl,-Bdynamic",
        ),
        ("none", "-fopenmp-simd", "-fopenmp-simd"),
        ("any blas", "/x/libmkl_intel_thread.a", "/x/libmkl_gnu_thread.a"),
    ],
)
def test_library_becomes_the_profiles(guards, profile, given, wanted):
    given = given.format(stubs=vendor.cuda_stubs())
    assert libraries(guards(profile), given) == wanted
    assert libraries(guards(profile), given, shell=program("bash")) == wanted


@pytest.mark.parametrize(
    ("profile", "given", "key"),
    [
        ("mkl", "-lopenblas", "blas.vendor is mkl"),
        ("mkl", "/x/libmkl_intel_ilp64.a", "blas.integers is 32"),
        ("mkl", "-static -lblas", "blas.vendor gives it a shared library"),
        ("wide", "-lblas", "blas.integers is 64"),
        ("wide", "-static -fopenmp", "openmp.runtime is llvm"),
        ("none", "-llapack", "blas.vendor is none"),
        ("none", "-lcudart", "cuda.version is none"),
        ("none", "-fopenmp", "openmp.runtime is none"),
        ("none", "-qopenmp", "openmp.runtime is none"),
        ("none", "/x/libomp.so.5", "openmp.runtime is none"),
        ("any blas", "/x/libopenblas.so", "link.static asks for a static BLAS"),
        ("any blas", "-lopenblas64", "blas.integers is 32"),
    ],
)
def test_stop_names_the_item_the_key_and_the_way_out(guards, profile, given, key):
    message = failure(guards(profile).run("true", "-o", "x", *given.split(), check=False))
    assert f"x links {given.split()[-1]}" in message
    assert key in message
    assert "fix: " in message


def test_waiver_lets_one_output_through(guards):
    assert "-lblas" in guards("none").edit("cc", "-o", "build/bench/x", "-lblas")


@pytest.mark.parametrize(
    "command",
    [
        "cc -v",
        "cc -print-file-name=libblas.so",
        "cc -r -o x.o a.o",
        "c++ -x c++-header a.h -o a.h.gch",
        "cc -E a.c -fopenmp",
        "ar qc libblas.a a.o",
    ],
)
def test_what_is_no_link_stays_as_it_is(guards, command):
    assert guards("none").edit(*command.split()) == command.split()


def test_link_folder_comes_first_and_editing_twice_changes_no_library(guards):
    guard = guards("gpu")
    once = guard.edit("cc", "-o", "x", "-L", "/other", "/x/libcuda.so")
    assert once[3:7] == [guard.links, "-L", "/other", "-lcuda"]
    assert set(guard.edit(*once)) == set(once)


@pytest.mark.parametrize(
    ("mode", "library", "is_added"),
    [("cc", "-lcudart", True), ("link", "-lcudart", False), ("cc", "-lcuda", False)],
)
def test_run_path_is_added_for_shared_libraries_outside_cmake(guards, mode, library, is_added):
    env = {"BUILDCFG_ADD_RUN_PATH": 1}
    words = guards("shared").edit("cc", "-o", "x", library, "-lcurl", mode=mode, env=env)
    assert ("-Wl,-rpath" in words) == is_added


def gpu_options(guard, given):
    words = guard.edit("nvcc", "-c", *shlex.split(given))
    return [word for word in words if any(part in word for part in ("sm_", "compute_", "lto"))]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("k.cu", GPUS),
        ("k.cu -arch=native", GPUS),
        ("k.cu -arch sm_100 --gpu-code sm_100,compute_100", GPUS),
        ("k.cu '--generate-code=arch=compute_75,code=[compute_75,sm_75]'", GPUS),
        ("k.cu -gencode arch=compute_90a,code=sm_90a", ["arch=compute_90a,code=sm_90a"]),
        (
            "k.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a",
            [GPUS[0], GPUS[1].replace("90", "90a"), GPUS[2]],
        ),
        ('"src/it\'s own/k.cu" -arch=sm_86', ["-arch=sm_86"]),
        ("k.cu -cubin -arch=sm_86", ["-arch=sm_86"]),
        ("k.cu -ptx -arch=native", ["-arch=sm_80"]),
        (
            "k.cu -gencode=arch=compute_70,code=lto_70",
            [GPUS[0].replace("sm_", "lto_"), GPUS[1].replace("sm_", "lto_"), GPUS[2]],
        ),
    ],
)
def test_gpus(guards, given, wanted):
    assert gpu_options(guards("gpu"), given) == wanted


def test_gpus_behind_cmakes_own_launcher(guards):
    assert GPUS[0] in guards("gpu").edit("cmake", "-E", "env", "A=1", "nvcc", "-c", "k.cu")


def test_code_for_openmp_stops_a_link_that_names_no_runtime(guards, tmp_path):
    (tmp_path / "a.c").write_text(
        "int omp_get_thread_num(); int a() { return omp_get_thread_num(); }"
    )
    done = guards("none").run("cc", "-shared", "a.c", "-o", "a.so", cwd=tmp_path, check=False)
    assert "a.so calls omp_get_thread_num" in failure(done)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("", "-cudart=static"),
        ("--cudart shared", "-cudart=static"),
        ("-cudart=shared", "-cudart=static"),
        ("--cudart=none", "--cudart=none"),
    ],
)
def test_runtime_of_a_link_by_nvcc(guards, given, wanted):
    words = guards("gpu").edit("nvcc", *given.split(), "-o", "x", "a.o")
    assert [word for word in words if "-cudart" in word] == [wanted]
    assert "-o x a.o" in " ".join(words)


NEUTRAL = "-o x|-O2|-I inc|-isystem /i|-L d|-lm|-Wl,-z,now|-Xlinker --as-needed|a.o|b.o|libx.a"
NEUTRAL += "|-MF libblas.so|-Xcompiler -fPIC|-D A=1|-cudart=static|--compress-mode=size|-m64"


@pytest.mark.parametrize("tool", ["cc", "nvcc"])
@settings(max_examples=20)
@given(st.permutations(NEUTRAL.split("|")))
def test_options_that_break_no_promise_keep_their_order(guards, tool, options):
    words = " ".join(options).split()
    if tool == "nvcc":
        words = " ".join(words).replace("-Xlinker ", "-Xlinker=").split()
    edited = guards("gpu").edit(tool, *words)[1:]
    assert [word for word in edited if word != guards("gpu").links][: len(words)] == words


def test_gpus_in_an_options_file(guards, tmp_path):
    (tmp_path / "options").write_text("-gencode arch=compute_75,code=sm_75\n")
    assert gpu_options(guards("gpu"), f"k.cu --options-file {tmp_path}/options") == GPUS


def test_gpus_of_clang(guards):
    words = guards("gpu").edit("clang++", "-c", "k.cu", "--cuda-gpu-arch=sm_75")
    assert {word[-5:] for word in words if "gpu-arch" in word} == {"sm_80", "sm_90"}


def test_other_spelling_of_the_same_gpus_is_no_change_to_tell_of(guards, tmp_path):
    def told(*options):
        (tmp_path / "changes").mkdir(exist_ok=True)
        env = {"BUILDCFG_RECORD": tmp_path, "BUILDCFG_DRY_RUN": 1}
        return guards("gpu").run("nvcc", "-c", "k.cu", *options, env=env).stdout.count("cuda.gpus")

    assert told(*(f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in (90, 80))) == 0
    assert [told("-arch=sm_75"), told("-arch=sm_75")] == [1, 0]


def test_another_toolkit_gives_way(guards, tmp_path):
    other = tmp_path / "cuda-13"
    for name in ("include/cuda_runtime_api.h", "lib64/libcudart.so"):
        (other / name).parent.mkdir(parents=True)
        (other / name).touch()
    guard, own = guards("gpu"), vendor.cuda_headers().parent
    command = ("ccache", f"{other}/bin/nvcc", "--version")
    assert guard.edit(*command) == ["ccache", f"{vendor.cuda12()}/bin/nvcc", "--version"]
    words = guard.edit("cc", f"-I{other}/include", "-c", "a.c", mode="compile-C")
    assert words[1:5] == ["-isystem", f"{own}/include", "-isystem", f"{other}/include"]
    words = guard.edit("cc", "-o", "x", f"-L{other}/lib64", f"{other}/lib64/libcudadevrt.a")
    assert words[4:7] == [f"-L{own}/lib", f"-L{other}/lib64", f"{own}/lib/libcudadevrt.a"]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("cc -c a.c", "cc -c a.c -march=x86-64-v2"),
        ("cc -march=native -c a.c", "cc -c a.c -march=x86-64-v2"),
        ("cc -mavx2 -c a.c", "cc -mavx2 -c a.c -march=x86-64-v2"),
        ("cc -march=haswell -c a.c", "cc -march=haswell -c a.c"),
        ("cc -x c++ -xHost -c a.c", "cc -x c++ -c a.c -march=x86-64-v2"),
    ],
)
def test_cpu(guards, given, wanted):
    assert guards("gpu").edit(*given.split()) == wanted.split()


@pytest.mark.parametrize("given", ["-Xcompiler -O3,-march=native", "-Xcompiler=-march=native,-O3"])
def test_cpu_behind_nvcc(guards, given):
    command = " ".join(guards("gpu").edit("nvcc", "-c", "k.cu", *given.split()))
    assert given.replace("native", "x86-64-v2") in command


pieces = st.sampled_from([*" \t'\"\\$`*?[];,:=@#\n", "$(false)", "a.o", "-D", "é", "  "])
texts = st.lists(pieces, max_size=6).map(lambda chosen: "".join(chosen))


@settings(max_examples=15)
@given(st.lists(texts, min_size=30, max_size=30))
def test_words_reach_the_program_unchanged(guards, words):
    command = ("printf", r"%s\0", "-o", "x", "a.o", "b.o", *words, "-lblas")
    printed = guards("mkl").run(*command, env={"BUILDCFG_QUIET": 1}).stdout.split("\0")
    assert printed[4 : 4 + len(words)] == words


@pytest.mark.parametrize(
    "text",
    [
        "  -DA=1\n\n\t-DB=2 \r\n",
        """-DA="two  gaps" '-DB=it"s' -DC=a\\ b "-DD=\\"q\\"" -DE="\\$ORIGIN" -DF=a\\\\ -DG='' """,
    ],
)
def test_response_file_is_read_as_gcc_reads_it(guards, tmp_path, text):
    (tmp_path / "inner").write_text(text)
    (tmp_path / "outer").write_text("@inner -march=native")
    command = ("gcc", "-E", "-dM", "-x", "c", "/dev/null")
    guarded = guards("gpu").run(*command, "@outer", cwd=tmp_path, env={"BUILDCFG_QUIET": 1})
    plain = run(*command, "@inner", cwd=tmp_path)
    assert set(guarded.stdout.splitlines()) == set(plain.stdout.splitlines())


def test_link_too_long_for_a_command_line_keeps_a_response_file(guards, tmp_path):
    name = "long name" * 20 + ".o"
    run("cc", "-c", "-x", "c", "/dev/null", "-o", tmp_path / name)
    objects = f'"{"./" * 1500}{name}"\n' * 700
    (tmp_path / "objects").write_text(f"{objects} -Wl,--no-as-needed -lblas")
    command = ("cc", "-shared", "-o", "x.so", "@objects")
    guards("mkl").run(*command, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert "libmkl_rt" in run("readelf", "-d", tmp_path / "x.so").stdout
    assert not list(tmp_path.glob("*.rsp"))


def test_objects_keep_their_order(guards):
    objects = [f"dir {number}/a.o" for number in range(3000)]
    assert guards("mkl").edit("cc", "-o", "x.o", *objects, "-lblas")[3:3003] == objects
