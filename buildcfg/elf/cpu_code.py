"""What a file's machine code asks of the CPU."""

from typing import Literal, NamedTuple

Evidence = Literal["note", "start-up", "throughout", "untested"]
"""How a need is known.

- `note`: the file's ISA property note names a level, which glibc enforces.
- `start-up`: a constructor, `main` or `PyInit_*` gets to the instruction with no test on the way.
- `throughout`: the file's ordinary code is compiled for AVX.
- `untested`: the file holds the instruction, and nothing in it can ask which CPU it runs on.
"""


class Use(NamedTuple):
    """One instruction that needs a feature."""

    feature: str
    instruction: str
    place: str
    """An address, or a member of an archive."""


Uses = dict[str, Use]
"""An example for each feature."""


class CpuNeed(NamedTuple):
    feature: str
    evidence: Evidence
    example: Use | None = None


class CpuCode(NamedTuple):
    """Features are those of facts/cpus.py. Code that runs only after a test is left out."""

    needs: tuple[CpuNeed, ...] = ()
    unsure: tuple[Use, ...] = ()
    """Features that it uses, where the file does not show whether that code always runs."""
