"""What recipes and the command line call. Each part is imported on first use, to start fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from buildcfg.api.diagnosis import doctor as doctor
    from buildcfg.api.explanation import explain as explain
    from buildcfg.api.generation import generate as generate
    from buildcfg.api.inspection import diff as diff
    from buildcfg.api.inspection import inspect as inspect
    from buildcfg.api.placement import matrix as matrix
    from buildcfg.api.profiles import load_profile as load_profile
    from buildcfg.api.running import run as run
    from buildcfg.api.verification import verify as verify

_HOMES = {
    "load_profile": "api.profiles",
    "generate": "api.generation",
    "run": "api.running",
    "verify": "api.verification",
    "inspect": "api.inspection",
    "diff": "api.inspection",
    "doctor": "api.diagnosis",
    "matrix": "api.placement",
    "explain": "api.explanation",
    "BuildcfgError": "errors",
    "Refusal": "findings",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'buildcfg.api' has no attribute {name!r}")
    return getattr(import_module(f"buildcfg.{_HOMES[name]}"), name)
