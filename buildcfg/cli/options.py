"""The options that make up a profile."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from buildcfg.api.profiles import load_profile
from buildcfg.profile import KEYS, shipped_profiles


def _complete_profile(_context: click.Context, _option: click.Parameter, start: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    names = [name for name in shipped_profiles() if name.startswith(start)]
    return names or [CompletionItem(start, type="file")]


def profile_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --profile, an option for each key and --set; pass the result on as `profile`."""
    keys = [key for key in KEYS if key.option]

    @wraps(command)
    def with_profile(
        profile: tuple[str, ...], assignments: tuple[str, ...], **options: Any
    ) -> None:
        if len(set(profile)) > 1:
            raise click.UsageError(
                "--profile takes one profile. Run the command once for each, or let one "
                "file build on the other with `extends`."
            )
        given = [(key.name, value) for key in keys for value in options.pop(key.field)]
        overrides = _overrides([*given, *map(_assignment, assignments)])
        command(profile=load_profile(profile[0] if profile else None, overrides), **options)

    # Every option may repeat, so that a second value is seen and does not replace the first.
    option = partial(click.option, multiple=True)
    decorators = [
        option(
            "--profile",
            metavar="NAME|FILE",
            shell_complete=_complete_profile,
            help="A shipped profile or a TOML file.",
        )
    ]
    for key in keys:
        shape: dict[str, Any] = {"metavar": "LIST" if key.is_list else "VALUE"}
        if key.field == "driverless":
            shape = {"is_flag": True, "default": ()}
        decorators.append(option(str(key.option), key.field, help=key.help, **shape))
    decorators.append(
        option(
            "--set",
            "assignments",
            metavar="KEY=VALUE",
            help="Set any profile key, as in system.page_size=65536.",
        )
    )
    decorated: Callable[..., None] = with_profile
    for decorator in reversed(decorators):
        decorated = decorator(decorated)
    return decorated


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not KEY=VALUE", param_hint="--set")
    return name.strip().lower(), value


def _overrides(given: list[tuple[str, object]]) -> dict[str, object]:
    """The values of a list add up, and so do the clauses of a driver range. Others must agree."""
    adding_up = {"cuda.driver", *(key.name for key in KEYS if key.is_list)}
    overrides: dict[str, object] = {}
    for name, _ in given:
        values = list(dict.fromkeys(value for other, value in given if other == name))
        if len(values) > 1 and name not in adding_up:
            raise click.UsageError(
                f"{name} takes one value, but is given {values[0]!r} and {values[1]!r}."
            )
        overrides[name] = values if name in adding_up else values[0]
    return overrides
