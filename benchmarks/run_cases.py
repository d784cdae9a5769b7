"""What `buildcfg run` adds to a build with make."""

from case import Case, buildcfg, line

from support.parts import cached, program

FILES = 50
MAKEFILE = f"""
library.so: {" ".join(f"{number}.o" for number in range(FILES))}
\t$(CC) -shared $^ -o $@
"""


def project():
    def fill(folder):
        folder.mkdir()
        (folder / "Makefile").write_text(MAKEFILE)
        for number in range(FILES):
            source = f'#include <stdio.h>\nint f{number}(void) {{ return puts("{number}"); }}\n'
            (folder / f"{number}.c").write_text(source)

    return cached(f"a Makefile for {FILES} small files", fill)


def under_run(*options):
    make = (program("make"), "-f", project() / "Makefile", f"VPATH={project()}", "CFLAGS=-O2 -fPIC")
    guarded = buildcfg("run", "--driverless", "--openmp=gnu", *options, "--", *make)
    return Case(guarded, peer_name="make alone", peer=line(*make))


def reusing_its_folder():
    # The run that precedes the measurements prepares the folder.
    return under_run(f"--dir={project() / 'kept'}")


CASES = {
    f"run, make of {FILES} small files, preparing the folder": under_run,
    f"run, make of {FILES} small files, reusing the folder": reusing_its_folder,
}
