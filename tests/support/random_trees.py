"""Seeded random trees of libraries, built with the real assembler and linker."""

import os
import shutil
from pathlib import Path

from support.elves import rpath, runpath, sh

NAMES = [f"lib{letter}.so.1" for letter in "pqrst"]
SYMBOLS = {name: [f"{name[3]}{number}" for number in range(3)] for name in NAMES}
ARCH = os.uname().machine
FOLDERS = ["a", "b", "c", "c/d"]
# Reached only through a token, or as a subfolder that some CPUs and releases search.
RARE_FOLDERS = ["lib", "lib64", f"lib/{ARCH}-linux-gnu", ARCH, "haswell"] + [
    f"{folder}/{subfolder}"
    for folder in "ab"
    for subfolder in (
        *(f"glibc-hwcaps/x86-64-v{level}" for level in (2, 3, 4)),
        *("tls", ARCH, f"tls/{ARCH}", f"{ARCH}/tls", "haswell", "avx512_1", "atomics"),
    )
]
RELATIVE = [
    *("$ORIGIN", "${ORIGIN}/../a", "$ORIGIN/../b/", "$ORIGIN/d", "$ORIGIN/gone/../../c"),
    *("$ORIGIN/../$LIB", "$ORIGIN/../${PLATFORM}", "$ORIGINAL", "b", "./c//d", ""),
]


class Tree:
    """Each library has several copies, which differ in their needs, symbols and versions."""

    def __init__(self, rng, root):
        self.rng, self.root = rng, root
        self.versioned = {name for name in NAMES if rng.random() < 0.5}
        for folder in [*FOLDERS, *RARE_FOLDERS, "link"]:
            Path(folder).mkdir(parents=True, exist_ok=True)
        Path("alias").symlink_to("c/d")
        for name in NAMES:
            versions = self._versions(name, 1) if name in self.versioned else []
            link(f"link/{name}", SYMBOLS[name], [], [], "-shared", f"-soname={name}", *versions)
        for name in NAMES:
            first, *others = rng.sample(FOLDERS, rng.randint(2, 4))
            self._library(first, name)
            for folder in [*others, *rng.sample(RARE_FOLDERS, rng.randint(0, 4))]:
                self._copy(Path(folder, name), Path(first, name))

    def folders(self):
        absolute = [*FOLDERS, "alias", "alias/..", "$LIB", "$PLATFORM", "link/libp.so.1"]
        spellings = RELATIVE + [f"{self.root}/{folder}" for folder in absolute]
        return self.rng.sample(spellings, self.rng.randint(1, 3))

    def variables(self):
        rng, variables = self.rng, {}
        if rng.random() < 0.6:
            variables["LD_LIBRARY_PATH"] = rng.choice(":;").join(self.folders())
        if rng.random() < 0.3:
            places = ["", "", f"{self.root}/b/", "$ORIGIN/../c/", "c/d/"]
            names = (rng.choice(places) + name for name in rng.sample(NAMES, rng.randint(1, 2)))
            variables["LD_PRELOAD"] = rng.choice(": ").join(names)
        return variables

    def program(self, path, interpreter):
        """One with no libc, which the loader can trace but not run."""
        needed = self.rng.sample(NAMES, self.rng.randint(1, 3))
        flags = [*self._needs(needed), *self._run_path(), f"--dynamic-linker={interpreter}"]
        link(path, ["_start"], *self._imports(needed), "-pie", "--allow-shlib-undefined", *flags)

    def opener(self, path, compiled):
        """One that opens the library that it is given."""
        needed = self._needs(self.rng.sample(NAMES, self.rng.randint(0, 1)))
        flags = [f"-Wl,{flag}" for flag in ("--no-as-needed", *needed, *self._run_path())]
        sh("gcc", "-o", path, compiled, *flags, "-ldl")

    def _copy(self, path, first):
        kinds = {"library": 60, "link": 12, "hard": 5, "copy": 12, "dangling": 2, "loop": 3}
        kinds |= {"foreign": 3, "text": 1, "folder": 0.5, "program": 1, "object": 0.5}
        (kind,) = self.rng.choices(list(kinds), list(kinds.values()))
        if kind == "library":
            self._library(path.parent, path.name)
        elif kind in ("link", "dangling", "loop"):
            path.symlink_to({"link": self.root / first, "dangling": "gone"}.get(kind, path.name))
        elif kind == "hard":
            os.link(first, path)
        elif kind == "copy":
            shutil.copy(first, path)
        elif kind == "foreign":
            content = first.read_bytes()
            path.write_bytes(content[:18] + b"\xf3\0" + content[20:])
        elif kind == "text":
            path.write_text("INPUT(libother.so)\n" * 9)
        elif kind == "folder":
            path.mkdir()
        elif kind == "program":
            link(path, ["_start"], [], [], self.rng.choice(["-pie", "-static"]))
        else:
            shutil.copy("unit.o", path)

    def _library(self, folder, name):
        rng = self.rng
        others = [other for other in NAMES if other != name]
        needed = rng.sample(others, rng.randint(0, 2))
        flags = [*self._needs(needed), *self._run_path()]
        if soname := rng.choices([name, None, rng.choice(others)], [8, 1, 1])[0]:
            flags.append(f"-soname={soname}")
        if rng.random() < (0.9 if name in self.versioned else 0.2):
            flags += self._versions(name, rng.choice([1, 1, 1, 2, 3]))
        # glibc does not survive filters that lead back to each other.
        later = NAMES[NAMES.index(name) + 1 :]
        if later and soname == name and rng.random() < 0.15:
            flags.append(f"--{rng.choice(['filter', 'auxiliary'])}={rng.choice(later)}")
        defined = rng.sample(SYMBOLS[name], rng.choice([2, 3, 3]))
        strong, weak = self._imports(needed, rng.sample(SYMBOLS[rng.choice(others)], 1))
        link(f"{folder}/{name}", defined, strong, weak, "-shared", *flags)

    def _needs(self, names):
        """Mostly by name. A library with no SONAME is needed by the path that the linker saw."""
        flags = []
        for name in names:
            if name in self.versioned or self.rng.random() < 0.8:
                flags.append(f"link/{name}")
            else:
                path = self.rng.choice(["$ORIGIN", "$ORIGIN", "b", f"{self.root}/alias"])
                link(f"link/by-{name}", SYMBOLS[name], [], [], "-shared", f"-soname={path}/{name}")
                flags.append(f"link/by-{name}")
        return flags

    def _imports(self, needed, stray=()):
        reachable = [symbol for name in needed for symbol in SYMBOLS[name]]
        wanted = sorted({*self.rng.sample(reachable, len(reachable) // 2), *stray})
        weak = [symbol for symbol in wanted if self.rng.random() < 0.25]
        return [symbol for symbol in wanted if symbol not in weak], weak

    def _run_path(self):
        style = self.rng.choice([rpath, rpath, rpath, runpath, runpath, None])
        last_resort = [f"{self.root}/{each}" for each in FOLDERS if self.rng.random() < 0.8]
        if not style:
            return []
        tags, _, folders = style(*self.folders(), *last_resort).split(",")[1:]
        return [tags, f"-rpath={folders}"]

    def _versions(self, name, split):
        """V1 has the first symbols, and V2 any others."""
        versions = {"V1": SYMBOLS[name][:split], "V2": SYMBOLS[name][split:]}
        script = (f"{version} {{ {'; '.join(of)}; }};" for version, of in versions.items() if of)
        Path("versions.map").write_text("".join(script))
        return ["--version-script=versions.map", "--undefined-version"]


def link(path, defined, strong, weak, *flags):
    lines = [f".globl {name}\n.type {name}, %function\n{name}: nop" for name in defined]
    lines += [".data", *(f".weak {name}" for name in weak)]
    lines += [f".quad {name}" for name in (*strong, *weak)]
    sh("as", "--noexecstack", "-o", "unit.o", input="\n".join([*lines, ""]))
    sh("ld", "-o", path, "unit.o", *flags)
