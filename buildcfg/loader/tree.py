"""The files that the loader can see: a disk, and packages as if they were installed."""

import os
import posixpath
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.read import read_file
from buildcfg.elf.records import Binary, Package
from buildcfg.findings import Unreadable
from buildcfg.sources.inputs import Inputs
from buildcfg.sources.installed import Distribution, Installed

# Each package gets a folder that no disk has, since no real name holds a NUL.
_MOUNT = "/\0"
_MAX_LINKS = 40


@dataclass(frozen=True, eq=False, slots=True)
class File:
    path: str
    """As reports show it."""
    location: str
    """The absolute path in the tree by which it is opened."""
    binary: Binary
    argument: str | None = None
    """The path that the user named; None for a dependency found outside those."""
    package: Package | None = None
    inode: tuple[int, int] | None = None
    """The device and inode of a file that has several hard links."""
    is_setuid: bool = False
    """Whether it runs as its owner or its group."""
    find_owner: Callable[[], Distribution | None] | None = None

    @property
    def owner(self) -> Package | Distribution | None:
        """The package that holds or installed it. Installed records are read on first use."""
        return self.package or (self.find_owner() if self.find_owner else None)

    @property
    def identity(self) -> object:
        """Equal for files that the loader takes for one."""
        return self.inode or self

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def library_name(self) -> str:
        return self.binary.soname or self.name


class FileTree:
    """With a `root`, every absolute path and link counts from that folder, as in a container."""

    def __init__(self, inputs: Inputs, root: str = "/") -> None:
        self.root = os.path.realpath(root).rstrip("/")
        self.shown: Callable[[str], str] = inputs.image.shown if inputs.image else str
        """A path on disk as reports show it."""
        self.given: list[File] = []
        self.unreadable: list[Unreadable] = []
        self._files: dict[str, File | None] = {}
        self._folders: dict[str, str | None] = {"": ""}
        self._mounts: list[str] = []
        self._real_folder = cache(os.path.realpath)
        self._entry = cache(self._look_at)
        self.installed = Installed(self)
        self._options = inputs.options
        self._packages = inputs.packages
        self._package_folders = [_folders_of(package) for package in inputs.packages]
        for number, package in enumerate(inputs.packages):
            label = f"{os.path.basename(package.path)}/" if self._is_one_of_several(inputs) else ""
            for place, (member, binary) in package.files.items():
                location = f"{_MOUNT}{number}/{place}"
                self._add(location, File(label + member, location, binary, package.path, package))
        for argument in {loose.argument for loose in inputs.files} if self.root else ():
            self._mount(os.path.realpath(argument))
        for loose in inputs.files:
            location = self.locate(loose.path)
            real = self.resolve(location) or location
            path = self.shown(loose.path)
            argument = path if loose.argument == loose.path else loose.argument
            self._add(real, self._on_disk_file(real, path, location, loose.binary, argument))

    def locate(self, disk_path: str) -> str:
        """Where a path on this machine lies in the tree."""
        folder, name = os.path.split(disk_path)
        path = posixpath.join(self._real_folder(folder), name)
        return path.removeprefix(self.root) if path.startswith(f"{self.root}/") else path

    def on_disk(self, path: str) -> str:
        """Where a path with no links in it lies on this machine."""
        for mount in self._mounts:
            leads_there = mount.startswith(f"{path}/") and not os.path.lexists(self.root + path)
            if leads_there or f"{path}/".startswith(f"{mount}/"):
                return path
        return self.root + path

    def find(self, path: str) -> File | None:
        """The binary at an absolute path, read on first use."""
        real = self.resolve(path)
        if real and real not in self._files:
            self._files[real] = None if in_package(real) else self._read(real)
        return self._files[real] if real else None

    def resolve(self, path: str, links_left: int = _MAX_LINKS) -> str | None:
        """The path with no links or dots in it; None if nothing is there."""
        parent, _, name = path.rpartition("/")
        if parent not in self._folders:
            self._folders[parent] = None
            resolved = self.resolve(parent, links_left)
            self._folders[parent] = (
                resolved if resolved is None or self._is_folder(resolved) else None
            )
        folder = self._folders[parent]
        if folder is None or name in ("", "."):
            return folder
        if name == "..":
            above = folder.rpartition("/")[0]
            return None if in_package(folder) and not above else above
        real, target = self._entry(f"{folder}/{name}")
        if target is None:
            return real
        if not links_left or (in_package(folder) and target.startswith("/")):
            return None
        return self.resolve(posixpath.join(f"{folder}/", target), links_left - 1)

    def can_open(self, path: str) -> bool:
        """Whether anything is there that this user may read."""
        real = self.resolve(path)
        return bool(real and (in_package(real) or os.access(self.on_disk(real), os.R_OK)))

    def is_loop(self, path: str) -> bool:
        """Whether this is a symbolic link that never comes to an end."""
        for _step in range(_MAX_LINKS + 1):
            parent, _, name = path.rpartition("/")
            folder = self.resolve(parent)
            if folder is None or (target := self._entry(f"{folder}/{name}")[1]) is None:
                return False
            path = posixpath.join(f"{folder}/", target)
        return True

    def names_in(self, folder: str) -> list[str]:
        """The entries of a folder; of a package's, only the binaries and links."""
        real = self.resolve(folder)
        if real is None or not self._is_folder(real):
            return []
        if not in_package(real):
            listed = f"{self.on_disk(real)}/"
            return sorted(os.listdir(listed)) if os.access(listed, os.R_OK) else []
        place = real[1:].partition("/")[2]
        paths = (path for package in self._packages for path in (*package.files, *package.links))
        return sorted({posixpath.basename(p) for p in paths if posixpath.dirname(p) == place})

    def _look_at(self, path: str) -> tuple[str | None, str | None]:
        """The path, if something is there, and its target if that is a link."""
        if not in_package(path):
            on_disk = self.on_disk(path)
            try:
                mode = os.lstat(on_disk).st_mode
            except (OSError, ValueError):
                return None, None
            return path, os.readlink(on_disk) if stat.S_ISLNK(mode) else None
        mount, _, place = path.removeprefix(_MOUNT).partition("/")
        # Packages checked together are installed together, but each sees its own files first.
        for number in (int(mount), *range(len(self._packages))):
            package = self._packages[number]
            if place in package.files:
                return f"{_MOUNT}{number}/{place}", None
            if place in package.links or place in self._package_folders[number]:
                return path, package.links.get(place)
            if place in package.linker_scripts or place in package.flattened_links:
                return path, None
        return None, None

    def _is_folder(self, real: str) -> bool:
        if in_package(real):
            place = real[1:].partition("/")[2]
            return any(place in folders for folders in self._package_folders)
        return os.path.isdir(f"{self.on_disk(real)}/")

    def _mount(self, path: str) -> None:
        """A given path outside the root is seen as if bound into it, a file with its prefix."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        if os.path.basename(folder) in ("bin", "lib", "lib64"):
            folder = os.path.dirname(folder)
        if not f"{path}/".startswith(f"{self.root}/"):
            # The image's own folders stay as they are: no /usr of this machine's may hide one.
            hides = os.path.lexists(self.root + folder) or self.root.startswith(f"{folder}/")
            is_system = re.fullmatch(r"/usr|(/usr)?/lib/[^/]*-linux-gnu", folder)
            self._mounts.append(path if hides or is_system else folder)

    def _add(self, real: str, file: File) -> None:
        if real not in self._files:
            self._files[real] = file
            self.given.append(file)

    def _read(self, real: str) -> File | None:
        if self._is_folder(real):
            return None
        try:
            binary = read_file(self.on_disk(real), self._options)
        except Corrupt as error:
            self.unreadable.append(Unreadable(self.shown(self.on_disk(real)), str(error)))
            return None
        return self._on_disk_file(real, real, real, binary) if binary else None

    def _on_disk_file(
        self, real: str, path: str, location: str, binary: Binary, argument: str | None = None
    ) -> File:
        find_owner = partial(self.installed.owner_of, real)
        try:
            status = os.stat(self.on_disk(real))
        except OSError:
            return File(path, location, binary, argument, find_owner=find_owner)
        inode = (status.st_dev, status.st_ino) if status.st_nlink > 1 else None
        is_setuid = bool(status.st_mode & (stat.S_ISUID | stat.S_ISGID))
        return File(path, location, binary, argument, None, inode, is_setuid, find_owner)

    @staticmethod
    def _is_one_of_several(inputs: Inputs) -> bool:
        return len(inputs.packages) + bool(inputs.files) > 1


def in_package(path: str) -> bool:
    return path.startswith(_MOUNT)


def _folders_of(package: Package) -> set[str]:
    folders = {""}
    for path in (*package.files, *package.links, *package.flattened_links, *package.linker_scripts):
        while (path := posixpath.dirname(path)) not in folders:
            folders.add(path)
    return folders
