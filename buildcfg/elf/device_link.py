"""The device code of a linked file, where relocatable code may lie beside the runnable."""

import struct
from dataclasses import replace

from buildcfg.elf.blob import Blob
from buildcfg.elf.device_code import DeviceCode, Unit
from buildcfg.elf.fatbin import DeviceCodeReader
from buildcfg.elf.structure import Section

# A record of .nvFatBinSegment: magic, version, the address of a unit, and one more pointer.
_WRAPPER = struct.Struct("<IIQ8x")
_DEVICE_LINKED = (0x466243B1, 2)


def linked_device_code(file: Blob, sections: list[Section]) -> DeviceCode:
    relocatable, runnable = DeviceCodeReader(), DeviceCodeReader()
    device_linked: list[int] = []
    for section in sections:
        if section.name == b"__nv_relfatbin":
            relocatable.read(section.content(file))
        elif section.name == b".nvFatBinSegment":
            whole = section.size - section.size % _WRAPPER.size
            records = _WRAPPER.iter_unpack(file.read(section.offset, whole, "device code table"))
            device_linked += [record[2] for record in records if record[:2] == _DEVICE_LINKED]
    parts = [set(unit.images) for unit in relocatable.result().units if unit.has_kernels]
    common = tuple(sorted(set.intersection(*parts))) if parts and device_linked else ()
    for section in sections:
        if section.name == b".nv_fatbin":
            offsets = (address - section.address for address in device_linked)
            runnable.read(section.content(file), dict.fromkeys(offsets, common))
    code = runnable.result()
    # A device link for other GPUs than the compile's, or none at all, takes in no kernel.
    built = {image.sm for part in parts for image in part}
    linked = {image.sm for unit in code.units for image in unit.images}
    if built and built.isdisjoint(linked) and not any(unit.has_kernels for unit in code.units):
        return replace(code, units={**code.units, Unit((), True, common): 1})
    return code
