"""Device code containers. NVIDIA publishes no layout; the tests hold this one against cuobjdump."""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from buildcfg.elf import payload
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.device_code import DeviceCode, Image, Unit
from buildcfg.elf.structure import round_up
from buildcfg.facts.libraries import NVIDIA_KERNEL
from buildcfg.facts.tables import Version
from buildcfg.facts.toolkits import toolkits

_CONTAINER = struct.Struct("<4s2xHQ")
MAGIC = b"\x50\xed\x55\xba"
_ENTRY = struct.Struct("<H2xIQIIHHIIIQ8xQ")
_KINDS: dict[int, Literal["sass", "ptx", "lto"]] = {1: "ptx", 2: "sass", 8: "lto"}
_GROUP = 0x100
_LZ4, _ZSTD, _ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x2000, 0x8000, 0x100000, 0x200000

# An image larger than this, unpacked, is taken to hold a kernel without a look inside.
_MAX_WITHOUT_KERNELS = 8 << 10


class _Entry(NamedTuple):
    kind: int
    header_size: int
    stored_size: int
    packed_size: int
    options_at: int
    minor: int
    major: int
    sm: int
    name_at: int
    name_size: int
    flags: int
    unpacked_size: int


class DeviceCodeReader:
    """Sums up the device code in any number of sections."""

    def __init__(self, names_at_once: bool = True, has_one_toolkit: bool = False) -> None:
        """Kernel names are slow to read. Without `names_at_once`, they wait for `read_names`."""
        self._names_at_once, self._has_one_toolkit = names_at_once, has_one_toolkit
        self._unnamed: dict[Unit, list[payload.Payload | None]] = defaultdict(list)
        self._kernels: dict[Unit, set[str]] = defaultdict(set)
        self._units: Counter[Unit] = Counter()
        self._sizes: Counter[tuple[str, str]] = Counter()
        self._toolkits: set[Version] = set()
        self._kinds_seen: set[object] = set()

    def read(
        self, section: Blob, relinkable: Mapping[int, tuple[Image, ...]] | None = None
    ) -> None:
        """`relinkable` is for the device-linked units, by their offset in the section."""
        at = 0
        while at < section.size:
            head = section.peek(at, 4096)
            if padding := len(head) - len(head.lstrip(b"\0")):
                at += padding
                continue
            magic, header_size, size = _CONTAINER.unpack_from(head)
            if magic != MAGIC or header_size < _CONTAINER.size:
                raise Corrupt(f"corrupt device code at byte {at} of its section")
            container = section.part(at + header_size, size, "device code")
            self._read_unit(container, relinkable.get(at, ()) if relinkable else ())
            at += header_size + size
        if self._names_at_once:
            self.read_names()

    def read_image(self, image: Image, sample: payload.Payload) -> None:
        """A cubin or PTX that is a file of its own."""
        self._sizes[image.kind, image.target] += sample.size
        self._add_unit([image], {image.kind: sample}, ())
        self.read_names()

    def read_names(self, except_for: Unit | None = None) -> None:
        for unit in [unit for unit in self._unnamed if unit != except_for]:
            for sample in self._unnamed.pop(unit):
                names = sample.kernels() if sample else None
                if names is None:
                    named = unit._replace(names="unreadable")
                elif re.search(NVIDIA_KERNEL, "\n".join(names), re.MULTILINE):
                    named = unit._replace(names="nvidia")
                else:
                    named = unit._replace(names="read", has_kernels=bool(names))
                    self._kernels[named] |= names
                self._units[unit] -= 1
                self._units[named] += 1

    def merge(self, other: "DeviceCodeReader") -> None:
        self._units += other._units
        self._sizes += other._sizes
        self._toolkits |= other._toolkits
        for unit, names in other._kernels.items():
            self._kernels[unit] |= names

    def result(self) -> DeviceCode:
        kernels = {unit: frozenset(names) for unit, names in self._kernels.items()}
        return DeviceCode(dict(+self._units), dict(self._sizes), frozenset(self._toolkits), kernels)

    def _read_unit(self, container: Blob, relinkable: tuple[Image, ...]) -> None:
        images: list[Image] = []
        samples: dict[str, payload.Payload] = {}
        for at, entry in _entries(container):
            if entry.kind == _GROUP:
                members = list(_members(container.part(at, entry.header_size, "group"), entry))
                total = sum(member.stored_size for member in members) or 1
                for member in members:
                    images.append(image := _image_of(member, entry.flags, grouped=True))
                    share = entry.stored_size * member.stored_size // total
                    self._sizes[image.kind, image.target] += share
                continue
            images.append(image := _image_of(entry, entry.flags))
            self._sizes[image.kind, image.target] += entry.stored_size
            if image.kind not in samples:
                size = entry.packed_size or entry.stored_size
                stored = container.part(at + entry.header_size, size, "device code image")
                unpacked_size = entry.unpacked_size if image.compression else size
                samples[image.kind] = payload.Payload(stored, image.compression, unpacked_size)
        if images:
            self._add_unit(images, samples, relinkable)

    def _add_unit(
        self,
        images: list[Image],
        samples: Mapping[str, payload.Payload],
        relinkable: tuple[Image, ...],
    ) -> None:
        sample = samples.get("sass") or samples.get("ptx")
        has_kernels = not sample or sample.size > _MAX_WITHOUT_KERNELS or sample.has_kernels()
        unit = Unit(tuple(sorted(set(images))), has_kernels, relinkable)
        # A cubin's header differs between toolkits, or from 13.0 on at least from the older ones.
        cubin = samples.get("sass")
        kind = (unit, cubin and not self._has_one_toolkit and cubin.header())
        if kind not in self._kinds_seen:
            self._kinds_seen.add(kind)
            self._toolkits.update(_toolkit(unit, cubin))
        self._units[unit] += 1
        if has_kernels:
            self._unnamed[unit].append(sample)


def _entries(container: Blob) -> Iterator[tuple[int, _Entry]]:
    at = 0
    while at < container.size:
        entry = _Entry._make(_ENTRY.unpack(container.read(at, _ENTRY.size, "device code entry")))
        after = at + entry.header_size + entry.stored_size
        if entry.header_size < _ENTRY.size or after > container.size:
            raise Corrupt("corrupt device code: an image does not fit its container")
        yield at, entry
        at = after


def _members(group: Blob, entry: _Entry) -> Iterator[_Entry]:
    """The images that `--concat` compressed together; their headers stay readable."""
    count = int.from_bytes(group.read(entry.options_at, 4, "group table"), "little")
    at = entry.options_at + 8
    for _ in range(count):
        member = _Entry._make(_ENTRY.unpack(group.read(at, _ENTRY.size, "group member")))
        ends = [_ENTRY.size, member.name_at + member.name_size + 1]
        if member.options_at:
            options = struct.unpack("<II", group.read(at + member.options_at, 8, "group member"))
            ends += [member.options_at + 8, sum(options) + 1]
        yield member
        at += round_up(max(ends), 8)


def _image_of(entry: _Entry, packing: int, grouped: bool = False) -> Image:
    flags = entry.flags & (_ARCH_SPECIFIC | _FAMILY_SPECIFIC) | packing & (_LZ4 | _ZSTD)
    return _image(entry.kind, entry.sm, flags, (entry.major, entry.minor), grouped)


@lru_cache(maxsize=1024)
def _image(kind_number: int, sm: int, flags: int, version: Version, grouped: bool) -> Image:
    kind = _KINDS.get(kind_number) or "unknown"
    suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
    return Image(
        kind,
        sm,
        suffix if sm >= 90 else "",
        version if kind == "ptx" else (),
        "zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else "",
        grouped,
    )


def _toolkit(unit: Unit, cubin: payload.Payload | None) -> list[Version]:
    """The toolkit that built a unit: from a cubin, or else the first one to write its PTX."""
    if cubin and (version := cubin.toolkit()):
        return [version]
    isa = max(image.isa for image in unit.images)
    return [toolkit.version for toolkit in toolkits() if toolkit.ptx == isa][:1]
