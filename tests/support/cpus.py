"""Small programs for each way to use a newer CPU, and qemu as the judge of where they run."""

import resource
import subprocess

from support.elves import compile_to
from support.parts import program

# qemu's models of each level. It has no AVX-512.
MODELS = {"x86-64": "qemu64", "x86-64-v2": "Nehalem", "x86-64-v3": "Haswell"}

# Each level's compiler finds something of its own to use here.
BODY = """{
    long total = 0;
    for (int i = 0; i < 256; i++) values[i] = values[i] * 3 + (i > n ? i : n);
    for (int i = 0; i < 256; i++) total += __builtin_popcountl(wide[i] *= values[i]);
    return (int)(total * 0.5 * n);
}"""
_DATA = "int values[256]; long wide[256];\n"
_FAST = '__attribute__((noinline, target("arch=skylake-avx512"))) '
_PLAIN = f"{_DATA}__attribute__((noinline)) static int plain(int n) {BODY}\n"
_VERSIONS = f"{_PLAIN}{_FAST} static int fast(int n) {BODY}\n"
_HAS = '(__builtin_cpu_init(), __builtin_cpu_supports("avx512vl"))'

ORDINARY = f"{_DATA}int work(int n) {BODY}\n"
DISPATCHING = {
    "branch": f"{_VERSIONS}int work(int n) {{ return {_HAS} ? fast(n) : plain(n); }}",
    "pointer": f"""{_VERSIONS}static int (*chosen)(int);
        __attribute__((constructor)) static void choose(void) {{ chosen = {_HAS} ? fast : plain; }}
        int work(int n) {{ return chosen(n); }}""",
    "in-constructor": f"""{_VERSIONS}int first;
        __attribute__((constructor)) static void start(void) {{ if ({_HAS}) first = fast(1); }}
        int work(int n) {{ return plain(n); }}""",
    "wide-flag": f"""{_VERSIONS}long has; int first;
        __attribute__((constructor(101))) static void ask(void) {{ has = {_HAS}; }}
        __attribute__((constructor(102))) static void start(void) {{ if (has) first = fast(1); }}
        int work(int n) {{ return plain(n); }}""",
    "clones": f"""{_DATA}__attribute__((target_clones("avx512f", "avx2", "sse4.2", "default")))
        static int cloned(int n) {BODY} int work(int n) {{ return cloned(n); }}""",
    "exported": f"""{_PLAIN}{_FAST} int work_avx512(int n) {BODY}
        int work(int n) {{ return {_HAS} ? work_avx512(n) : plain(n); }}""",
}
# The test is there, but a constructor does not wait for it.
EARLY_KERNEL = f"""{DISPATCHING["branch"]} int first;
    __attribute__((constructor)) static void start(void) {{ first = fast(first); }}"""

MAIN = "int work(int); int main(int count, char **words) { work(count); return 0; }\n"
INITIALIZER = "int work(int); void *PyInit_m(void) { work(1); return 0; }\n"


def runs_on(level, *command):
    """Whether the command ends well on a CPU of the level. Only the CPU may be what stops it."""
    done = subprocess.run(
        [program("qemu-x86_64"), "-cpu", MODELS[level], *map(str, command)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    )
    is_refused = "Illegal instruction" in done.stderr or "ISA level is lower" in done.stderr
    assert is_refused or not done.returncode, done.stderr
    return not done.returncode


def caller_of(library):
    """A program that loads the library and calls `work`."""
    return compile_to(library.with_name("caller"), MAIN, library, f"-Wl,-rpath,{library.parent}")
