"""package-claim, held against auditwheel, pip and conda's bounds."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from buildcfg.facts import wheel_policy
from support.elves import conda_package, executable, library, runpath, sh, wheel
from support.parts import pypi_prefix, site_packages
from support.verdicts import verify

pytestmark = pytest.mark.usefixtures("here")

ARCH = os.uname().machine
SUBDIR = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[ARCH]


def tagged(member, *requires, tag="manylinux_2_39", name="p", more=()):
    """A wheel that pip installs."""
    info = f"{name}-1.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    members = {
        f"{name}/{Path(member).name}": Path(member),
        **dict(more),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{needs}".encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: py3-none-{tag}_{ARCH}\n".encode(),
    }
    members[f"{info}/RECORD"] = "".join(f"{n},,\n" for n in [*members, f"{info}/RECORD"]).encode()
    return wheel(Path(f"{name}-1-py3-none-{tag}_{ARCH}.whl"), members)


def claims(*arguments):
    data = verify(*arguments).data
    found = (f for f in data["findings"] + data["notes"] if f["rule"] == "package-claim")
    return {(finding["severity"], finding["kind"]) for finding in found}


def needing(name, version=None):
    """A library that needs this one, and in it this symbol version."""
    script = Path("versions.map")
    script.write_text(f"{version or ''} {{ global: used; }};")
    other = library(
        f"other/{name}", "-nostdlib", f"-Wl,--version-script={script}", defines=["used"]
    )
    return library("a.so", "-nostdlib", other, imports=["used"])


@pytest.fixture(scope="module")
def auditwheel():
    return site_packages(pypi_prefix("auditwheel==6.8.2"))


@pytest.mark.parts
@pytest.mark.parametrize(
    ("name", "version", "glibc", "kind"),
    [
        ("libz.so.1", "ZLIB_1.2.9", 28, None),
        ("libz.so.1", "ZLIB_1.2.9", 17, "other-version"),
        ("libmvec.so.1", None, 28, None),
        ("libmvec.so.1", None, 17, "library"),
        ("libssl.so.3", None, 28, "library"),
        ("libcrypt.so.1", None, 28, "library"),
        ("libc.so.6", "GLIBC_PRIVATE", 28, "glibc-private"),
        ("libc.so.6", "GLIBC_ABI_GNU2_TLS", 28, "other-version"),
    ],
)
def test_auditwheel_agrees(auditwheel, name, version, glibc, kind):
    path = tagged(needing(name, version), tag=f"manylinux_2_{glibc}")
    assert claims(path) == ({("error", kind)} if kind else set())
    variables = os.environ | {"PYTHONPATH": str(auditwheel)}
    shown = sh(sys.executable, "-m", "auditwheel", "show", "--json", path, env=variables)
    parts = json.loads(shown)["overall_tag"].split("_")
    assert (parts[0] == "manylinux" and int(parts[2]) <= glibc) == (kind is None)


@pytest.mark.parts
def test_the_tables_are_auditwheels_policy(auditwheel):
    policies = json.loads((auditwheel / "auditwheel/policy/manylinux-policy.json").read_text())[1:]

    def versions(policy):
        families = policy["symbol_versions"]["x86_64"].items()
        named = ((family, each) for family, listed in families for each in listed)
        return {f"{f}_{v}" for f, v in named if f in ("ZLIB", "LIBATOMIC") or v[0].isalpha()}

    for policy in policies:
        glibc = tuple(map(int, policy["name"].split("_")[1:]))
        libraries = policies[-1]["lib_whitelist"]
        allowed = {name for name in libraries if wheel_policy.allows_library(name, glibc)}
        assert allowed == set(policy["lib_whitelist"])
        names = versions(policies[-1])
        allowed = {name for name in names if wheel_policy.allows_version(name, glibc, "x86_64")}
        assert allowed == versions(policy)


@pytest.mark.parametrize(
    ("name", "requires", "expected"),
    [
        ("libcuda.so.1", [], None),
        ("libcublasLt.so.12", ["nvidia-cublas-cu12>=12"], None),
        ("libcudart.so.12", ["nvidia_cuda_runtime_cu12; sys_platform == 'linux'"], None),
        ("libc10.so", ["torch (>=2)"], None),
        ("libcublas.so.12", ["nvidia-cublas-cu12; extra == 'gpu'"], ("note", "users-library")),
        ("libcublas.so.12", ["numpy"], ("warning", "users-library")),
        ("libgomp.so.1", [], ("warning", "users-library")),
        ("libssl.so.3", ["numpy>=2"], ("error", "library")),
        ("libpython3.12.so.1.0", [], ("warning", "users-library")),
        ("libssl.so.3", ["something-else"], ("warning", "unknown-supply")),
    ],
)
def test_who_supplies_a_library(name, requires, expected):
    assert claims(tagged(needing(name), *requires)) == ({expected} if expected else set())


def test_a_requirement_shows_that_it_has_the_library():
    path, other = tagged(needing("libx.so.1"), "base"), tagged("other/libx.so.1", name="base")
    assert claims(path) == {("warning", "unknown-supply")}
    assert claims(path, other) == set()
    with zipfile.ZipFile(other) as packed:
        packed.extractall("site-packages")
    assert claims(path, "--search", "site-packages/base") == set()
    reaching = library("a.so", "other/libx.so.1", runpath("$ORIGIN/../base"))
    assert claims(tagged(reaching, "base")) == set()
    assert claims(tagged(reaching)) == {("error", "library")}


def test_a_library_of_this_machine_is_no_excuse(here):
    member = library("a.so", library("other/libx.so.1"), runpath(here / "other"))
    assert claims(tagged(member)) == {("error", "library")}
    assert claims(tagged(member, tag="linux")) == set()


def test_musl_and_glibc():
    musl = needing(f"libc.musl-{ARCH}.so.1")
    assert claims(tagged(musl)) == {("error", "musl")}
    assert claims(tagged(musl, tag="musllinux_1_2")) == set()
    assert claims(conda_package(Path("p-1-0.conda"), {"lib/a.so": musl}, subdir=SUBDIR)) == {
        ("error", "musl")
    }
    assert claims(tagged(needing("libstdc++.so.6"), tag="musllinux_1_2")) == {("error", "library")}
    both = f"manylinux_2_39_{ARCH}.musllinux_1_2"
    assert claims(tagged(executable("app"), tag=both)) == {("error", "musllinux")}


def test_a_loader_that_only_the_builder_has(here):
    loader = shutil.copy(sh("readelf", "-p", ".interp", executable("app")).split()[-1], here)
    program = executable("app", f"-Wl,--dynamic-linker={loader}")
    sh("./app")
    assert claims(tagged(program)) == {("error", "interpreter")}
    os.unlink(loader)
    with pytest.raises(FileNotFoundError):
        subprocess.run("./app")


def test_pip_installs_a_symbolic_link_as_text():
    member = library("a.so", library("libx.so.1.2", soname="libx.so.1"), runpath("$ORIGIN"))
    path = tagged(member, tag="linux", more={"p/libx.so.1.2": Path("libx.so.1.2")})
    link = zipfile.ZipInfo("p/libx.so.1")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(path, "a") as packed:
        packed.writestr(link, "libx.so.1.2")
    assert claims(path) == {("error", "symbolic-link")}
    sh(sys.executable, "-m", "pip", "install", "--no-index", "--no-compile", "--target=site", path)
    assert Path("site/p/libx.so.1").read_text() == "libx.so.1.2"


@pytest.mark.parametrize(
    ("name", "version", "depends", "kind"),
    [
        ("libc.so.6", "GLIBC_2.28", ["__glibc[version='>=2.28,<3.0.a0']"], None),
        ("libc.so.6", "GLIBC_2.28", ['__glibc[version=">=2.17", build="*"]'], "glibc-bound"),
        ("libc.so.6", "GLIBC_2.28", ["__glibc[version=>=2.17]"], "glibc-bound"),
        ("libc.so.6", "GLIBC_2.28", ["__glibc >= 2.17 , <3 *"], "glibc-bound"),
        ("libc.so.6", "GLIBC_2.28", ["__glibc >2.27"], None),
        ("libstdc++.so.6", "GLIBCXX_3.4.29", ["libstdcxx-ng >=9.4.0"], "gcc-bound"),
        ("libstdc++.so.6", "GLIBCXX_3.4.29", ["conda-forge::libstdcxx >=10"], "gcc-bound"),
        ("libstdc++.so.6", "GLIBCXX_3.4.29", ["libstdcxx-ng >=9", "libstdcxx >=11"], None),
        ("libstdc++.so.6", "CXXABI_1.3.15", ["libstdcxx >=13"], "gcc-bound"),
        ("libstdc++.so.6", "GLIBCXX_3.4.32", ["libstdcxx ==13.2.0=*_1"], None),
        ("libgcc_s.so.1", "GCC_12.0.0", ["libgcc-ng >=9"], "gcc-bound"),
        ("libcudart.so.12", None, ["cuda-cudart >=12.9.79,<13.0a0", "__cuda"], None),
        ("libcudart.so.12", None, ["cuda-cudart >=11.8.89,<12.0a0"], "cuda"),
        ("libcudart.so.12", None, ["cuda-cudart >=11.8"], "cuda"),
        ("libcudart.so.12", None, ["cuda-cudart >=11.8", "cuda-version >=12,<13"], None),
        ("libcudart.so.12", None, ["__cuda >=11.2"], "driver-bound"),
        ("libcudart.so.12", None, ["__cuda <12"], "driver-bound"),
        ("libcudart.so.12", None, ["__cuda >=12"], None),
    ],
)
def test_conda_bounds(name, version, depends, kind):
    members = {"lib/a.so": needing(name, version)}
    path = conda_package(Path("p-1-0.conda"), members, depends=depends, subdir=SUBDIR)
    assert claims(path) == ({("error", kind)} if kind else set())
