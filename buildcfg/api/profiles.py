"""Loading profiles."""

import os
from collections.abc import Mapping

from buildcfg import profile as profiles
from buildcfg.errors import ProfileError, suggestion
from buildcfg.profile import Profile, shipped_profiles
from buildcfg.profile.load import read_toml
from buildcfg.rules import rule_ids

__all__ = ["descriptions", "load_profile", "profile_text", "shipped_profiles"]


def load_profile(
    source: str | os.PathLike[str] | None = None, overrides: Mapping[str, object] | None = None
) -> Profile:
    """A shipped name or a file, with overrides such as `{"cuda.driver": "470"}` on top."""
    return profiles.load_profile(source, overrides, rule_ids())


def descriptions() -> dict[str, str]:
    """What each shipped profile is for."""
    return {name: read_toml(path)["description"] for name, path in shipped_profiles().items()}


def profile_text(name: str) -> str:
    shipped = shipped_profiles()
    path = shipped.get(name.strip().lower())
    if path is None:
        raise ProfileError(f"no shipped profile is called {name!r}; {suggestion(name, shipped)}")
    return path.read_text(encoding="utf-8")
