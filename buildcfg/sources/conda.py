"""Conda packages in both formats, read as one stream."""

import bz2
import io
import json
import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from buildcfg.elf.blob import CHUNK, Blob, Corrupt
from buildcfg.elf.parallel import Progress
from buildcfg.elf.records import Binary, Package
from buildcfg.findings import Unreadable
from buildcfg.sources.spool import check_limits, member_path, read_member
from buildcfg.sources.wheel import zip_content, zip_members


def read_conda(path: str, file: Blob, progress: Progress) -> Package:
    import zstandard

    def source(chunks: Iterator[bytes]) -> Any:
        return io.BufferedReader(_Chunks(chunks, lambda size: progress(size / (file.size or 1))))

    contents = _Contents()
    if path.lower().endswith(".conda"):
        tars = [member for member in zip_members(file) if member.filename.endswith(".tar.zst")]
        if not any(member.filename.startswith("pkg-") for member in tars):
            raise Corrupt("not a conda package: it has no pkg-*.tar.zst")
        for member in tars:
            packed = source(zip_content(file, member))
            reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            contents.read(_Forward(reader.read, zstandard.ZstdError))
    else:
        contents.read(_Forward(bz2.BZ2File(source(file.chunks(0))).read, OSError, EOFError))
    index = contents.index
    depends = [*index.get("depends", ()), *index.get("constrains", ())]
    return Package(
        path,
        "conda",
        str(index.get("name", path)),
        str(index.get("version", "")),
        (str(index["subdir"]),) if index.get("subdir") else (),
        tuple(map(str, depends)),
        contents.files,
        contents.links,
        tuple(contents.unreadable),
    )


class _Contents:
    def __init__(self) -> None:
        self.files: dict[str, tuple[str, Binary]] = {}
        self.links: dict[str, str] = {}
        self.unreadable: list[Unreadable] = []
        self.index: dict[str, Any] = {}
        self._count = 0

    def read(self, stream: Any) -> None:
        try:
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                while member := tar.next():
                    tar.members.clear()  # type: ignore[attr-defined]
                    self._count += 1
                    check_limits(self._count, member.size, stream.tell() + member.size)
                    self._add(member, stream)
                    stream.header_bytes = 0
        except (tarfile.TarError, RecursionError) as error:
            raise Corrupt(f"truncated or corrupt: {error}") from error
        # tarfile also stops without a word at a bad header or a cut between two members.
        trailer = stream.take(CHUNK)
        if not trailer or trailer.strip(b"\0"):
            raise Corrupt("truncated or corrupt: the tar archive has no proper end")

    def _add(self, member: tarfile.TarInfo, stream: "_Forward") -> None:
        name = member_path(member.name)
        if name == "info/index.json":
            self.index = _parse_index(stream.read(member.size))
        elif name.startswith("info/"):
            return
        elif member.issym():
            self.links[name] = member.linkname
        elif member.islnk():
            self.links[name] = "../" * name.count("/") + member_path(member.linkname)
        elif member.issparse():
            self.unreadable.append(Unreadable(name, "stored as a sparse file, which is not read"))
        elif member.isfile():
            sizes = (min(CHUNK, member.size - at) for at in range(0, member.size, CHUNK))
            try:
                if binary := read_member(name, map(stream.take, sizes)):
                    self.files[name] = name, binary
            except _BrokenStream:
                raise
            except Corrupt as error:
                self.unreadable.append(Unreadable(name, str(error)))


def _parse_index(content: bytes) -> dict[str, Any]:
    try:
        index = json.loads(content)
    except ValueError as error:
        raise Corrupt(f"info/index.json is not JSON: {error}") from error
    lists = ("depends", "constrains")
    if not isinstance(index, dict) or not all(isinstance(index.get(k, []), list) for k in lists):
        raise Corrupt("info/index.json does not describe a package")
    return index


class _BrokenStream(Corrupt):
    """The package cannot be read past this point."""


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


class _Forward:
    """What tarfile needs of a file, over a decompressor. tarfile holds headers whole in memory."""

    def __init__(self, read: Callable[[int], bytes], *errors: type[Exception]) -> None:
        self._read, self._errors, self._position = read, errors, 0
        self.header_bytes = 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        self.header_bytes += size
        if size < 0 or self.header_bytes > CHUNK:
            raise _BrokenStream("a tar header or the package's index is past the limit of 1 MiB")
        return self.take(size)

    def take(self, size: int) -> bytes:
        try:
            content = self._read(size)
        except self._errors as error:
            raise _BrokenStream(f"truncated or corrupt: {error}") from error
        self._position += len(content)
        return content

    def seek(self, position: int) -> None:
        if position < self._position:
            raise _BrokenStream("corrupt: its tar members overlap")
        while self._position < position and self.take(min(CHUNK, position - self._position)):
            pass
