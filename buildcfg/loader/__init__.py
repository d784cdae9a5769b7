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
from buildcfg.loader.symbols import MissingSymbols, SymbolResolver
from buildcfg.loader.tree import File, FileTree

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
    "distinct_loads",
]
