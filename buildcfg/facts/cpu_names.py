"""The words by which projects name code that is built for one kind of CPU."""

import re

_INSTRUCTION_SETS = (
    r"avx(?:2|10|512|only|vnni)?[a-z]{0,4}\d{0,3}|noavx2?|s?sse\d{0,2}[a_.]?\d?|fma[34]?|xop|f16c"
    r"|bmi[12]?|adx|aesni|p?clmul|shani|gfni|popcnt|x86[-_]64[-_]v[1-4]|amx"
)
_PROCESSORS = (
    r"prescott|core2|penryn|dunnington|nehalem|westmere|sandybridge|ivybridge|haswell"
    r"|broadwell|skylakex?|skx|knl|cannonlake|cascadelake|icelake|cooperlake|alderlake"
    r"|sapphirerapids|opteron|barcelona|bobcat|bulldozer|piledriver|steamroller|excavator"
    r"|zen\d?|znver\d"
)
_WORD = f"(?:{_INSTRUCTION_SETS}|{_PROCESSORS})"
# These say too little alone: the baseline members of a family, and what follows another word.
_PLAIN = (
    r"(?:generic|baseline|default|portable|polyfill|fallback|compat|scalar|nosimd|x64"
    r"|spr|mic|vnni|vbmi2?|bf16|fp16|128|256|512)"
)

_IN_A_PATH = (
    r"glibc-hwcaps/[^/]+/",
    r"(?<=libmkl_)(?:def|cmpt|mc[23]?)(?=\.)|(?<=libmkl_vml_)(?:def|cmpt|mc[23]?)(?=\.)",
    # Intel's IPP: libippsl9.so and libippsk0.so.
    r"(?:mx|m7|n8|y8|e9|l9|n0|k0|k1|d1)(?=\.so)(?<=libipp[a-z]..)",
    r"(?:mx|m7|n8|y8|e9|l9|n0|k0|k1|d1)(?=\.so)(?<=libipp[a-z]{2}..)",
    rf"(?<![a-z0-9]){_WORD}(?![a-z0-9])",
)


def cpu_family(path: str) -> str:
    """The path without its CPU words. Files that share it are builds of one thing."""
    words = [*_IN_A_PATH, rf"(?<![a-z0-9]){_PLAIN}(?![a-z0-9])"]
    return re.sub(r"[-_./]", "", re.sub("|".join(words), "", path.lower()))


def is_named_for_a_cpu(path: str) -> bool:
    return bool(re.search("|".join(_IN_A_PATH), path.lower()))


def names_a_cpu(symbol: str) -> bool:
    """Whether a function's name says that it is the version for some CPUs."""
    return bool(re.search(rf"(?i)avx|sse\d|^_ZGV|(?<![a-z]){_WORD}(?![a-z])", symbol))
