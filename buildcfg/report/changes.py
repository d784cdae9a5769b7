"""The changes between two releases, as text or JSON."""

import json
from collections.abc import Sequence

from buildcfg.facts.gpus import gpus
from buildcfg.needs.changes import Change, runs_in_fewer_places
from buildcfg.report.inspection import cause_of
from buildcfg.report.text import Painter, printable
from buildcfg.report.wording import fill, plain
from buildcfg.vendors import blas, openmp

_MARKS = {"loss": ("-", "red"), "gain": ("+", "green"), "neutral": ("~", None)}
_FAMILIES = {"GLIBC": "glibc", "GLIBCXX": "libstdc++", "CXXABI": "C++ ABI", "GCC": "libgcc"}
_BECAUSE = "[, because of {cause} in {path}]"
_TEMPLATES = {
    "drops-gpus": "drops {boards:commas}[ from {file}]",
    "adds-gpus": "adds {boards:commas}",
    "gpu-status": "goes from {before} to {after} on {boards:commas}",
    "gpu-driver": "needs driver {after} instead of {before} on {boards:commas}, "
    "because of its PTX or compression",
    "glibc-claim": "installs from glibc {after} ({claim}) instead of {before}",
    "uses-driver": "now uses the driver[, from {after} on]",
    "uses-no-driver": "no longer uses the driver",
    "raises-driver": "raises the driver floor from {before} to {after}" + _BECAUSE,
    "drops-drivers": "no longer loads on driver {drivers}" + _BECAUSE,
    "lowers-driver": "lowers the driver floor from {before} to {after}",
    "raises-floor": "raises the {title} floor[ from {before}] to {after}, "
    "because of {symbol} in {path}",
    "lowers-floor": "lowers the {title} floor from {before} to {after}",
    "raises-cpu": "raises the CPU floor from {before} to {after}" + _BECAUSE,
    "may-raise-cpu": "may need an {after} CPU: {path} does not show whether that code always runs",
    "lowers-cpu": "lowers the CPU floor from {before} to {after}",
    "drops-arch": "drops {arch}",
    "adds-arch": "adds {arch}",
    "library": "{needs} {library} in order to load",
    "cuda-libraries": "{needs} CUDA's libraries in order to load",
    "executable-stack": "{needs} an executable stack, which glibc 2.41 refuses",
    "changes-cuda": "changes CUDA from {was} to {now}",
    "changes-blas": "changes BLAS from {was} to {now}",
    "changes-openmp": "changes OpenMP from {was} to {now}",
    "adds-external": "now needs {libraries:commas} from outside",
    "drops-external": "no longer needs {libraries:commas}",
}


def with_text(change: Change) -> Change:
    evidence = dict(change.evidence)
    if need := evidence.pop("need", None):
        evidence |= {"cause": cause_of(need), "path": need.file.path}
    words = {
        "boards": [f"{gpus()[sm].boards[0]} (sm_{sm})" for sm in evidence.get("gpus", ())],
        "title": _FAMILIES.get(evidence.get("family", "")),
        "needs": "now needs" if change.effect == "loss" else "no longer needs",
    }
    if change.kind.startswith("changes-"):
        words |= {"was": _names(evidence["before"]), "now": _names(evidence["after"])}
    text = fill(_TEMPLATES[change.kind], evidence | words)
    return change._replace(evidence=plain(evidence), text=text)


def _names(items: list[str | tuple[str, int | None]]) -> str:
    """Toolkits, OpenMP runtimes, or BLAS vendors with their widths."""
    names = []
    for item in items:
        name, width = (item, None) if isinstance(item, str) else item
        title = (blas.TITLES | openmp.TITLES).get(name, name)
        names.append(f"{title} ({width}-bit)" if width else title)
    return " and ".join(names) or "none"


def as_text(changes: Sequence[Change], colour: bool = False) -> str:
    paint = Painter(colour)
    lines = [
        paint(f"{_MARKS[change.effect][0]} {printable(change.text)}", _MARKS[change.effect][1])
        for change in changes
    ]
    if runs_in_fewer_places(changes):
        lines.append("The new release runs in fewer places.")
    else:
        lines.append("The new release runs wherever the old one did.")
    return "\n".join(lines) + "\n"


def as_json(changes: Sequence[Change]) -> str:
    document = {
        "version": 1,
        "runs_in_fewer_places": runs_in_fewer_places(changes),
        "changes": [change._asdict() for change in changes],
    }
    return json.dumps(document, indent=2) + "\n"
