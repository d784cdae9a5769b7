"""Small Python environments of real binaries, which the real interpreter can import from."""

import base64
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from support.elves import library, wheel
from support.verdicts import Report, run

PYTHON = f"python3.{sys.version_info.minor}"
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

# A PyModuleDef with no methods, so that Python's headers are not needed.
_MODULE = """
void *PyModuleDef_Init(void *);
static struct {{ long count; void *head[4]; const char *name; void *rest[7]; }} module = {{
    1, {{0}}, "{name}"}};
void *PyInit_{name}(void) {{ return PyModuleDef_Init(&module); }}
"""


def extension(stem, *flags, source="", **options):
    """An extension module; `stem` is its path without the suffix."""
    module = _MODULE.format(name=stem.name.partition(".")[0])
    return library(f"{stem}{SUFFIX}", *flags, source=module + source, **options)


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _dist_info(folder, name, version, files, requires):
    info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    headers += [f"Requires-Dist: {requirement}" for requirement in requires]
    tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"
    files = [*files, write(info / "METADATA", "\n".join(headers)), write(info / "WHEEL", tags)]
    rows = [f"{info.name}/RECORD,,"]
    for file in files:
        content = file.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        rows.append(f"{os.path.relpath(file, folder)},sha256={digest},{len(content)}")
    write(info / "RECORD", "\n".join(rows))


def _files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def pack(folder, name, version, requires=(), tag="py3-none-any"):
    """A wheel of all the files in a folder, written beside that folder."""
    _dist_info(folder, name, version, _files_in(folder), requires)
    members = {str(path.relative_to(folder)): path for path in sorted(_files_in(folder))}
    return wheel(folder.parent / f"{name.replace('-', '_')}-{version}-{tag}.whl", members)


class Environment:
    """Write a package's files, then call `record` or `record_conda` to give them their owner."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = Path(folder)
        self.site = self.folder / "lib" / PYTHON / "site-packages"
        self.python = self.folder / "bin/python"
        self._known = _files_in(self.folder)

    def _new_files(self):
        return sorted(_files_in(self.folder) - self._known)

    def forget(self, folder):
        """The next package to be recorded owns this folder's files too."""
        self._known -= _files_in(folder)

    def record(self, name, version="1.0", requires=()):
        _dist_info(self.site, name, version, self._new_files(), requires)
        self._known = _files_in(self.folder)

    def record_conda(self, name, version="1.0", depends=()):
        files = [str(path.relative_to(self.folder)) for path in self._new_files()]
        record = {"name": name, "version": version, "depends": list(depends), "files": files}
        write(self.folder / f"conda-meta/{name}-{version}-0.json", json.dumps(record))
        self._known = _files_in(self.folder)

    def pip(self, *arguments, wheels):
        options = {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(wheels),
            "PIP_CONFIG_FILE": os.devnull,
        }
        command = [sys.executable, "-m", "pip", "--python", self.python, *arguments]
        subprocess.run(command, env=os.environ | options, check=True, capture_output=True)

    def failure(self, code, **variables):
        return failure(self.python, code, **variables)


def failure(python, code, **variables):
    """What the real interpreter says where the code fails; empty where it works."""
    done = subprocess.run(
        [python, "-B", "-c", code], capture_output=True, text=True, env=os.environ | variables
    )
    return (done.stderr + done.stdout or f"status {done.returncode}") if done.returncode else ""


def doctor(*arguments):
    return Report("doctor", *arguments)


def first_entry(*arguments):
    """The first entry of a text report, on one line."""
    text = run(*arguments).stdout
    entry = re.search(r"^(error|warning)\[.*\n(^ .*\n)*", text, re.MULTILINE)
    assert entry, text
    return " ".join(entry[0].split())


def commands_in(fix, installer="pip"):
    """The arguments of each of the installer's commands that a fix gives."""
    return [shlex.split(command) for command in re.findall(rf"`{installer} ([^`]*)`", fix)]
