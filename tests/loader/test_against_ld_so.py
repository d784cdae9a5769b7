"""The loader model against the real ld.so, on generated graphs of libraries."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from buildcfg.loader import Environment, FileTree, Loader, SymbolResolver
from buildcfg.sources.inputs import read_inputs
from support.elves import c_source, compile_to, rpath, runpath

FOLDERS = ["a", "b", "c", "c/d"]
NAMES = [f"lib{letter}.so.1" for letter in "pqrst"]
DEFAULT_FOLDERS = ("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64")


def build(path, source, *flags):
    return compile_to(path, source, "-shared", "-fPIC", "-Wl,--no-as-needed", *flags)


def random_run_path(rng, root):
    spellings = ["$ORIGIN", "${ORIGIN}/../a", "$ORIGIN/../b", "$ORIGIN/d", "$ORIGIN/gone/../../c"]
    spellings += [f"{root}/{folder}" for folder in [*FOLDERS, "alias", "alias/.."]]
    style = rng.choice([rpath, rpath, rpath, runpath, runpath, None])
    last_resort = [f"{root}/{folder}" for folder in FOLDERS if rng.random() < 0.8]
    return [style(*rng.sample(spellings, rng.randint(1, 3)), *last_resort)] if style else []


def version_script(path, versions):
    Path(path).write_text(
        "".join(f"{name} {{ {'; '.join(of)}; }};" for name, of in versions.items())
    )
    return f"-Wl,--version-script={path}"


def generate(rng, root):
    """Each library in one to three copies, which differ in their needs, symbols and versions."""
    symbols = {name: [f"{name[3]}{number}" for number in range(3)] for name in NAMES}
    versioned = {name for name in NAMES if rng.random() < 0.5}

    def exports(name, defined, script):
        versions = {"V1": [symbols[name][0]], "V2": symbols[name][1:]}
        if script != "link.map" and rng.random() < 0.3:
            versions = {"V1": symbols[name][:2], "V2": symbols[name][2:]}
        is_versioned = name in versioned or (script != "link.map" and rng.random() < 0.2)
        flags = (
            [version_script(script, versions), "-Wl,--undefined-version"] if is_versioned else []
        )
        return defined, [f"-Wl,-soname,{name}", *flags]

    def uses(name):
        needed = rng.sample(
            [other for other in NAMES if other != name],
            rng.randint(name is None, 2) + (name is None),
        )
        reachable = [symbol for other in needed for symbol in symbols[other]]
        stray = (
            [] if name is None else [s for other in NAMES if other != name for s in symbols[other]]
        )
        wanted = set(rng.sample(reachable, len(reachable) // 2) + rng.sample(stray, bool(stray)))
        weak = {symbol for symbol in sorted(wanted) if rng.random() < 0.25}
        return sorted(wanted - weak), sorted(weak), [f"link/{other}" for other in needed]

    for folder in FOLDERS:
        Path(folder).mkdir(parents=True, exist_ok=True)
    Path("alias").symlink_to("c/d")
    for name in NAMES:
        defined, flags = exports(name, symbols[name], "link.map")
        build(f"link/{name}", c_source(defined), *flags)
    for name in NAMES:
        real, *others = rng.sample(FOLDERS, rng.randint(2, 4))
        for folder in [real, *others]:
            if folder != real and rng.random() < 0.3:
                Path(folder, name).symlink_to(root / real / name)
                continue
            defined, flags = exports(name, rng.sample(symbols[name], rng.choice([2, 3])), "run.map")
            strong, weak, needed = uses(name)
            source = c_source(defined, strong, weak)
            build(f"{folder}/{name}", source, *flags, *needed, *random_run_path(rng, root))
    strong, weak, needed = uses(None)
    flags = [*needed, *random_run_path(rng, root), "-Wl,--no-as-needed"]
    compile_to("a/app", c_source([], strong, weak) + "int main(void) {}", *flags[::-1])
    Path("app").symlink_to("a/app")
    return tuple(f"{root}/{folder}" for folder in rng.sample(FOLDERS, rng.randint(0, 2)))


def real_loader(library_path):
    """What `ldd -r` does, without its shell script."""
    trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
    environment = trace | {"LD_LIBRARY_PATH": ":".join(library_path)}
    done = subprocess.run(["./app"], env=environment, capture_output=True, text=True, check=False)
    order = [os.path.realpath(path) for path in re.findall(r"lib[p-t]\S+ => (/\S+)", done.stdout)]
    not_found = set(re.findall(r"(\S+) => not found", done.stdout))
    undefined = re.findall(r"undefined symbol: (\w+).*\t\((.*)\)", done.stderr)
    return order, not_found, {(name, os.path.realpath(user)) for name, user in undefined}


@pytest.mark.parametrize("seed", range(40))
def test_generated_graph(here, seed):
    library_path = generate(random.Random(seed), here)
    tree = FileTree(read_inputs(["app"]))
    environment = Environment(
        library_path=library_path, default_folders=DEFAULT_FOLDERS, is_machine=True
    )
    process = Loader(tree, environment).load(*tree.given)
    order, not_found, undefined = real_loader(library_path)

    assert set(process.not_found) == not_found
    # The real loader would stop at the first missing library; in a trace it fakes one and goes on.
    if not_found:
        return
    loaded = [os.path.realpath(file.location) for file in process.files]
    assert [path for path in loaded if re.search(r"/lib[p-t]\.", path)] == order
    assert undefined == {
        (name, os.path.realpath(missing.user.location))
        for missing in SymbolResolver([process]).missing(process)
        for name in missing.names
    }
