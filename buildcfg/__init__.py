"""Generate CMake settings for CUDA, BLAS and OpenMP builds, and verify the result."""

from importlib import import_module
from typing import Any

__version__ = "0.2.1"


def __getattr__(name: str) -> Any:
    """The names of `buildcfg.api`, imported on first use."""
    api = import_module("buildcfg.api")
    if name != "__all__" and name not in api.__all__:
        raise AttributeError(f"module 'buildcfg' has no attribute {name!r}")
    return getattr(api, name)
