"""A process while it loads, in the order of glibc's `_dl_map_object_deps`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from buildcfg.loader.libc import is_musl_libc
from buildcfg.loader.records import (
    NOWHERE,
    Candidate,
    Folders,
    FoundBy,
    Link,
    Loaded,
    Start,
)
from buildcfg.loader.search import Search
from buildcfg.loader.tree import File

Choose = Callable[[str, Loaded, Candidate | None], Candidate | None]
"""Given a name, its user and the winner of the search, answers with the copy to load."""

_ALREADY_LOADED = FoundBy("already-loaded")


@dataclass
class Loading:
    search: Search
    start: Start
    choose: Choose | None = None
    order: list[Loaded] = field(default_factory=list)
    """The program comes first."""
    at_start: frozenset[File] = frozenset()
    _by_identity: dict[object, Loaded] = field(default_factory=dict)
    _by_name: dict[str, Link] = field(default_factory=dict)
    _linked: set[Loaded] = field(default_factory=set)

    def copy(self, choose: Choose | None) -> "Loading":
        return replace(
            self,
            choose=choose,
            order=self.order.copy(),
            _by_identity=self._by_identity.copy(),
            _by_name=self._by_name.copy(),
            _linked=self._linked.copy(),
        )

    def run(self, program: File, location: str, preloads: list[tuple[str, FoundBy]]) -> None:
        main = self._add(program, location, None, ())
        links = [
            link._replace(found_by=found_by)
            for name, found_by in preloads
            if (link := self._link(name, main, is_optional=True)).file
        ]
        self._link_all(0)
        main.links = self.search.shared_links((*links, *main.links))
        self.at_start = frozenset(each.file for each in self.order)

    def open(self, file: File) -> Loaded:
        """As dlopen does it when the program calls it."""
        if loaded := self._by_identity.get(file.identity):
            return loaded if loaded.file is file else replace(loaded, file=file)
        loaded = self._add(file, file.location, None, self.order[0].path.rpaths)
        self._link_all(len(self.order) - 1)
        return loaded

    def _add(
        self, file: File, location: str, parent: Loaded | None, rpaths: tuple[Folders, ...]
    ) -> Loaded:
        path = self.search.path_of(file, location, self.start, rpaths)
        loaded = self._by_identity[file.identity] = Loaded(file, location, parent, path)
        self.order.append(loaded)
        if (soname := file.binary.soname) and soname not in self._by_name:
            self._by_name[soname] = Link(soname, file, _ALREADY_LOADED)
        return loaded

    def _link_all(self, position: int) -> None:
        """Breadth first, from this position on."""
        while position < len(self.order):
            user = self.order[position]
            if user in self._linked:
                position += 1
                continue
            self._linked.add(user)
            binary, names = user.file.binary, user.file.binary.needed
            if self.search.needs_musl(binary):
                # musl searches in another way, and only a package's own run paths work alike.
                names = () if self.search.environment.is_machine else names
                names = tuple(name for name in names if not is_musl_libc(name))
            links = [self._by_name.get(name) or self._link(name, user) for name in names]
            if binary.filters or binary.auxiliaries:
                links += self._link_filters(user)
            user.links = self.search.shared_links(tuple(links))

    def _link_filters(self, user: Loaded) -> Iterator[Link]:
        """The libraries that a filter stands for come just before it, unless they are earlier."""
        binary, order = user.file.binary, self.order
        for name in (*binary.filters, *binary.auxiliaries):
            link = self._link(name, user, is_optional=name not in binary.filters)
            if link.file or name in binary.filters:
                yield link
            filtee = link.file and self._by_identity[link.file.identity]
            if filtee and 0 < order.index(user) < order.index(filtee):
                order.remove(filtee)
                order.insert(order.index(user), filtee)

    def _link(self, name: str, user: Loaded, is_optional: bool = False) -> Link:
        key = self.search.spelled_out(name, user) or name
        if known := self._by_name.get(key):
            return known._replace(name=name)
        found, obstacle = self.search.answer(name, user)
        if self.choose and (chosen := self.choose(name, user, found)) != found:
            found, obstacle = chosen, ""
        if not found or (obstacle and is_optional):
            return Link(name, None, NOWHERE)
        loaded = self._by_identity.get(found.file.identity) or self._add(
            found.file, found.location, user, user.path.rpaths
        )
        self._by_name[key] = Link(key, loaded.file, _ALREADY_LOADED)
        return Link(name, loaded.file, found.found_by)
