"""A linked file's machine code by address, and the places where running it begins."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeVar

from buildcfg.elf import dynamic as dyn
from buildcfg.elf import structure
from buildcfg.elf.blob import CHUNK, Blob
from buildcfg.elf.records import Segment
from buildcfg.elf.symbols import SYMBOL_SIZE

Item = TypeVar("Item")

_DT_JMPREL, _DT_INIT_ARRAY, _DT_INIT_ARRAYSZ = 23, 25, 27
_PT_GNU_EH_FRAME = 0x6474E550
_SHF_EXECINSTR = 0x4
_RELOCATION = struct.Struct("<QIIQ")
_SYMBOL = struct.Struct("<IBxHQ8x")
_GLOBAL_FUNCTION = b"\x12"
# Version 1, then the encodings that every linker gives a table of 32-bit offsets.
_FUNCTION_TABLE = b"\x01\x1b\x03\x3b"
_PLT_STUB = re.compile(rb"(?s)(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)")
# How _start hands `main` to libc: `lea main(%rip), %rdi` or `mov $main, %edi`, then a call.
_MAIN = re.compile(rb"(?s)(?:\x48\x8d\x3d(....)|(?:\x48\xc7\xc7|\xbf)(....))(?:\xff\x15|\x67?\xe8)")


def spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """An even sample."""
    return items[:: len(items) // most + 1]


def _row_starting(table: bytes, start: bytes, row_size: int) -> int | None:
    at = -1
    while 0 <= (at := table.find(start, at + 1)) <= len(table) - row_size:
        if at % row_size == 0:
            return at
    return None


class Code:
    def __init__(
        self,
        file: Blob,
        header: structure.Header,
        segments: list[Segment],
        sections: list[structure.Section],
        dynamic: dyn.Dynamic,
    ) -> None:
        self.machine = header.machine
        self.file, self.segments, self.sections, self.dynamic = file, segments, sections, dynamic
        self._entry = header.entry
        self._loads = [s for s in segments if s.type == structure.PT_LOAD]

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes; none where the file has nothing at the address."""
        for load in self._loads:
            if 0 <= (inside := address - load.address) < load.file_size and size > 0:
                return self.file.peek(load.offset + inside, min(size, load.file_size - inside))
        return b""

    @cached_property
    def ranges(self) -> list[range]:
        """The addresses of the code."""
        in_sections = [
            range(section.address, section.address + section.size)
            for section in self.sections
            if section.flags & _SHF_EXECINSTR and b".plt" not in section.name
        ]
        loaded = [
            range(load.address, load.address + load.file_size)
            for load in self._loads
            if load.flags & structure.PF_X
        ]
        inside = all(any(r.start in s and r.stop <= s.stop for s in loaded) for r in in_sections)
        return in_sections if in_sections and inside else loaded

    @cached_property
    def constructors(self) -> list[int]:
        start = self.dynamic.value(_DT_INIT_ARRAY)
        size = self.dynamic.value(_DT_INIT_ARRAYSZ)
        for section in self.sections:
            # A static program has no dynamic section.
            if not size and section.name == b".init_array":
                start, size = section.address, section.size
        table = self.read(start, min(size, CHUNK))
        slots = memoryview(table[: len(table) // 8 * 8]).cast("Q")
        empty = {start + 8 * index for index, address in enumerate(slots) if not address}
        return [*filter(None, slots), *self._relocated(empty)]

    def _relocated(self, slots: set[int]) -> Iterator[int]:
        """What relocations put in the slots. lld writes nothing there itself."""
        start, size = self.dynamic.value(dyn.DT_RELA), self.dynamic.value(dyn.DT_RELASZ)
        step = _RELOCATION.size << 15
        for at in range(start, start + min(size, self.file.size) if slots else start, step):
            table = self.read(at, min(step, start + size - at))
            table = table[: len(table) - len(table) % _RELOCATION.size]
            places = memoryview(table).cast("Q")[::3]
            if slots.isdisjoint(places):
                continue
            for place, _, symbol, addend in _RELOCATION.iter_unpack(table):
                if place in slots:
                    slots.remove(place)
                    yield addend + self._symbol_value(symbol)
                    if not slots:
                        return

    def callee(self, target: int) -> int:
        """Where a call goes. One to the file's own export passes through the PLT first."""
        if any(target in each for each in self.ranges):
            return target
        if not (stub := _PLT_STUB.match(self.read(target, 16))):
            return target
        slot = target + stub.end() + int.from_bytes(stub[1], "little", signed=True)
        # The relocations stand in the order of their slots.
        table = self.dynamic.value(_DT_JMPREL)
        index = (slot - int.from_bytes(self.read(table, 8), "little")) // 8
        row = self.read(table + index * _RELOCATION.size, _RELOCATION.size)
        if len(row) < _RELOCATION.size or _RELOCATION.unpack(row)[0] != slot:
            return target
        return self._symbol_value(_RELOCATION.unpack(row)[2]) or target

    def _symbol_value(self, index: int) -> int:
        at = self.dynamic.value(dyn.DT_SYMTAB) + index * SYMBOL_SIZE + 8
        return int.from_bytes(self.read(at, 8), "little")

    def main(self) -> int:
        """A program's `main`, or else its entry point."""
        if not (match := _MAIN.search(self.read(self._entry, 64))):
            return self._entry
        if match[1]:
            return self._entry + match.end(1) + int.from_bytes(match[1], "little", signed=True)
        return int.from_bytes(match[2], "little")

    def exported_functions(self, most: int) -> dict[str, int]:
        """A sample of them by name. Weak ones are left out: any unit may have made them."""
        rows = self._symbols
        kinds, found = rows[4::SYMBOL_SIZE], {}
        # The hash table lists only what the file defines, and those symbols come last.
        hashed = self.read(self.dynamic.value(dyn.DT_GNU_HASH) + 4, 4)
        first = int.from_bytes(hashed, "little") if dyn.DT_GNU_HASH in self.dynamic else 0
        starts = spread(range(first, len(kinds)), most if first else 8 * most)
        for index in sorted({kinds.find(_GLOBAL_FUNCTION, start) for start in starts} - {-1}):
            name, _, section, address = _SYMBOL.unpack_from(rows, index * SYMBOL_SIZE)
            if section:
                text = self.read(self.dynamic.value(dyn.DT_STRTAB) + name, 256)
                found[text.partition(b"\0")[0].decode("latin-1")] = address
        return found

    def module_initializers(self) -> list[int]:
        """The functions that Python calls to import an extension module."""
        start = self.dynamic.value(dyn.DT_STRTAB)
        strings = self.read(start, min(self.dynamic.value(dyn.DT_STRSZ), 8 * CHUNK))
        found = []
        for name in islice(re.finditer(b"PyInit_", strings), 64):
            at = _row_starting(self._symbols, struct.pack("<I", name.start()), SYMBOL_SIZE)
            if at is not None:
                found.append(_SYMBOL.unpack_from(self._symbols, at)[3])
        return list(filter(None, found))

    @cached_property
    def _symbols(self) -> bytes:
        size = self.dynamic.symbol_count(self.sections) * SYMBOL_SIZE
        return self.read(self.dynamic.value(dyn.DT_SYMTAB), size)

    @cached_property
    def _function_table(self) -> tuple[int, Sequence[int]]:
        """An address, and each function's distance from it, from the table that unwinding uses."""
        for segment in self.segments:
            head = self.read(segment.address, 12) if segment.type == _PT_GNU_EH_FRAME else b""
            if head.startswith(_FUNCTION_TABLE):
                size = 8 * int.from_bytes(head[8:], "little")
                table = self.read(segment.address + 12, min(size, 32 * CHUNK))
                return segment.address, memoryview(table[: len(table) // 8 * 8]).cast("i")[::2]
        return 0, ()

    def functions(self, most: int) -> list[int]:
        """A sample of all functions."""
        base, starts = self._function_table
        return [base + start for start in spread(starts, most)]

    def function_around(self, address: int) -> range | None:
        """From the start of the function to that of the next. None where no table tells."""
        base, starts = self._function_table
        if not (index := bisect_right(starts, address - base)):
            return None
        end = base + starts[index] if index < len(starts) else max(r.stop for r in self.ranges)
        return range(base + starts[index - 1], end) if address < end else None
