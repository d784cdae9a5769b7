"""CPUs by level and by name, the instruction sets that they have, and their compiler flags.

The levels are those of the x86-64 psABI. Other names come from archspec, which Spack uses.
Features are spelled as in /proc/cpuinfo, except that its `pni` is `sse3`.
"""

from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from buildcfg.errors import suggestion
from buildcfg.facts.tables import parse_version

# What each level adds to the one before it: each feature, with its compiler flag.
_ADDED = {
    "x86-64": {},
    "x86-64-v2": {
        "cx16": "-mcx16",
        "lahf_lm": "-msahf",
        "popcnt": "-mpopcnt",
        "sse3": "-msse3",
        "ssse3": "-mssse3",
        "sse4_1": "-msse4.1",
        "sse4_2": "-msse4.2",
    },
    "x86-64-v3": {
        "avx": "-mavx",
        "avx2": "-mavx2",
        "bmi1": "-mbmi",
        "bmi2": "-mbmi2",
        "f16c": "-mf16c",
        "fma": "-mfma",
        "abm": "-mlzcnt",
        "movbe": "-mmovbe",
    },
    "x86-64-v4": {
        "avx512f": "-mavx512f",
        "avx512bw": "-mavx512bw",
        "avx512cd": "-mavx512cd",
        "avx512dq": "-mavx512dq",
        "avx512vl": "-mavx512vl",
    },
}
LEVELS = tuple(_ADDED)

# No level has these, but a compiler uses them unasked once -march names a CPU that has them.
_BEYOND_LEVELS = (
    "avx512vbmi avx512_vbmi2 avx512_vnni avx512_vpopcntdq avx512_bitalg avx512ifma gfni "
    "avx512er sse4a fma4 xop tbm"
)
FEATURES = frozenset(_BEYOND_LEVELS.split()).union(*_ADDED.values())

NEAR_BASELINE = frozenset(["sse3", "cx16"])
"""Only the earliest x86-64 CPUs lack these. qemu's default has them, and conda-forge uses them."""


class Cpu(NamedTuple):
    name: str
    arch: Literal["x86_64", "aarch64"]
    features: frozenset[str] = frozenset()
    """Those of FEATURES that it has. Empty on aarch64, where code is not checked."""

    @property
    def level(self) -> str | None:
        """The highest level that it meets; None on aarch64."""
        met = [level for level in LEVELS if level_features(level) <= self.features]
        return met[-1] if self.arch == "x86_64" else None

    def __str__(self) -> str:
        return self.name


def _up_to(level: str) -> dict[str, str]:
    included = LEVELS[: LEVELS.index(level) + 1]
    return {feature: flag for each in included for feature, flag in _ADDED[each].items()}


@cache
def level_features(level: str) -> frozenset[str]:
    return frozenset(_up_to(level))


def level_with(features: Iterable[str]) -> str:
    """The lowest level that has all those of the features that any level has."""
    wanted = level_features(LEVELS[-1]).intersection(features)
    return next(level for level in LEVELS if wanted <= level_features(level))


def newest_first(features: Iterable[str]) -> list[str]:
    """Those beyond the levels, then those of each level downwards."""
    order = _BEYOND_LEVELS.split() + [each for level in reversed(LEVELS) for each in _ADDED[level]]
    return sorted(set(features), key=order.index)


def find_cpu(text: str) -> Cpu:
    """A level, or a name as Spack or GCC spells it. Raises ValueError with the spelling to use."""
    name = text.strip().lower()
    if (level := name.replace("_", "-").removesuffix("-v1")) in LEVELS:
        return Cpu(level, "x86_64", level_features(level))
    if name in ("native", "host"):
        raise ValueError(
            f"{text!r} is whatever machine runs the build; name the oldest CPU to run on, "
            "such as x86-64-v3"
        )
    if name in ("v2", "v3", "v4"):
        raise ValueError(f"{text!r} is not a CPU; write x86-64-{name}")
    if cpu := _named_cpus().get(_plain(name)):
        return cpu
    names = [*LEVELS, *(cpu.name for cpu in _named_cpus().values())]
    raise ValueError(f"{text!r} is not a CPU level or a name of Spack's; {suggestion(name, names)}")


def _plain(name: str) -> str:
    return name.replace("-", "").replace("_", "")


@cache
def _named_cpus() -> dict[str, Cpu]:
    from archspec.cpu import TARGETS

    cpus = {}
    for name, target in TARGETS.items():
        if target.family.name == "aarch64":
            cpus[_plain(name)] = Cpu(name, "aarch64")
        elif target.family.name == "x86_64" and not name.startswith("x86_64"):
            features = {each for cpu in (target, *target.ancestors) for each in cpu.features}
            # Older releases of archspec leave some of a level's features out.
            features |= level_features(target.generic.name.replace("_", "-"))
            cpus[_plain(name)] = Cpu(name, "x86_64", FEATURES.intersection(features))
            # GCC's own name is in its newest entry. Older ones borrow that of an older CPU.
            newest = [entry for entry in target.compilers["gcc"] if entry["versions"].endswith(":")]
            cpus.setdefault(_plain(newest[-1].get("name", name)), cpus[_plain(name)])
    return cpus | {"armv8a": cpus["aarch64"], "armv9a": cpus["armv9.0a"]}


def cpu_with_flags(flags: Iterable[str]) -> Cpu:
    """An x86-64 CPU, from the words of the `flags` line of /proc/cpuinfo. Its name is its level."""
    features = FEATURES.intersection("sse3" if flag == "pni" else flag for flag in flags)
    cpu = Cpu("", "x86_64", features)
    return cpu._replace(name=cpu.level or LEVELS[0])


def as_named(cpu: Cpu) -> Cpu:
    """What a profile can say of a machine's CPU. No level has AVX without AVX2."""
    return find_cpu("sandybridge" if cpu.name == LEVELS[1] and "avx" in cpu.features else cpu.name)


def compiler_flags(cpu: Cpu) -> list[str]:
    """Ways to tell GCC or Clang to build for the CPU, best first. Use the first that it accepts.

    Each is one or more flags, joined by spaces. The later ones are for older compilers.
    """
    if cpu.name in LEVELS:
        # GCC before 11 and Clang before 12 know no levels.
        spelled_out = " ".join(["-march=x86-64", *_up_to(cpu.name).values()])
        return list(dict.fromkeys([f"-march={cpu.name}", spelled_out]))
    from archspec.cpu import TARGETS

    entries = sorted(
        TARGETS[cpu.name].compilers["gcc"],
        key=lambda entry: parse_version(entry["versions"].partition(":")[0] or "0"),
        reverse=True,
    )
    ways = [entry["flags"].format(name=entry.get("name", cpu.name)) for entry in entries]
    oldest = compiler_flags(find_cpu(cpu.level)) if cpu.level else ["-march=armv8-a"]
    return list(dict.fromkeys([*ways, *oldest]))


def flags_beyond(cpu: Cpu) -> list[str]:
    """The flags, such as -mavx2, that each turn on a feature of a level that the CPU lacks."""
    flags = _up_to(LEVELS[-1]) if cpu.arch == "x86_64" else {}
    return [flag for feature, flag in flags.items() if feature not in cpu.features]


def march_values_within(cpu: Cpu) -> list[str]:
    """The x86-64 values of -march whose code is known to run on the CPU."""
    if cpu.level is None:
        return []
    others = [other for other in _named_cpus().values() if other.arch == "x86_64"]
    # A CPU with features beyond the levels may also have some that are not listed here.
    within = [other for other in others if other.features <= level_features(cpu.level)]
    values = (compiler_flags(each)[0].split()[0].removeprefix("-march=") for each in (*within, cpu))
    return list(dict.fromkeys([*LEVELS[: LEVELS.index(cpu.level) + 1], *values]))
