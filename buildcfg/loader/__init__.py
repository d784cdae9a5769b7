"""A model of glibc's loader: which files one process would load, and why those."""

from buildcfg.loader.process import Loader
from buildcfg.loader.records import (
    NOWHERE,
    Candidate,
    Environment,
    FoundBy,
    Link,
    Links,
    Loaded,
    Process,
    distinct_loads,
)
from buildcfg.loader.symbols import MissingSymbols, SymbolResolver, unmet_versions
from buildcfg.loader.tree import File, FileTree
from buildcfg.loader.variants import Systems

__all__ = [
    "NOWHERE",
    "Candidate",
    "Environment",
    "File",
    "FileTree",
    "FoundBy",
    "Link",
    "Links",
    "Loaded",
    "Loader",
    "MissingSymbols",
    "Process",
    "SymbolResolver",
    "Systems",
    "distinct_loads",
    "unmet_versions",
]
