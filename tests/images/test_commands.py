"""Each command takes an image where it takes a folder."""

import json
import os
import shutil
import subprocess

import pytest

from support.elves import executable, library, wheel
from support.images import apptainer, docker_archive, oci_layout, squashfs
from support.parts import program, unavailable
from support.roots import CUDA, Root, clear_variables
from support.verdicts import Report, run, verify

APP = "/opt/app/bin/app"


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    clear_variables(monkeypatch)


@pytest.fixture
def root(tmp_path):
    """An image's files: a program that finds its library only through LD_LIBRARY_PATH."""
    root = Root(tmp_path / "root").remove("/proc", "/dev").index()
    executable(root / APP, library(root / "/opt/app/private/libown.so.1"))
    return root


def as_oci(root, variables=("LD_LIBRARY_PATH=/opt/app/private",), name="layout", more=()):
    return oci_layout(root.path.with_name(name), root.path, *more, variables=variables)


def as_docker(root):
    return docker_archive(root.path.with_name("image.tar"), as_oci(root))


def as_enroot(root):
    root.write("/etc/environment", "LD_LIBRARY_PATH=/opt/app/private\n")
    return squashfs(root.path.with_name("image.sqsh"), root.path)


def as_sif(root):
    if os.geteuid() and subprocess.run([program("unshare"), "--user", "true"]).returncode:
        unavailable("Apptainer needs root or user namespaces to build from a definition")
    definition = f"""Bootstrap: oci\nFrom: {as_oci(root, ["LD_LIBRARY_PATH=/opt/app"])}
%environment\n  export LD_LIBRARY_PATH=$LD_LIBRARY_PATH/private\n"""
    root.path.with_name("image.def").write_text(definition)
    apptainer("build", "image.sif", "image.def", folder=root.path.parent)
    return root.path.with_name("image.sif")


def cuda_program(root, *imports):
    driver = library(root.path.with_name(CUDA), defines=imports)
    executable(root / "/opt/cuda-app", driver, imports=imports)


@pytest.mark.parametrize(
    "pack", [as_oci, as_docker, as_enroot, pytest.param(as_sif, marks=pytest.mark.parts)]
)
def test_the_images_variables_lead_to_its_library(root, pack, scratch):
    image = pack(root)
    report = Report("doctor", "--root", image, APP, "--strict")
    assert (report.status, report.data["machine"]["root"]) == (0, str(image))
    own = {"by": APP, "name": "libown.so.1", "path": "/opt/app/private/libown.so.1"}
    assert own | {"found_by": "LD_LIBRARY_PATH"} in report.data["machine"]["loaded"]
    assert verify(f"{image}:{APP}").data["external"] == []


def test_a_deleted_library_is_missing_whatever_this_machine_has(root, tmp_path, monkeypatch):
    image = as_oci(root, more=[{"opt/app/private/.wh.libown.so.1": b""}])
    monkeypatch.setenv("LD_LIBRARY_PATH", str(root / "/opt/app/private"))
    for arguments in (["--root", image, APP], [image], [f"{image}:/opt"]):
        report = Report("doctor", *arguments)
        assert report.errors == {"unresolved-library"}
        assert report.says("unresolved-library").startswith(f"{APP}: needs libown.so.1")


def test_your_variables_do_not_reach_into_an_image(root, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/app/private")
    # Docker does not read this file.
    root.write("/etc/environment", "LD_LIBRARY_PATH=/opt/app/private\n")
    assert Report("doctor", "--root", as_oci(root, ()), APP).errors == {"unresolved-library"}


def test_an_unpacked_apptainer_image_has_its_variables(root, monkeypatch):
    script = 'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-"/opt/app/private"}"\n'
    assert root.doctor(APP).errors == {"unresolved-library"}
    root.write("/.singularity.d/env/10-docker2singularity.sh", script)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/of/the/host")
    assert root.doctor(APP, "--strict").status == 0
    root.write("/.singularity.d/env/90-environment.sh", "module load gcc\n")
    report = root.doctor(APP, "--strict")
    assert report.status == 1
    assert "the effect of module load gcc is not known" in report.data["not_checked"][0]["reason"]


def test_a_path_is_never_silently_this_machines(root, here):
    image, program = as_oci(root), executable(here / "mine/program")
    result = run("doctor", "--root", image, program)
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"{program}: not in the image {image}; give a relative path" in result.stderr
    assert "not in the image" in run("verify", f"{image}:/../../../{program}").stderr
    assert "not in the image" in run("verify", image, "--search", program.parent).stderr
    for where, path in ((image, "mine/program"), (root.path, program)):
        assert f"{path}, taken from this machine" in run("doctor", "--root", where, path).stdout


def test_no_report_names_the_temporary_folder(root, scratch):
    cuda_program(root, "cuGetProcAddress_v2")
    root.write("/opt/libdamaged.so", "\x7fELF").link("/opt/libgone.so", "/opt/absent")
    wheel(root / "/opt/p-1-py3-none-any.whl", {"p/a.so": root / APP})
    image = as_oci(root)
    for command in (["verify", "--driver=470"], ["inspect"], ["doctor", "--all"], ["diff", image]):
        for form in ("text", "json"):
            result = run(*command, image, "--format", form)
            assert "/opt/libdamaged.so: " in result.stderr
            assert str(scratch) not in result.stdout + result.stderr


def test_verify_inspect_and_diff(root):
    old = as_oci(root, name="old")
    cuda_program(root, "cuGetProcAddress_v2")
    new = as_oci(root, name="new")
    assert verify(old, "--driver", "470").errors == set()
    report = verify(new, "--driver", "470")
    assert [(f["rule"], f["path"]) for f in report.findings] == [("driver-symbol", "/opt/cuda-app")]
    assert "cuGetProcAddress_v2 in /opt/cuda-app" in run("inspect", new).stdout
    assert (run("diff", old, new).exit_code, run("diff", new, old).exit_code) == (1, 0)
    assert "check one at a time" in run("verify", old, new).stderr


def test_search_takes_an_image(root, here):
    program = shutil.copy(root / APP, here / "app")
    assert "libown.so.1" in verify(program).data["external"]
    image = as_oci(root, ())
    assert verify(program, "--search", f"{image}:/opt/app/private").data["external"] == []


@pytest.mark.parametrize("pack", [as_oci, lambda root: root.path])
def test_options_stand_in_for_the_driver(root, pack):
    cuda_program(root, "cuGetProcAddress_v2")
    doctor = ["doctor", "--root", pack(root), "/opt/cuda-app"]
    assert Report(*doctor).errors == {"host-driver"}
    assert Report(*doctor, "--driver", "==535", "--gpus", "A100", "--strict").status == 0
    assert Report(*doctor, "--driver", "==470").errors == {"driver-symbol"}
    assert Report(*doctor, "--gpus", "A100").errors == set()


def test_a_stub_in_the_image_beats_the_driver_that_is_mounted(root):
    cuda_program(root, "cuInit")
    root.stub(f"/usr/local/cuda/lib64/stubs/{CUDA}")
    options = ["/opt/cuda-app", "--driver", "==535"]
    assert Report("doctor", "--root", as_oci(root, ()), *options).errors == set()
    image = as_oci(root, ["LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs"], "with-stub")
    assert "is a stub" in Report("doctor", "--root", image, *options).says("host-driver")


def test_an_image_named_as_a_path_gets_this_machines_driver(root, tmp_path):
    cuda_program(root, "cuGetProcAddress_v2")
    image = as_oci(root)
    for version, errors in (("470.57.02", {"driver-symbol"}), ("535.104.05", set())):
        node = Root(tmp_path / version).module(version)
        assert node.doctor(f"{image}:/opt").errors == errors


def test_matrix_judges_each_image_with_its_own_libraries(root, tmp_path):
    cuda_program(root, "cuGetProcAddress_v2")
    whole = as_oci(root)
    broken = as_oci(root, name="broken", more=[{"opt/app/private/.wh.libown.so.1": b""}])
    old = tmp_path / "old.toml"
    old.write_text('[cuda]\ndriver = "==535"\n[system]\nglibc = "2.17"\n')
    machines = ["--on", "A100@470", "--on", "A100@535", "--on", old]
    cells = json.loads(run("matrix", whole, broken, *machines, "--format", "json").stdout)["cells"]
    assert [cell["runs"] for cell in cells] == [False, True, True, False, False, False]
    assert [cell["path"] for cell in cells] == [str(whole)] * 3 + [str(broken)] * 3
