"""Driver versions, branches and ranges of them."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from buildcfg.facts.tables import Version, parse_version, read_table

JETPACK_6 = 540
"""The branch of JetPack 6, which only Jetsons have."""


@dataclass(frozen=True, order=True)
class Driver:
    branch: int
    minor: int = 0
    patch: int = 0
    # NVIDIA writes both 450.66 and 418.226.00, so the number of parts is kept.
    precision: int = field(default=1, compare=False)
    jetson_name: str = field(default="", compare=False)
    """The version of the Jetson driver that this one stands for. See `as_desktop`."""

    @classmethod
    def parse(cls, text: str) -> "Driver":
        parts = parse_version(text)
        branch, minor, patch = (*parts, 0, 0)[:3]
        return cls(branch, minor, patch, len(parts))

    def successor(self) -> "Driver":
        """The first version that this one, as far as it is spelled out, does not cover."""
        if self.precision == 1:
            return Driver(self.branch + 1)
        if self.precision == 2:
            return Driver(self.branch, self.minor + 1, 0, 2)
        return Driver(self.branch, self.minor, self.patch + 1, 3)

    def __str__(self) -> str:
        parts = (self.branch, self.minor, self.patch)[: self.precision]
        width = 1 if self.branch == JETPACK_6 else 2
        return self.jetson_name or ".".join(f"{part:0{width}}" for part in parts)


_UNBOUNDED = Driver(1_000_000)

# From the rapids-cmake manual. libcuda 535.261.03 has no zstd decoder, and 550.163.01 has one.
ZSTD_FATBIN_DRIVER = Driver.parse("550.54.14")


class Branch(NamedTuple):
    number: int
    first_release: Driver
    cuda: Version
    ptx: Version
    oldest_sm: int


@cache
def branches() -> tuple[Branch, ...]:
    return tuple(
        Branch(
            int(row["branch"]),
            Driver.parse(row["first_release"]),
            parse_version(row["cuda"]),
            parse_version(row["ptx"]),
            int(row["oldest_sm"]),
        )
        for row in read_table("branches")
    )


def as_desktop(driver: Driver) -> Driver:
    """The ordinary driver with the same CUDA as a Jetson's, under the Jetson's name.

    nvidia-smi shows CUDA 12.2 with 540.2.0, 12.6 with 540.4.0 and 540.5.0 (JetPack 6.1 and 6.2),
    and 13.0 with 580.00 (JetPack 7). Any other driver is returned as it is.
    """
    if driver.branch == JETPACK_6 and driver.minor >= 4:
        number = 560
    elif driver == Driver(580) and driver.precision > 1:
        number = 580
    else:
        return driver
    release = next(branch.first_release for branch in branches() if branch.number == number)
    return replace(release, jetson_name=str(driver))


def branch_of(driver: Driver) -> Branch:
    """The driver's branch. An unlisted one, such as a WSL number, gets the one before it."""
    number = as_desktop(driver).branch
    return next((b for b in reversed(branches()) if b.number <= number), branches()[0])


def general_release(driver: Driver) -> Driver:
    """A bare branch as its first general release; any other version as it is."""
    branch = branch_of(driver)
    is_bare = driver.precision == 1 and driver.branch == branch.number
    return branch.first_release if is_bare else driver


def first_driver_for_ptx(ptx: Version) -> Driver | None:
    """The oldest driver that compiles this PTX; None if that is newer than the tables."""
    return next((branch.first_release for branch in branches() if branch.ptx >= ptx), None)


@dataclass(frozen=True)
class DriverRange:
    """A set of drivers, as sorted half-open intervals."""

    intervals: tuple[tuple[Driver, Driver], ...] = ()
    specifiers: str = field(default="", compare=False)

    @classmethod
    def between(cls, start: Driver, stop: Driver = _UNBOUNDED) -> "DriverRange":
        return cls(((start, stop),) if start < stop else ())

    @classmethod
    def before(cls, stop: Driver) -> "DriverRange":
        return cls.between(Driver(0), stop)

    @classmethod
    def parse(cls, text: str) -> "DriverRange":
        """Read specifiers such as `>=470,<560`. Raises ValueError, also for an empty range."""
        clauses = [_clause(clause) for clause in re.split(r",|(?<=[\d*]) +(?=[<>=!~])", text)]
        drivers = cls.between(Driver(0))
        for _, allowed in clauses:
            drivers &= allowed
        if drivers and drivers.oldest == Driver(0):
            drivers &= cls.between(branches()[0].first_release)
        if not drivers:
            raise ValueError(f"no driver satisfies {text!r}")
        return cls(drivers.intervals, ",".join(spelling for spelling, _ in clauses))

    @property
    def oldest(self) -> Driver:
        return self.intervals[0][0]

    @property
    def open_from(self) -> Driver | None:
        """The version from which every later driver is in the range, if there is one."""
        return next((start for start, stop in self.intervals if stop == _UNBOUNDED), None)

    def on_jetsons(self) -> "DriverRange":
        """The same range for Jetsons alone, in the terms of `as_desktop`."""
        if not self or (first := as_desktop(self.oldest)) is self.oldest:
            return self
        later = self & DriverRange.between(first.successor())
        own = (first, first.successor())
        if later and later.oldest == first.successor():
            own, later = (first, later.intervals[0][1]), DriverRange(later.intervals[1:])
        return DriverRange((own, *later.intervals), str(self))

    def as_specifiers(self) -> str:
        """Specifiers for no more than these drivers: a gap may cost its whole branch."""
        clauses = [f">={general_release(self.oldest)}"]
        for (_, gap), (resume, _) in pairwise(self.intervals):
            last = resume.branch - (resume == Driver(resume.branch))
            touched = [Driver(b.number) for b in branches() if gap.branch <= b.number <= last]
            skipped = [gap] if resume == gap.successor() else touched
            clauses += [f"!={version}" for version in skipped]
        return ",".join(clauses + ([] if self.open_from else [f"<{self.intervals[-1][1]}"]))

    def __bool__(self) -> bool:
        return bool(self.intervals)

    def __contains__(self, driver: Driver) -> bool:
        return any(start <= driver < stop for start, stop in self.intervals)

    def __and__(self, other: "DriverRange") -> "DriverRange":
        overlaps = (
            (max(start, other_start), min(stop, other_stop))
            for start, stop in self.intervals
            for other_start, other_stop in other.intervals
        )
        return DriverRange(tuple((start, stop) for start, stop in overlaps if start < stop))

    def __invert__(self) -> "DriverRange":
        edges = [Driver(0), *(edge for interval in self.intervals for edge in interval), _UNBOUNDED]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        return DriverRange(tuple((start, stop) for start, stop in gaps if start < stop))

    def __sub__(self, other: "DriverRange") -> "DriverRange":
        return self & ~other

    def __str__(self) -> str:
        return self.specifiers or " and ".join(_in_words(*span) for span in self.intervals)


def _in_words(start: Driver, stop: Driver) -> str:
    if stop == _UNBOUNDED:
        return f"{start} and newer"
    if stop == start.successor():
        return str(start)
    return f"{start} to before {stop}"


_CLAUSE = r"(?i)(>=|<=|==|!=|~=|[<>=]?)\s*r?([1-9][0-9]{2,3}(?:\.[0-9]{1,3}){0,2})(\.\*)?"


def _clause(text: str) -> tuple[str, DriverRange]:
    """One specifier: its canonical spelling, and the drivers that it allows."""
    match = re.fullmatch(_CLAUSE, text.strip())
    if not match:
        raise ValueError(
            f"{text.strip()!r} is not a driver version or specifier; "
            "write 470, 450.80.02, >=470,<560 or ==580.178.04"
        )
    operator = "==" if match[1] == "=" else match[1] or ("==" if match[3] else ">=")
    version = Driver.parse(match[2])
    first = general_release(version)
    after = version.successor()
    if version.precision == 1:
        later = (b.first_release for b in branches() if b.number > version.branch)
        next_release = next(later, after)
    else:
        next_release = after
    series = Driver(version.branch, version.minor, 0, 2) if version.precision == 3 else None
    allowed = {
        ">=": DriverRange.between(first),
        ">": DriverRange.between(next_release),
        "<": DriverRange.before(version),
        "<=": DriverRange.before(after),
        "==": DriverRange.between(first, after),
        "!=": ~DriverRange.between(version, next_release),
        "~=": DriverRange.between(first, (series or Driver(version.branch)).successor()),
    }[operator]
    return f"{operator}{first if operator == '>=' else version}", allowed
