"""The tar archives of packages. Unlike image layers, they have limits and must end properly."""

from collections import deque
from collections.abc import Iterator

from buildcfg.elf.blob import CHUNK, Corrupt
from buildcfg.sources.image import tar
from buildcfg.sources.image.streams import Stream, decompressed, pieces
from buildcfg.sources.spool import check_limits


def tar_members(packed: Stream) -> Iterator[tuple[tar.Member, Iterator[bytes]]]:
    """Each member with its content, which is gone once the next is asked for. Raises Corrupt."""
    stream, count, total = decompressed(packed), 0, 0
    for count, member in enumerate(tar.members(stream), 1):
        total += member.size
        check_limits(count, member.size, total)
        content = pieces(stream, member.size)
        yield member, content
        deque(content, maxlen=0)
    # Only the end mark shows that the archive was not cut between two members.
    trailer = stream.read(CHUNK)
    if not count or not trailer or trailer.strip(b"\0"):
        raise Corrupt("truncated or corrupt: the tar archive has no proper end")
