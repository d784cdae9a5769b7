"""The copy of a library that wins the search, and how to get past it."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from buildcfg.loader import Candidate, File, FoundBy, Link, Loaded, Process
from buildcfg.needs.artifact import Artifact
from buildcfg.target.driver_copy import Swap


class Winner(NamedTuple):
    """A copy that lacks something which a file needs."""

    name: str
    copy: File
    found_by: FoundBy
    """What first brought it into the process."""
    swap: Swap | None
    """Set where a copy that loses would work."""

    @property
    def is_preloaded(self) -> bool:
        return self.found_by.kind == "preload"

    @property
    def is_certain(self) -> bool:
        """A copy that no search reaches is only likely to be the one that is loaded."""
        return self.found_by.kind != "shipped-elsewhere"

    def evidence(self) -> dict[str, object]:
        return {
            "library": self.name,
            "copy": self.copy.path,
            "copy_package": package_of(self.copy),
            "found_by": self.found_by,
            "better": self.swap and self.swap.better,
            "swap": self.swap,
        }


def winner(
    link: Link,
    user: Loaded,
    process: Process,
    artifact: Artifact,
    would_work: Callable[[File], bool],
) -> Winner:
    assert link.file
    copy = link.file
    links = (other for each in process.loaded for other in each.links if other.file is copy)
    routes = [other.found_by for other in links if other.found_by.kind != "already-loaded"]
    found_by = routes[0] if routes else link.found_by
    location = next((each.location for each in process.loaded if each.file is copy), copy.location)
    losers = (each for each in artifact.loader.candidates(link.name, user) if each.file is not copy)
    better = next((each for each in losers if would_work(each.file)), None)
    swap = _swap(Candidate(copy, location, found_by), better) if better else None
    return Winner(link.name, copy, found_by, swap)


def _swap(wins: Candidate, better: Candidate) -> Swap:
    def folder(copy: Candidate) -> str:
        return posixpath.dirname(copy.file.path if copy.file.package else copy.location)

    is_reached = better.found_by.kind != "shipped-elsewhere"
    return Swap(
        wins.file.path, folder(wins), wins.found_by, better.file.path, folder(better), is_reached
    )


def package_of(file: File) -> str | None:
    owner = file.owner
    return f"{owner.name} {owner.version}" if owner else None
