"""Generating build settings."""

from typing import NamedTuple

from buildcfg.api.planning import accepted_plan, warning_lines
from buildcfg.emit import FORMATS
from buildcfg.emit.environment import beyond_env
from buildcfg.errors import BuildcfgError, suggestion
from buildcfg.profile import Profile

__all__ = ["FORMATS", "Generated", "generate", "generate_with_warnings"]


class Generated(NamedTuple):
    text: str
    warnings: list[str]


def generate(profile: Profile, format: str = "cmake") -> str:
    """The settings in one of FORMATS. Raises Refusal for a profile that cannot work."""
    return generate_with_warnings(profile, format).text


def generate_with_warnings(profile: Profile, format: str = "cmake") -> Generated:
    if format not in FORMATS:
        raise BuildcfgError(f"unknown format {format!r}; {suggestion(format, FORMATS)}")
    plan = accepted_plan(profile)
    warnings = warning_lines(plan)
    if format == "env" and (promises := beyond_env(plan)):
        warnings.append(
            f"variables alone cannot give {', '.join(promises)}. Start the build with "
            "buildcfg run, or export the full path of flags.cmake as CMAKE_TOOLCHAIN_FILE."
        )
    return Generated(FORMATS[format](plan), warnings)
