"""Whether each file is required, optional or one of several alternatives.

A file is required unless its package shows otherwise. Sources are read only for the files that
are asked about, which are those with a fault.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, get_args

from buildcfg.facts.libraries import is_nvidias_own, stem
from buildcfg.loader import File
from buildcfg.loader.python import Python, is_in_python_package, module_name
from buildcfg.needs.families import common_name, families
from buildcfg.sources.dependencies import dependents
from buildcfg.sources.import_statements import Import
from buildcfg.sources.installed import Distribution, canonical
from buildcfg.sources.python_code import Owner

Kind = Literal["required", "alternative", "optional"]

# MKL picks its layers and kernels itself.
_PLUGIN_NAME = re.compile(r"plugin|provider|backend|^libmkl_(?!rt)", re.IGNORECASE)
# The distribution's packages have no records here, and keep their plugins in folders of their own.
_SYSTEM_PLUGIN = re.compile(
    r"(?!.*-packages/)(/usr)?/lib(64|exec)?/([^/]*-linux-gnu/)?(?![^/]*-linux-gnu/)([^/]+/|libthread_db)"
)
_MOST_FOLLOWED = 30


class Reach:
    def __init__(
        self, given: Sequence[File], uses: Iterable[tuple[File, File]], python: Python, root: str
    ) -> None:
        """`uses` pairs each file with each library that it links or opens."""
        self._python, self._root = python, root
        self._users: dict[File, dict[File, None]] = defaultdict(dict)
        self._used: dict[File, dict[File, None]] = defaultdict(dict)
        for user, library in uses:
            self._users[library][user] = self._used[user][library] = None
        self._files_of: dict[Owner | None, list[File]] = defaultdict(list)
        for file in given:
            self._files_of[file.owner].append(file)
        self.of = cache(self._kind)
        self.is_entry = cache(self._find_whether_entry)
        self._has_a_host = cache(self._find_host)
        self._required_by = cache(dependents)
        self._families = cache(lambda package: families(self._files_of[package]))

    def families_of(self, file: File) -> list[list[File]]:
        """The families with a member that is this file, or loads it."""
        entries = (each for each in _closure(file, self._users) if self.is_entry(each))
        return [family for family in map(self._family, entries) if family]

    def may_be_opened_first(self, root: File) -> bool:
        """Whether a process may load this library by itself. Of an installed package, that is
        only what Python loads."""
        is_installed = isinstance(root.owner, Distribution) and not _is_named(root)
        return not is_installed or (is_in_python_package(root) and self.is_entry(root))

    def may_be_an_alternative(self, file: File) -> bool:
        """As far as that can be told without reading any source."""
        loaders = (each for each in self.loaders_of(file) if each.owner)
        return any(each in family for each in loaders for family in self._families(each.owner))

    def cannot_avoid(self, file: File, library: str) -> bool:
        """Whether a library that the file links is needed, whichever alternative is picked."""

        def links_it(member: File) -> bool:
            return any(library in each.binary.needed for each in self.loaded_by(member))

        families = self.families_of(file) if self.of(file) == "alternative" else ()
        return self.of(file) == "required" or any(all(map(links_it, each)) for each in families)

    def gpu_back_ends(self, file: File) -> list[File]:
        """Those of the files that load this one through which a package uses the GPU."""
        # NVIDIA's packages hold more libraries than any one program uses.
        loaders = (each for each in self.loaders_of(file) if not is_nvidias_own(each.library_name))
        return list(filter(_has_gpu_code, loaders))

    def is_only_way_to_the_gpu(self, back_end: File) -> bool:
        files = filter(_has_gpu_code, self._files_of[back_end.owner])
        return not any(self.of(file) == "required" for file in files)

    def modules_of(self, package: Owner) -> list[File]:
        """Its extension modules among the given files."""
        return list(filter(module_name, self._files_of[package]))

    def is_imported(self, file: File) -> bool:
        """Whether an extension module is this file, or loads it."""
        return any(map(module_name, self.loaders_of(file)))

    def is_imported_at_start(self, package: Owner, module: str) -> bool:
        """Whether imports that always run lead from the top of the package to this module."""
        return self._is_led_to(package, module, ("always",))

    def may_be_imported_at_start(self, package: Owner, module: str) -> bool:
        return self._is_led_to(package, module, get_args(Import))

    def _is_led_to(self, package: Owner, module: str, kinds: tuple[Import, ...]) -> bool:
        modules = [module]
        for each in modules:
            for path, kind in self._python.code(package).imports_of(each):
                name = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
                if kind in kinds and ("." not in name or len(modules) > _MOST_FOLLOWED):
                    return True
                if kind in kinds and name not in modules:
                    modules.append(name)
        return False

    def is_never_imported(self, package: Owner, module: str) -> bool:
        return next(self._imports(package, module), None) is None

    def is_for_compiled_code(self, file: File) -> bool:
        """A private module that no source imports, whose importer may prepare the way for it."""
        package, module = file.owner, module_name(file) or ""
        if not package or _is_named(file) or not module.startswith("_"):
            return False
        return not self._python.code(package).is_empty and self.is_never_imported(package, module)

    def is_missed(self, package: Owner, path: str) -> bool:
        """Whether the package's Python code fails without a library that is not there."""
        name = posixpath.basename(path)
        if _is_a_test(path):
            return False
        module, is_tagged = name.partition(".")[0], ".cpython-" in name or ".abi3." in name
        if "-packages/" in path and (
            is_tagged or (name == f"{module}.so" and not self.is_never_imported(package, module))
        ):
            return not self.is_guarded(package, module)
        return not _PLUGIN_NAME.search(name) and self._python.code(package).names(stem(name))

    def loaded_by(self, file: File) -> list[File]:
        """The file, and all that it needs."""
        return _closure(file, self._used)

    def loaders_of(self, file: File) -> list[File]:
        """The file, and all that need it; the nearest first."""
        return _closure(file, self._users)

    def _kind(self, file: File) -> Kind:
        kind: Kind = "optional"
        # Programs and modules come first, as they settle it with the least reading.
        for each in sorted(self.loaders_of(file), key=_is_plain_library):
            if self.is_entry(each):
                if not self._family(each):
                    return "required"
                kind = "alternative"
        # What no given file leads to is the machine's own, such as the driver or the interpreter.
        return kind if any(each.argument for each in self.loaders_of(file)) else "required"

    def _find_whether_entry(self, file: File) -> bool:
        """Whether a user runs, imports or loads this file directly."""
        package = file.owner
        if not file.argument:
            return False
        if _is_named(file) or file.binary.is_link_input or file.binary.kind == "foreign":
            return True
        # Slim images and conda ship Tk without the X libraries, on purpose.
        if module_name(file) == "_tkinter" or (
            package and package.name == "tk" and not file.package
        ):
            return False
        if not package:
            is_whole_system = file.argument.rstrip("/") == self._root
            is_plugin = is_whole_system and _SYSTEM_PLUGIN.match(file.location)
            return not (_is_plain_library(file) and (self._users[file] or is_plugin))
        if module := module_name(file):
            return bool(self._family(file)) or not self.is_guarded(package, module)
        if self._is_offered(file, package):
            return True
        if self._users[file] or self._has_a_host(package):
            return False
        # A package of libraries alone is there for its own sake, or for those that require it.
        users = (
            self._required_by(package.place)[package] if isinstance(package, Distribution) else []
        )
        return not users or any(self._python.code(user).names(stem(file.name)) for user in users)

    def _is_offered(self, file: File, package: Owner) -> bool:
        """Whether something shows that a program or a plain library is not a plugin."""
        name = stem(file.name)
        if not is_in_python_package(file):
            is_public = file.package and re.search(r"/lib(64)?/lib[^/]*$", file.location)
            if (
                is_public
                or file.binary.kind != "library"
                or f"R_init_{name}" in file.binary.exports
            ):
                return True
        if _PLUGIN_NAME.search(name) or _is_a_test(file.location):
            return False
        if not self._users[file] and (_is_named_after(name, package) or name == "libmkl_rt"):
            return True
        code = self._python.code(package)
        if not code.is_known:
            return is_in_python_package(file)
        return code.names(common_name(family) if (family := self._family(file)) else name)

    def _find_host(self, package: Owner) -> bool:
        """Whether the package has a file that could open its others as plugins."""
        files = self._files_of[package]
        users = (user for file in files for user in self._users[file])
        return (
            bool(self.modules_of(package))
            or any(user.owner is not package for user in users)
            or any(self._is_offered(file, package) for file in files if file.binary.is_linked)
        )

    def is_guarded(self, package: Owner, module: str) -> bool:
        """Whether the package imports the module, and each time has a way to do without it."""
        kinds = self._imports(package, module)
        return next(kinds, None) == "guarded" and all(kind == "guarded" for kind in kinds)

    def _imports(self, package: Owner, module: str) -> Iterator[Import]:
        """SWIG wraps the module `_x` in `x.py`, so the imports of that one count in its place."""
        code, wrapper = self._python.code(package), module.lstrip("_")
        is_wrapped = False
        for path, kind in code.imports_of(module):
            if posixpath.basename(path) == f"{wrapper}.py" and kind != "guarded":
                is_wrapped = True
            else:
                yield kind
        if is_wrapped and wrapper != module:
            yield from [kind for _, kind in code.imports_of(wrapper)] or ["conditional"]
        elif is_wrapped:
            yield "always"

    def _family(self, file: File) -> list[File] | None:
        package = file.owner
        if not package or _is_named(file):
            return None
        family = next((each for each in self._families(package) if file in each), None)
        module = module_name(file)
        # Modules of one name lie in folders, or under tags, that the package chooses between.
        if family and module and [*map(module_name, family)].count(module) == 1:
            return None if "always" in self._imports(package, module) else family
        return family


def _closure(file: File, edges: dict[File, dict[File, None]]) -> list[File]:
    found, seen = [file], {file}
    for each in found:
        found += [other for other in edges[each] if other not in seen]
        seen.update(edges[each])
    return found


def _has_gpu_code(file: File) -> bool:
    binary = file.binary
    return binary.is_linked and (
        bool(binary.device_code.units) or any(map(is_nvidias_own, binary.needed))
    )


def _is_a_test(path: str) -> bool:
    """Below the top folder of a Python package, as in `torch/bin/test_api`."""
    return bool(re.search(r"-packages/[^/]+/(.*[/_])?tests?([/._]|$)", path))


def _is_named(file: File) -> bool:
    return not file.package and file.path == file.argument


def _is_plain_library(file: File) -> bool:
    return file.binary.kind == "library" and not module_name(file)


def _is_named_after(library: str, package: Owner) -> bool:
    """As libcufile is after nvidia-cufile, and lib_lightgbm after lightgbm."""
    name = canonical(package.name).removeprefix("lib")
    return canonical(library).removeprefix("lib").strip("-") in (name, *name.split("-"))
