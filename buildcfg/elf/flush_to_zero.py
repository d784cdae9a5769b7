"""Whether loading a library makes the process round denormal numbers to zero.

Every library is asked, so patterns settle the usual cases without the disassembler.
"""

import re
from functools import cache

from buildcfg.elf import structure
from buildcfg.elf.code import Code

_START = 192
_WRITES_MXCSR = re.compile(rb"\xae(?:(?<=\x0f\xae)|(?<=\xc5\xf8\xae))[\x10-\x17\x50-\x57\x90-\x97]")
_CALL_OR_JUMP = re.compile(rb"(?s)[\xe8\xe9](?=(...[\x00\xff]))")
# GCC's crtfastmath.o: stmxcsr; or $0x8040; ldmxcsr; ret.
_CRTFASTMATH = re.compile(
    rb"(?s)(?:\xf3\x0f\x1e\xfa)?\x0f\xae\x5c\x24.{1,8}\x40\x80\0\0.{0,4}\x0f\xae\x54\x24.\xc3"
)
# On aarch64, bit 24 by `mov` or `orr`, then `msr fpcr` before any `ret`.
_SETS_FPCR = re.compile(
    rb"(?s)(?:(?!\xc0\x03\x5f\xd6)....){0,16}?"
    rb"(?:[\x00-\x1f]\x20\xa0[\x52\xd2]|.[\x00-\x03](?:\x08\x32|\x68\xb2))"
    rb"(?:(?!\xc0\x03\x5f\xd6)....){0,8}?[\x00-\x1f]\x44\x1b\xd5"
)


def flushes_to_zero(code: Code) -> bool:
    if code.machine == structure.EM_AARCH64:
        return any(_SETS_FPCR.match(code.read(each, _START)) for each in code.constructors)
    if code.machine != structure.EM_X86_64:
        return False
    # Thousands of constructors may call one function.
    may_write = cache(lambda at: _WRITES_MXCSR.search(code.read(code.callee(at), _START)))
    for constructor in code.constructors:
        start = code.read(constructor, _START)
        if _CRTFASTMATH.match(start):
            return True
        called = (
            constructor + match.end(1) + int.from_bytes(match[1], "little", signed=True)
            for match in _CALL_OR_JUMP.finditer(start, 0, 32)
        )
        if _WRITES_MXCSR.search(start) or any(map(may_write, called)):
            from buildcfg.elf import x86_paths

            if x86_paths.sets_flush_to_zero(code, constructor):
                return True
    return False
