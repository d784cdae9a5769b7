"""Where the shipped profiles and templates lie."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped_folder(name: str) -> Path:
    """A top-level folder of the source tree, which the wheel holds inside the package."""
    in_wheel = _PACKAGE / name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / name


def template_text(name: str) -> str:
    return (shipped_folder("templates") / name).read_text(encoding="utf-8")
