"""What each file in a folder or package turns out to be. None that looks like code is dropped."""

import os
import re
from dataclasses import dataclass, field

from buildcfg.elf.blob import CHUNK, Blob, Corrupt, NotJudged
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.read import HEAD_SIZE, OTHER_SYSTEMS, is_binary, is_library_name, read_binary
from buildcfg.elf.records import Binary, TextFile
from buildcfg.findings import Unreadable

IS_AN_IMAGE = "a container image; name it by itself to check it"
PACKAGE_ENDINGS = (".whl", ".conda", ".tar.bz2")
_ARCHIVE_ENDINGS = (
    *PACKAGE_ENDINGS,
    *(".zip", ".egg", ".jar", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.zst"),
    *(".deb", ".rpm", ".sif", ".sqsh"),
)
_TELLING_ENDINGS = (*_ARCHIVE_ENDINGS, ".pc", ".cmake", ".o", ".a", ".gz", ".xz", ".zst", ".bz2")
# COFF for x86-64, x86 and ARM64, and WebAssembly.
_OTHER_OBJECTS = (b"\x64\x86", b"\x4c\x01", b"\x64\xaa", b"\0asm")
_PYINSTALLER_COOKIE = b"MEI\x0c\x0b\x0a\x0b\x0e"
_SOURCE_ENDINGS = (".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".html", ".txt", ".json")


@dataclass
class Contents:
    binaries: list[tuple[str, Binary]] = field(default_factory=list)
    texts: list[TextFile] = field(default_factory=list)
    linker_scripts: dict[str, list[str]] = field(default_factory=dict)
    """Each with the files and `-l` options that it stands for."""
    links: dict[str, str] = field(default_factory=dict)
    unreadable: list[Unreadable] = field(default_factory=list)
    skipped: list[Unreadable] = field(default_factory=list)

    def add(self, name: str, file: Blob, options: ReadOptions, folder: str | None = None) -> None:
        """Take in a file that `is_wanted`. Raises Corrupt. `folder` is where it lies on disk."""
        head = file.peek(0, HEAD_SIZE)
        if is_binary(name, head):
            if binary := read_binary(file, options, folder):
                self.binaries.append((name, binary))
                if binary.is_linked and (packer := _packer(file, folder)):
                    self.fail(name, NotJudged(f"it holds more code, packed by {packer}"))
        elif is_library_name(name):
            self.linker_scripts[name] = _script_inputs(file)
        elif _is_build_text(name):
            self.texts.append(TextFile(name, _build_text(name, file)))
        elif _is_compressed_library(name):
            raise NotJudged("a compressed library; unpack it to check it")
        elif name.endswith(_ARCHIVE_ENDINGS):
            from buildcfg.sources.nested import refuse_if_it_holds_code

            refuse_if_it_holds_code(name, file)
        else:
            raise NotJudged("it is named as a program or object, but does not start as one")

    def fail(self, name: str, error: Corrupt) -> None:
        entries = self.skipped if isinstance(error, NotJudged) else self.unreadable
        entries.append(Unreadable(name, str(error)))

    def extend(self, other: "Contents") -> None:
        self.binaries += other.binaries
        self.texts += other.texts
        self.linker_scripts |= other.linker_scripts
        self.links |= other.links
        self.unreadable += other.unreadable
        self.skipped += other.skipped


def is_wanted(name: str, head: bytes) -> bool:
    """Whether to read past a file's first HEAD_SIZE bytes. Raises Corrupt for a damaged binary."""
    if is_binary(name, head):
        return True
    if ".so" in name or name.endswith(_TELLING_ENDINGS):
        if is_library_name(name):
            return not head.startswith(OTHER_SYSTEMS)
        if _is_build_text(name) or _is_compressed_library(name):
            return True
        if name.endswith(_ARCHIVE_ENDINGS):
            return not os.path.basename(name).startswith("._")
        if name.endswith(".o"):
            return not head.startswith(OTHER_SYSTEMS + _OTHER_OBJECTS) and "/._" not in name
    is_blank = head.rstrip(b"\0") in (b"", b"\x7f", b"\x7fE", b"\x7fEL")
    return is_blank and bool(re.search(r"(^|/)s?bin/[^/.]+$", name))


def is_surely_source(name: str) -> bool:
    """Such files are opened like any other, but are expected to take no time."""
    return name.endswith(_SOURCE_ENDINGS)


def _packer(file: Blob, folder: str | None) -> str:
    """The tool that made this file, if it is only a launcher with the real code packed behind."""
    start = file.peek(0, 1024)
    if start[8:11] in (b"AI\1", b"AI\2"):
        return "AppImage"
    if b"UPX!" in start and not any(start[60:62]):  # UPX leaves no section table.
        return "UPX"
    # With an `_internal` folder, the libraries lie there and only Python code is packed.
    is_launcher = _PYINSTALLER_COOKIE in file.peek(max(file.size - 8192, 0), 8192)
    if is_launcher and not (folder is not None and os.path.isdir(f"{folder or '.'}/_internal")):
        return "PyInstaller"
    return ""


def _is_compressed_library(name: str) -> bool:
    stem, _, ending = name.rpartition(".")
    return ending in ("gz", "xz", "zst", "bz2") and is_library_name(stem)


def _is_build_text(name: str) -> bool:
    if name.endswith(".cmake"):
        return "cmake/" in name and not re.search(r"CMakeFiles/|share/cmake[-.\d]*/Modules/", name)
    return name.endswith(".pc")


def _build_text(name: str, file: Blob) -> str:
    text = os.fsdecode(file.peek(0, CHUNK))
    if name.endswith(".pc"):
        return text
    # Qt alone installs megabytes of CMake code, of which little says what to link.
    lines = text.splitlines(keepends=True)
    return "".join(x for x in lines if "INTERFACE_" in x or "IMPORTED_" in x or "LIBRAR" in x)


def _script_inputs(file: Blob) -> list[str]:
    content = file.peek(0, CHUNK)
    if b"\0" in content:
        raise Corrupt("corrupt: it is named as a library but has no valid header")
    text = re.sub(r"(?s)/\*.*?(\*/|$)", " ", os.fsdecode(content))
    words = re.findall(r'"[^"]*"|[()]|[^\s,()"]+', text)
    inputs, commands = [], []
    for word, after in zip(words, [*words[1:], ""], strict=False):
        if after == "(":
            commands.append(word)
        elif word == ")" and commands:
            commands.pop()
        elif word != "(" and commands[:1] in (["INPUT"], ["GROUP"]):
            inputs.append(word.strip('"'))
    if not inputs:
        raise NotJudged("it is named as a library, but is text and no linker script")
    return inputs
