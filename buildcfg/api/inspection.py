"""`inspect` and `diff`."""

from buildcfg.api.artifacts import Paths, examine, read_options
from buildcfg.api.garbage import seldom_collecting
from buildcfg.elf.parallel import Progress
from buildcfg.errors import InputError
from buildcfg.findings import Unreadable
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.changes import Change, changes, runs_in_fewer_places
from buildcfg.needs.summary import Requirements, summarise
from buildcfg.profile import Profile
from buildcfg.report.changes import with_text
from buildcfg.target import Target


@seldom_collecting()
def inspect(
    paths: Paths, *, search: Paths = (), jobs: int | None = None, progress: Progress | None = None
) -> Requirements:
    """What files, folders and packages require, taken together.

    Static archives beside libraries or programs set no floor.
    """
    return summarise(_examine(paths, search, jobs, progress))


def profile_of(
    paths: Paths, *, search: Paths = (), jobs: int | None = None, progress: Progress | None = None
) -> Profile:
    """The profile that the files meet. Raises InputError if a file cannot be read."""
    from buildcfg.check.profile_met import profile_met

    artifact = _examine(paths, search, jobs, progress)
    _refuse_unreadable([*artifact.unreadable, *artifact.tree.unreadable])
    return profile_met(artifact)


@seldom_collecting()
def diff(
    old: Paths,
    new: Paths,
    *,
    search: Paths = (),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Change]:
    """What the new release gained and lost. Raises InputError if a file cannot be read."""
    half = (lambda done: progress(done / 2)) if progress else None
    before, after = (
        inspect(paths, search=search, jobs=jobs, progress=half) for paths in (old, new)
    )
    _refuse_unreadable([*before.unreadable, *after.unreadable])
    for file in (*before.files, *after.files):
        if file.binary.is_linked and file.binary.hidden_content:
            raise InputError(
                f"{file.path}: cannot compare device code: {file.binary.hidden_content}"
            )
    found = changes(before, after)
    # A loss stands whatever else there is, but "runs wherever the old one did" needs every file.
    if not runs_in_fewer_places(found):
        _refuse_unreadable(list(after.skipped))
    return list(map(with_text, found))


def _examine(paths: Paths, search: Paths, jobs: int | None, progress: Progress | None) -> Artifact:
    return examine(paths, search, read_options(jobs, progress)._replace(cpu_level=True), Target())


def _refuse_unreadable(unreadable: list[Unreadable]) -> None:
    if unreadable:
        raise InputError("; ".join(f"{bad.path}: {bad.reason}" for bad in unreadable))
