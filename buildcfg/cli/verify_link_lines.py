"""`buildcfg verify-link-lines`, which a build with BUILDCFG_VERIFY runs as its first step."""

import click

from buildcfg.api.link_lines import prebuilt_link_inputs
from buildcfg.cli import verify


@click.command("verify-link-lines", hidden=True)
@click.option("--profile", required=True)
@click.option("--linker", required=True)
@click.option("--library-folders", default="", help="A CMake list.")
@click.argument("record", type=click.Path(exists=True, dir_okay=False))
def command(profile: str, linker: str, library_folders: str, record: str) -> None:
    """Check the prebuilt files on the link commands that a guard recorded against the linker."""
    if inputs := prebuilt_link_inputs(record, library_folders.split(";")):
        options = [f"--profile={profile}", f"--linker={linker}", "--link-inputs"]
        with verify.command.make_context("verify", [*options, "--", *inputs]) as context:
            verify.command.invoke(context)
