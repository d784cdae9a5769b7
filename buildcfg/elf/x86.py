"""x86-64 instructions, through the disassembler. Importing it is slow, so do that late."""

from collections import deque
from collections.abc import Iterable, Iterator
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
    OpKind,
    Register,
)

from buildcfg.elf.code import Code
from buildcfg.elf.cpu_code import Use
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
_WIDE = range(Register.RAX, Register.R15 + 1)
_LEAVES = (FlowControl.RETURN, FlowControl.INDIRECT_BRANCH, FlowControl.INTERRUPT)
_ENDS_PATH = (*_LEAVES, FlowControl.EXCEPTION, FlowControl.UNCONDITIONAL_BRANCH)
_PICKS_BITS = (Mnemonic.AND, Mnemonic.ANDN, Mnemonic.SHR, Mnemonic.NOT, Mnemonic.CPUID)
_PADDING = (Mnemonic.NOP, Mnemonic.INT3, Mnemonic.ENDBR64)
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


def uses(instructions: Iterable[Instruction]) -> dict[str, Use]:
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
            if found and instruction.flow_control in _ENDS_PATH:
                break
    return found


def is_cpuid(instruction: Instruction | None) -> bool:
    return instruction is not None and instruction.mnemonic == Mnemonic.CPUID


class Function(NamedTuple):
    uses: dict[str, Use]
    has_sse: bool
    calls: list[int]


def function_at(code: Code, address: int) -> Function:
    """The start of a function, whichever way its branches go."""
    around = code.function_around(address)
    size = min(around.stop - address, 2048) if around else 256
    instructions = decode(code.read(address, size), address)
    targets = (
        each.near_branch_target for each in instructions if each.is_call_near or each.is_jmp_near
    )
    calls = [target for target in targets if not around or target not in around]
    kinds = distinct(instructions)
    return Function(uses(kinds), has_sse(kinds), calls)


def untested_path(code: Code, roots: Iterable[int], most: int) -> Iterator[Instruction]:
    """The instructions that run from the roots on, short of any branch that may test the CPU."""
    pending, seen = deque(roots), set[int]()
    while pending and len(seen) < most:
        block: list[Instruction] = []
        for instruction in _run_from(code, pending.popleft()):
            if instruction.ip in seen or len(seen) >= most:
                break
            seen.add(instruction.ip)
            yield instruction
            flow, target = instruction.flow_control, instruction.near_branch_target
            if flow == FlowControl.CONDITIONAL_BRANCH:
                if _compares_pointers(block):
                    pending.append(target)
                elif target not in seen or target > instruction.ip:
                    if _only_skips(code, instruction):
                        pending.appendleft(target)
                    break
            elif target:
                pending.append(target)
            block.append(instruction)


def _run_from(code: Code, address: int) -> Iterator[Instruction]:
    """Instructions in a row, to a jump, a return or the end of the function."""
    around = code.function_around(address)
    size = min(around.stop - address, 1 << 14) if around else 1 << 14
    after_call = False
    for instruction in Decoder(64, code.read(address, size), ip=address):
        # What follows a call that does not return is another function.
        ended = instruction.mnemonic in _PADDING or (not around and instruction.ip % 16 == 0)
        if instruction.is_invalid or (after_call and ended):
            return
        yield instruction
        if instruction.flow_control in _ENDS_PATH:
            return
        after_call = instruction.is_call_near or instruction.is_call_near_indirect


def _compares_pointers(block: list[Instruction]) -> bool:
    """Whether a branch after these instructions turns on a pointer or a size.

    What a CPU has is kept in a narrower value, in bits or in a variable of the file.
    """
    recent = block[-6:]
    if any(each.mnemonic in _PICKS_BITS or _loads_variable(each) for each in recent):
        return False
    last = next((each for each in reversed(recent) if each.rflags_modified), None)
    if last is None or last.op0_register not in _WIDE:
        return False
    same = last.mnemonic == Mnemonic.TEST and last.op0_register == last.op1_register
    return same or (last.mnemonic == Mnemonic.CMP and last.op1_register in _WIDE)


def _loads_variable(instruction: Instruction) -> bool:
    loads = instruction.mnemonic != Mnemonic.LEA and instruction.op1_kind == OpKind.MEMORY
    return loads and instruction.is_ip_rel_memory_operand


def _only_skips(code: Code, branch: Instruction) -> bool:
    """Whether the branch's target is reached whichever way it goes."""
    size = branch.near_branch_target - branch.next_ip
    if not 0 < size <= 256:
        return False
    skipped = decode(code.read(branch.next_ip, size), branch.next_ip)
    flows_on = (FlowControl.NEXT, FlowControl.CALL, FlowControl.INDIRECT_CALL)
    return all(each.flow_control in flows_on for each in skipped)


def sets_flush_to_zero(code: Code, constructor: int) -> bool:
    """Whether the last value that it writes to MXCSR has had a flush-to-zero bit put in."""
    has_bit = written = False
    for instruction in untested_path(code, [constructor], 500):
        if instruction.mnemonic == Mnemonic.OR and (value := _constant(instruction)):
            high_byte = instruction.op0_register in range(Register.AH, Register.BH + 1)
            has_bit |= bool((value << 8 if high_byte else value) & 0x8040)
        elif instruction.mnemonic == Mnemonic.MOV and (value := _constant(instruction)):
            # A whole new value, which masks the exceptions as usual.
            has_bit |= value & ~0xE07F == 0x1F80 and bool(value & 0x8040)
        elif instruction.mnemonic in (Mnemonic.LDMXCSR, Mnemonic.VLDMXCSR):
            written, has_bit = has_bit, False
    return written


def _constant(instruction: Instruction) -> int:
    is_constant = OpKind.IMMEDIATE8 <= instruction.op1_kind <= OpKind.IMMEDIATE32TO64
    return instruction.immediate(1) if is_constant else 0
