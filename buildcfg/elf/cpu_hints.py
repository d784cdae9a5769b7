"""Signs of a newer CPU that take no disassembler to find: byte patterns, and the ISA note."""

import re
import struct
from collections.abc import Iterator

from buildcfg.elf import structure
from buildcfg.elf.cpu_code import CpuNeed
from buildcfg.facts.cpus import LEVELS, level_features

# Each starts with one fixed byte, which is what makes a search fast.
# This is SSE3 to SSE4, popcnt, lzcnt and movbe, told from older ones by the byte before any REX.
NEWER_SSE = re.compile(
    rb"(?s)\x0f[\x38\x3a\xb8\xbd\x12\x7c\x7d\xd0](?:(?<=\x66.[\x38\x3a\x7c\x7d\xd0])"
    rb"|(?<=\x66[\x40-\x4f].[\x38\x3a\x7c\x7d\xd0])|(?<=[\xf2\xf3]..)"
    rb"|(?<=[\xf2\xf3][\x40-\x4f]..)|(?<=\x38)[\xf0\xf1])"
)
COMMON_AVX = re.compile(
    rb"\xc5[\xf8-\xff][\x10\x11\x28\x29\x57-\x59\x5c\x5e\x6e\x6f\x77\x7e\x7f\xd6\xef]"
)
_BMI_OR_FMA = re.compile(rb"(?s)\xc4[\x42\x62\xc2\xe2].[\x98\x99\xa8\xa9\xb8\xb9\xf2\xf3\xf5-\xf7]")
_HINTS = (NEWER_SSE, COMMON_AVX, _BMI_OR_FMA)
# Any VEX or EVEX prefix. Most matches are parts of other instructions.
_RARER_HINTS = tuple(
    re.compile(pattern)
    for pattern in (
        rb"\xc4[\x01-\x03\x21-\x23\x41-\x43\x61-\x63\x81-\x83\xa1-\xa3\xc1-\xc3\xe1-\xe3]",
        rb"\xc5(?<![\x81\x83\x89\x01\xff]\xc5)",
        rb"\x62[\x61-\x63\x71-\x73\xa1-\xa3\xb1-\xb3\xd1-\xd3\xe1-\xe3\xf1-\xf3]",
    )
)
CPUID = re.compile(rb"\xa2(?<=\x0f\xa2)")
# Imports through which another library or the kernel can say what the CPU has.
ASKS_ABOUT_THE_CPU = (
    r"(?i:[^\0]*(?:cpu_?(?:id|info|feat|flag|cap|model|supp|has|detect|type|isa|arch)|hwcap|ia32cap"
    r"|(?:has|have|supports?)_?(?:avx|sse)|checkHardwareSupport|3hwy)[^\0]*)"
    r"|getauxval|_rtld_global_ro"
)

_GNU_PROPERTY_X86_ISA_1_NEEDED = 0xC0008002


def hints(content: bytes, thorough: bool = False) -> Iterator[int]:
    """The offsets of bytes that may be part of an instruction beyond the baseline."""
    for pattern in _HINTS + _RARER_HINTS if thorough else _HINTS:
        yield from (match.start() for match in pattern.finditer(content))


def noted_needs(notes: bytes, align: int) -> list[CpuNeed]:
    """The level that `-mneeded` or `-z x86-64-v3` wrote into a property note."""
    levels = 0
    for owner, content in structure.notes(notes, align):
        at = content.find(struct.pack("<II", _GNU_PROPERTY_X86_ISA_1_NEEDED, 4))
        if owner == b"GNU" and at % 8 == 0:
            levels |= int.from_bytes(content[at + 8 : at + 12], "little") & 0xF
    features = level_features(LEVELS[levels.bit_length() - 1]) if levels else ()
    return [CpuNeed(feature, "note") for feature in sorted(features)]
