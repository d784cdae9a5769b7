"""Relocatable objects, alone or as the members of an archive."""

import struct
from collections import defaultdict
from typing import TYPE_CHECKING, Literal

from buildcfg.elf import lto, structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.fatbin import DeviceCodeReader
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.records import UNVERSIONED, Binary
from buildcfg.elf.structure import SHF_COMPRESSED, SHT_RELA, SHT_SYMTAB
from buildcfg.elf.symbols import SYMBOL_SIZE, Exports, Names
from buildcfg.facts.linkers import input_features

if TYPE_CHECKING:
    from buildcfg.elf.cpu_objects import ObjectCpu

_SYMBOL = struct.Struct("<IBxH16x")
_RELOCATION_SIZE = 24

# x86-64 relocation types fit in their low byte. 10 and 11 are R_X86_64_32 and R_X86_64_32S.
_RELOCATION_FEATURES = {10: "not-pic", 11: "not-pic"} | {
    int(name.removeprefix("reloc-"), 16): name for name in input_features() if "reloc-" in name
}
_PLAIN_RELOCATIONS = bytes(set(range(256)) - _RELOCATION_FEATURES.keys())


class ObjectReader:
    """Sums up objects. It runs once for each of 35,000 members of MKL, so it avoids records."""

    def __init__(self, options: ReadOptions) -> None:
        self.machines: set[str] = set()
        self.hidden_content = ""
        self.stray_member = ""
        """One that the archive offers as an object, but that is none that the readers know."""
        self._defined: set[bytes] = set()
        self._undefined: set[bytes] = set()
        self._features: dict[str, list[str]] = defaultdict(list)
        self._device_code = DeviceCodeReader()
        self._cpu: ObjectCpu | None = None
        if options.cpu_level:
            from buildcfg.elf import cpu_objects

            self._cpu = cpu_objects.ObjectCpu()

    def read(self, file: Blob, member: str = "") -> bool:
        """Whether the file is an object at all."""
        head = file.read(0, min(file.size, structure.HEADER.size), "header")
        if head.startswith(b"\x7fELF\x02\x01"):
            self._read_elf(file, structure.parse_header(head), member)
        elif head.startswith(structure.MAGIC):
            self.machines.add(structure.foreign_machine(head))
        elif head.startswith(lto.BITCODE_MAGIC):
            triple, symbols = lto.llvm_symbols(file)
            self._add_lto(symbols)
            if triple.startswith(("x86_64-", "aarch64-")):
                self.machines.add(triple.partition("-")[0])
            self.hidden_content = "it holds LLVM bitcode with no machine code"
        else:
            structure.refuse_damaged_magic(head)
            return False
        return True

    def _read_elf(self, file: Blob, header: structure.Header, member: str) -> None:
        if not member and (header.type != structure.ET_REL or header.segment_count):
            raise Corrupt("corrupt: the ELF header's file type does not fit its content")
        sections, names = structure.raw_sections(file, header)
        if not sections:
            raise Corrupt("truncated or corrupt: an object with no sections")
        if b"debug_" in names:
            loaded = (section for section in sections if section[2] & structure.SHF_ALLOC)
            if not any(section[1] == structure.SHT_PROGBITS for section in loaded):
                return  # Only debug information, as in a .dwo file.
        self.machines.add(structure.machine_name(header.machine))
        features = set()
        relocations, has_symbols = bytearray(), False
        for _, kind, flags, _, offset, size, link, info, align, _ in sections:
            if flags & SHF_COMPRESSED:
                features.add(structure.compression_feature(file, offset, align))
            elif kind == SHT_RELA:
                # Debug sections hold absolute relocations in perfectly good PIC.
                if sections[info][2] & structure.SHF_ALLOC:
                    relocations += file.read(offset, size, "relocations")[8::_RELOCATION_SIZE]
            elif kind == SHT_SYMTAB:
                has_symbols = sections[link][1] == structure.SHT_STRTAB
                self._read_symbols(
                    file.read(offset, size, "symbol table"),
                    file.read(sections[link][4], sections[link][5], "string table"),
                    info,
                )
        if not has_symbols and b".symtab\0" in names:
            raise Corrupt("corrupt: its symbol table is missing")
        if header.machine == structure.EM_X86_64:
            for unusual in set(relocations.translate(None, _PLAIN_RELOCATIONS)):
                features.add(_RELOCATION_FEATURES[unusual])
            if b".note.GNU-stack\0" not in names:
                features.add("no-stack-note")
            if self._cpu:
                self._cpu.read(file, sections, member)
        for feature in features:
            self._features[feature].append(member)
        if b"fatbin\0" in names:
            for section in (structure.named(section, names) for section in sections):
                if section.name in (b".nv_fatbin", b"__nv_relfatbin"):
                    self._device_code.read(section.content(file))
        if b"__gnu_lto_slim" in self._defined:
            self.hidden_content = "it holds LTO objects with no machine code"
            for section in (structure.named(section, names) for section in sections):
                if section.name.startswith(b".gnu.lto_.symtab"):
                    table = file.read(section.offset, section.size, "LTO symbol table")
                    self._add_lto(lto.gcc_symbols(table))

    def merge(self, other: "ObjectReader") -> None:
        self.machines |= other.machines
        self.hidden_content = self.hidden_content or other.hidden_content
        self.stray_member = self.stray_member or other.stray_member
        self._defined |= other._defined
        self._undefined |= other._undefined
        for feature, members in other._features.items():
            self._features[feature] += members
        self._device_code.merge(other._device_code)
        if self._cpu and other._cpu:
            self._cpu.merge(other._cpu)

    def result(self, kind: Literal["object", "archive"], size: int) -> Binary | None:
        """None if no object with code was read."""
        if not self.machines and not self.hidden_content:
            return None
        if self.stray_member:
            self.hidden_content = f"its member {self.stray_member} is no ELF object or bitcode"
        undefined = Names.of(sorted(self._undefined - self._defined))
        return Binary(
            kind=kind,
            machine="+".join(sorted(self.machines)),
            size=size,
            imports={UNVERSIONED: undefined},
            exports=Exports.of(self._defined),
            device_code=self._device_code.result(),
            cpu=self._cpu.result(undefined) if self._cpu and "x86_64" in self.machines else None,
            features={
                feature: tuple(filter(None, members))
                for feature, members in sorted(self._features.items())
            },
            hidden_content=self.hidden_content,
        )

    def _add_lto(self, symbols: lto.Symbols) -> None:
        for name, is_defined in symbols:
            (self._defined if is_defined else self._undefined).add(name)

    def _read_symbols(self, table: bytes, strings: bytes, local_count: int) -> None:
        start = local_count * SYMBOL_SIZE
        is_last_local = not start or not table[start - SYMBOL_SIZE + 4] >> 4
        if any(table[:SYMBOL_SIZE]) or strings[0] or strings[-1] or not is_last_local:
            raise Corrupt("corrupt: its symbol table is overwritten")
        define, require, end = self._defined.add, self._undefined.add, strings.index
        for name, info, section in _SYMBOL.iter_unpack(table[start or SYMBOL_SIZE :]):
            if section:
                define(strings[name : end(0, name)])
            elif not strings[name]:
                raise Corrupt("corrupt: an imported symbol has lost its name")
            elif info >> 4 == 1:
                require(strings[name : end(0, name)])
