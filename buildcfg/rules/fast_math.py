from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom

FLUSH_TO_ZERO = Kind(
    "flush-to-zero",
    "turns on flush-to-zero when it is loaded, which changes the results of all other code in "
    "the process",
)


def check(context: Context) -> Facts:
    for file in context.artifact.files:
        if file.binary.flushes_to_zero:
            yield FLUSH_TO_ZERO.warning(file)


RULE = Rule(
    id="fast-math",
    stages=BUILDING | RUNNING,
    harm=Harm.FAILS_IN_USE,
    summary="A shared library that turns on flush-to-zero for the whole process",
    explanation="Given -ffast-math, -Ofast or -funsafe-math-optimizations when it links, GCC "
    "before 13 adds a constructor that makes the CPU round subnormal numbers to zero. Older "
    "releases of Clang do the same. The setting stays for the thread that loaded the library and "
    "for each thread that it starts later, so other libraries silently compute other results. "
    "The rule looks for such a constructor on x86-64 and aarch64. A program may do as it likes.",
    builder_fix="Leave -ffast-math, -Ofast and -funsafe-math-optimizations off the link line; "
    "they may stay on the compile lines. Or link with GCC 13 or later.",
    user_fix="Use a newer release of the package, or run it in a process of its own.",
    check=check,
    reads_target=False,
    symptoms=(
        Symptom(
            r"The value of the smallest subnormal for .* type is zero",
            "A library that was loaded earlier has turned on flush-to-zero.",
            "The value of the smallest subnormal for <class 'numpy.float64'> type is zero.",
        ),
    ),
)
