"""The symbols of objects for link-time optimisation, which hold a compiler's own code."""

import re
import struct
from collections.abc import Iterator

from buildcfg.elf.blob import Blob, Corrupt

BITCODE_MAGIC = b"BC\xc0\xde"

# Name, comdat group, kind, then visibility, size and slot: `parse_table_entry` in lto-plugin.c.
_GCC_SYMBOL = rb"(?s)([^\0]*)\0[^\0]*\0(.).{13}"
_GCC_UNDEFINED, _GCC_WEAK_UNDEFINED = b"\2", b"\3"

# The layouts of LLVM's IRSymtab.h: where the header has its symbols and target, and one symbol.
_LLVM_HEADER = struct.Struct("<28xII8xII")
_LLVM_SYMBOL = struct.Struct("<II12xI")
_UNDEFINED, _WEAK, _GLOBAL, _INTERNAL_TO_LLVM = 1 << 3, 1 << 4, 1 << 10, 1 << 11
_STRINGS_BLOCK, _SYMBOLS_BLOCK = 23, 25

Symbols = list[tuple[bytes, bool]]
"""Each definition and strong import, with whether it is defined."""


def gcc_symbols(table: bytes) -> Symbols:
    """Those of a `.gnu.lto_.symtab` section."""
    entries = re.findall(_GCC_SYMBOL, table)
    if not all(name for name, _ in entries):
        raise Corrupt("corrupt: an LTO symbol has lost its name")
    return [(name, kind != _GCC_UNDEFINED) for name, kind in entries if kind != _GCC_WEAK_UNDEFINED]


def llvm_symbols(file: Blob) -> tuple[str, Symbols]:
    """The target triple and the symbols of a bitcode file. Both are empty if it has no table."""
    blocks = dict(_blocks(file))
    if _STRINGS_BLOCK not in blocks:
        raise Corrupt("the bitcode is truncated, or older than LLVM 5")
    if _SYMBOLS_BLOCK not in blocks:
        return "", []
    table, strings = _blob(blocks[_SYMBOLS_BLOCK]), _blob(blocks[_STRINGS_BLOCK])
    start, count, triple_at, triple_size = _LLVM_HEADER.unpack_from(table)
    if strings.endswith(bytes(12)):
        raise Corrupt("corrupt: the bitcode's string table is zeroed")
    rows = _LLVM_SYMBOL.iter_unpack(table[start : start + count * _LLVM_SYMBOL.size])
    return strings[triple_at : triple_at + triple_size].decode("latin-1"), [
        (strings[at : at + size], not flags & _UNDEFINED)
        for at, size, flags in rows
        if flags & (_GLOBAL | _INTERNAL_TO_LLVM) == _GLOBAL
        if flags & (_UNDEFINED | _WEAK) != _UNDEFINED | _WEAK
    ]


def _blocks(file: Blob) -> Iterator[tuple[int, Blob]]:
    """The outermost blocks, by id. Each starts on a word, and states its length in words."""
    at = len(BITCODE_MAGIC)
    while at + 8 < file.size:
        head, words = struct.unpack("<II", file.read(at, 8, "bitcode block"))
        if head & 3 != 1:
            raise Corrupt(f"corrupt: no bitcode block at byte {at}")
        yield head >> 2 & 0xFF, file.part(at + 8, words * 4, "bitcode block")
        at += 8 + words * 4


def _blob(block: Blob) -> bytes:
    """The bytes in a block of one record. After 24 bits comes their count, in groups of six."""
    bits, at = int.from_bytes(block.peek(0, 12), "little"), 24
    while bits >> at & 0x20:
        at += 6
    start = (at + 6 + 31) // 32 * 4
    return block.read(start, block.size - start, "bitcode table")
