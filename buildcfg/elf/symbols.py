"""Symbol tables, read a column at a time: one object for each symbol would be far too slow."""

import re
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress, repeat
from typing import NamedTuple

from isal import isal_zlib

from buildcfg.elf.blob import CHUNK, MAX_NAME, Blob, Corrupt
from buildcfg.elf.parallel import ReadOptions, Task, run_parts
from buildcfg.facts.cxx import Abi, abis_in

SYMBOL_SIZE = 24
_HIDDEN_VERSION = 0x8000
_WINDOW = 1 << 24
# Symbol names take this many times as long to read as other bytes.
_COST_OF_NAMES = 3
_MAX_SPELLED = 256 << 20

# Tables for bytes.translate, from st_info to 0 or 1. Binding 0 is local and 1 is global.
_NOT_LOCAL = bytes(info >> 4 != 0 for info in range(256))
_GLOBAL = bytes(info >> 4 == 1 for info in range(256))
_ZERO = bytes(byte == 0 for byte in range(256))


def symbol_key(name: str) -> int:
    return hash(name.encode("latin-1"))


@cache
def _whole_names(pattern: str) -> re.Pattern[str]:
    return re.compile(f"\0({pattern})(?![^\0])")


@dataclass(frozen=True, slots=True)
class Names:
    """Symbol names in two strings, each name after a NUL: compact, and searched in one call."""

    plain: str = ""
    packed_cxx: bytes = b""
    """The mangled C++ names, compressed. They are nine tenths of a prefix's, and seldom read."""

    @classmethod
    def of(cls, names: Sequence[bytes]) -> "Names":
        plain = b"\0".join([b"", *[name for name in names if name[:2] != b"_Z"]])
        cxx = b"\0".join([b"", *[name for name in names if name[:2] == b"_Z"]])
        return cls(plain.decode("latin-1"), cxx and isal_zlib.compress(cxx, 1))

    @property
    def text(self) -> str:
        if not self.packed_cxx:
            return self.plain
        return self.plain + isal_zlib.decompress(self.packed_cxx).decode("latin-1")

    def __iter__(self) -> Iterator[str]:
        return iter(self.text.split("\0")[1:])

    def matching(self, pattern: str) -> list[str]:
        """The names that match a regular expression as a whole. It must not match a NUL."""
        return [match[1] for match in _whole_names(pattern).finditer(self.text)]


@dataclass(frozen=True, slots=True)
class Exports:
    """Defined symbols, as 64-bit hashes of their names: a prefix can hold millions.

    The hashes hold within one run only.
    """

    keys: bytes = b""
    version_indexes: bytes = b""
    versions: tuple[tuple[int, str], ...] = ()

    @classmethod
    def of(cls, names: Iterable[bytes]) -> "Exports":
        return cls(array("q", map(hash, names)).tobytes())

    @property
    def version_names(self) -> set[str]:
        return {name for _, name in self.versions}

    def __contains__(self, name: str) -> bool:
        return self.index(name) is not None

    def index(self, name: str) -> int | None:
        key, at = struct.pack("q", symbol_key(name)), -1
        while (at := self.keys.find(key, at + 1)) >= 0:
            if at % 8 == 0:
                return at // 8
        return None

    def __iter__(self) -> Iterator[int]:
        return iter(memoryview(self.keys).cast("q"))

    def definitions(self, wanted: Set[int]) -> Iterator[tuple[int, str, bool]]:
        """Each wanted key with its version, and whether an unversioned import may bind to it."""
        if wanted.isdisjoint(self):
            return
        names = dict(self.versions)
        indexes = memoryview(self.version_indexes).cast("H") or repeat(1)
        for key, index in compress(
            zip(self, indexes, strict=False), map(wanted.__contains__, self)
        ):
            number = index & ~_HIDDEN_VERSION
            # glibc also lets an unversioned import have the oldest version, hidden or not.
            yield key, names.get(number, ""), index == number or number <= 2


class _Window(NamedTuple):
    """The symbols whose names start in one 16 MiB stretch of the string table."""

    imports: list[tuple[bytes, int]]
    export_keys: bytes
    export_versions: bytes
    cxx_abis: frozenset[Abi]


class SymbolTable:
    def __init__(
        self,
        rows: Blob,
        strings: Blob,
        version_indexes: bytes,
        copied: Iterable[int],
        options: ReadOptions,
    ) -> None:
        """`copied` are the variables that a program defines, but fills from a library's."""
        self._rows, self._strings, self._count = rows, strings, rows.size // SYMBOL_SIZE
        self._versions = memoryview(version_indexes).cast("H")
        table = rows.read(0, rows.size, "symbol table")
        if self._count > 1 and not any(table[-SYMBOL_SIZE:]):
            raise Corrupt("corrupt: its symbol table is zeroed")
        # A name's offset is its window, in the top byte, and its place in that window.
        self._window_of = table[3::SYMBOL_SIZE]
        self._places = bytearray(4 * self._count)
        for byte in range(3):
            self._places[byte::4] = table[byte::SYMBOL_SIZE]
        info = table[4::SYMBOL_SIZE]
        low, high = (_mask(table[byte::SYMBOL_SIZE], _ZERO) for byte in (6, 7))
        del table
        undefined = low & high
        self._imported = undefined & _mask(info, _GLOBAL)
        for row in copied:
            self._imported |= 1 << 8 * range(self._count)[row]
        self._exported = ~undefined & _mask(info, _NOT_LOCAL)

        self._numbers = sorted(set(self._window_of))
        sizes = {n: min(_WINDOW, strings.size - n * _WINDOW) for n in self._numbers}
        tasks = [
            Task(partial(self._read_window, number), size * _COST_OF_NAMES)
            for number, size in sizes.items()
        ]
        self._windows = run_parts(tasks, options)

    def imports(self) -> list[tuple[bytes, int]]:
        """Each strong import, with the index of the version that it needs."""
        return [each for window in self._windows for each in window.imports]

    def exports(self, versions: tuple[tuple[int, str], ...]) -> Exports:
        keys = b"".join(window.export_keys for window in self._windows)
        indexes = b"".join(window.export_versions for window in self._windows if versions)
        return Exports(keys, indexes, versions)

    def cxx_abis(self) -> frozenset[Abi]:
        return frozenset(abi for window in self._windows for abi in window.cxx_abis)

    def extent(self, export_index: int) -> tuple[int, int]:
        """The address and size of one export."""
        chosen = (self._select(self._exported, number) for number in self._numbers)
        rows = [row for selector in chosen for row in compress(range(self._count), selector)]
        address, size = struct.unpack(
            "<QQ", self._rows.peek(rows[export_index] * SYMBOL_SIZE + 8, 16)
        )
        return address, size

    def _select(self, symbols: int, window: int) -> bytes:
        inside = _mask(self._window_of, bytes(window) + b"\1" + bytes(255 - window))
        return (symbols & inside).to_bytes(self._count, "little")

    def _read_window(self, number: int, _: ReadOptions) -> _Window:
        strings = self._strings.peek(number * _WINDOW, _WINDOW + MAX_NAME)

        def names(selector: bytes) -> Iterator[bytes]:
            starts = array("I", compress(memoryview(self._places).cast("I"), selector))
            _refuse_endless_names(strings, starts)
            ends = map(strings.index, repeat(0), starts)
            return map(strings.__getitem__, map(slice, starts, ends))

        imported, exported = (
            self._select(each, number) for each in (self._imported, self._exported)
        )
        needs = (
            index & ~_HIDDEN_VERSION for index in compress(self._versions or repeat(1), imported)
        )
        return _Window(
            list(zip(names(imported), needs, strict=False)),
            Exports.of(names(exported)).keys,
            array("H", compress(self._versions, exported)).tobytes(),
            # A mebibyte of names is sample enough.
            abis_in(sample) if b"\0_Z" in (sample := strings[:CHUNK]) else frozenset(),
        )


def _refuse_endless_names(strings: bytes, starts: Sequence[int]) -> None:
    """Names may share their tails, so a damaged table can spell out terabytes."""
    if len(starts) * len(strings) > _MAX_SPELLED:
        sample = starts[:: len(starts) // 64 + 1]
        spelled = sum(strings.index(0, start) - start for start in sample)
        if spelled * len(starts) > _MAX_SPELLED * len(sample):
            raise Corrupt(f"its symbol names are past the limit of {_MAX_SPELLED >> 20} MiB")


def _mask(column: bytes, test: bytes) -> int:
    """One byte for each symbol, as one integer, so that columns combine with & and ~."""
    return int.from_bytes(column.translate(test), "little")
