"""A plan to text, through `templates/`."""

from collections.abc import Callable

from buildcfg.emit.cmake import to_cmake
from buildcfg.emit.container import to_container
from buildcfg.emit.data import to_json
from buildcfg.emit.environment import to_env
from buildcfg.plan import Plan
from buildcfg.profile import to_toml

FORMATS: dict[str, Callable[[Plan], str]] = {
    "cmake": to_cmake,
    "env": to_env,
    "container": to_container,
    "json": to_json,
    "toml": lambda plan: to_toml(plan.profile),
}
