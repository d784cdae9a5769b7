"""Wheels, as pip installs them."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING
from zipfile import ZipInfo

from buildcfg.elf.blob import Blob, Corrupt, open_blob
from buildcfg.elf.parallel import ReadOptions, Task, in_batches
from buildcfg.elf.records import PYTHON_FOLDER, SITE_PACKAGES, Package
from buildcfg.sources.contents import Contents, is_surely_source
from buildcfg.sources.spool import check_limits, member_path, read_member
from buildcfg.sources.zip_file import zip_content, zip_members

if TYPE_CHECKING:
    from packaging.tags import Tag

_SCHEMES = {"purelib": SITE_PACKAGES, "platlib": SITE_PACKAGES, "scripts": "bin/", "data": ""}
_MAX_METADATA = 16 << 20


class Wheel:
    """A wheel's directory. Its `tasks` read the members, and `package` sums up their results."""

    def __init__(self, path: str) -> None:
        self._path = path
        with open_blob(path) as file:
            members = zip_members(file)
            sizes = [member.file_size for member in members]
            check_limits(len(members), max(sizes, default=0), sum(sizes))
            described = [member for member in members if ".dist-info/" in member.filename]
            self._wheel_file = _metadata(file, described, "WHEEL")
            self._requirements = _fields(_metadata(file, described, "METADATA")[1], "Requires-Dist")
        for member in members:
            if ".." in member.filename or member.filename.startswith("/"):
                member_path(member.filename)
        sized = (
            (each, 0 if is_surely_source(each.filename) else each.file_size) for each in members
        )
        self.tasks = [
            Task(partial(_read_members, path, batch), cost, inflates=True)
            for batch, cost in in_batches(sized)
        ]

    def package(self, contents: Contents) -> Package:
        name, version, tags = self._identity()
        return Package(
            self._path,
            "wheel",
            name,
            version,
            platforms=tuple(sorted({tag.platform for tag in tags})),
            depends=self._requirements,
            files={_installed(each): (each, binary) for each, binary in contents.binaries},
            links={f"lib/{folder}": PYTHON_FOLDER for folder in _python_folders(tags)},
            flattened_links={_installed(each): (each, to) for each, to in contents.links.items()},
            linker_scripts=frozenset(map(_installed, contents.linker_scripts)),
            texts=tuple(contents.texts),
            unreadable=tuple(contents.unreadable),
            skipped=tuple(contents.skipped),
        )

    def _identity(self) -> tuple[str, str, Iterable["Tag"]]:
        """Name, version and tags. Installers go by the file name, so it comes first."""
        from packaging.tags import parse_tag
        from packaging.utils import InvalidWheelFilename, parse_wheel_filename

        # A browser numbers a second download, as in `x (1).whl`.
        stem = re.sub(r" ?\(\d+\)$", "", os.path.basename(self._path)[: -len(".whl")])
        # The second try is without a variant label (PEP 825).
        for candidate in (stem, stem.rpartition("-")[0]):
            try:
                name, version, _, tags = parse_wheel_filename(f"{candidate}.whl")
            except InvalidWheelFilename:
                continue
            if all(re.fullmatch(r"\w+", tag.platform) for tag in tags) and " " not in stem:
                return name, str(version), tags
        folder, text = self._wheel_file
        if not folder:
            raise Corrupt("not a wheel: neither its name nor a WHEEL file gives its tags")
        project, _, release = folder.removesuffix(".dist-info").partition("-")
        try:
            return project, release, [tag for x in _fields(text, "Tag") for tag in parse_tag(x)]
        except ValueError as error:
            raise Corrupt(f"its wheel tags are not valid: {error}") from error


def _read_members(path: str, members: list[ZipInfo], options: ReadOptions) -> Contents:
    contents = Contents()
    with open_blob(path) as file:
        for member in members:
            name = member.filename
            try:
                chunks = zip_content(file, member)
                if stat.S_ISLNK(member.external_attr >> 16) and member.file_size < 4096:
                    target = b"".join(chunks)
                    if b"\0" not in target:
                        contents.links[name] = os.fsdecode(target)
                        continue
                    chunks = iter([target])
                read_member(contents, name, chunks, options)
                if not is_surely_source(name) and _may_be_a_program(member):
                    # Only the checksum shows damage that hides a program's first bytes.
                    deque(chunks, maxlen=0)
            except Corrupt as error:
                contents.fail(name, error)
    return contents


def _may_be_a_program(member: ZipInfo) -> bool:
    name = member.filename
    has_no_ending = "." not in name.rpartition("/")[2]
    return has_no_ending or bool(member.external_attr >> 16 & stat.S_IXUSR) or name.endswith(".o")


def _metadata(file: Blob, members: list[ZipInfo], name: str) -> tuple[str, str]:
    """The `.dist-info` folder, and the text of one file in it. Both are empty if there is none."""
    for member in members:
        folder, _, rest = member.filename.partition("/")
        if rest == name and folder.endswith(".dist-info"):
            if member.file_size > _MAX_METADATA:
                raise Corrupt(f"{member.filename} is past the limit of {_MAX_METADATA >> 20} MiB")
            try:
                return folder, b"".join(zip_content(file, member)).decode("utf-8", "replace")
            except Corrupt as error:
                raise Corrupt(f"{member.filename}: {error}") from error
    return "", ""


def _fields(text: str, name: str) -> tuple[str, ...]:
    """The values of one header. Importing `email` for this would add a tenth to a short run."""
    headers = re.split(r"\r?\n\r?\n", text, maxsplit=1)[0]
    values = re.findall(rf"(?im)^{name}:(.*(?:\n[ \t].*)*)", headers)
    return tuple(" ".join(value.split()) for value in values)


def _installed(name: str) -> str:
    name = member_path(name)
    if match := re.fullmatch(r"[^/]+\.data/([^/]+)/(.+)", name):
        return _SCHEMES.get(match[1], f"{match[1]}/") + match[2]
    return SITE_PACKAGES + name


def _python_folders(tags: Iterable["Tag"]) -> list[str]:
    """The folder in `lib` of the one Python that a wheel is for, as `python3.13t`, if so."""
    folders = set()
    for tag in tags:
        match = re.fullmatch(r"(cp|pp)3(\d+)", tag.interpreter)
        if not match or tag.abi.startswith("abi3"):
            return []
        free_threaded = "t" if re.fullmatch(r"cp\d+td?", tag.abi) else ""
        folders.add(f"{'python' if match[1] == 'cp' else 'pypy'}3.{match[2]}{free_threaded}")
    return list(folders) if len(folders) == 1 else []
