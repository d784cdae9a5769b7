"""The driver and GPUs that an image gets only when it is started."""

from dataclasses import replace

from buildcfg.facts.gpus import gpu_label
from buildcfg.facts.symbols import LIBCUDA
from buildcfg.profile import Profile
from buildcfg.target.disk import Disk
from buildcfg.target.driver_copy import version_of
from buildcfg.target.glibc import system_copy
from buildcfg.target.machine import Board, Machine


def with_stand_in(image: Machine, profile: Profile, here: Machine | None = None) -> Machine:
    """The profile names them, or else the machine `here` has them. A live system keeps its own."""
    if image.root == "/" or image.module or image.lacks_module:
        return image
    if here and here.arch == image.arch:
        image = replace(image, cpu=here.cpu, page_size=here.page_size)
    module, boards = (here.module, here.boards) if here else (None, ())
    module = profile.driver.oldest if profile.driver else module
    boards = tuple(Board(gpu_label(sm), sm) for sm in profile.sms) or boards
    if not (module or boards):
        return image
    # `docker export` keeps the libraries that were mounted, which suit a driver of their version.
    disk = Disk(image.root)
    own = disk.tree.resolve(system_copy(disk, image.environment, LIBCUDA) or "/absent")
    version = version_of(own, disk.tree) if own else None
    if version and profile.driver and version in profile.driver and "compat" not in str(own):
        module = version
    return replace(image, module=module, boards=boards, has_stand_in=True)
