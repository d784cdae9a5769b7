"""MKL: its layers, what each release does, and how a process links it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from buildcfg.facts.libraries import stem, without_hash
from buildcfg.facts.tables import Version, parse_version

if TYPE_CHECKING:
    from buildcfg.loader import File, FileTree, Process

RUNTIMES_FOR_LAYER = {
    "gnu_thread": ("gnu", "llvm", "intel", "nvidia"),
    "intel_thread": ("llvm", "intel"),
}
_OPENS = {
    "libmkl_rt": (
        "core",
        "intel_lp64 intel_ilp64",
        "intel_thread gnu_thread sequential tbb_thread",
    ),
    # `def` serves where the kernels for the CPU are absent.
    "libmkl_core": ("def avx2 avx512 avx mc3",),
}


@cache
def mkl_layer(name: str) -> tuple[str, str] | None:
    """Which layer of MKL a library is (single, interface, threading or core), and its own name."""
    layer = stem(name).removeprefix("libmkl_")
    roles = {
        "single": "rt",
        "interface": r"(intel|gf)_i?lp64",
        "threading": r"sequential|(gnu|intel|tbb|pgi)_thread",
        "core": "core",
    }
    return next(
        ((role, layer) for role, names in roles.items() if re.fullmatch(names, layer)), None
    )


def parts(file: File) -> list[tuple[str, ...]]:
    """The layers and kernels that this library opens by name. One of each group will do."""
    groups = _OPENS.get(stem(file.library_name), ())
    if not groups or "mkl_serv_getenv" not in file.binary.exports:
        return []
    suffix = file.library_name.partition(".so")[2]
    return [tuple(f"libmkl_{name}.so{suffix}" for name in group.split()) for group in groups]


class MklRelease(NamedTuple):
    version: tuple[int, int]
    build_date: int
    """As its libmkl_core holds it."""


# Measured on Intel's packages. Both came after the move from `.so.1` to `.so.2` in 2022.0.
MKL_FOLLOWS_LIBGOMP = MklRelease((2022, 1), 20220311)
MKL_LOADS_LOCALLY = MklRelease((2023, 0), 20221128)
# From this release on, libmkl_rt loads no libiomp5 when it is set to the GNU layer.
MKL_OBEYS_PIN = (2021, 4)


class Mkl(NamedTuple):
    user: File
    layers: dict[str, list[str]]
    """By role: single, interface, threading, core."""
    soname_version: int
    """0 up to MKL 2020, 1 for 2021, 2 from 2022."""
    folder: str | None
    build_date: int | None
    oldest_version: Version | None
    """From a note of `gen`, or the lower bound of a conda package."""
    notes: dict[str, str]
    sets_threading_itself: bool

    @property
    def single(self) -> bool:
        return "single" in self.layers

    def predates(self, release: MklRelease) -> bool | None:
        if self.soname_version < 2:
            return True
        if self.build_date:
            return self.build_date < release.build_date
        return False if self.oldest_version and self.oldest_version >= release.version else None

    def runtimes_opened(self, beside_libgomp: bool) -> Iterator[tuple[str, bool]]:
        """What libmkl_rt opens for its threading layer, and whether that is certain."""
        pin = self.notes.get("mkl-pin")
        if pin == "gnu_thread":
            yield "libgomp.so.1", True
            # MKL 2020 maps Intel's runtime even when told to use GNU's.
            if self.soname_version == 0:
                yield "libiomp5.so", True
        elif pin == "intel_thread":
            yield "libiomp5.so", True
        elif pin is None:
            ignores_libgomp = self.predates(MKL_FOLLOWS_LIBGOMP) if beside_libgomp else True
            if ignores_libgomp is not False:
                yield "libiomp5.so", bool(ignores_libgomp) and not self.sets_threading_itself


def find_mkl(
    process: Process, links: list[tuple[File, str, File | None]], tree: FileTree
) -> Mkl | None:
    """`links` are the process's MKL libraries: the user, the name asked for and the file found."""
    layers: dict[str, list[str]] = {}
    users, names, found = [], [], []
    for user, asked, file in links:
        name = without_hash(file.library_name if file else asked)
        if asked and (layer := mkl_layer(name)) and not user.library_name.startswith("libmkl_"):
            if layer[1] not in layers.setdefault(layer[0], []):
                layers[layer[0]].append(layer[1])
            users.append(user)
            names.append(name)
            found += [file] if file else []
    if not layers:
        return None
    suffix = names[0].partition(".so")[2]
    folder = posixpath.dirname(tree.resolve(found[0].location) or "") if found else None
    core = tree.find(f"{folder}/libmkl_core.so{suffix}") if folder else None
    dates = (file.binary.marks.mkl_build_date for file in (*found, core) if file)
    notes = {key: text for file in process.files for key, text in file.binary.notes.items()}
    return Mkl(
        users[0],
        layers,
        int(number[0]) if (number := re.search(r"\d+", suffix)) else 0,
        folder,
        next(filter(None, dates), None),
        _oldest_version(users[0], notes),
        notes,
        any(user.binary.imports_matching("MKL_Set_Threading_Layer") for user in users),
    )


def _oldest_version(user: File, notes: dict[str, str]) -> Version | None:
    claims = [f"mkl {notes.get('mkl-version')}", *(user.package.depends if user.package else ())]
    bounds = (re.match(r"mkl +(?:>=|==?)?(\d{4})(\.\d+)?", claim) for claim in claims)
    return max((parse_version(b[1] + (b[2] or ".0")) for b in bounds if b), default=None)
