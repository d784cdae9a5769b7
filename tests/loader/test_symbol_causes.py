"""Each cause of an unbound symbol, built with real compilers and tried with the real loader."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from buildcfg.facts.cxx import demangle, twins
from support import vendor
from support.elves import compile_to, executable, library, rpath, runpath, sh, wheel
from support.parts import conda_prefix
from support.roots import system_library
from support.verdicts import Report, verify

pytestmark = pytest.mark.usefixtures("here")

HERE = runpath("$ORIGIN")
EXTENSION = "ext" + sysconfig.get_config_var("EXT_SUFFIX")
PYTHON = f"python3.{sys.version_info.minor}"
SITE = Path(f"env/lib/{PYTHON}/site-packages")
OPENER = """#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words) {
    for (int at = 1; at < count; at++)
        if (!dlopen(words[at], RTLD_NOW)) return puts(dlerror()), 1;
}"""


def real_error(*paths, opener=None, **variables):
    """What the loader says when a program opens these in turn; empty if it can."""
    opener = opener or compile_to("../opener", OPENER, "-ldl")
    command = [os.path.abspath(path) for path in (opener, *paths)]
    return subprocess.run(command, env=variables, capture_output=True, text=True).stdout


def only(report, rule="unresolved-symbol"):
    (found,) = [finding for finding in report.findings if finding["rule"] == rule]
    return found


def cxx_library(path, source, *flags, abi=1):
    source = f"#include <list>\n#include <string>\n#include <vector>\n{source}"
    flags = (*flags, "-O2", f"-D_GLIBCXX_USE_CXX11_ABI={abi}")
    return library(path, *flags, source=source, compiler="g++", language="c++")


def installed(name, version, *files, requires=()):
    record = SITE / f"{name}-{version}.dist-info"
    record.mkdir(parents=True)
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
    (record / "RECORD").write_text("".join(f"{file.relative_to(SITE)},,\n" for file in files))


@pytest.mark.parametrize("ours", [0, 1])
@pytest.mark.parametrize(
    ("declaration", "call"),
    [
        ("int f(const std::string &)", 'f("")'),
        ("std::string f()", "f().size()"),
        ("int f(const std::string &, const std::string &, const std::string &)", 'f("", "", "")'),
        ("int f(const std::vector<std::string> &, const std::string &)", 'f({}, "")'),
    ],
)
def test_a_cxx_abi_mismatch_says_which_side_has_which(ours, declaration, call):
    api = cxx_library(
        "libapi.so", f"namespace n {{ {declaration} {{ return {{}}; }} }}", abi=1 - ours
    )
    source = f"namespace n {{ {declaration}; }} int use() {{ return n::{call}; }}"
    user = cxx_library("libuser.so", source, api, HERE, abi=ours)
    found = only(verify(user))
    (symbol,) = found["evidence"]["symbols"]
    assert f"undefined symbol: {symbol}" in real_error(user)
    assert (found["kind"], found["severity"]) == ("cxx-abi", "error")
    sides = [found["evidence"]["abi"], found["evidence"]["library_abi"]]
    assert sides == (["new", "old"] if ours else ["old", "new"])
    assert "`n::f" in found["message"] and symbol not in found["message"]
    assert f"-D_GLIBCXX_USE_CXX11_ABI={1 - ours}" in found["fix"]
    cxx_library(user, source, api, HERE, abi=1 - ours)
    assert not real_error(user) and not verify(user).findings


def test_a_library_built_with_libcxx_is_another_abi():
    string = "namespace std { inline namespace __1 { template <class> struct basic_string; } }"
    source = f"{string} int f(const std::basic_string<char> &) {{ return 0; }}"
    api = library("libapi.so", source=source, compiler="g++", language="c++")
    user = cxx_library("libuser.so", 'int f(const std::string &); int u = f("");', api, HERE)
    assert "undefined symbol" in real_error(user)
    assert "-stdlib=libc++" in only(verify(user))["fix"]


def test_a_user_built_with_libcxx_is_another_abi():
    api = cxx_library("libapi.so", "int f(const std::string &) { return 0; }")
    source = "namespace std { inline namespace __1 { template <class> struct basic_string; } }"
    source += "int f(const std::basic_string<char> *); int u = f(0);"
    libcxx = library("libc++.so.1", defines=["_ZNSt3__16locale7classicEv"])
    user = library("libuser.so", "-nostdlib", api, libcxx, HERE, source=source, language="c++")
    assert "undefined symbol" in real_error(user)
    assert "built with libc++, but" in verify(user).says("unresolved-symbol")


def test_a_function_that_is_gone_is_no_abi_mismatch_though_another_library_has_the_old_abi():
    old = cxx_library(
        "libold.so", "namespace old { int g(const std::string &) { return 0; } }", abi=0
    )
    api = cxx_library("libapi.so", "namespace api { int kept(const std::string &) { return 0; } }")
    source = "namespace api { int kept(const std::string &), gone(const std::string &); }"
    source += 'int use() { return api::kept("") + api::gone(""); }'
    found = only(verify(cxx_library("libuser.so", source, old, api, HERE)))
    assert found["kind"] == "other-release"
    assert [Path(path).name for path in found["evidence"]["libraries"]] == ["libapi.so"]


def test_names_that_are_not_cxx_or_are_damaged_or_huge_stay_as_they_are():
    doubling = "_Z1f1aIiE" + "".join(f"S_IS{at}_S{at}_E" for at in "0123456789ABCDEFGHIJKLMNOP")
    for name in ("dgemm_", "_Z", "_ZN9999x", "_Z\xff3foo", "_Z1f" + "P" * 99999 + "i", doubling):
        assert demangle(name) == name
        assert all(twin != name for _, twin in twins(name))


def test_two_copies_of_libstdcxx_in_one_process():
    source = "#include <sstream>\nint {}() {{ std::ostringstream out; out << 1; return 0; }}"
    shared = cxx_library("libshared.so", source.format("a"))
    static = cxx_library("libstatic.so", source.format("b"), "-static-libstdc++")
    found = only(verify(executable("app", shared, static, HERE)))
    assert (found["kind"], found["severity"]) == ("two-cxx-libraries", "warning")
    assert found["path"].endswith("libstatic.so") and "libshared.so" in found["message"]
    cxx_library(static, source.format("b"), "-static-libstdc++", "-Wl,--exclude-libs,ALL")
    assert not verify("app").findings


def test_libcxx_beside_libstdcxx():
    llvm = library("libllvm_side.so", library("elsewhere/libc++.so.1"))
    gnu = cxx_library("libgnu_side.so", "")
    assert not verify(llvm).findings
    found = only(verify(executable("app", llvm, gnu, HERE)))
    assert "libc++.so.1" in found["message"] and "libstdc++.so.6" in found["message"]


@pytest.mark.parts
def test_a_missing_device_link():
    Path("k.cu").write_text("__global__ void k() {}\nvoid run() { k<<<1, 1>>>(); }")
    nvcc = [vendor.cuda12() / "bin/nvcc", "-ccbin", "g++", "-arch=sm_80", "-Xcompiler", "-fPIC"]
    runtime = [f"-L{vendor.cuda12()}/lib", "-lcudart", runpath(vendor.cuda12() / "lib")]
    sh(*nvcc, "-rdc=true", "-c", "k.cu")
    sh("g++", "-shared", "-o", "libk.so", "k.o", *runtime)
    found = only(verify("libk.so"))
    assert (found["kind"], found["severity"]) == ("no-device-link", "error")
    assert found["evidence"]["symbols"][0] in real_error("libk.so")
    sh(*nvcc, "-dlink", "k.o", "-o", "dlink.o")
    sh("g++", "-shared", "-o", "libk.so", "k.o", "dlink.o", *runtime)
    assert not real_error("libk.so") and not verify("libk.so").errors


def test_a_missing_device_link_is_not_blamed_on_an_external_library():
    cudart = library("elsewhere/libcudart.so.12")
    user = library("libk.so", cudart, imports=["__cudaRegisterLinkedBinary_1_k_cu", "cudaFree"])
    assert only(verify(user))["evidence"]["symbols"] == ["__cudaRegisterLinkedBinary_1_k_cu"]


def test_two_cuda_majors_name_both_users():
    old = library("libold.so", library("elsewhere/libcublas.so.11"))
    new = library("libnew.so", library("elsewhere/libcudart.so.12"))
    same = library("libsame.so", library("elsewhere/libcufft.so.11"), "elsewhere/libcudart.so.12")
    for paths in ([executable("app", old, new, HERE)], [old, new]):
        found = only(verify(*paths), "toolkit-mismatch")
        assert (found["kind"], found["severity"]) == ("two-majors", "warning")
        assert found["path"].endswith("libold.so") and "libnew.so" in found["message"]
    assert not verify(new, same).findings
    modules = {f"p/cu{major}/{EXTENSION}": file for major, file in ((11, old), (12, new))}
    assert not verify(wheel(Path("p-1-py3-none-linux_x86_64.whl"), modules)).findings


def test_an_extension_that_links_no_blas():
    calls = ["dgemm_", "dtrtri_", "PyLong_FromLong"]
    found = only(verify(library(EXTENSION, imports=calls)))
    assert (found["kind"], found["severity"]) == ("unlinked-blas", "error")
    assert found["evidence"]["symbols"] == calls[:2]
    done = subprocess.run([sys.executable, "-c", "import ext"], capture_output=True, text=True)
    assert "undefined symbol: d" in done.stderr
    assert only(verify(library("libgsl.so", imports=["cblas_dgemm"])))["severity"] == "warning"
    assert not verify(library(EXTENSION, library("gone/libblas.so.3"), imports=calls)).findings


def test_an_extension_built_for_another_torch():
    python = compile_to(f"env/bin/{PYTHON}", OPENER, "-ldl")
    c10 = cxx_library(SITE / "torch/lib/libc10.so", "namespace c10 { void check(int) {} }")
    cpu = cxx_library(SITE / "torch/lib/libtorch_cpu.so", "namespace at { void add() {} }")
    module = library(SITE / "torch/_C.abi3.so", c10, cpu, runpath("$ORIGIN/lib"))
    source = "namespace c10 { void check(int), check(long); } namespace at { void add(); }"
    source += "void use() { c10::check(1); c10::check(1L); at::add(); }"
    extension = cxx_library(SITE / "flash" / EXTENSION, source, c10, cpu)
    installed("torch", "2.9.0", c10, cpu, module)
    installed("flash", "1.0", extension, requires=["torch"])
    assert "undefined symbol: _ZN3c105checkEl" in real_error(module, extension, opener=python)
    found = only(Report("doctor", "env"))
    assert (found["kind"], found["severity"]) == ("other-release", "error")
    assert "`c10::check(long)`" in found["message"] and "libtorch_cpu" not in found["message"]
    assert found["evidence"]["symbols"] == ["_ZN3c105checkEl"]
    assert "torch 2.9.0" in found["fix"]


def test_an_extension_built_for_another_python():
    source = f"{OPENER}\nvoid Py_Initialize(void) {{}}"
    python = compile_to(f"env/bin/{PYTHON}", source, "-ldl", "-rdynamic")
    extension = library(SITE / "ext.abi3.so", imports=["Py_Initialize", "PyType_GetNewer"])
    unused = library(SITE / "ext.cpython-38-x86_64-linux-gnu.so", imports=["_PyGen_Send"])
    installed("ext", "1.0", extension, unused)
    assert "undefined symbol: PyType_GetNewer" in real_error(extension, opener=python)
    found = only(Report("doctor", "env"))
    assert (found["kind"], found["evidence"]["symbols"]) == ("other-python", ["PyType_GetNewer"])


@pytest.fixture
def old_libstdcxx():
    return conda_prefix("libstdcxx-ng=9.5.0", deps=False) / "lib/libstdc++.so.6"


def needs_new_libstdcxx(path):
    source = "namespace std { void __throw_bad_array_new_length(); }"
    return cxx_library(path, f"{source} void use() {{ std::__throw_bad_array_new_length(); }}")


@pytest.mark.parts
def test_an_old_libstdcxx_in_ld_preload(old_libstdcxx, monkeypatch):
    user = needs_new_libstdcxx("libuser.so")
    assert "GLIBCXX_3.4.29" in real_error(user, LD_PRELOAD=str(old_libstdcxx))
    assert not real_error(user)
    monkeypatch.setenv("LD_PRELOAD", str(old_libstdcxx))
    report = Report("doctor", user)
    assert report.errors == {"symbol-version"}
    assert only(report, "symbol-version")["kind"] == "preloaded"
    assert "out of LD_PRELOAD;" in only(report, "symbol-version")["fix"]


@pytest.mark.parts
def test_an_old_libstdcxx_in_the_rpath_of_the_interpreter(old_libstdcxx):
    python = compile_to(f"env/bin/{PYTHON}", OPENER, "-ldl", rpath("$ORIGIN/../lib"))
    extension = needs_new_libstdcxx(SITE / EXTENSION)
    installed("ext", "1.0", extension)
    shutil.copy(old_libstdcxx, "env/lib")
    Path("env/conda-meta").mkdir()
    record = json.dumps({"files": ["lib/libstdc++.so.6"], "depends": []})
    Path("env/conda-meta/libstdcxx-ng-9.5.0-0.json").write_text(record)
    assert "GLIBCXX_3.4.29" in real_error(extension, opener=python)
    found = only(Report("doctor", "env"), "symbol-version")
    assert found["severity"] == "error" and f"the RPATH of {PYTHON}" in found["message"]
    assert "Upgrade libstdcxx-ng 9.5.0" in found["fix"] and "LD_PRELOAD" in found["fix"]
    better = found["evidence"]["better"]
    assert os.path.samefile(better, system_library("libstdc++.so.6"))
    assert not real_error(extension, opener=python, LD_PRELOAD=better)
