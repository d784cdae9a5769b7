"""What the interpreter and earlier imports add to a module's search."""

import subprocess
import sys

import pytest

from support.elves import compile_to, executable, library, rpath, runpath
from support.imitations import PYTHON, Environment, doctor, extension, first_entry, write
from support.verdicts import verify


@pytest.fixture
def tensors(env):
    """A package like torch, whose module loads a library that other packages link."""
    core = library(env.site / "tensors/lib/libcore.so", defines=["add"])
    extension(env.site / "tensors/_C", core, runpath("$ORIGIN/lib"))
    write(env.site / "tensors/__init__.py", "from . import _C")
    env.record("tensors", "2.0")
    return core


@pytest.mark.parametrize("requires", [["tensors"], []])
def test_a_module_needs_no_run_path_to_what_an_earlier_import_loads(env, tensors, requires):
    module = extension(env.site / "ops/_ops", tensors, imports=["add"])
    write(env.site / "ops/__init__.py", "import tensors\nfrom . import _ops")
    env.record("ops", requires=requires)
    assert not env.failure("import ops")
    for path in (env.folder, env.site / "ops", module):
        assert not doctor(path).findings
        assert not verify(path).says("unresolved-library")


@pytest.mark.parametrize("way", ["PYTHONPATH", "system-site-packages"])
def test_a_required_package_may_be_installed_elsewhere(env, tensors, tmp_path, monkeypatch, way):
    own = Environment(tmp_path / "own")
    extension(own.site / "ops/_ops", tensors, imports=["add"])
    write(own.site / "ops/__init__.py", "import tensors\nfrom . import _ops")
    own.record("ops", requires=["tensors"])
    assert own.failure("import ops")
    assert doctor(own.site).errors
    if way == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", str(env.site))
        assert not own.failure("import ops")
    else:
        settings = f"home = {env.folder}/bin\ninclude-system-site-packages = true\n"
        write(own.folder / "pyvenv.cfg", settings)
    assert not doctor(own.site).findings


def test_an_unrelated_package_supplies_nothing(env, tensors):
    extension(env.site / "ops/_ops", tensors)
    write(env.site / "ops/__init__.py", "from . import _ops")
    env.record("ops")
    assert "libcore.so" in env.failure("import ops")
    report = doctor(env.site)
    assert report.errors == {"unresolved-library"}
    assert "tensors 2.0" in report.says("unresolved-library")


def test_the_copy_of_a_required_package_beats_the_modules_own(env, tensors):
    newer = library(env.site / "ops/libcore.so", defines=["add", "multiply"])
    extension(env.site / "ops/_ops", newer, runpath("$ORIGIN"), imports=["multiply"])
    write(env.site / "ops/__init__.py", "import tensors\nfrom . import _ops")
    env.record("ops", requires=["tensors>=2"])
    assert "undefined symbol: multiply" in env.failure("import ops")
    entry = first_entry("doctor", env.site)
    assert entry.startswith("error[unresolved-symbol]")
    assert "tensors" in entry


@pytest.mark.parametrize("is_loaded_first", [True, False])
def test_a_package_may_load_a_library_itself(env, is_loaded_first):
    runtime = library(env.site / "vendor/lib/libruntime.so.3")
    env.record("vendor-runtime")
    extension(env.site / "app/_core", runtime)
    preload = "import ctypes\nctypes.CDLL(__path__[0] + '/../vendor/lib/libruntime.so.3')\n"
    write(env.site / "app/__init__.py", (preload if is_loaded_first else "") + "import app._core")
    env.record("app", requires=["vendor-runtime"])
    assert bool(env.failure("import app")) != is_loaded_first
    expected = set() if is_loaded_first else {"unresolved-library"}
    assert doctor(env.site).errors == expected
    assert verify(env.site).errors == expected


OPENS_ITS_ARGUMENT = """
#include <dlfcn.h>
int main(int count, char **arguments) { return !dlopen(arguments[1], RTLD_NOW); }
"""


@pytest.mark.parametrize(("tag", "is_inherited"), [(rpath, True), (runpath, False)])
def test_modules_inherit_the_rpath_of_the_interpreter(tmp_path, tag, is_inherited):
    python = compile_to(tmp_path / f"bin/{PYTHON}", OPENS_ITS_ARGUMENT, tag("$ORIGIN/../lib"))
    solver = library(tmp_path / "lib/libsolver.so.1")
    module = library(tmp_path / f"lib/{PYTHON}/site-packages/app/_core.abi3.so", solver)
    assert (subprocess.run([python, module]).returncode == 0) == is_inherited
    assert (not doctor(module).errors) == is_inherited


def test_a_venv_whose_interpreter_is_gone_is_named(env):
    extension(env.site / "app/_core")
    env.record("app")
    for link in (env.folder / "bin").glob("python*"):
        link.unlink()
        link.symlink_to("/removed/bin/python3")
    entry = first_entry("doctor", env.folder)
    assert entry.startswith("error[package-conflict]")
    assert "bin/python: leads nowhere" in entry


def test_a_module_for_another_python_is_named(env):
    module = extension(env.site / "app/_core")
    module.rename(module.with_name(module.name.replace(f"-3{sys.version_info.minor}", "-38")))
    write(env.site / "app/__init__.py", "import app._core")
    env.record("app")
    assert "No module named" in env.failure("import app")
    entry = first_entry("doctor", env.folder)
    assert entry.startswith("error[package-conflict]")
    assert "Python 3.8" in entry


def cudnn(folder, *names, soname="libcudnn.so.8"):
    source = "".join(f'const char *part = "{name}";' for name in names)
    return library(folder / soname, runpath("$ORIGIN"), source=source)


@pytest.mark.parametrize(
    ("soname", "named", "part"),
    [
        ("libcudnn-463fd6d5.so.8.9.7", "libcudnn_ops_infer.so.8", "libcudnn_ops_infer.so.8"),
        ("libcudnn.so.9", "libcudnn_graph.so", "libcudnn_graph.so.9"),
        ("libnvrtc.so.12", "libnvrtc-builtins.so.12.99", "libnvrtc-builtins.so.12.99"),
    ],
)
def test_a_part_that_is_opened_by_name_is_required(env, absent, soname, named, part):
    front = cudnn(env.site / "speech.libs", named, soname=soname)
    extension(env.site / "speech/_ext", front, runpath("$ORIGIN/../speech.libs"))
    env.record("speech", "4.4.0")
    entry = first_entry("doctor", env.site)
    assert entry.startswith("error[unresolved-library]")
    assert part in entry
    assert "speech 4.4.0" in entry
    assert "unresolved-library" in verify(env.site).errors
    library(env.site / "speech.libs" / part, absent)
    assert "libabsent.so.1" in first_entry("doctor", env.site)
    library(env.site / "speech.libs" / part)
    assert not doctor(env.site).errors


def test_a_bundled_cudnn_may_take_all_its_parts_from_elsewhere(env, tmp_path, monkeypatch):
    part = library(tmp_path / "cudnn/libcudnn_ops_infer.so.8")
    front = cudnn(env.site / "speech.libs", part.name, soname="libcudnn-463fd6d5.so.8.9.7")
    extension(env.site / "speech/_ext", front, runpath("$ORIGIN/../speech.libs"))
    env.record("speech")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(part.parent))
    assert not doctor(env.site).errors


def test_a_program_with_no_run_path_to_its_library_is_an_error(tmp_path):
    program = executable(tmp_path / "bin/solve", library(tmp_path / "lib/libsolver.so.1"))
    assert subprocess.run([program], capture_output=True).returncode == 127
    report = verify(tmp_path)
    assert report.errors == {"unresolved-library"}
    assert "$ORIGIN/../lib" in report.says("unresolved-library")


def test_a_dangling_soname_link_is_named(tmp_path):
    solver = library(tmp_path / "lib/libsolver.so.1")
    program = executable(tmp_path / "bin/solve", solver, runpath("$ORIGIN/../lib"))
    solver.unlink()
    solver.symlink_to("libsolver.so.1.2")
    for report in (verify(program), doctor(program)):
        assert report.errors == {"unresolved-library"}
        assert "libsolver.so.1.2" in report.says("unresolved-library")
