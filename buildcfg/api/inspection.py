"""`inspect` and `diff`."""

from buildcfg.api.artifacts import Paths, examine
from buildcfg.elf.parallel import Progress
from buildcfg.errors import InputError
from buildcfg.requirements.changes import Change, changes
from buildcfg.requirements.summary import Requirements, summarise


def inspect(
    paths: Paths,
    *,
    search: Paths = (),
    with_archives: bool = False,
    progress: Progress | None = None,
) -> Requirements:
    """What files, folders and packages require, taken together.

    Static archives beside libraries or programs set no floor, unless `with_archives`.
    """
    return summarise(examine(paths, search, progress), with_archives)


def diff(
    old: Paths, new: Paths, *, search: Paths = (), progress: Progress | None = None
) -> list[Change]:
    """What the new release gained and lost. Raises InputError if a file cannot be read."""
    half = (lambda done: progress(done / 2)) if progress else None
    before, after = (inspect(paths, search=search, progress=half) for paths in (old, new))
    if unreadable := [*before.unreadable, *after.unreadable]:
        raise InputError("; ".join(f"{bad.path}: {bad.reason}" for bad in unreadable))
    for file in (*before.files, *after.files):
        if file.binary.is_linked and file.binary.hidden_content:
            raise InputError(
                f"{file.path}: cannot compare device code: {file.binary.hidden_content}"
            )
    return changes(before, after)
