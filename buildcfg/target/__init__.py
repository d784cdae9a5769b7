"""The machines that files must run on, from a profile or from a system's own files."""

from typing import NamedTuple

from buildcfg.facts.cpus import Cpu, as_named
from buildcfg.facts.drivers import Driver, DriverRange
from buildcfg.facts.gpus import drivers_for_gpu, is_jetson
from buildcfg.facts.tables import Version
from buildcfg.profile import GpuTarget, Profile

SAVED_HOST = "A machine recorded by buildcfg doctor"
"""How the description of a saved host starts."""


class Target(NamedTuple):
    """A set of machines. What is None or empty is not known, and so is not checked."""

    drivers: DriverRange | None = None
    driverless: bool | None = None
    """Whether some of the machines have no driver."""
    sms: tuple[int, ...] = ()
    arch: str | None = None
    cpu: Cpu | None = None
    glibc: Version | None = None
    glibcxx: Version | None = None
    page_size: int | None = None
    is_one_machine: bool = False
    """The versions are then exact, where otherwise they are the oldest."""

    @classmethod
    def of(cls, profile: Profile) -> "Target":
        return cls(
            drivers=profile.driver,
            driverless=profile.driverless,
            sms=tuple(profile.sms),
            arch=profile.arch,
            cpu=profile.cpu,
            glibc=profile.glibc,
            glibcxx=profile.glibcxx,
            page_size=profile.page_size,
            is_one_machine=(profile.description or "").startswith(SAVED_HOST),
        ).with_desktop_drivers()

    def with_desktop_drivers(self) -> "Target":
        """Jetsons number their drivers differently from the tables."""
        if self.drivers and all(map(is_jetson, self.sms)):
            return self._replace(drivers=self.drivers.on_jetsons())
        return self

    def as_profile(self) -> Profile:
        return Profile(
            driver=self.drivers,
            driverless=self.driverless,
            gpus=tuple(GpuTarget(sm, code="bare") for sm in self.sms),
            arch=self.arch,  # type: ignore[arg-type]
            cpu=self.cpu and as_named(self.cpu),
            glibc=self.glibc,
            glibcxx=self.glibcxx,
            page_size=self.page_size,
        )

    def oldest_driver_for(self, sm: int) -> Driver | None:
        """The oldest driver that drives this GPU, which is the one to judge its code by."""
        if self.drivers is None:
            return None
        return ((self.drivers & drivers_for_gpu(sm)) or self.drivers).oldest
