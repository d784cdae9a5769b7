import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from buildcfg.facts.linkers import input_features
from support.elves import archive, compile_to, library, sh
from support.packages import gnu_ld, nccl_prefix
from support.parts import program
from support.verdicts import verify

pytestmark = pytest.mark.usefixtures("here")

THROUGH_GOT = "extern int x; int f(void) { return x; }"


def link(ld, path):
    command = [ld, "-shared", "--whole-archive", path, "-o", "out.so", "-z", "muldefs"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def refuses(ld, path):
    """Some releases report a relocation that they do not know, and still exit 0."""
    done = link(ld, path)
    return done.returncode != 0 or "unsupported relocation" in done.stderr


@pytest.mark.parts
def test_the_nccl_archive_that_broke_mxnets_nightly_builds():
    """apache/mxnet#17252."""
    lib = nccl_prefix() / "lib"
    report = verify(lib / "libnccl_static.a", "--linker", "bfd@2.25")
    assert (report.status, report.errors) == (1, {"linker-input"})
    for part in ("init.o", "0x29", "0x2a", "GNU ld 2.33", "2.26", "shared NCCL"):
        assert part in report.says("linker-input")
    assert verify(lib / "libnccl.so", "--linker", "bfd@2.25").status == 0


@pytest.mark.parts
@pytest.mark.parametrize(("version", "status"), [("2.31.1", 1), ("2.33.1", 0)])
def test_verdicts_on_nccl_agree_with_real_linkers(version, status):
    path, ld = nccl_prefix() / "lib/libnccl_static.a", gnu_ld(version)
    assert link(ld, path).returncode == status
    for linker in (f"bfd@{version}", ld):
        assert verify(path, "--linker", linker).status == status


@pytest.mark.parts
@pytest.mark.parametrize("version", ["2.31.1", "2.33.1", "2.45.1", "system"])
def test_each_feature_against_a_real_linker(version):
    ld = program("ld.bfd") if version == "system" else gnu_ld(version)
    paths = [library("librelr.so", "-Wl,-z,pack-relative-relocs", source="int a, *b = &a;")]
    for method in ("zlib", "zstd"):
        compile_to(f"{method}.o", "struct { int a, b, c, d, e, f, g, h, i, j; } s;", "-c", "-g3")
        sh("objcopy", f"--compress-debug-sections={method}", f"{method}.o")
        paths.append(f"{method}.o")
    for path in paths:
        assert verify(path, "--linker", ld, "--link-inputs").status == refuses(ld, path), path
    for feature in filter(lambda name: name.startswith("reloc-"), input_features()):
        path = with_relocation(int(feature.removeprefix("reloc-"), 16))
        unknown = any(
            word in link(ld, path).stderr for word in ("unsupported rel", "unrecognized rel")
        )
        assert verify(path, "--linker", ld, "--link-inputs").status == unknown, feature


def with_relocation(number):
    path = compile_to("reloc.o", THROUGH_GOT, "-c", "-fPIC")
    with path.open("r+b") as file:
        file.seek(ELFFile(file).get_section_by_name(".rela.text")["sh_offset"] + 8)
        file.write(bytes([number]))
    return path


def test_objects_without_the_new_relocations_suit_an_old_linker():
    compile_to("new.o", THROUGH_GOT, "-c", "-fPIC")
    compile_to("old.o", THROUGH_GOT, "-c", "-fPIC", "-Wa,-mrelax-relocations=no")
    assert verify("old.o", "--linker", "bfd@2.25", "--strict").status == 0
    said = verify(archive("liba.a", "old.o", "new.o"), "--linker", "bfd@2.25").says("linker-input")
    assert "in new.o" in said
    assert "old.o" not in said
    assert verify("new.o", "--linker", "lld@14").unsettled == {"linker-input"}


def test_code_that_is_not_pic_is_a_warning():
    path = compile_to("a.o", "int x; int *f(void) { return &x; }", "-c", "-fno-pic")
    assert "-fPIC" in link("ld", path).stderr
    assert verify(path, "--linker", "bfd@2.40").warnings == {"linker-input"}
