"""Time buildcfg beside its peers, and print Markdown tables. WORDS pick rows by name."""

import compileall
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import measure
from cases import CASES

COLUMNS = ["Work", "CLI, s", "API, s", "Largest, MiB", "All, MiB", "Peer", "Peer, s", "Ratio"]
COLUMNS += ["Target"]
FLOOR_COLUMNS = ["Work", "Floor", "Floor, s", "Ratio at the floor", "Reading, s", "Its ratio"]

# A line is repeated until it has had the first of these, and never once it has had the second.
LEAST_SECONDS, MOST_SECONDS = 1, 5


def medians(timers: dict[str, Callable[[], float]], rounds):
    """The timers take turns, so that a slow spell of the machine falls on all alike."""
    times = {name: [] for name in timers}

    def wants_more(taken):
        return sum(taken) < (MOST_SECONDS if len(taken) < rounds else LEAST_SECONDS)

    while due := [name for name, taken in times.items() if wants_more(taken)]:
        for name in due:
            times[name].append(timers[name]())
    return {name: median(taken) for name, taken in times.items()}


def compared(case, ours, theirs):
    """The ratio and the target, as cells."""
    if case.allowance_ms:
        added = (ours - theirs) * 1000 / case.repeats
        missed = ", missed" if added > case.allowance_ms else ""
        return [f"{added:+.2f} ms each", f"at most {case.allowance_ms:g} ms{missed}"]
    if case.limit:
        missed = ", missed" if ours / theirs > case.limit else ""
        return [f"{ours / theirs:.2f} times as long", f"at most {case.limit:g}{missed}"]
    missed = ", missed" if theirs / ours < case.target else ""
    return [f"{theirs / ours:.2f}x", f"{case.target:g}x{missed}" if case.target else ""]


def rows(name, case, rounds):
    """The row of results, and that of the floor if there is one."""
    largest, total = measure.memory(case.command)
    lines = {"ours": case.command, "peer": case.peer, "floor": case.floor, "reading": case.reading}
    timers = {key: partial(measure.seconds, each) for key, each in lines.items() if each}
    if case.peer_api_call:
        timers["api"] = partial(measure.api_seconds, case.api_call)
        timers["peer"] = partial(measure.api_seconds, case.peer_api_call)
    times = medians(timers, rounds)
    # Start-up, which is all that the API saves, is lost in a long run.
    if case.api_call and "api" not in times and times["ours"] < MOST_SECONDS / 2:
        times["api"] = measure.api_seconds(case.api_call)
    api = f"{times['api']:.3f}" if "api" in times else ""
    result = [name, f"{times['ours']:.2f}", api, f"{largest:.0f}", f"{total:.0f}"]
    if "peer" in times:
        ours = times["api" if case.peer_api_call else "ours"]
        result += [case.peer_name, f"{times['peer']:.2f}", *compared(case, ours, times["peer"])]
    if not case.floor:
        return result, None
    bounds = [name, case.floor_name]
    for key in ("floor", "reading") if case.reading else ("floor",):
        bounds += [f"{times[key]:.2f}", compared(case, times[key], times["peer"])[0]]
    return result, bounds


def echo_row(cells, columns):
    click.echo("| " + " | ".join(cells + [""] * (len(columns) - len(cells))) + " |")


def echo_head(columns):
    echo_row(columns, columns)
    click.echo("|" + "".join("--:|" if "," in each else "---|" for each in columns))


@click.command(help=__doc__)
@click.argument("words", nargs=-1)
@click.option("--rounds", default=3, show_default=True, help="The fewest rounds of a quick line.")
@click.option("--prepare", is_flag=True, help="Only fetch and build the inputs.")
def main(words, rounds, prepare):
    # As pip does on installing. A checkout has no bytecode where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(__file__).parents[1] / "buildcfg", quiet=1)
    floors, failed = [], False
    if not prepare:
        echo_head(COLUMNS)
    for name, make in CASES.items():
        if words and not any(word in name for word in words):
            continue
        try:
            case = make()
            if not prepare:
                result, floor = rows(name, case, rounds)
                echo_row(result, COLUMNS)
                floors.append(floor)
        except pytest.skip.Exception as reason:
            click.echo(f"{name}: not run: {reason}", err=True)
        except (measure.Failed, AssertionError) as error:
            click.echo(f"{name}: failed: {error}", err=True)
            failed = True
    if any(floors):
        click.echo()
        echo_head(FLOOR_COLUMNS)
        for floor in filter(None, floors):
            echo_row(floor, FLOOR_COLUMNS)
    sys.exit(failed)


if __name__ == "__main__":
    main()
