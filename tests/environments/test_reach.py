"""Required, optional and alternative files. The real interpreter says what fails."""

import pytest

from support.elves import executable, library, runpath
from support.imitations import SUFFIX, doctor, extension, pack, write
from support.verdicts import verify

IMPORTS = {
    "plain": "from . import _fast",
    "by-name": "import importlib\nimportlib.import_module('app._fast')",
    "in-a-branch": "if __name__:\n    from app._fast import *",
    "fallback": "try:\n    from . import _fast\nexcept ImportError:\n    _fast = None",
    "any-error": "try:\n    import app._fast\nexcept (KeyError, Exception) as e:\n    print(e)",
    "suppressed": "import contextlib\nwith contextlib.suppress(ImportError):\n    import app._fast",
    "raised-again": "try:\n    from . import _fast\nexcept ImportError:\n    raise OSError('no')",
    "raised-later": "try:\n    from . import _fast\nexcept ImportError:\n    _fast = None\n"
    "if _fast is None:\n    raise ImportError('no')",
    "raised-by-a-helper": "def raise_help(e):\n    raise e\n"
    "try:\n    from . import _fast\nexcept ImportError as e:\n    raise_help(e)",
    "exits": "import sys\ntry:\n    from . import _fast\nexcept ImportError:\n    sys.exit(3)",
    "wrong-handler": "try:\n    from . import _fast\nexcept ModuleNotFoundError:\n    pass",
    "in-else": "try:\n    import os\nexcept ImportError:\n    pass\nelse:\n    import app._fast",
    "guarded-once": "try:\n    import app._fast\nexcept ImportError:\n    pass\nimport app._fast",
}


def test_a_module_is_required_exactly_where_its_failure_ends_the_import(env, absent, tmp_path):
    content = extension(tmp_path / "_fast", absent).read_bytes()
    packages = {name.replace("-", "_"): source for name, source in IMPORTS.items()}
    for name, source in packages.items():
        write(env.site / name / "__init__.py", source.replace("app", name))
        (env.site / name / f"_fast{SUFFIX}").write_bytes(content)
        env.record(name)
    failing = {name for name in packages if env.failure(f"import {name}")}
    report = doctor(env.site)
    assert len(failing) == len(packages) - 3
    assert {found["package"]["name"] for found in report.findings} == failing
    assert not report.warnings
    assert {note["package"]["name"] for note in report.data["notes"]} == packages.keys() - failing


def test_a_module_that_its_package_never_imports_is_required(env, absent):
    write(env.site / "app/__init__.py")
    extension(env.site / "app/widgets", absent)
    env.record("app")
    assert "libabsent.so.1" in env.failure("import app.widgets")
    assert doctor(env.site).errors == {"unresolved-library"}


@pytest.fixture
def plugin(env, absent):
    write(env.site / "app/__init__.py", "from . import _core  # may open 'libtransport.so'")
    extension(env.site / "app/_core")
    library(env.site / "app/lib/libtransport.so", absent)
    executable(env.site / "app/test/selftest", absent)
    env.record("app", "2.5")
    return env.site / "app/lib/libtransport.so"


def test_a_plugin_that_lacks_its_library_is_a_note(env, plugin):
    assert not env.failure("import app")
    report = doctor(env.folder, "--strict")
    assert (report.status, report.findings) == (0, [])
    assert [note["package"] for note in report.data["notes"]] == [
        {"name": "app", "version": "2.5"}
    ] * 2


def test_a_file_that_the_user_names_is_required(plugin):
    report = doctor(plugin)
    assert report.errors == {"unresolved-library"}
    assert report.findings[0]["package"] == {"name": "app", "version": "2.5"}


@pytest.mark.parametrize("name", ["'libtransport.so'", "'lib%s.so' % 'transport'"])
def test_a_library_that_python_names_is_required(env, plugin, name):
    source = f"import ctypes\nctypes.CDLL(__path__[0] + '/lib/' + {name})"
    write(env.site / "app/__init__.py", source)
    assert "libabsent.so.1" in env.failure("import app")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_a_plugin_that_a_module_links_is_required(env, plugin):
    extension(env.site / "app/_core", plugin, runpath("$ORIGIN/lib"))
    assert "libabsent.so.1" in env.failure("import app")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_the_only_library_of_a_package_is_required(env, absent):
    library(env.site / "vendor/libkernels.so", absent)
    env.record("vendor")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_the_spare_libraries_of_a_package_that_another_brought_are_optional(env, absent):
    for name in ("kernels", "offload"):
        library(env.folder / f"lib/lib{name}.so", absent)
    env.record("vendor-runtime")
    write(env.site / "app.py", "import ctypes, sys\nctypes.CDLL(sys.prefix + '/lib/libkernels.so')")
    env.record("app", requires=["vendor-runtime"])
    assert "libabsent.so.1" in env.failure("import app")
    report = doctor(env.folder)
    assert [found["path"].rpartition("/")[2] for found in report.findings] == ["libkernels.so"]


@pytest.mark.parametrize(("start", "severity"), [("", "warning"), ("from . import io", "error")])
def test_a_module_whose_library_the_package_looks_for_on_demand(env, absent, start, severity):
    extension(env.site / "app/comm", absent)
    write(env.site / "app/io.py", "from . import comm")
    write(
        env.site / "app/__init__.py",
        f"import ctypes\nload = lambda: ctypes.CDLL('absent')\n{start}",
    )
    env.record("app")
    assert bool(env.failure("import app")) == (severity == "error")
    assert [found["severity"] for found in doctor(env.site).findings] == [severity]


def test_conda_programs_are_required_and_their_plugins_are_not(env, absent):
    executable(env.folder / "bin/simulate")
    library(env.folder / "lib/plugins/libsimulate_hip.so", absent)
    env.record_conda("simulator")
    assert not doctor(env.folder).findings
    executable(env.folder / "bin/simulate", absent)
    [found] = doctor(env.folder).findings
    assert (found["severity"], found["package"]["name"]) == ("error", "simulator")


PICKS_ONE = """
import ctypes
for variant in ("cuda118", "rocm64", "cpu"):
    try:
        lib = ctypes.CDLL(f"{__path__[0]}/libquant_{variant}.so")
    except OSError:
        continue
lib.quantize()
"""


def test_a_family_fails_only_if_no_member_works(env, absent):
    write(env.site / "app/__init__.py", PICKS_ONE)
    for variant, needs in {"cuda118": [absent], "rocm64": [absent], "cpu": []}.items():
        library(env.site / f"app/libquant_{variant}.so", *needs, defines=["quantize"])
    env.record("app")
    assert not env.failure("import app")
    assert not doctor(env.site).findings
    library(env.site / "app/libquant_cpu.so", absent, defines=["quantize"])
    assert env.failure("import app")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_libraries_with_other_exports_are_no_family(env, absent):
    loads = "import ctypes\nfor n in 'cpu', 'cuda': ctypes.CDLL(f'{__path__[0]}/libapp_{n}.so')"
    write(env.site / "app/__init__.py", loads)
    library(env.site / "app/libapp_cpu.so", defines=["on_cpu"])
    library(env.site / "app/libapp_cuda.so", absent, defines=["on_gpu"])
    env.record("app")
    assert env.failure("import app")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_one_working_build_of_a_swig_module_is_enough(env, absent):
    loader = "try:\n    from .swig_avx2 import *\nexcept ImportError:\n    from .swig import *"
    write(env.site / "app/__init__.py", loader)
    for name in ("swig", "swig_avx2"):
        write(env.site / f"app/{name}.py", f"from . import _{name}")
        extension(env.site / f"app/_{name}")
    env.record("app")
    for broken in ("_swig", "_swig_avx2"):
        assert not doctor(env.site).findings
        assert not env.failure("import app")
        extension(env.site / "app" / broken, absent)
    assert env.failure("import app")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_modules_that_are_both_imported_are_no_family(env, absent):
    write(env.site / "app/__init__.py", "from . import _ops, _ops_cuda")
    extension(env.site / "app/_ops")
    extension(env.site / "app/_ops_cuda", absent)
    env.record("app")
    assert env.failure("import app")
    assert doctor(env.site).errors == {"unresolved-library"}


def test_verify_of_a_wheel_lets_a_plugin_link_the_driver(tmp_path):
    driver = library(tmp_path / "libcuda.so.1", defines=["cuInit"])

    def errors(source):
        folder = tmp_path / f"{len(source)}/files"
        write(folder / "app/__init__.py", source)
        extension(folder / "app/_core")
        extension(folder / "app/_gpu", driver, imports=["cuInit"])
        return verify(
            pack(folder, "app", "1.0", tag="py3-none-linux_x86_64"), "--driverless"
        ).errors

    assert not errors("try:\n    from . import _gpu\nexcept ImportError:\n    pass")
    assert errors("from . import _gpu") == {"driver-link"}


@pytest.mark.parametrize("installer", ["record", "record_conda"])
def test_a_binary_with_any_ending_has_its_package(env, absent, installer):
    executable(env.folder / "bin/app")
    library(env.folder / "lib/app/module.oct", absent)
    getattr(env, installer)("app", "2.5")
    report = doctor(env.folder)
    [note] = (each for each in report.data["notes"] if each["path"].endswith(".oct"))
    assert (report.findings, note["package"]) == ([], {"name": "app", "version": "2.5"})


@pytest.mark.parametrize(("requires", "severity"), [([], "warning"), (["torch"], "error")])
def test_operators_for_a_framework_that_is_not_installed(env, tmp_path, requires, severity):
    write(env.site / "app/__init__.py", "from . import _core")
    write(env.site / "app/ml.py", "import torch\ntorch.ops.load_library('app_ops.so')")
    extension(env.site / "app/_core")
    library(env.site / "app/app_ops.so", library(tmp_path / "libtorch_cpu.so"))
    env.record("app", requires=requires)
    assert not env.failure("import app")
    assert [each["severity"] for each in doctor(env.folder).findings] == [severity]


@pytest.mark.parametrize(("start", "severity"), [("_core", "warning"), ("flight", "error")])
def test_a_conda_module_whose_library_is_a_package_to_opt_into(env, absent, start, severity):
    write(env.site / "app/__init__.py", f"from . import {start}")
    write(env.site / "app/flight.py", IMPORTS["raised-again"])
    extension(env.site / "app/_core")
    helper = library(env.site / "app/libhelper.so.1", absent)
    extension(env.site / "app/_fast", absent, helper, runpath("$ORIGIN"))
    env.record_conda("app")
    assert bool(env.failure("import app")) == (severity == "error")
    assert {each["severity"] for each in doctor(env.folder).findings} == {severity}


def test_a_conda_module_whose_library_was_deleted(env):
    helper = library(env.folder / "lib/libhelper.so.1")
    env.record_conda("helper")
    write(env.site / "app/__init__.py")
    extension(env.site / "app/_core")
    extension(env.site / "app/flight", helper, runpath("$ORIGIN/../../.."))
    env.record_conda("app", depends=["helper"])
    helper.unlink()
    assert doctor(env.folder).errors == {"package-conflict"}


def test_a_module_with_no_tag_that_is_gone(env):
    write(env.site / "app/__init__.py")
    write(env.site / "app/draw.py", "from . import core")
    module = extension(env.site / "app/core").rename(env.site / "app/core.so")
    env.record("app")
    assert not env.failure("import app.draw")
    module.unlink()
    assert env.failure("import app.draw")
    assert doctor(env.folder).errors == {"package-conflict"}


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("is_prepared", [False, True])
def test_another_wheels_private_copy_supplies_no_symbol(env, count, is_prepared):
    names = [f"zip_{number}" for number in range(count)]
    copy = library(env.site / "other.libs/libzip-0123abcd.so.1", defines=names)
    extension(env.site / "other/_core", copy, runpath("$ORIGIN/../other.libs"))
    env.record("other")
    preparing = f"import ctypes; ctypes.CDLL('{copy}', ctypes.RTLD_GLOBAL)" if is_prepared else ""
    write(env.site / "app/__init__.py", f"{preparing}\nfrom . import _core")
    older = library(env.site / "app/libzip.so.1")
    extension(env.site / "app/_core", older, runpath("$ORIGIN"), imports=names)
    env.record("app", requires=["other"] if is_prepared else [])
    assert bool(env.failure("import other._core, app")) != is_prepared
    assert bool(doctor(env.folder).errors) != is_prepared


def test_a_plugin_gets_the_library_that_its_module_has_loaded(env):
    opening = "import ctypes; ctypes.CDLL(f'{__path__[0]}/plugins/area.so')"
    write(env.site / "app/__init__.py", f"from . import _core\n{opening}")
    core = library(env.site / "app/libcore.so")
    extension(env.site / "app/_core", core, runpath("$ORIGIN"))
    library(env.site / "app/plugins/area.so", core)
    env.record("app")
    assert not env.failure("import app")
    assert not doctor(env.folder).findings
