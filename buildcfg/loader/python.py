"""The Python process: its interpreter, and the libraries that earlier imports have loaded."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from buildcfg.facts.libraries import GLIBC_LIBRARIES, driver_library, stem
from buildcfg.loader.process import Loader
from buildcfg.loader.records import Candidate, FoundBy, Loaded, Process
from buildcfg.loader.tree import File
from buildcfg.sources.dependencies import dependencies
from buildcfg.sources.installed import Distribution, Place
from buildcfg.sources.python_code import Owner, PythonCode

_MODULE_FOLDER = re.compile(r"(.*)/lib(?:64)?/(python3[\d.]*t?)/")
_TAGGED = re.compile(r"\.(cpython-[\w-]+|abi3t?)\.so$")


def module_name(file: File) -> str | None:
    """The last name under which Python imports this file, if it is an extension module."""
    name = file.name.partition(".")[0]
    if file.binary.kind != "library" or not file.name.endswith(".so"):
        return None
    return name if _TAGGED.search(file.name) or f"PyInit_{name}" in file.binary.exports else None


def is_in_python_package(file: File) -> bool:
    if re.search(r"/(site|dist)-packages/", file.location):
        return True
    # `pip install --target` fills a folder of any name.
    owner = file.owner
    return isinstance(owner, Distribution) and owner.place.prefix is None


class Python:
    """Loads a library of a Python package as an import does, and any other file as it is."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._tree = loader, loader.tree
        self._tree.installed.python_path = loader.environment.python_path
        self._packages = list(dict.fromkeys(f.package for f in loader.tree.given if f.package))
        self.code = cache(PythonCode)
        self.required_by = cache(self._required_by)
        self._interpreter = cache(self._find_interpreter)
        self._libraries = cache(_libraries_by_stem)
        self._earlier = cache(self._find_earlier)
        self._extensions = cache(self._find_extensions)
        self._imported: dict[Owner, dict[str, Candidate]] = {}

    def load(self, entry: File) -> list[Process]:
        if entry.binary.kind != "library":
            return self._loader.load_everywhere(entry)
        owner = entry.owner if is_in_python_package(entry) else None
        choose = partial(self._choose, owner) if owner else None
        interpreter = self.interpreter_of(entry)
        return self._loader.load_everywhere(entry, interpreter=interpreter, choose=choose)

    def find(self, name: str, user: Loaded) -> Candidate | None:
        """The copy that a loaded file gets when it opens this name."""
        root = user
        while root.parent:
            root = root.parent
        found = self._loader.find(name, user)
        if is_in_python_package(root.file) and (package := root.file.owner):
            found = self._choose(package, name, user, found)
        return found if found and found.found_by.kind != "shipped-elsewhere" else None

    def interpreter_of(self, file: File) -> File | None:
        match = None if file.package else _MODULE_FOLDER.match(file.location)
        found = self._interpreter(*match.groups()) if match else None
        return found if found and found.binary.machine == file.binary.machine else None

    def copies(self, name: str, user: File) -> list[File]:
        """The libraries of this name among the given files, or in the user's environment."""
        return self._copies(name, user.owner, self._loader.shipped_copies(name, user))

    def releases(self, name: str, place: Place) -> list[str]:
        """The recorded paths of this library, under any version."""
        places = [*place.visible, place.conda] if place.conda else place.visible
        return [path for each in places for path in self._libraries(each).get(stem(name), ())]

    def _copies(self, name: str, owner: Owner | None, given: list[File]) -> list[File]:
        paths = self.releases(name, owner.place) if isinstance(owner, Distribution) else ()
        # A file is named as its SONAME is, or with more or fewer numbers.
        alike = (path for path in paths if _is_named_like(posixpath.basename(path), name))
        found = (file for file in map(self._tree.find, alike) if file)
        return list(
            dict.fromkeys([*given, *(f for f in found if name in (f.library_name, f.name))])
        )

    def _find_interpreter(self, prefix: str, python: str) -> File | None:
        # Debian's Python also reads /usr/local.
        prefixes = (prefix, "/usr") if prefix == "/usr/local" else (prefix,)
        paths = [f"{each}/bin/{python}" for each in prefixes]
        paths += [f"{prefix}/bin/python3", f"{prefix}/bin/python"]
        files = map(self._tree.find, paths)
        found = next((file for file in files if file and file.binary.kind == "program"), None)
        if not found or self._loader.environment.is_machine or found.argument or found.binary.rpath:
            return found
        # Away from a machine, a Python that is not among the files counts only for its RPATH.
        return None

    def _required_by(self, package: Owner) -> list[Owner]:
        """The packages that it requires, however indirectly, and that are there."""
        found = (each.found for each in dependencies(package, self._packages) if each.found)
        return [each for each in dict.fromkeys(map(_installer, found)) if each is not package]

    def _choose(
        self, package: Owner, name: str, user: Loaded, found: Candidate | None
    ) -> Candidate | None:
        if name in GLIBC_LIBRARIES or driver_library(name):
            return found
        reached = found.file if found and found.found_by.kind != "shipped-elsewhere" else None
        earlier = self._earlier(package, name, reached, reached or user.file)
        return earlier if earlier and earlier.file is not reached else found

    def _find_earlier(
        self, package: Owner, name: str, reached: File | None, near: File
    ) -> Candidate | None:
        """The copy that Python has loaded by the time that the package's own libraries load."""
        for copy in self._copies(name, package, self._loader.shipped_copies(name, near)):
            holder = copy.owner
            if copy is reached or not holder or copy.binary.soname != name:
                continue
            if reached and not is_in_python_package(copy):
                continue
            for importer in self._importers(package, holder, is_found=bool(reached)):
                if importer is not package and (loaded := self._loaded_by(importer).get(name)):
                    return loaded
                # A package that has a copy of its own is taken to load no other.
                if not (reached and reached.owner) and self._opens(importer, name, holder):
                    return Candidate(copy, copy.location, FoundBy("imported", importer.name))
        return None

    def _importers(self, package: Owner, holder: Owner, is_found: bool) -> Iterator[Owner]:
        """The packages whose import may load one of the holder's libraries before the package's."""
        required = self.required_by(package)
        if holder in required:
            yield from (each for each in required if each is holder or self._leads(each, holder))
        if not is_found:
            yield package
            # Extensions built for torch often leave it out of their requirements.
            code = self.code(package)
            is_unrelated = holder not in (package, *required) and self._extensions(holder)
            if is_unrelated and (code.is_empty or code.imports(holder.name)):
                yield holder

    def _leads(self, package: Owner, holder: Owner) -> bool:
        return holder in self.required_by(package)

    def _opens(self, importer: Owner, name: str, holder: Owner) -> bool:
        code = self.code(importer)
        # A package of libraries alone, such as NVIDIA's, leaves the loading to its users.
        is_passive = not (self._extensions(importer) or code.loads_libraries)
        if is_passive and self._leads(importer, holder):
            return True
        is_its_own = importer is holder or self._leads(importer, holder)
        return code.loads_libraries and (
            code.names(stem(name)) or (is_its_own and code.loads_a_folder)
        )

    def _loaded_by(self, package: Owner) -> dict[str, Candidate]:
        """The libraries that the package's extension modules load, by SONAME."""
        if package not in self._imported:
            # Packages may require each other.
            libraries = self._imported.setdefault(package, {})
            found_by = FoundBy("imported", package.name)
            for extension in self._extensions(package):
                for loaded in self.load(extension)[0].loaded:
                    if soname := loaded.file.binary.soname:
                        libraries.setdefault(
                            soname, Candidate(loaded.file, loaded.location, found_by)
                        )
        return self._imported[package]

    def _find_extensions(self, package: Owner) -> list[File]:
        if isinstance(package, Distribution):
            # Leaving out `lib*.so` saves reading libraries that no module links.
            paths = (path for path in package.binaries if path.endswith(".so"))
            modules = (path for path in paths if not re.search(r"/lib[^/.]*\.so$", path))
            files = [file for file in map(self._tree.find, modules) if file]
        else:
            files = [file for file in self._tree.given if file.package is package]
        return sorted(filter(module_name, files), key=lambda file: file.location.count("/"))


def _installer(package: Owner) -> Owner:
    return package.place.installer_of(package) if isinstance(package, Distribution) else package


def _is_named_like(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")


def _libraries_by_stem(place: Place) -> dict[str, list[str]]:
    libraries = defaultdict(list)
    for path in place.owners:
        if ".so" in path:
            libraries[stem(path)].append(path)
    return libraries
