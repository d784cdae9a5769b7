"""Which CPU a linked x86-64 file needs.

Counting instructions does not tell: a file that dispatches is full of AVX-512 that runs only
after a test. What tells is the code that always runs. Patterns over the bytes clear most files,
and only the rest are disassembled.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from buildcfg.elf import structure
from buildcfg.elf.code import Code
from buildcfg.elf.cpu_code import CpuCode
from buildcfg.elf.cpu_hints import hints, noted_needs
from buildcfg.elf.symbols import Names

_WINDOW = 2048
_FEWEST_WINDOWS = 24
_SMALL = 8192
_MOST_HINTS = 2000


def read_cpu_code(code: Code, is_program: bool, imports: Iterable[Names]) -> CpuCode | None:
    """None for any machine but x86-64."""
    if code.machine != structure.EM_X86_64:
        return None
    noted = [
        need
        for segment in code.segments
        if segment.type == structure.PT_NOTE
        for need in noted_needs(code.read(segment.address, segment.file_size), segment.align)
    ]
    entries = [code.main()] if is_program else code.module_initializers()
    exports = {} if entries else code.exported_functions(48)
    found = CpuCode()
    for place in _hinted_places(code, [*entries, *code.constructors, *exports.values()]):
        from buildcfg.elf import cpu_scan, dispatch

        if seen := cpu_scan.features_at(code, [place]):
            found = dispatch.judge(code, entries, exports, imports, seen)
            break
    needs = {need.feature: need for need in (*found.needs, *noted)}
    unsure = tuple(use for use in found.unsure if use.feature not in needs)
    return CpuCode(tuple(needs[feature] for feature in sorted(needs)), unsure)


def _hinted_places(code: Code, roots: list[int]) -> Iterator[int]:
    """Looks at the start of each root, and at all of a small file or a sample of a large one."""
    size = sum(map(len, code.ranges))
    stride = max(_WINDOW, min(size // _FEWEST_WINDOWS, 64 * _WINDOW))
    pieces = dict.fromkeys(roots, 512) | {
        address: min(_WINDOW + 8, each.stop - address)
        for each in code.ranges
        for address in each[::stride]
    }
    contents = [code.read(address, length) for address, length in pieces.items()]
    addresses, starts = list(pieces), list(accumulate(map(len, contents), initial=0))
    # One search of them all is much quicker than one for each.
    for offset in islice(hints(b"".join(contents), thorough=size <= _SMALL), _MOST_HINTS):
        index = bisect_right(starts, offset) - 1
        yield addresses[index] + offset - starts[index]
