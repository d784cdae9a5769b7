"""The device code of a linked file, where relocatable code may lie beside the runnable."""

import struct
from dataclasses import replace

from buildcfg.elf.blob import Blob
from buildcfg.elf.device_code import DeviceCode, Unit
from buildcfg.elf.fatbin import DeviceCodeReader
from buildcfg.elf.structure import Section
from buildcfg.facts.gpus import gpus
from buildcfg.facts.libraries import is_nvidias_own

# A record of .nvFatBinSegment: magic, version, the address of a unit, and one more pointer.
_WRAPPER = struct.Struct("<IIQ8x")
_DEVICE_LINKED = (0x466243B1, 2)
_RELOCATION = struct.Struct("<Q8xQ")
_FEW_UNITS = 16


def linked_device_code(file: Blob, sections: list[Section], soname: str = "") -> DeviceCode:
    is_nvidias = is_nvidias_own(soname)
    relocatable, runnable = (DeviceCodeReader(False, has_one_toolkit=is_nvidias) for _ in range(2))
    device_linked: list[int] = []
    for section in sections:
        if section.name == b"__nv_relfatbin":
            relocatable.read(section.content(file))
        elif section.name == b".nvFatBinSegment":
            device_linked += _device_linked(file, section, sections)
    parts = [set(unit.images) for unit in relocatable.result().units if unit.has_kernels]
    common = tuple(sorted(set.intersection(*parts))) if parts and device_linked else ()
    for section in sections:
        if section.name == b".nv_fatbin":
            offsets = (address - section.address for address in device_linked)
            runnable.read(section.content(file), dict.fromkeys(offsets, common))
    if not is_nvidias:
        _read_names_that_may_matter(runnable)
    code = runnable.result()
    # A device link for other GPUs than the compile's, or none at all, takes in no kernel.
    built = {image.sm for part in parts for image in part}
    linked = {image.sm for unit in code.units for image in unit.images}
    if built and built.isdisjoint(linked) and not any(unit.has_kernels for unit in code.units):
        return replace(code, units={**code.units, Unit((), True, common): 1})
    return code


def _device_linked(file: Blob, table: Section, sections: list[Section]) -> list[int]:
    """The address of each unit that a device link made."""
    whole = table.size - table.size % _WRAPPER.size
    records = _WRAPPER.iter_unpack(file.read(table.offset, whole, "device code table"))
    addresses = {
        table.address + number * _WRAPPER.size + 8: record[2]
        for number, record in enumerate(records)
        if record[:2] == _DEVICE_LINKED
    }
    # lld leaves each pointer zero in the file, and has its value only in the relocation.
    for section in sections if not all(addresses.values()) else ():
        if section.name == b".rela.dyn":
            relocations = _RELOCATION.iter_unpack(
                file.read(section.offset, section.size, "relocations")
            )
            addresses |= {place: value for place, value in relocations if place in addresses}
    return list(addresses.values())


def _read_names_that_may_matter(reader: DeviceCodeReader) -> None:
    """They matter where an ordinary unit lacks a GPU that another serves, and a few cost little."""
    units = {unit: count for unit, count in reader.result().units.items() if unit.has_kernels}
    if sum(units.values()) > _FEW_UNITS:
        served = {u: {sm for sm in gpus() if any(i.suits(sm) for i in u.images)} for u in units}
        by_any = set().union(*served.values())
        if all(served[unit] == by_any or unit.has_special_targets for unit in units):
            return
        # Where the odd units are NVIDIA's, the many that are alike need no names.
        commonest = max(units, key=units.__getitem__)
        reader.read_names(except_for=commonest if units[commonest] > _FEW_UNITS else None)
        if any(unit.names == "nvidia" for unit in reader.result().units):
            return
    reader.read_names()
