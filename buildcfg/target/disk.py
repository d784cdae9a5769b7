"""Small files of a machine or an unpacked image, with links resolved inside it."""

import os
import stat

from buildcfg.loader import FileTree
from buildcfg.sources.inputs import Inputs

_MAX_BYTES = 32 << 20


class Disk:
    def __init__(self, root: str) -> None:
        self.tree = FileTree(Inputs(), root)
        self.is_live = not self.tree.root

    def exists(self, path: str) -> bool:
        return self.tree.resolve(path) is not None

    def may_use(self, path: str) -> bool:
        """Whether this user may read and write it."""
        return os.access(self.tree.root + (self.tree.resolve(path) or path), os.R_OK | os.W_OK)

    def names_in(self, folder: str) -> list[str]:
        return self.tree.names_in(folder)

    def read(self, path: str, most: int = _MAX_BYTES) -> bytes | None:
        """None for a file that is missing, unreadable or not regular."""
        if not (real := self.tree.resolve(path)):
            return None
        try:
            # Opening a device can have effects, and opening a FIFO would wait.
            if not stat.S_ISREG(os.stat(self.tree.root + real).st_mode):
                return None
            with open(self.tree.root + real, "rb") as file:
                return file.read(most)
        except OSError:
            return None

    def text(self, path: str) -> str:
        return os.fsdecode(self.read(path, 1 << 16) or b"")

    def settings(self, path: str, separator: str = "=") -> dict[str, str]:
        """A file of `NAME=value` lines."""
        pairs = (line.partition(separator) for line in self.text(path).splitlines())
        return {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}

    def locate(self, argument: str) -> str:
        """Where a path that the user names lies on the real disk. The image's own comes first."""
        root = self.tree.root
        inside = os.path.abspath(argument).removeprefix(root) if self._holds(argument) else argument
        real = self.tree.resolve(inside) if root and inside.startswith("/") else None
        if real is None:
            return argument
        # The name as given is kept where it can be, since $ORIGIN of a library counts from it.
        return root + (inside if os.path.realpath(root + inside) == root + real else real)

    def is_left_by(self, disk_path: str) -> bool:
        """Whether this is a link in the image that, followed on the real disk, leads out of it."""
        return self._holds(disk_path) and not self._holds(os.path.realpath(disk_path))

    def _holds(self, disk_path: str) -> bool:
        return f"{os.path.abspath(disk_path)}/".startswith(f"{self.tree.root}/")
