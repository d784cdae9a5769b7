"""`buildcfg explain`."""

import gzip
import json
import os
import re
import sys
import zlib
from typing import IO, cast

import click

from buildcfg.api.explanation import explain
from buildcfg.cli.output import wants_colour
from buildcfg.cli.reporting import format_option
from buildcfg.errors import BuildcfgError, InputError, suggestion
from buildcfg.logs.explanation import Explanation
from buildcfg.logs.names import is_telling_symbol
from buildcfg.report import explanation as report
from buildcfg.rules import Rule, all_rules, rule, rule_ids


# An error line may hold words that look like options, such as -lcuda.
@click.command(
    "explain", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", nargs=-1, metavar="[RULE | TEXT | FILE | -]")
@format_option("text", "json")
def command(words: tuple[str, ...], form: str) -> None:
    """List the rules, explain one, or find the cause of an error.

    TEXT is a pasted error or the name of an undefined symbol; a whole log comes from FILE or,
    with -, from stdin. Exits 1 if nothing in it is known.

    \b
    Examples:
      buildcfg explain driver-symbol
      buildcfg explain 'undefined symbol: nvmlDeviceGetComputeRunningProcesses_v2'
      cmake --build build 2>&1 | buildcfg explain -
    """
    text, colour = " ".join(words).strip(), wants_colour(sys.stdout)
    name = text.lower().replace("_", "-")
    if text == "-h":
        click.echo(click.get_current_context().get_help())
    elif not words or name in rule_ids():
        rules = [rule(name)] if words else all_rules()
        if form == "json":
            _print_json("rules", list(map(_rule_data, rules)))
        else:
            shown = report.one_rule(rules[0], colour) if words else report.rule_list(rules, colour)
            click.echo(shown, nl=False)
    else:
        if len(words) > 1 and all(map(os.path.isfile, words)):
            raise BuildcfgError("explain takes one log; pipe several through cat, and give it -")
        is_log = text == "-" or os.path.lexists(text) or bool(re.fullmatch(_PATH, text))
        found = _explain_log(text) if is_log else _explain_text(text)
        if form == "json":
            _print_json("explanations", [each._asdict() for each in found])
        else:
            click.echo(report.explained(found, is_log, colour) or _NOTHING, nl=False)
        sys.exit(0 if found else 1)


_PATH = r"[^\s:]*/[^\s:]*|[^:\n]*\.(log|txt|out|err|gz)"
_NOTHING = (
    "buildcfg knows no error in this text. If a program does not load or run, try\n"
    "`buildcfg doctor PATH` on the machine where it fails.\n"
)


def _explain_text(text: str) -> list[Explanation]:
    if not text:
        raise BuildcfgError("the text to explain is empty")
    if found := explain(text):
        return found
    if len(text.split()) > 1:
        return []
    if re.fullmatch(r"[a-z]+(-[a-z]+)+", text.lower()):
        raise BuildcfgError(f"no rule is called {text!r}; {suggestion(text, rule_ids())}")
    if is_telling_symbol(text):
        return explain(f"undefined symbol: {text}")
    raise BuildcfgError(f"{text!r} is not a file, a rule, or an error that buildcfg knows")


def _explain_log(path: str) -> list[Explanation]:
    try:
        with gzip.open(path) if path.endswith(".gz") else click.open_file(path, "rb") as log:
            return explain(cast(IO[bytes], log))
    except (OSError, EOFError, zlib.error, InputError) as error:
        name = "standard input" if path == "-" else path
        raise InputError(
            f"cannot read {name}: {getattr(error, 'strerror', '') or error}"
        ) from error


def _rule_data(each: Rule) -> dict[str, object]:
    fields = {name: getattr(each, name) for name in ("id", "summary", "explanation")}
    fields["cure"] = each.usual_fix
    return fields | {"symptoms": [symptom.example for symptom in each.symptoms]}


def _print_json(key: str, entries: list[dict[str, object]]) -> None:
    click.echo(json.dumps({"version": 1, key: entries}, indent=2))
