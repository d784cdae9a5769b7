"""What a package's Python source shows of the native files that it loads. None of it is run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.read import open_blob
from buildcfg.elf.records import Package
from buildcfg.sources.import_statements import Import, Module, find_imports
from buildcfg.sources.installed import Distribution, read_bytes

if TYPE_CHECKING:
    from zipfile import ZipInfo

Owner = Package | Distribution

_MAX_BYTES = 4 << 20
_TESTS = re.compile(r"(^|/)(tests?|testing|examples?)/|(^|/)(conftest|test_\w*)\.py$")
_LOADING = (b"CDLL", b"cdll", b"dlopen", b"load_library", b"_dynamic_lib", b"LoadLibrary")


class PythonCode:
    """Each question reads the sources anew, the outermost first, and stops at its answer."""

    def __init__(self, package: Owner) -> None:
        self._package = package
        self._import_statements: dict[str, list[tuple[str, Import]]] = {}
        self.names, self.imports = cache(self._names), cache(self._imports)

    @cached_property
    def is_known(self) -> bool:
        """A conda package is one stream, which is not read a second time for its sources."""
        package = self._package
        return isinstance(package, Distribution) or bool(self._members)

    @cached_property
    def is_empty(self) -> bool:
        return next(self._sources(), None) is None

    @cached_property
    def loads_libraries(self) -> bool:
        return any(word in text for _, text in self._sources() for word in _LOADING)

    @cached_property
    def loads_globally(self) -> bool:
        return self.holds(rb"RTLD_GLOBAL|setdlopenflags")

    @cached_property
    def loads_a_folder(self) -> bool:
        """Whether it opens whatever libraries it finds, without naming them."""
        listing = re.compile(rb"glob\(|listdir\(|iterdir\(|scandir\(|os\.walk\(")
        loading = (text for _, text in self._sources() if any(word in text for word in _LOADING))
        return any(map(listing.search, loading))

    def _names(self, word: str) -> bool:
        """Whether a string holds this word as a file's name, with or without `lib`."""
        bare = word.removeprefix("lib").encode()
        name = re.compile(rb"[\"'/}](lib)?%s(?![A-Za-z])" % re.escape(bare))
        texts = (text for _, text in self._sources())
        return any(any(map(name.search, _lines_with(bare, text))) for text in texts)

    def holds(self, pattern: bytes) -> bool:
        return any(re.search(pattern, text) for _, text in self._sources())

    def _imports(self, top_level: str) -> bool:
        word = top_level.encode()
        statement = re.compile(rb"\s*(import|from) +%s\b" % re.escape(word))
        return any(
            any(map(statement.match, _lines_with(word, text))) for _, text in self._sources()
        )

    def imports_of(self, module: str) -> Iterator[tuple[str, Import]]:
        """Each statement that imports a module of this last or dotted name, with the path of its
        source from `site-packages` on."""
        if module in self._import_statements:
            yield from self._import_statements[module]
            return
        last, found = module.rpartition(".")[2].encode(), []
        for path, text in self._sources():
            if last in text:
                inside = self._inside(path)
                wanted = Module(module, self._top_levels, inside.split("/")[:-1])
                for kind in find_imports(text, wanted):
                    found.append((inside, kind))
                    yield inside, kind
        self._import_statements[module] = found

    @cached_property
    def _top_levels(self) -> frozenset[str]:
        return frozenset(self._inside(path).partition("/")[0] for path in self._paths)

    @cached_property
    def _members(self) -> dict[str, "ZipInfo"]:
        from buildcfg.sources.zip_file import zip_members

        if isinstance(self._package, Package) and self._package.kind == "wheel":
            with suppress(Corrupt), open_blob(self._package.path) as file:
                return {member.filename: member for member in zip_members(file)}
        return {}

    @cached_property
    def _paths(self) -> list[str]:
        if isinstance(self._package, Distribution):
            paths = self._package.files_ending(".py")
        else:
            paths = [path for path in self._members if path.endswith(".py")]
        kept = (path for path in paths if not _TESTS.search(self._inside(path)))
        return sorted(kept, key=lambda path: (path.count("/"), not path.endswith("__init__.py")))

    def _inside(self, path: str) -> str:
        if isinstance(self._package, Distribution):
            path = path.removeprefix(f"{self._package.place.folder}/")
        return path.rpartition("site-packages/")[2]

    def _sources(self) -> Iterator[tuple[str, bytes]]:
        if isinstance(self._package, Distribution):
            for path in self._paths:
                with suppress(Corrupt):
                    yield path, read_bytes(self._package.place.tree, path)
        elif self._paths:
            from buildcfg.sources.zip_file import zip_content

            with suppress(Corrupt), open_blob(self._package.path) as file:
                for path in self._paths:
                    if self._members[path].file_size <= _MAX_BYTES:
                        yield path, b"".join(zip_content(file, self._members[path]))


def _lines_with(word: bytes, text: bytes) -> Iterator[bytes]:
    """The lines that hold the word, without their comments."""
    end = 0
    while (at := text.find(word, end)) >= 0:
        end = text.find(b"\n", at) + 1 or len(text)
        yield text[text.rfind(b"\n", 0, at) + 1 : end].partition(b"#")[0]
