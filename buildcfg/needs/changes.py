"""What a release gained and lost, as the differences between two lists of needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from buildcfg.facts.drivers import DriverRange, general_release
from buildcfg.facts.gpus import gpus_beside
from buildcfg.facts.libraries import (
    GLIBC_LIBRARIES,
    driver_libraries,
    driver_library,
    runtime_versions_beside,
    without_hash,
)
from buildcfg.facts.tables import Version, dotted
from buildcfg.facts.toolkits import releases_with_library
from buildcfg.needs.claims import glibc_claim
from buildcfg.needs.coverage import Status, has_kernels
from buildcfg.needs.summary import Requirements

Effect = Literal["loss", "gain", "neutral"]


class Change(NamedTuple):
    effect: Effect
    """A loss means that the new release runs in fewer places."""
    topic: str
    kind: str
    evidence: Mapping[str, Any]
    text: str = ""
    """The report fills this in."""


def changes(old: Requirements, new: Requirements) -> list[Change]:
    parts = (_gpus, _gpus_of_files, _claims, _drivers, _cpu, _floors, _loading, _libraries)
    found = [change for part in parts for change in part(old, new)]
    return sorted(found, key=lambda change: ("loss", "gain", "neutral").index(change.effect))


def runs_in_fewer_places(found: Iterable[Change]) -> bool:
    return any(change.effect == "loss" for change in found)


def _change(effect: Effect, topic: str, kind: str, **evidence: object) -> Change:
    return Change(effect, topic, kind, evidence)


def _gpus(old: Requirements, new: Requirements) -> Iterator[Change]:
    dropped, added = [], []
    moves, later = defaultdict(list), defaultdict(list)
    floor = new.driver_floor.branch if new.driver_floor else 0
    for sm in gpus_beside(old.machines + new.machines):
        before, after = old.best_status(sm), new.best_status(sm)
        if before != after == "no":
            dropped.append(sm)
        elif after != before == "no":
            added.append(sm)
        elif before != after:
            moves[before, after].append(sm)
        # A GPU can need a newer driver than the rest, where it runs from PTX.
        first_old, first_new = (_first_branch(side.grid.get(sm, {})) for side in (old, new))
        if first_old and first_new and first_new > max(first_old, floor):
            later[first_old, first_new].append(sm)
    if dropped:
        yield _change("loss", "gpus", "drops-gpus", gpus=dropped, file=None)
    if added:
        yield _change("gain", "gpus", "adds-gpus", gpus=added)
    for (before, after), sms in moves.items():
        effect: Effect = (
            "loss" if after == "partial" else "gain" if before == "partial" else "neutral"
        )
        yield _change(effect, "gpus", "gpu-status", gpus=sms, before=before, after=after)
    for (was, now), sms in later.items():
        yield _change("loss", "gpus", "gpu-driver", gpus=sms, before=was, after=now)


def _first_branch(statuses: Mapping[int, Status]) -> int | None:
    return next((branch for branch, status in statuses.items() if status != "no"), None)


def _gpus_of_files(old: Requirements, new: Requirements) -> Iterator[Change]:
    """A GPU that one file always lacked shows no change in the whole when another drops it."""
    lacked = [
        sm for sm in gpus_beside(old.machines) if old.best_status(sm) == new.best_status(sm) == "no"
    ]

    def served(side: Requirements) -> dict[str, set[int]]:
        by_name: dict[str, set[int]] = {}
        for need in side.needs.gpu_code:
            if has_kernels(need.code):
                runs = (sm for sm in lacked if need.on(sm, None).status != "no")
                by_name.setdefault(without_hash(need.file.name).partition(".")[0], set()).update(
                    runs
                )
        return by_name

    before, after = served(old), served(new)
    for name in sorted(before.keys() & after.keys()):
        if dropped := sorted(before[name] - after[name]):
            yield _change("loss", "gpus", "drops-gpus", gpus=dropped, file=name)


def _claims(old: Requirements, new: Requirements) -> Iterator[Change]:
    def strictest(side: Requirements) -> tuple[Version, str] | None:
        packages = {file.package for file in side.files if file.package}
        return max(filter(None, map(glibc_claim, packages)), default=None)

    before, after = strictest(old), strictest(new)
    if before and after and before[0] != after[0]:
        versions = {"before": dotted(before[0]), "after": dotted(after[0])}
        effect: Effect = "loss" if after > before else "gain"
        yield _change(effect, "package", "glibc-claim", claim=after[1], **versions)


def _drivers(old: Requirements, new: Requirements) -> Iterator[Change]:
    before, after = old.driver_floor, new.driver_floor
    if old.drivers is None or new.drivers is None:
        # A need of the driver in order to load is a loss of its own.
        if new.drivers is not None:
            yield _change("neutral", "driver", "uses-driver", after=after)
        elif old.drivers is not None:
            yield _change("neutral", "driver", "uses-no-driver")
        return
    lost: DriverRange = old.drivers - new.drivers
    need = next((need for need in new.driver_needs if lost - need.drivers), None)
    if before and after and after > before:
        yield _change("loss", "driver", "raises-driver", before=before, after=after, need=need)
    elif lost and general_release(lost.oldest) in lost:
        yield _change("loss", "driver", "drops-drivers", drivers=lost, need=need)
    if before and after and after < before:
        yield _change("gain", "driver", "lowers-driver", before=before, after=after)


def _cpu(old: Requirements, new: Requirements) -> Iterator[Change]:
    if not (old.cpu and old.cpu.cpu and new.cpu):
        return
    before, after = old.cpu.cpu, new.cpu.cpu
    if lacking := new.needs.cpu.obstacles(before):
        worst = new.cpu.set_by if new.cpu.set_by and new.cpu.set_by.needs else lacking[0]
        names = {"before": before.name, "after": after.name if after else worst.title}
        cause = {"cause": worst.features[0], "path": worst.file.path}
        if any(each.needs for each in lacking):
            yield _change("loss", "cpu", "raises-cpu", **names, **cause)
        elif not old.cpu.unsure:
            yield _change(
                "neutral", "cpu", "may-raise-cpu", after=lacking[0].title, path=lacking[0].file.path
            )
    elif after and after != before:
        yield _change("gain", "cpu", "lowers-cpu", before=before.name, after=after.name)


def _floors(old: Requirements, new: Requirements) -> Iterator[Change]:
    # What any system that ran the old release has, whether that used it or not.
    glibc = old.floors["GLIBC"].version if "GLIBC" in old.floors else ()
    stock = runtime_versions_beside(glibc, next(iter(old.machines), ""))
    for family, after in new.floors.items():
        before = old.floors[family].version if family in old.floors else ()
        is_headline = before and family in ("GLIBC", "GLIBCXX")
        had = before if is_headline else max(before, stock.get(family, ()))
        versions = {"family": family, "before": dotted(before), "after": dotted(after.version)}
        if after.version > had:
            cause = {"symbol": after.evidence, "path": after.path}
            yield _change("loss", family.lower(), "raises-floor", **versions, **cause)
        elif is_headline and after.version < had:
            yield _change("gain", family.lower(), "lowers-floor", **versions)


def _loading(old: Requirements, new: Requirements) -> Iterator[Change]:
    def obstacles(side: Requirements) -> set[tuple[str, str]]:
        linked = [cuda for file, cuda in side.files.items() if file.binary.is_linked]
        stems = {name for cuda in linked or side.files.values() for name in cuda.driver_libraries}
        found = {("library", driver_libraries()[name].soname or name) for name in stems}
        if any(map(releases_with_library, side.external)):
            found.add(("cuda-libraries", ""))
        if any(f.binary.executable_stack and f.binary.kind == "library" for f in side.files):
            found.add(("executable-stack", ""))
        return found

    for machine in sorted(set(old.machines) - set(new.machines)):
        yield _change("loss", "arch", "drops-arch", arch=machine)
    for machine in sorted(set(new.machines) - set(old.machines)):
        yield _change("gain", "arch", "adds-arch", arch=machine)
    for kind, name in sorted(obstacles(new) - obstacles(old)):
        yield _change("loss", "loading", kind, library=name)
    for kind, name in sorted(obstacles(old) - obstacles(new)):
        yield _change("gain", "loading", kind, library=name)


def _libraries(old: Requirements, new: Requirements) -> Iterator[Change]:
    def blas(side: Requirements) -> list[tuple[str, int | None]]:
        widths = {p.kind: p.integers for p in side.blas if p.integers}
        return [(kind, widths.get(kind)) for kind in sorted({p.kind for p in side.blas})]

    def external(side: Requirements) -> set[str]:
        names = (name for name in side.external if name not in GLIBC_LIBRARIES)
        return {without_hash(name) for name in names if not driver_library(name)}

    sides: dict[str, list[Any]] = {
        "cuda": [side.toolkits for side in (old, new)],
        "blas": [blas(side) for side in (old, new)],
        "openmp": [sorted({p.kind for p in side.openmp}) for side in (old, new)],
    }
    for topic, (before, after) in sides.items():
        if before != after:
            yield _change("neutral", topic, f"changes-{topic}", before=before, after=after)
    if added := sorted(external(new) - external(old)):
        yield _change("neutral", "external", "adds-external", libraries=added)
    if removed := sorted(external(old) - external(new)):
        yield _change("neutral", "external", "drops-external", libraries=removed)
