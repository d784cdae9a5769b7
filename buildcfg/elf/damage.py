"""Signs of damage in a linked file.

ELF has no checksum, but it says most things twice: in segments for the loader and in sections for
tools. Where the two disagree, reading on would miss what the lost part says.
"""

from buildcfg.elf import dynamic as dyn
from buildcfg.elf import structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.records import Segment
from buildcfg.elf.structure import Section

_SHT_GNU_VERNEED, _SHT_GNU_VERSYM = 0x6FFFFFFE, 0x6FFFFFFF
_TAGS = {
    structure.SHT_DYNSYM: dyn.DT_SYMTAB,
    _SHT_GNU_VERNEED: dyn.DT_VERNEED,
    _SHT_GNU_VERSYM: dyn.DT_VERSYM,
}
# Sections that the readers find by name alone.
_FOUND_BY_NAME = (b".rodata", b".nv_fatbin")


def refuse_damage(
    file: Blob,
    header: structure.Header,
    segments: list[Segment],
    sections: list[Section],
    dynamic: dyn.Dynamic,
) -> None:
    """Raises Corrupt."""
    if not sections:
        return
    loads = [segment for segment in segments if segment.type == structure.PT_LOAD]
    for section in sections:
        if not section.size:
            continue
        if tag := _TAGS.get(section.type):
            in_place = dynamic.value(tag) == section.address and _is_loaded(section, loads)
            _require(in_place, section, "is not where the dynamic section says")
        elif section.name in _FOUND_BY_NAME:
            is_data = section.type == structure.SHT_PROGBITS and _is_loaded(section, loads)
            _require(is_data, section, "is not where the segments say")
        if section.type == structure.SHT_DYNSYM:
            strings = sections[section.link]
            in_place = dynamic.value(dyn.DT_STRTAB) == strings.address
            _require(in_place, strings, "is not where the dynamic section says")
        if section.type == _SHT_GNU_VERSYM:
            fits = section.size // 2 <= dynamic.symbol_count(sections)
            _require(fits, section, "is longer than the symbol table")
        if section.name == b".nv_fatbin":
            _require(any(section.content(file).peek(0, 4096)), section, "is zeroed")
    _refuse_lost_names(file, header, sections)


def _is_loaded(section: Section, loads: list[Segment]) -> bool:
    return any(
        0 <= section.address - load.address == section.offset - load.offset < load.file_size
        for load in loads
    )


def _refuse_lost_names(file: Blob, header: structure.Header, sections: list[Section]) -> None:
    if any(section.flags & structure.SHF_ALLOC and not section.name for section in sections):
        raise Corrupt("corrupt: a section has lost its name")
    table = sections[structure.names_index(header, sections[0].link)].content(file)
    spelled = table.read(0, table.size, "section name table")
    for name in _FOUND_BY_NAME:
        if b"\0%b\0" % name in spelled and not any(section.name == name for section in sections):
            raise Corrupt(f"corrupt: the section {name.decode()} is missing from its table")


def _require(is_sound: bool, section: Section, problem: str) -> None:
    if not is_sound:
        raise Corrupt(f"corrupt: the section {section.name.decode('latin-1')} {problem}")
