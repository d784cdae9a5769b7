"""Shared libraries and programs."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from buildcfg.elf import dynamic as dyn
from buildcfg.elf import structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.code import Code
from buildcfg.elf.damage import refuse_damage
from buildcfg.elf.device_code import DeviceCode
from buildcfg.elf.device_link import linked_device_code
from buildcfg.elf.flush_to_zero import flushes_to_zero
from buildcfg.elf.marks import WIDTH_FUNCTIONS, read_marks
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.records import SEGMENT, Binary, Marks, Segment
from buildcfg.facts.libraries import driver_library

_MAX_WRITABLE_DATA = 1 << 20
# R_*_COPY, and the offset into static TLS. GNU ld sets no DF_STATIC_TLS on aarch64.
_RELOCATIONS = {structure.EM_X86_64: (5, 18), structure.EM_AARCH64: (1024, 1030)}


# A prefix has thousands of records, and most of them are alike in most fields.
_NOTHING: Mapping[str, Any] = {}
_NO_DEVICE_CODE = DeviceCode()
_shared: Callable[[Any], Any] = lru_cache(maxsize=1024, typed=True)(lambda value: value)


def read_linked(file: Blob, header: structure.Header, options: ReadOptions) -> Binary | None:
    """None for a file of separate debug information."""
    segments, sections = (
        structure.read_segments(file, header),
        structure.read_sections(file, header),
    )
    if any(s.type == structure.SHT_NOBITS and s.name in (b".text", b".dynamic") for s in sections):
        return None
    loads = [segment for segment in segments if segment.type == structure.PT_LOAD]
    if not loads:
        raise Corrupt("corrupt: it has no loadable segment")
    contents = {load: file.part(load.offset, load.file_size, "segment") for load in loads}
    dynamic = dyn.Dynamic(file, segments)
    refuse_damage(file, header, segments, sections, dynamic)
    is_program = _is_program(header, segments, dynamic)
    copy, tls_offset = _RELOCATIONS.get(header.machine, (-1, -1))
    copied = dynamic.relocated_symbols(copy) if is_program else []
    symbols = dynamic.symbols(sections, copied, options)
    exports = symbols.exports(dynamic.version_definitions())
    width_code = {
        name: dynamic.at_address(address).peek(0, min(size, 4096))
        for name in WIDTH_FUNCTIONS
        if (index := exports.index(name)) is not None
        for address, size in [symbols.extent(index)]
    }
    imports = dynamic.imports(symbols)
    cxx_abis = symbols.cxx_abis()
    del symbols
    soname = next(reversed(dynamic.texts(dyn.DT_SONAME)), None)
    # A real driver library holds tens of megabytes of strings, none of which says more than this.
    if driver_library(soname or "") and any(n.matching("ioctl") for n in imports.values()):
        marks = Marks(talks_to_kernel_driver=True)
    else:
        marks = read_marks(*_data_and_code(file, sections, contents), width_code, soname or "")
    stack_flags = [segment.flags for segment in segments if segment.type == structure.PT_GNU_STACK]
    tls = sum(
        structure.round_up(s.memory_size, s.align or 1)
        for s in segments
        if s.type == structure.PT_TLS
    )
    lost_device_code = not sections and (
        "cudart" in marks.embedded or any("cudart" in name for name in dynamic.texts(dyn.DT_NEEDED))
    )
    device_code = linked_device_code(file, sections, soname or "")
    code, cpu = Code(file, header, segments, sections, dynamic), None
    if options.cpu_level:
        from buildcfg.elf.cpu_level import read_cpu_code

        cpu = read_cpu_code(code, is_program, imports.values())
    return Binary(
        kind="program" if is_program else "library",
        machine=structure.machine_name(header.machine),
        size=file.size,
        soname=soname,
        interpreter=_interpreter(file, segments) if is_program else None,
        needed=_shared(tuple(map(sys.intern, dynamic.texts(dyn.DT_NEEDED)))),
        filters=dynamic.texts(dyn.DT_FILTER),
        auxiliaries=dynamic.texts(dyn.DT_AUXILIARY),
        is_loadable=not _is_marked_as_program(header, dynamic),
        binds_now=dynamic.binds_now(),
        # The loader ignores DT_RPATH where there is a DT_RUNPATH.
        rpath=() if dyn.DT_RUNPATH in dynamic else _shared(dynamic.folders(dyn.DT_RPATH)),
        runpath=_shared(dynamic.folders(dyn.DT_RUNPATH)),
        skips_default_folders=bool(dynamic.value(dyn.DT_FLAGS_1) & dyn.DF_1_NODEFLIB),
        imports={_shared(need): names for need, names in imports.items()},
        exports=exports,
        cxx_abis=_shared(cxx_abis),
        load_table=b"".join(SEGMENT.pack(*load) for load in loads),
        # Without the segment, x86-64 defaults to an executable stack and aarch64 does not.
        executable_stack=(
            bool(stack_flags[-1] & structure.PF_X)
            if stack_flags
            else header.machine == structure.EM_X86_64
        ),
        static_tls=tls if tls and dynamic.relocated_symbols(tls_offset) else 0,
        notes=dict(_notes(file, segments, sections)) or _NOTHING,
        marks=_shared(marks),
        device_code=_NO_DEVICE_CODE if device_code == _NO_DEVICE_CODE else device_code,
        cpu=cpu,
        flushes_to_zero=not is_program and flushes_to_zero(code),
        features=dict.fromkeys(_linker_features(file, sections, dynamic), ()) or _NOTHING,
        hidden_content="its section headers are stripped" if lost_device_code else "",
    )


def _is_marked_as_program(header: structure.Header, dynamic: dyn.Dynamic) -> bool:
    return header.type == structure.ET_EXEC or bool(dynamic.value(dyn.DT_FLAGS_1) & dyn.DF_1_PIE)


def _is_program(header: structure.Header, segments: list[Segment], dynamic: dyn.Dynamic) -> bool:
    if _is_marked_as_program(header, dynamic):
        return True
    # Old linkers set no PIE flag, and some libraries, libc among them, name an interpreter.
    return dyn.DT_DEBUG in dynamic and any(s.type == structure.PT_INTERP for s in segments)


def _interpreter(file: Blob, segments: list[Segment]) -> str | None:
    offsets = [segment.offset for segment in segments if segment.type == structure.PT_INTERP]
    return os.fsdecode(file.string(offsets[0])) if offsets else None


def _linker_features(
    file: Blob, sections: list[structure.Section], dynamic: dyn.Dynamic
) -> list[str]:
    compressed = (section for section in sections if section.flags & structure.SHF_COMPRESSED)
    features = {structure.compression_feature(file, each.offset, each.align) for each in compressed}
    if dyn.DT_RELR in dynamic:
        features.add("relr")
    return sorted(features)


def _data_and_code(
    file: Blob, sections: list[structure.Section], loads: dict[Segment, Blob]
) -> tuple[list[Blob], list[Blob]]:
    if not sections:
        return list(loads.values()), [loads[load] for load in loads if load.flags & structure.PF_X]
    return (
        [section.content(file) for section in sections if _holds_strings(section)],
        [section.content(file) for section in sections if section.name == b".text"],
    )


def _holds_strings(section: structure.Section) -> bool:
    if section.type != structure.SHT_PROGBITS:
        return False
    small_data = section.name == b".data" and section.size <= _MAX_WRITABLE_DATA
    return small_data or section.name.startswith((b".rodata", b".lrodata"))


def _notes(
    file: Blob, segments: list[Segment], sections: list[structure.Section]
) -> Iterator[tuple[str, str]]:
    for segment in segments:
        if segment.type == structure.PT_NOTE:
            content = file.read(segment.offset, segment.file_size, "note")
            for owner, text in structure.notes(content, segment.align):
                if owner == b"buildcfg":
                    key, _, value = text.rstrip(b"\0").decode("latin-1").partition("=")
                    yield key, value
    for section in sections:
        if section.name == b".note.cuda.fwd_compatibility":
            content = section.content(file).peek(0, 1 << 16)
            yield "compat", content[content.find(b"{") : content.rfind(b"}") + 1].decode("latin-1")
