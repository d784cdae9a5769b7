"""Relocatable objects, alone or as the members of an archive."""

import struct
from collections import defaultdict
from typing import Literal

from buildcfg.elf import structure
from buildcfg.elf.blob import Blob
from buildcfg.elf.fatbin import DeviceCodeReader
from buildcfg.elf.records import UNVERSIONED, Binary
from buildcfg.elf.symbols import SYMBOL_SIZE, Exports, Names
from buildcfg.facts.linkers import input_features

_SYMBOL = struct.Struct("<IBxH16x")
_RELOCATION_SIZE = 24

# x86-64 relocation types fit in their low byte. 10 and 11 are R_X86_64_32 and R_X86_64_32S.
_RELOCATION_FEATURES = {10: "not-pic", 11: "not-pic"} | {
    int(name.removeprefix("reloc-"), 16): name for name in input_features() if "reloc-" in name
}
_PLAIN_RELOCATIONS = bytes(set(range(256)) - _RELOCATION_FEATURES.keys())


class ObjectReader:
    """Sums up objects. It runs once for each of 35,000 members of MKL, so it avoids records."""

    def __init__(self) -> None:
        self.machines: set[str] = set()
        self.hidden_content = ""
        self._defined: set[bytes] = set()
        self._undefined: set[bytes] = set()
        self._features: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._device_code = DeviceCodeReader()

    def read(self, file: Blob, header: structure.Header, member: str = "") -> None:
        self.machines.add(structure.machine_name(header.machine))
        sections, names = structure.raw_sections(file, header)
        features = set()
        relocations = b""
        for _, kind, flags, _, offset, size, link, info, align, _ in sections:
            if flags & structure.SHF_COMPRESSED:
                features.add(structure.compression_feature(file, offset, align))
            elif kind == structure.SHT_RELA:
                # Debug sections hold absolute relocations in perfectly good PIC.
                if sections[info][2] & structure.SHF_ALLOC:
                    relocations += file.read(offset, size, "relocations")[8::_RELOCATION_SIZE]
            elif kind == structure.SHT_SYMTAB:
                local = info * SYMBOL_SIZE
                self._read_symbols(
                    file.read(offset + local, size - local, "symbol table"),
                    file.read(sections[link][4], sections[link][5], "string table"),
                )
        if header.machine == structure.EM_X86_64:
            unusual = set(relocations.translate(None, _PLAIN_RELOCATIONS))
            features.update(map(_RELOCATION_FEATURES.__getitem__, unusual))
            if b".note.GNU-stack\0" not in names:
                features.add("no-stack-note")
        for feature in features:
            self._features[feature].append((file.start, member))
        if b"fatbin\0" in names:
            for section in (structure.named(section, names) for section in sections):
                if section.name in (b".nv_fatbin", b"__nv_relfatbin"):
                    self._device_code.read(section.content(file))

    def merge(self, other: "ObjectReader") -> None:
        self.machines |= other.machines
        self.hidden_content = self.hidden_content or other.hidden_content
        self._defined |= other._defined
        self._undefined |= other._undefined
        for feature, members in other._features.items():
            self._features[feature] += members
        self._device_code.merge(other._device_code)

    def result(self, kind: Literal["object", "archive"], size: int) -> Binary:
        if b"__gnu_lto_slim" in self._defined:
            self.hidden_content = "it holds LTO objects with no machine code"
        return Binary(
            kind=kind,
            machine="+".join(sorted(self.machines)),
            size=size,
            imports={UNVERSIONED: Names.of(sorted(self._undefined - self._defined))},
            exports=Exports.of(self._defined),
            device_code=self._device_code.result(),
            features={
                feature: tuple(name for _, name in sorted(members) if name)
                for feature, members in sorted(self._features.items())
            },
            hidden_content=self.hidden_content,
        )

    def _read_symbols(self, table: bytes, strings: bytes) -> None:
        define, require, end = self._defined.add, self._undefined.add, strings.index
        for name, info, section in _SYMBOL.iter_unpack(table):
            if section:
                define(strings[name : end(0, name)])
            elif info >> 4 == 1:
                require(strings[name : end(0, name)])
