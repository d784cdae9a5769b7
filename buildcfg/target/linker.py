"""Asking a real linker what it is."""

import os
import re
import subprocess

from buildcfg.errors import InputError
from buildcfg.facts.linkers import Linker
from buildcfg.facts.tables import parse_version

_BANNERS = {
    "mold": r"^mold (\d+(?:\.\d+)+)",
    "lld": r"LLD (\d+(?:\.\d+)+)",
    "gold": r"^GNU gold \(.*?(\d+\.\d+(?:\.\d+)?)",
    "bfd": r"^GNU ld (?:\(.*\) |version )?(\d+\.\d+(?:\.\d+)?)",
}


def ask_linker(path: str) -> Linker:
    banner = _run(path, "--version").stdout
    for kind, pattern in _BANNERS.items():
        if match := re.search(pattern, banner, re.MULTILINE):
            # Whether it was built with zstd shows only in its taking this option.
            has_zstd = _run(path, "--compress-debug-sections=zstd", "-v").returncode == 0
            return Linker(kind, parse_version(match[1]), path, has_zstd)
    raise InputError(f"{path} is not GNU ld, gold, lld or mold: --version printed {banner[:60]!r}")


def _run(*command: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
            env=os.environ | {"LC_ALL": "C"},
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = error.strerror if isinstance(error, OSError) else "no answer in 30 seconds"
        raise InputError(f"cannot ask the linker {command[0]}: {reason}") from error
