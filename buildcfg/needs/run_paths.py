"""Where the entries of run paths lead."""

import posixpath
from functools import cache
from typing import NamedTuple

from buildcfg.facts.symbols import LIBCUDA, NVML
from buildcfg.loader import File, Loader
from buildcfg.loader.tree import in_package
from buildcfg.vendors.cuda import is_stub

_STUB_NAMES = (LIBCUDA, NVML, "libcuda.so", "libnvidia-ml.so")


class RunPathEntry(NamedTuple):
    file: File
    text: str
    leads_to_stubs: bool
    leads_into_a_package: bool


def run_path_entries(files: list[File], loader: Loader) -> list[RunPathEntry]:
    @cache
    def holds_stub(folder: str) -> bool:
        copies = (loader.tree.find(f"{folder}/{name}") for name in _STUB_NAMES)
        return any(copy and is_stub(copy) for copy in copies)

    def is_unrelated(folder: str) -> bool:
        names = loader.tree.names_in(folder)
        return bool(names) and not any(name.startswith(("libcu", "libnv")) for name in names)

    def entry(file: File, text: str) -> RunPathEntry:
        folders = loader.run_path(file, file.location, [text])
        is_named_stubs = posixpath.basename(posixpath.normpath(text)) == "stubs"
        has_stubs = any(map(holds_stub, folders)) or (
            is_named_stubs and not any(map(is_unrelated, folders))
        )
        return RunPathEntry(file, text, has_stubs, any(map(in_package, folders)))

    # The loader ignores a run path that is empty as a whole.
    return [
        entry(f, text) for f in files if f.binary.run_path != ("",) for text in f.binary.run_path
    ]
