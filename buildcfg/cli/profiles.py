"""`buildcfg profiles`."""

import click

from buildcfg.api.profiles import descriptions, profile_text


@click.command("profiles")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the shipped profiles, or print one to copy.

    \b
    Example:
      buildcfg profiles cu124-driver550 > profile.toml
    """
    if name is not None:
        click.echo(profile_text(name), nl=False)
        return
    described = descriptions()
    width = max(map(len, described))
    for shipped, description in described.items():
        click.echo(f"{shipped:{width}}  {description}")
