"""The loader model against the real ld.so, on random trees of libraries."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from buildcfg.loader import FileTree, Loader, SymbolResolver, unmet_versions
from buildcfg.loader.libc import GLIBC_INTERPRETERS
from buildcfg.sources.inputs import read_inputs
from buildcfg.target.disk import Disk
from buildcfg.target.glibc import read_environment
from support.elves import compile_to
from support.parts import conda_prefix
from support.random_trees import ARCH, FOLDERS, NAMES, Tree

OPENER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *file, size_t size, void *data) {
    return puts(file->dlpi_name) < 0;
}
int main(int count, char **words) {
    return dlopen(words[1], RTLD_NOW) ? dl_iterate_phdr(show, 0) : 1;
}
"""
OURS = re.compile(r"lib[p-t]\.so\.1$")


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    return compile_to(tmp_path_factory.mktemp("opener") / "opener.o", OPENER, "-c")


def model(paths, variables):
    environment, _ = read_environment(Disk("/"), ARCH, variables)
    return Loader(FileTree(read_inputs(paths)), environment)


def inodes(paths):
    return [os.stat(path).st_ino for path in paths if OURS.search(path)]


def obstacles(loader, process):
    pairs = ((each, name) for each in process.loaded for name in each.file.binary.needed)
    filters = ((each, name) for each in process.loaded for name in each.file.binary.filters)
    return [found for each, name in (*pairs, *filters) if (found := loader.obstacle(name, each))]


def lacking_versions(process):
    return {
        (need.version, os.stat(each.location).st_ino)
        for each in process.loaded
        for link, needs in unmet_versions(each.file, each.links)
        for need in needs
        if link.file.binary.exports.versions
    }


def strong_imports(process):
    return {
        (name, os.stat(each.location).st_ino)
        for each in process.loaded
        for name in each.file.binary.imports_matching(r"\w+")
    }


def undefined_symbols(process):
    return {
        (name, os.stat(missing.user.location).st_ino)
        for missing in SymbolResolver([process]).missing(process)
        for name in missing.names
    }


def compare_start(program, variables):
    """With what `ldd -r` does. Returns how far the comparison went."""
    loader = model([program], variables)
    (process,) = loader.load_everywhere(*loader.tree.given)
    trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
    done = subprocess.run([program], env=trace | variables, capture_output=True, text=True)
    said = done.stdout + done.stderr
    if "$ORIGIN" in variables.get("LD_PRELOAD", "") and process.start.systems.glibc < (2, 18):
        return "not modelled"

    assert bool(obstacles(loader, process)) == ("error while loading" in said), said
    if "error while loading" in said:
        return "stopped"
    # The real loader would stop at a missing library; in a trace it fakes one and goes on.
    not_found = set(map(os.path.basename, re.findall(r"(\S+) => not found", said)))
    optional = {name for file in process.files for name in file.binary.auxiliaries}
    assert set(map(os.path.basename, process.not_found)) - optional == not_found - optional, said
    if not_found:
        return "not found"
    if "Inconsistency detected" in said:
        # Before 2.41 glibc aborts where a library has lost its versions altogether.
        assert any(unmet_versions(each.file, each.links) for each in process.loaded), said
        return "aborted"
    loaded = inodes(re.findall(r"(\S+) \(0x", done.stdout))
    assert inodes(each.location for each in process.loaded) == loaded, said
    versions = re.findall(r" version `(\w+)' not found \(required by (.*)\)", said)
    weak = re.findall(r"weak version `(\w+)' not found \(required by (.*)\)", said)
    real = {(name, os.stat(user).st_ino) for name, user in versions if (name, user) not in weak}
    assert lacking_versions(process) == real, said
    undefined = re.findall(r"(?:undefined symbol:|symbol) (\w+)[^\t\n]*\t\((.*)\)", said)
    real = {(name, os.stat(user).st_ino) for name, user in undefined}
    if process.start.systems.pins_symbols:
        # There a weak import that names a version fails too, and weak imports are not read.
        real &= strong_imports(process)
    assert undefined_symbols(process) == real, said
    return "loaded"


def compare_dlopen(library, variables):
    loader = model(["a/opener", library], variables)
    interpreter, entry = loader.tree.given
    (process,) = loader.load_everywhere(entry, interpreter=interpreter)
    done = subprocess.run(["a/opener", library], env=variables, capture_output=True, text=True)
    if done.returncode == 0:
        assert not (process.not_found or obstacles(loader, process) or lacking_versions(process))
        loaded = inodes(done.stdout.splitlines())
        assert set(inodes(each.location for each in process.loaded)) == set(loaded)
        assert not undefined_symbols(process)
        return "opened"
    unmet = any(unmet_versions(each.file, each.links) for each in process.loaded)
    assert process.not_found or obstacles(loader, process) or unmet or undefined_symbols(process)
    return "refused"


def compare_tree(seed, root, opener=None, interpreter=GLIBC_INTERPRETERS[ARCH]):
    rng = random.Random(seed)
    tree = Tree(rng, root)
    ends = []
    for number in range(3):
        tree.program(f"a/app{number}", interpreter)
        Path(f"app{number}").symlink_to(f"a/app{number}")
        ends += [compare_start(f"./app{number}", tree.variables()) for _ in range(3)]
    if opener:
        tree.opener("a/opener", opener)
        places = [root / folder / name for folder in FOLDERS for name in NAMES]
        files = [str(path) for path in places if path.is_file() and not path.is_symlink()]
        for path in rng.sample(files, 4):
            found = [(each.binary.kind, each.binary.machine) for each in read_inputs([path]).files]
            if found == [("library", ARCH)]:
                ends.append(compare_dlopen(path, tree.variables() | {"LD_BIND_NOW": "1"}))
    return ends


@pytest.mark.parametrize("seed", range(20))
def test_random_tree(here, opener, seed):
    compare_tree(seed, here, opener)


@pytest.mark.large
@pytest.mark.parametrize("seed", range(20, 200))
def test_more_random_trees(here, opener, seed):
    compare_tree(seed, here, opener)


@pytest.mark.large
@pytest.mark.parts
@pytest.mark.skipif(ARCH != "x86_64", reason="the other loaders are those for x86-64")
@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("glibc", ["2.17", "2.28", "2.39"])
def test_random_tree_with_another_glibc(here, glibc, seed):
    prefix = conda_prefix(f"sysroot_linux-64={glibc}", deps=False)
    interpreter = prefix / "x86_64-conda-linux-gnu/sysroot/lib64/ld-linux-x86-64.so.2"
    compare_tree(seed, here, interpreter=interpreter)
