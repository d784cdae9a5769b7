"""Following x86-64 code through its calls and branches."""

from collections import deque
from collections.abc import Iterable, Iterator

from iced_x86 import Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register

from buildcfg.elf.code import Code
from buildcfg.elf.cpu_code import Uses
from buildcfg.elf.x86 import ENDS_PATH, uses

_WIDE = range(Register.RAX, Register.R15 + 1)
_PICKS_BITS = (Mnemonic.AND, Mnemonic.ANDN, Mnemonic.SHR, Mnemonic.NOT, Mnemonic.CPUID)
_PADDING = (Mnemonic.NOP, Mnemonic.INT3, Mnemonic.ENDBR64)
_DEEPEST = 8
_MOST_BLOCKS = 5_000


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
                    break
            elif target:
                pending.append(code.callee(target))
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
        if instruction.flow_control in ENDS_PATH:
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


class Unavoidable:
    """The features that a function uses whichever way its branches go."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._blocks: dict[int, tuple[Uses, list[int]]] = {}
        self._functions: dict[int, Uses] = {}

    def __call__(self, function: int, depth: int = 0) -> Uses:
        if function not in self._functions and depth < _DEEPEST:
            # A function that calls itself adds nothing by that call.
            self._functions[function] = {}
            on_one_way = self._way_out(function, None, depth) or {}
            self._functions[function] = {
                feature: use
                for feature, use in on_one_way.items()
                if self._way_out(function, feature, depth) is None
            }
        return self._functions.get(function, {})

    def _way_out(self, function: int, avoided: str | None, depth: int) -> Uses | None:
        """The features on one way to the function's end. None if every way has the avoided one."""
        pending: list[tuple[int, Uses]] = [(function, {})]
        seen = {function}
        while pending:
            address, so_far = pending.pop()
            own, successors = self._block(address, depth)
            if avoided not in own:
                if not successors:
                    return own | so_far
                pending += [(each, own | so_far) for each in successors if each not in seen]
                seen.update(successors)
        return None

    def _block(self, address: int, depth: int) -> tuple[Uses, list[int]]:
        """The features up to the next branch, and where that may lead."""
        if address in self._blocks or len(self._blocks) >= _MOST_BLOCKS:
            return self._blocks.get(address, ({}, []))
        instructions, successors = [], []
        for instruction in _run_from(self._code, address):
            instructions.append(instruction)
            if instruction.flow_control == FlowControl.CONDITIONAL_BRANCH:
                successors = [instruction.near_branch_target, instruction.next_ip]
                break
            if instruction.flow_control == FlowControl.UNCONDITIONAL_BRANCH:
                successors = [self._code.callee(instruction.near_branch_target)]
        found = uses(instructions)
        for call in (each for each in instructions if each.is_call_near):
            found = self(self._code.callee(call.near_branch_target), depth + 1) | found
        return self._blocks.setdefault(address, (found, successors))


def sets_flush_to_zero(code: Code, constructor: int) -> bool:
    """Whether the last value that it writes to MXCSR has had a flush-to-zero bit put in."""
    has_bit = written = False
    for instruction in untested_path(code, [constructor], 500):
        if instruction.mnemonic == Mnemonic.OR and (value := _constant(instruction)):
            high_byte = instruction.op0_register in range(Register.AH, Register.BH + 1)
            has_bit |= bool((value << 8 if high_byte else value) & 0x8040)
        elif instruction.mnemonic == Mnemonic.MOV and (value := _constant(instruction)):
            # The bit by itself, or a whole new value that masks the exceptions as usual.
            has_bit |= value == 0x8000 or (value & ~0xE07F == 0x1F80 and bool(value & 0x8040))
        elif instruction.mnemonic in (Mnemonic.LDMXCSR, Mnemonic.VLDMXCSR):
            written, has_bit = has_bit, False
    return written


def _constant(instruction: Instruction) -> int:
    is_constant = OpKind.IMMEDIATE8 <= instruction.op1_kind <= OpKind.IMMEDIATE32TO64
    return instruction.immediate(1) if is_constant else 0
