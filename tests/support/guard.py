"""Small projects written in place, and a guard's folder to give commands to."""

import re

from support import vendor
from support.cmake_builds import Build, run


def project(folder, commands, languages="C", before="", **files):
    """A source folder. `a_c="..."` makes the file a.c."""
    folder.mkdir(parents=True)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.16...3.25)\n{before}\n"
        f"project(small {languages})\n{commands}\n"
    )
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)
    return folder


def gpu_code(file):
    """The real code and the PTX in a file, by cuobjdump."""

    def targets(option, extension):
        listing = run(vendor.cuobjdump(), option, file, check=False).stdout
        return set(re.findall(rf"sm_(\w+)\.{extension}", listing))

    return targets("--list-elf", "cubin"), targets("--list-ptx", "ptx")


class Guard:
    """The folder that flags.cmake prepares for a profile."""

    def __init__(self, folder, env=None, waive=None, **keys):
        """`waive` is a rule and a path."""
        self.folder = folder / "guard"
        if waive:
            keys["profile"] = folder / "waiver.toml"
            keys["profile"].write_text('[[waive]]\nrule="{}"\npath="{}"\nreason="x"'.format(*waive))
        build = Build(folder, project(folder / "empty", ""), env=env).gen(**keys)
        build.configure(f"-DBUILDCFG_FOLDER={self.folder}")
        self.links = f"-L{self.folder}/lib"

    def run(self, *command, mode="cc", shell="sh", check=True, cwd=None, env=None):
        guard = (shell, self.folder / "guard.sh", mode)
        return run(*guard, *command, check=check, cwd=cwd, env=env)

    def edit(self, *command, **options):
        """The command that the guard would run."""
        env = {"BUILDCFG_DRY_RUN": 1, "BUILDCFG_QUIET": 1} | options.pop("env", {})
        return self.run(*command, env=env, **options).stdout.split("\n")[:-1]

    def shell(self, script, cwd, check=True):
        """Run a script in the guard's environment."""
        source = '. "$0/environment.sh" && '
        return run("sh", "-c", source + script, self.folder, cwd=cwd, check=check)
