"""The dynamic section and its tables, found through the segments as the loader finds them."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

from buildcfg.elf import structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.records import UNVERSIONED, Segment, VersionNeed
from buildcfg.elf.symbols import SYMBOL_SIZE, Names, SymbolTable

DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ = 1, 4, 5, 6, 10
DT_RELA, DT_RELASZ = 7, 8
DT_SONAME, DT_RPATH, DT_DEBUG, DT_RUNPATH, DT_RELR = 14, 15, 21, 29, 36
DT_GNU_HASH, DT_VERSYM, DT_FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB
DT_VERDEF, DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
DT_BIND_NOW, DT_FLAGS, DT_AUXILIARY, DT_FILTER = 24, 30, 0x7FFFFFFD, 0x7FFFFFFF
DF_BIND_NOW, DF_1_NOW, DF_1_NODEFLIB, DF_1_PIE = 0x8, 0x1, 0x800, 0x8000000

_VER_FLG_BASE, _VER_FLG_WEAK = 1, 2
_MAX_VERSIONS = 0x7FFF
_RELOCATIONS_AT_ONCE = 24 << 15


class Dynamic:
    """Empty for a statically linked program."""

    def __init__(self, file: Blob, segments: list[Segment]) -> None:
        self._file = file
        self._loads = [segment for segment in segments if segment.type == structure.PT_LOAD]
        self._tags: dict[int, list[int]] = defaultdict(list)
        for segment in [s for s in segments if s.type == structure.PT_DYNAMIC][-1:]:
            table = file.read(segment.offset, segment.file_size // 16 * 16, "dynamic section")
            for tag, value in struct.iter_unpack("<qQ", table):
                if not tag:
                    break
                self._tags[tag].append(value)
            else:
                raise Corrupt("corrupt: the dynamic section has no end")
            if DT_STRTAB not in self or DT_SYMTAB not in self:
                raise Corrupt("corrupt: the dynamic section names no symbol table")
        self._strings = self._table(DT_STRTAB).part(0, self.value(DT_STRSZ), "string table")

    def __contains__(self, tag: int) -> bool:
        return tag in self._tags

    def value(self, tag: int) -> int:
        return self._tags.get(tag, [0])[-1]

    def texts(self, tag: int) -> tuple[str, ...]:
        return tuple(map(self._text, self._tags.get(tag, ())))

    def folders(self, tag: int) -> tuple[str, ...]:
        return tuple(folder for text in self.texts(tag)[-1:] for folder in text.split(":"))

    def binds_now(self) -> bool:
        flagged = self.value(DT_FLAGS) & DF_BIND_NOW or self.value(DT_FLAGS_1) & DF_1_NOW
        return bool(flagged) or DT_BIND_NOW in self

    def at_address(self, address: int) -> Blob:
        """The file from a load address on. patchelf may leave a table across two segments."""
        for load in self._loads:
            if 0 <= (inside := address - load.address) < load.file_size:
                offset = load.offset + inside
                return self._file.part(offset, self._file.size - offset, "segment")
        raise Corrupt("corrupt: a dynamic table lies outside every segment")

    def symbol_count(self, sections: list[structure.Section]) -> int:
        if DT_SYMTAB not in self:
            return 0
        sizes = [section.size for section in sections if section.type == structure.SHT_DYNSYM]
        counted = max([self._count_by_hash_table(), *(size // SYMBOL_SIZE for size in sizes)])
        if counted:
            return counted
        # With nothing to hash, the table ends where the next one begins.
        others = map(self.value, (DT_STRTAB, DT_VERSYM, DT_GNU_HASH))
        gaps = [address - self.value(DT_SYMTAB) for address in others]
        return min((gap for gap in gaps if gap > 0), default=0) // SYMBOL_SIZE

    def symbols(
        self, sections: list[structure.Section], copied: list[int], options: ReadOptions
    ) -> SymbolTable:
        count = self.symbol_count(sections)
        versions_size = count * 2 if DT_VERSYM in self else 0
        return SymbolTable(
            self._table(DT_SYMTAB).part(0, count * SYMBOL_SIZE, "symbol table"),
            self._strings,
            self._table(DT_VERSYM).read(0, versions_size, "version table"),
            copied,
            options,
        )

    def relocated_symbols(self, kind: int) -> list[int]:
        """The symbol index of each relocation of one type, outside the PLT."""
        table = self._table(DT_RELA).part(0, self.value(DT_RELASZ), "relocation table")
        found: list[int] = []
        for at in range(0, table.size, _RELOCATIONS_AT_ONCE):
            entries = table.peek(at, _RELOCATIONS_AT_ONCE)
            if kind & 0xFF in entries[8::24]:
                words = memoryview(entries).cast("I")
                found += compress(words[3::6], map(kind.__eq__, words[2::6]))
        return found

    def imports(self, symbols: SymbolTable) -> dict[VersionNeed, Names]:
        needs = dict(self._version_needs())
        names: dict[VersionNeed, list[bytes]] = {need: [] for need in needs.values()}
        for name, index in symbols.imports():
            if not name:
                raise Corrupt("corrupt: an imported symbol has lost its name")
            if index > 1 and index not in needs and index not in dict(self.version_definitions()):
                raise Corrupt("corrupt: a symbol needs a version that the file does not list")
            names.setdefault(needs.get(index, UNVERSIONED), []).append(name)
        return {need: Names.of(group) for need, group in names.items()}

    def version_definitions(self) -> tuple[tuple[int, str], ...]:
        table = self._table(DT_VERDEF)
        return tuple(
            (index, self._text(int.from_bytes(table.read(at + names, 4, "version"), "little")))
            for at, (flags, index, names, _) in _chain(table, 0, "<2xHH6xII")
            if not flags & _VER_FLG_BASE
        )

    def _version_needs(self) -> Iterator[tuple[int, VersionNeed]]:
        table, count = self._table(DT_VERNEED), 0
        for at, (library, first, _) in _chain(table, 0, "<4xIII"):
            for _at, (flags, index, name, _next) in _chain(table, at + first, "<4xHHII"):
                if (count := count + 1) > _MAX_VERSIONS:
                    raise Corrupt("corrupt: more symbol versions than ELF can number")
                need = VersionNeed(
                    self._text(library), self._text(name), bool(flags & _VER_FLG_WEAK)
                )
                if not need.version:
                    raise Corrupt("corrupt: a symbol version has lost its name")
                yield index & _MAX_VERSIONS, need

    def _count_by_hash_table(self) -> int:
        """The number of symbols, or 0 if no hash table tells."""
        if DT_HASH in self:
            return int.from_bytes(self._table(DT_HASH).read(4, 4, "hash table"), "little")
        if DT_GNU_HASH in self:
            table = self._table(DT_GNU_HASH)
            buckets, first, blooms = struct.unpack("<III", table.read(0, 12, "hash table"))
            start = 16 + 8 * blooms
            # Symbols are sorted by bucket, so the last bucket in use starts the last chain.
            starts = memoryview(table.read(start, 4 * buckets, "hash table")).cast("I")
            last = next(filter(None, reversed(starts)), 0)
            if last:
                while not table.read(start + 4 * (buckets + last - first), 4, "hash table")[0] & 1:
                    last += 1
                return last + 1
        return 0

    def _table(self, tag: int) -> Blob:
        return self.at_address(self.value(tag)) if tag in self else self._file.part(0, 0, "")

    def _text(self, offset: int) -> str:
        return os.fsdecode(self._strings.string(offset))


def _chain(table: Blob, at: int, layout: str) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Records whose last field is the distance to the next, each with its position."""
    for _ in range(_MAX_VERSIONS if table.size else 0):
        fields = struct.unpack(layout, table.read(at, struct.calcsize(layout), "version table"))
        yield at, fields
        if not fields[-1]:
            return
        at += fields[-1]
