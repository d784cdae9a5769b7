"""x86-64 instructions, through the disassembler. Importing it is slow, so do that late."""

from collections.abc import Iterable
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from iced_x86 import (
    CpuidFeature,
    Decoder,
    EncodingKind,
    FlowControl,
    Instruction,
    Mnemonic,
    Register,
)

from buildcfg.elf.code import Code
from buildcfg.elf.cpu_code import Use, Uses
from buildcfg.facts.cpus import FEATURES

_OUR_NAMES = {
    "CMPXCHG16B": "cx16",
    "LZCNT": "abm",
    "AVX512_IFMA": "avx512ifma",
    "AVX512_VBMI": "avx512vbmi",
}
_FEATURE_NAMES = {
    number: ours
    for name, number in vars(CpuidFeature).items()
    if (ours := _OUR_NAMES.get(name, name.lower())) in FEATURES
}
_VECTORS = range(Register.XMM0, Register.ZMM31 + 1)
ENDS_PATH = (
    FlowControl.RETURN,
    FlowControl.INDIRECT_BRANCH,
    FlowControl.UNCONDITIONAL_BRANCH,
    FlowControl.INTERRUPT,
    FlowControl.EXCEPTION,
)
_LONGEST = 15

_features_by_code: dict[int, tuple[str, ...]] = {}


def features_of(instruction: Instruction) -> tuple[str, ...]:
    """Those of FEATURES that it needs."""
    if (known := _features_by_code.get(instruction.code)) is not None:
        return known
    numbers = instruction.cpuid_features()
    features = [_FEATURE_NAMES[number] for number in numbers if number in _FEATURE_NAMES]
    if instruction.mnemonic == Mnemonic.TZCNT:
        # Compilers write it for every CPU: an older one runs it as bsf.
        features = []
    elif instruction.encoding == EncodingKind.EVEX:
        features = ["avx", "avx512f", *features]
    elif instruction.encoding == EncodingKind.VEX and _is_vector(instruction):
        features = ["avx", *features]
    return _features_by_code.setdefault(instruction.code, tuple(dict.fromkeys(features)))


def _is_vector(instruction: Instruction) -> bool:
    return instruction.op0_register in _VECTORS or instruction.op1_register in _VECTORS


def has_sse(instructions: Iterable[Instruction]) -> bool:
    """Whether a vector instruction has the old encoding, which a compiler drops once it has AVX."""
    return any(each.encoding == EncodingKind.LEGACY and _is_vector(each) for each in instructions)


def uses(instructions: Iterable[Instruction]) -> Uses:
    """An example of each feature that the instructions use."""
    found = {}
    for instruction in distinct(instructions):
        for feature in features_of(instruction):
            if feature not in found:
                found[feature] = Use(feature, f"{instruction:gs}", f"{instruction.ip:#x}")
    return found


def decode(content: bytes, address: int = 0) -> list[Instruction]:
    """Instructions in a row, up to the first bytes that are none."""
    # The code of an invalid instruction is 0.
    return list(takewhile(attrgetter("code"), Decoder(64, content, ip=address)))


def distinct(instructions: Iterable[Instruction]) -> Iterable[Instruction]:
    """One of each kind."""
    return {each.code: each for each in instructions}.values()


def instruction_over(code: Code, address: int) -> Instruction | None:
    """The instruction that holds the byte at an address. None if the bytes there look like data.

    A decoder that starts in the middle of an instruction is back in step within a few more.
    """
    section = next((each for each in code.ranges if address in each), range(0))
    around = code.function_around(address) or section
    start = max(section.start, around.start, address - 160)
    stop = min(section.stop, around.stop, address + 48)
    found = None
    for instruction in Decoder(64, code.read(start, stop - start + _LONGEST), ip=start):
        if instruction.next_ip > address - 96 and instruction.ip < stop:
            if instruction.is_invalid or instruction.is_privileged:
                return None
            if instruction.ip <= address < instruction.next_ip:
                found = instruction
            if found and instruction.flow_control in ENDS_PATH:
                break
    return found


def is_cpuid(instruction: Instruction | None) -> bool:
    return instruction is not None and instruction.mnemonic == Mnemonic.CPUID


class Function(NamedTuple):
    uses: Uses
    has_sse: bool
    has_cpuid: bool
    calls: list[int]


def function_at(code: Code, address: int) -> Function:
    """The start of a function, whichever way its branches go."""
    around = code.function_around(address)
    size = min(around.stop - address, 1024) if around else 256
    instructions = decode(code.read(address, size), address)
    targets = (
        each.near_branch_target for each in instructions if each.is_call_near or each.is_jmp_near
    )
    calls = [code.callee(target) for target in targets if not around or target not in around]
    kinds = distinct(instructions)
    return Function(uses(kinds), has_sse(kinds), any(map(is_cpuid, kinds)), calls)
