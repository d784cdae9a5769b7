"""What installed pkg-config and CMake package files hand on that no other build can use."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from buildcfg.elf.records import Package, TextFile
from buildcfg.needs.artifact import Artifact
from buildcfg.sources.build_files import Item, items, pc_variables
from buildcfg.sources.installed import Distribution

# Where build tools keep what they make, and what they leave at the top of a build folder.
_TOOLS_FOLDER = re.compile(
    r".*?(?=/CMakeFiles/|/\.buildcfg(/|$))"
    r"|.*?/(_build_env|rattler-build_[^/]+|conda-bld/[^/]+|spack-stage|pip-\w+-build-[^/]+)(?=/|$)"
)
_MARKS = ("CMakeCache.txt", "meson-private", "config.status", ".buildcfg-run")
_USUAL_NAME = re.compile(r".*?/(_?build([-_.][^/]*|dir)?|cmake-build-[^/]+)(?=/|$)")
_TEMPORARY = re.compile(r"(/var)?/tmp/[^/]+")

_PATH = re.compile(r"(?:^(?:-[LIBl]|-isystem)?|[,=:])(/[^,:]*)")
_SEARCH_OPTION = re.compile(r"-[LIB]|-isystem|-Wl,-?-(rpath|R|L)")
_INSTALLED = re.compile(r"(.*)/(lib\w*(/[^/]*-linux-[^/]*)?|share)/(pkgconfig|([^/]+/)?cmake)/")
# After -l: an option, a path, a file, a CMake target, or libx.so.2 with only its ".so" cut out.
_NO_LIBRARY = re.compile(r"-l[-/]|-l[^:]*\.(a|o|so(\.\d+)*)$|-l\w[^:]*::|-l\w*[a-z]\.\d+$")
# What CMake or configure left unfinished.
_UNFINISHED = re.compile(r"^[\w.+-]+::[\w.+-]+$|\$<|;.|-NOTFOUND$|@\w+@")


class Flaw(NamedTuple):
    item: Item
    problem: Literal["invalid", "needs", "searches"]
    """The word is not valid, or a build needs or only searches a path in `folder`."""
    folder: str = ""
    is_sure: bool = True
    """Otherwise only the folder's name suggests that it is a build folder."""
    path: str = ""
    owner: Package | Distribution | None = None

    @property
    def is_anothers(self) -> bool:
        """Whether pip or conda put the file there, and not the build that is checked."""
        return isinstance(self.owner, Distribution)


def flaws(artifact: Artifact) -> Iterator[Flaw]:
    inputs, tree = artifact.inputs, artifact.tree

    @cache
    def marked(folder: str) -> str | None:
        """The nearest folder, from here up, in which a build was configured."""
        if folder in ("/", "//", ""):
            return None
        is_marked = any(tree.resolve(f"{folder}/{mark}") for mark in _MARKS)
        return folder if is_marked else marked(posixpath.dirname(folder))

    for file in inputs.texts:
        place = tree.locate(file.path)
        installed = _INSTALLED.match(place)
        prefix = installed[1] if installed else posixpath.dirname(place)
        # A build folder has such files for its own use, and those are right to name it.
        if not (folder := marked(prefix)) or (installed and folder != prefix):
            found = list(_flaws_of(file, prefix or "/", marked))
            owner = tree.installed.owner_of(place) if found else None
            for flaw in found:
                yield flaw._replace(path=tree.shown(file.path), owner=owner)
    for package in inputs.packages:
        is_alone = len(inputs.packages) == 1 and not inputs.files
        label = "" if is_alone else f"{posixpath.basename(package.path)}/"
        for file in package.texts:
            for flaw in _flaws_of(file, None, marked):
                yield flaw._replace(path=label + file.path, owner=package)


def _flaws_of(
    file: TextFile, prefix: str | None, marked: Callable[[str], str | None]
) -> Iterator[Flaw]:
    """A package's file has no `prefix` yet."""
    is_pc = file.path.endswith(".pc")
    # pkg-config can move a file's own prefix, and conda rewrites its placeholder.
    own = [prefix or "", pc_variables(file.text).get("prefix", "") if is_pc else ""]
    homes = tuple(f"{home.rstrip('/')}/" for home in own if home.strip("/"))
    for item in items(file):
        if _is_invalid(item, is_pc):
            yield Flaw(item, "invalid")
        is_searched = item.use == "searched-path" or _SEARCH_OPTION.match(item.word)
        problem: Literal["needs", "searches"] = "searches" if is_searched else "needs"
        for named in map(posixpath.normpath, _PATH.findall(item.word)):
            is_ours = "/CMakeFiles/" in named or "/.buildcfg/" in named
            if "placehold" in named or (f"{named}/".startswith(homes) and not is_ours):
                continue
            tools = _TOOLS_FOLDER.match(named)
            if folder := tools[0] if tools else marked(named):
                yield Flaw(item, problem, folder)
            elif usual := _USUAL_NAME.match(named) or (not prefix and _TEMPORARY.match(named)):
                yield Flaw(item, problem, usual[0], is_sure=False)


def _is_invalid(item: Item, is_pc: bool) -> bool:
    if item.use not in ("link", "static-link"):
        return False
    if is_pc:
        return bool(_NO_LIBRARY.match(item.word) or _UNFINISHED.search(item.word))
    return bool(_NO_LIBRARY.match(item.word)) or item.word.endswith("-NOTFOUND")
