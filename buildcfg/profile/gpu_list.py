"""GPUs as people list them: boards, capabilities, and the lists of CMake and PyTorch."""

import re

from buildcfg.errors import suggestion
from buildcfg.facts.gpus import gpus, sm_of_board
from buildcfg.profile.model import GpuTarget
from buildcfg.profile.values import items

_TARGET = r"(sm_?|compute_)?([0-9]{1,2})\.?([0-9])([af]?)(\+ptx|-real|-virtual)?"
# A profile may name a GPU that is newer than the tables, but 860 is 8.6 spelled another way.
_NEWEST_LIKELY_SM = 199


def gpu_targets(value: object) -> tuple[GpuTarget, ...]:
    targets, problems = set(), []
    for entry in items(value, r"[,;\n]"):
        # Spaces separate PyTorch's lists, but are also part of a name such as "RTX 4090".
        for word in [entry] if sm_of_board(entry) or entry[0].isalpha() else entry.split():
            try:
                targets.update(_targets(word))
            except ValueError as problem:
                problems.append(str(problem))
    if problems:
        raise ValueError(*problems)
    return tuple(sorted(targets))


def _targets(word: str) -> list[GpuTarget]:
    if sm := sm_of_board(word):
        return [GpuTarget(sm)]
    if match := re.fullmatch(_TARGET, word.lower()):
        sm = int(match[2] + match[3])
        if sm not in gpus() and not max(gpus()) < sm <= _NEWEST_LIKELY_SM:
            raise ValueError(f"no GPU has capability {word!r}; did you mean '{_meant(sm)}'?")
        unmarked = "" if match[1] or "." in word else "bare"
        code = {"+ptx": "both", "-real": "real", "-virtual": "virtual"}.get(match[5], unmarked)
        return [GpuTarget(sm, match[4], code)]
    parts = word.split()
    if len(parts) > 1 and all(sm_of_board(p) or re.fullmatch(_TARGET, p.lower()) for p in parts):
        return [target for part in parts for target in _targets(part)]
    raise ValueError(_why_unknown(word))


def _meant(sm: int) -> int:
    for scaled in (sm * 10, sm / 10):
        if scaled in gpus():
            return int(scaled)
    return min(gpus(), key=lambda known: abs(known - sm))


def _why_unknown(word: str) -> str:
    if word.lower() in ("native", "all", "all-major", "auto", "common"):
        return f"{word!r} depends on the build machine; list the GPUs, as in 70,80,H100"
    if generation := [str(g.sm) for g in gpus().values() if g.generation.lower() == word.lower()]:
        return f"{word!r} is several kinds of GPU; list those you have, from {','.join(generation)}"
    if re.fullmatch(r"[<>]=?.*|.*\d\+|[\w.]+\d(-|\.\.)(sm_)?[\d.]+", word):
        return f"{word!r} is a range; list each GPU, as in 70,80,H100"
    # A board with other digits is another GPU, however alike the names are.
    digits = re.findall(r"\d", word)
    boards = [b for gpu in gpus().values() for b in gpu.boards if re.findall(r"\d", b) == digits]
    hint = suggestion(word, boards)
    if hint.endswith("?"):
        return f"unknown GPU {word!r}; {hint} If it is another, give its compute capability"
    return f"unknown GPU {word!r}; give its compute capability, such as 8.6"
