"""Conda packages in both formats, read as one stream."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

from buildcfg.elf.blob import CHUNK, Blob, Corrupt, open_blob
from buildcfg.elf.parallel import Progress, ReadOptions
from buildcfg.elf.records import Package
from buildcfg.sources.contents import Contents
from buildcfg.sources.image.tar import Member
from buildcfg.sources.spool import member_path, read_member
from buildcfg.sources.tar_stream import tar_members
from buildcfg.sources.zip_file import zip_content, zip_members


def read_conda(path: str, options: ReadOptions) -> Package:
    contents = Contents()
    index: dict[str, Any] = {}
    with open_blob(path) as file:
        for member, chunks in _members(path, file, options.progress):
            name = member_path(member.name)
            if name == "info/index.json":
                if member.size > CHUNK:
                    raise Corrupt("the package's index is past the limit of 1 MiB")
                index = _parse_index(b"".join(chunks))
            elif not name.startswith("info/"):
                _add(contents, name, member, chunks, options)
    constrains = tuple(map(str, index.get("constrains", ())))
    return Package(
        path,
        "conda",
        name=str(index.get("name", path)),
        version=str(index.get("version", "")),
        platforms=(str(index["subdir"]),) if index.get("subdir") else (),
        depends=(*map(str, index.get("depends", ())), *constrains),
        constrains=constrains,
        files={name: (name, binary) for name, binary in contents.binaries},
        links=contents.links,
        linker_scripts=frozenset(contents.linker_scripts),
        texts=tuple(contents.texts),
        unreadable=tuple(contents.unreadable),
        skipped=tuple(contents.skipped),
    )


def _members(path: str, file: Blob, progress: Progress) -> Iterator[tuple[Member, Iterator[bytes]]]:
    archives = [file.chunks(0)]
    if path.lower().endswith(".conda"):
        tars = [member for member in zip_members(file) if member.filename.endswith(".tar.zst")]
        for part in ("pkg-", "info-"):
            if not any(member.filename.startswith(part) for member in tars):
                raise Corrupt(f"not a conda package: it has no {part}*.tar.zst")
        archives = [zip_content(file, member) for member in tars]
    for chunks in archives:
        packed = _Chunks(chunks, lambda size: progress(size / (file.size or 1)))
        yield from tar_members(io.BufferedReader(packed))


def _add(
    contents: Contents, name: str, member: Member, chunks: Iterator[bytes], options: ReadOptions
) -> None:
    try:
        if member.kind == "file":
            read_member(contents, name, chunks, options)
        elif member.kind == "symlink":
            contents.links[name] = member.target
        elif member.kind == "hardlink":
            contents.links[name] = "../" * name.count("/") + member_path(member.target)
        elif member.kind == "sparse":
            raise Corrupt("stored as a sparse file, which is not read")
    except Corrupt as error:
        contents.fail(name, error)


def _parse_index(content: bytes) -> dict[str, Any]:
    try:
        index = json.loads(content)
    except ValueError as error:
        raise Corrupt(f"info/index.json is not JSON: {error}") from error
    lists = ("depends", "constrains")
    if not isinstance(index, dict) or not all(isinstance(index.get(k, []), list) for k in lists):
        raise Corrupt("info/index.json does not describe a package")
    return index


class _Chunks(io.RawIOBase):
    """An iterator of chunks as a stream."""

    def __init__(self, chunks: Iterator[bytes], on_read: Callable[[int], None]) -> None:
        self._chunks, self._on_read, self._rest = chunks, on_read, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._chunks, b""))
            self._on_read(len(self._rest))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
