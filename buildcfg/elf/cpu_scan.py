"""Searches of a whole file for instructions: patterns find them, and the disassembler confirms."""

from collections.abc import Iterable, Iterator
from itertools import chain

from buildcfg.elf import structure, x86
from buildcfg.elf.blob import CHUNK
from buildcfg.elf.code import Code, spread
from buildcfg.elf.cpu_code import Uses
from buildcfg.elf.cpu_hints import ASKS_ABOUT_THE_CPU, COMMON_AVX, CPUID, NEWER_SSE, hints
from buildcfg.elf.symbols import Names


def features_at(code: Code, places: Iterable[int]) -> Uses:
    return x86.uses(filter(None, (x86.instruction_over(code, place) for place in places)))


def widespread_sse(code: Code) -> Uses:
    """The features of x86-64-v2, if they stand in most of the file, away from any AVX."""
    parts, places = _parts(code), []
    for done, part in enumerate(parts):
        content = code.read(part.start, min(len(part), CHUNK // 32))
        if (match := NEWER_SSE.search(content)) and len(COMMON_AVX.findall(content)) < 3:
            places.append(part.start + match.start())
        if done - len(places) > 0.4 * len(parts):
            return {}
    return features_at(code, places) if len(places) >= 8 else {}


def merged(parts: Iterable[Uses]) -> Uses:
    return {feature: use for part in parts for feature, use in part.items()}


def _parts(code: Code) -> list[range]:
    """The code in about 32 equal parts."""
    size = max(4096, sum(map(len, code.ranges)) // 32 + 1)
    return [each[at : at + size] for each in code.ranges for at in range(0, len(each), size)]


def features_by_part(code: Code, most: int) -> Iterator[Uses]:
    """Looks at the first `most` bytes of each part."""
    for part in _parts(code):
        content = code.read(part.start, min(len(part), most) + 8)
        # Hints are sampled by their first bytes, which keeps the rare kinds.
        kinds: dict[bytes, list[int]] = {}
        for at in hints(content, thorough=True):
            kinds.setdefault(content[at : at + 2], []).append(part.start + at)
        samples = (spread(places, 12) for places in kinds.values())
        yield features_at(code, chain.from_iterable(samples))


def _chunks(code: Code, ranges: Iterable[range]) -> Iterator[tuple[int, bytes]]:
    for addresses in ranges:
        for address in addresses[::CHUNK]:
            yield address, code.read(address, min(CHUNK, addresses.stop - address) + 8)


def asks_about_the_cpu(code: Code, imports: Iterable[Names]) -> bool:
    """Whether the file has any way to learn which CPU it runs on."""
    if any(names.matching(ASKS_ABOUT_THE_CPU) for names in imports):
        return True
    for address, content in _chunks(code, code.ranges):
        found = spread([match.start() for match in CPUID.finditer(content)], 200)
        if any(x86.is_cpuid(x86.instruction_over(code, address + at)) for at in found):
            return True
    loads = (s for s in code.segments if s.type == structure.PT_LOAD)
    loaded = [range(load.address, load.address + load.file_size) for load in loads]
    return any(b"/proc/cpuinfo" in content for _, content in _chunks(code, loaded))
