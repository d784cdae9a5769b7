"""An image's files as its layers leave them, worked out in memory and then written to a folder."""

import os
import posixpath

from buildcfg.elf.blob import Corrupt
from buildcfg.sources.image.layer import WHITEOUT, Contents, Layer, inside

MAX_ENTRIES = 500_000
MAX_DEPTH = 128
_MAX_LINKS = 40
_OPAQUE = ".wh..wh..opq"

# A folder, the target of a symbolic link, or the number of a file's content.
Folder = dict[str, "Node"]
Node = Folder | str | int


class Tree:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._root: Folder = {}
        self._entries = 0
        self._last: tuple[str, Folder] | None = None
        self.missing: set[str] = set()
        """Files that were not kept, of which a file that the checks read is a hard link."""

    def apply(self, layer: Layer) -> None:
        # Whiteouts act on the lower layers only, wherever they stand in their own.
        for path, kind, _ in layer.changes() if layer.deletes else ():
            if kind == "folder" or WHITEOUT in path:
                self._delete(path)
        self._last = None
        for path, kind, value in layer.changes():
            if path and f"/{WHITEOUT}" not in f"/{path}":
                self._add(path, kind, value)

    def write(self, root: str) -> None:
        """Every link is written so that it stays inside `root`, whoever follows it."""
        self._write(self._root, [], root)

    def _delete(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        folder = self._find(parent)[1]
        if not isinstance(folder, dict):
            return
        if name == _OPAQUE:
            folder.clear()
        elif name.startswith(WHITEOUT):
            folder.pop(name.removeprefix(WHITEOUT), None)
        elif isinstance(folder.get(name), str):
            # A folder takes this link's place, so the whiteouts in it must not follow the link.
            del folder[name]

    def _add(self, path: str, kind: str, value: Node | None) -> None:
        parent, _, name = path.rpartition("/")
        if not self._last or self._last[0] != parent:
            self._last = parent, self._make_folder(parent)
        folder = self._last[1]
        if kind == "hardlink":
            value = self._linked(path, inside(str(value)))
        elif kind == "folder":
            value = old if isinstance(old := folder.get(name), dict) else {}
        if value is None or value == "":
            folder.pop(name, None)
        else:
            self._set(folder, name, value)

    def _set(self, folder: Folder, name: str, node: Node) -> None:
        self._entries += name not in folder
        if self._entries > MAX_ENTRIES:
            raise Corrupt(f"past the limit of {MAX_ENTRIES:,} folders, links and files to read")
        folder[name] = node

    def _linked(self, path: str, target: str) -> Node | None:
        parent, _, name = target.rpartition("/")
        folder = self._find(parent)[1]
        node = folder.get(name) if isinstance(folder, dict) else None
        if isinstance(node, dict):
            raise Corrupt(f"/{path} is a hard link to a folder")
        if node is None and self._contents.is_read(path):
            self.missing.add(target)
        return node

    def _make_folder(self, path: str) -> Folder:
        names, folder = self._find(path)[0], self._root
        if len(names) > MAX_DEPTH:
            raise Corrupt(f"a path is past the limit of {MAX_DEPTH} folders")
        for name in names:
            if name not in folder:
                self._set(folder, name, {})
            if not isinstance(below := folder[name], dict):
                raise Corrupt(f"/{path} holds files, but is not a folder")
            folder = below
        return folder

    def _find(self, path: str) -> tuple[list[str], Node | None]:
        """The names that lead to a path with links followed, and what is there, if anything."""
        names: list[str] = []
        folders, left, links = [self._root], path.split("/")[::-1], 0
        while left:
            name = left.pop()
            if name == ".." and names:
                del names[-1], folders[-1]
            if name in ("", ".", ".."):
                continue
            node = folders[-1].get(name)
            if isinstance(node, dict):
                names.append(name)
                folders.append(node)
            elif isinstance(node, str) and links < _MAX_LINKS:
                links += 1
                left += node.split("/")[::-1]
                if node.startswith("/"):
                    del names[:], folders[1:]
            else:
                rest = [each for each in reversed(left) if each not in ("", ".", "..")]
                return [*names, name, *rest], None if left else node
        return names, folders[-1]

    def _write(self, folder: Folder, names: list[str], place: str) -> None:
        os.mkdir(place)
        for name, node in folder.items():
            path = f"{place}/{name}"
            if isinstance(node, dict):
                self._write(node, [*names, name], path)
            elif isinstance(node, int):
                os.link(self._contents.path(node), path)
            else:
                os.symlink(self._confined(names, node), path)

    def _confined(self, folder: list[str], target: str) -> str:
        """The same target, as steps up that end at the root or before, and then plain names."""
        here = "/" + "/".join(folder)
        parent, name = posixpath.split(posixpath.join(here, target))
        names = self._find(f"{parent}/..")[0] if name == ".." else [*self._find(parent)[0], name]
        return posixpath.relpath("/" + "/".join(names), here)
