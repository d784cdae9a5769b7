"""Where an image's documents and layers lie: in a folder, a tar archive or a compressed one."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.parallel import Progress
from buildcfg.sources.image import tar
from buildcfg.sources.image.layer import MAX_UNPACKED_BYTES, Contents, Layer, inside
from buildcfg.sources.image.streams import (
    Stream,
    decompressed,
    drain,
    is_compressed,
    part,
    pieces,
    watched,
)

_MAX_DOCUMENT_BYTES = 4 << 20
_MAX_BLOBS = 10_000
# A blob, or the configuration in an archive of Docker before version 25.
_NAMED_BY_DIGEST = re.compile(r"blobs/(sha256|sha512)/([0-9a-f]+)|()([0-9a-f]{64})\.json")


class _Place(NamedTuple):
    file: str
    offset: int
    size: int


class _Read(NamedTuple):
    layer: Layer
    digest: str | None
    """That of the tar stream, where the blob's name did not already prove it whole."""


class Store:
    def __init__(self, path: str, contents: Contents, progress: Progress) -> None:
        self._path, self._contents, self._progress = path, contents, progress
        self._places: dict[str, _Place] = {}
        self._links: dict[str, str] = {}
        self._read: dict[str, _Read | Corrupt] = {}
        self._read_ahead = False
        if not os.path.isdir(path):
            with open(path, "rb") as file:
                self._read_ahead = is_compressed(file)
                if self._read_ahead:
                    self._read_archive(file)
                else:
                    self._index_archive(file)

    def has(self, name: str) -> bool:
        return self._place(name) is not None

    def document(self, name: str) -> bytes:
        with _naming(name), self._open(name) as stream:
            content = stream.read(_MAX_DOCUMENT_BYTES + 1)
            if len(content) > _MAX_DOCUMENT_BYTES:
                raise Corrupt(f"past the limit of {_MAX_DOCUMENT_BYTES >> 20} MiB")
            if named := _digest_in(name):
                _compare(named[1], hashlib.new(named[0], content).hexdigest())
            return content

    def layers(self, digests: Sequence[tuple[str, str]]) -> list[Layer]:
        """From each layer's name, and its digest after decompression."""
        total = sum(place.size for name in dict(digests) if (place := self._place(name)))
        layers = []
        for number, (name, digest) in enumerate(digests, 1):
            with _naming(f"layer {number} of {len(digests)} ({name})"):
                name = self._real(name)
                if name not in self._read:
                    with self._open(name) as stream:
                        counted = stream if self._read_ahead else self._counted(stream, total)
                        self._read[name] = self._read_layer(name, counted)
                if isinstance(read := self._read[name], Corrupt):
                    raise read
                if read.digest:
                    _compare(digest, f"sha256:{read.digest}")
                layers.append(read.layer)
        return layers

    def _real(self, name: str) -> str:
        return self._links.get(inside(name), inside(name))

    def _place(self, name: str) -> _Place | None:
        if os.path.isfile(file := f"{self._path}/{inside(name)}"):
            return _Place(file, 0, os.path.getsize(file))
        return self._places.get(self._real(name))

    @contextmanager
    def _open(self, name: str) -> Iterator[Stream]:
        if not (place := self._place(name)):
            raise Corrupt("it is missing")
        with open(place.file, "rb") as file:
            file.seek(place.offset)
            yield part(file, place.size)

    def _counted(self, stream: Stream, total: int) -> Stream:
        return watched(stream, lambda piece: self._progress(len(piece) / (total or 1)))

    def _read_layer(self, name: str, stream: Stream) -> _Read:
        named = _digest_in(name)
        digest = hashlib.new(named[0] if named else "sha256")
        if named:
            stream = watched(stream, digest.update)
            content = decompressed(stream)
        else:
            content = watched(decompressed(stream), digest.update)
        layer = self._contents.read_layer(tar.members(content), content)
        drain(content)
        drain(stream)
        if named:
            _compare(named[1], digest.hexdigest())
        return _Read(layer, None if named else digest.hexdigest())

    def _members(self, archive: Stream) -> Iterator[tuple[str, int]]:
        """The name and size of each thing with content. Links are noted on the way."""
        for count, member in enumerate(tar.members(archive)):
            if count > _MAX_BLOBS:
                raise Corrupt(f"past the limit of {_MAX_BLOBS:,} layers and documents")
            if member.size > MAX_UNPACKED_BYTES:
                raise Corrupt(f"past the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked")
            name = inside(member.name)
            if member.kind in ("symlink", "hardlink"):
                start = posixpath.dirname(name) if member.kind == "symlink" else ""
                self._links[name] = posixpath.normpath(posixpath.join(start, member.target))
            elif member.size or member.kind == "file":
                yield name, member.size

    def _index_archive(self, file: Stream) -> None:
        for name, size in self._members(file):
            self._places[name] = _Place(self._path, file.tell(), size)
            if file.seek(size, os.SEEK_CUR) > os.path.getsize(self._path):
                raise Corrupt(f"truncated: it ends in the middle of {name}")

    def _read_archive(self, file: Stream) -> None:
        """The manifest may come last, and going back means decompressing again: read all now."""
        archive = decompressed(self._counted(file, os.path.getsize(self._path)))
        for name, size in self._members(archive):
            if size <= _MAX_DOCUMENT_BYTES:
                number = self._contents.store(pieces(archive, size))
                self._places[name] = _Place(self._contents.path(number), 0, size)
                continue
            stream = part(archive, size)
            try:
                self._read[name] = self._read_layer(name, stream)
            except Corrupt as error:
                # It matters only if the image that is meant has this layer.
                self._read[name] = error
                drain(stream)
        drain(archive)


def _digest_in(name: str) -> tuple[str, str] | None:
    match = _NAMED_BY_DIGEST.fullmatch(inside(name))
    return (match[1] or "sha256", match[2] or match[4]) if match else None


def _compare(recorded: str, actual: str) -> None:
    if recorded != actual:
        raise Corrupt("corrupt: its content does not have the digest that the image records")


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except Corrupt as error:
        raise Corrupt(f"{what}: {error}") from error
