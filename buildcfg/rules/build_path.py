from collections import defaultdict

from buildcfg.findings import Owner
from buildcfg.needs.build_paths import Flaw, flaws
from buildcfg.rules import INSTALLED, Context, Facts, Harm, Kind, Outcome, Rule, Symptom

INVALID = Kind(
    "invalid-link-line",
    "has {words} in {field}, which no linker takes",
    "Write each library as -lNAME or by its full path, and each option as it is. The project "
    "probably puts -l before every item of a CMake list.",
    varies=("words", "field"),
)
NEEDS = Kind(
    "build-file",
    "has {words} in {field}, so a build that uses it needs the build folder {folder}",
    varies=("words", "field"),
)
SEARCHES = Kind(
    "build-search-path",
    "has {words} in {field}, so a build that uses it searches the build folder {folder}",
    varies=("words", "field"),
)
_KINDS = {"invalid": INVALID, "needs": NEEDS, "searches": SEARCHES}


def check(context: Context) -> Facts:
    alike: dict[tuple[object, ...], list[Flaw]] = defaultdict(list)
    for flaw in flaws(context.artifact):
        alike[flaw.path, flaw.item.field, flaw.problem, flaw.folder].append(flaw)
    for same in alike.values():
        first, words = same[0], list(dict.fromkeys(flaw.item.word for flaw in same))
        evidence = {"words": words, "field": first.item.field, "folder": first.folder or None}
        fact = _KINDS[first.problem].fact(_outcome(first), first.path, **evidence)
        owner = Owner(first.owner.name, first.owner.version) if first.owner else None
        yield fact._replace(owner=owner)


def _outcome(flaw: Flaw) -> Outcome:
    if flaw.is_sure and flaw.problem != "searches" and flaw.item.use != "static-link":
        return "error"
    # The linker passes over a compiler's sysroot that is gone, and finds the system's libraries.
    is_harmless = flaw.problem == "searches" and "/sysroot/" in flaw.item.word
    return "note" if is_harmless or flaw.is_anothers else "warning"


RULE = Rule(
    id="build-path",
    stages=INSTALLED,
    harm=Harm.BREAKS_A_PROMISE,
    summary="An installed pkg-config or CMake package file that names the build folder, or is "
    "not a valid link line",
    explanation="Other projects take their compile and link options from these files. A file of "
    "the build folder in one, or a word such as `-l-Wl,--as-needed`, stops their builds, though "
    "perhaps only once that folder is deleted. It is a warning where the folder is only "
    "searched, where only static links read the line, or where only its name suggests a build "
    "folder. In a package that pip or conda installed into the prefix, such a warning is a note.",
    builder_fix="Install what the file names and refer to it through the prefix, or link it "
    "privately. In CMake, put such items in $<BUILD_INTERFACE:...>.",
    user_fix="Use another build of the package, and tell its makers of this file.",
    check=check,
    symptoms=(
        Symptom(
            r"cannot find -l(?:-Wl,|-l|-pthread|/|\w+::)",
            "A pkg-config file has an option, a path or a CMake target after -l.",
            "/usr/bin/ld: cannot find -l-Wl,--push-state: No such file or directory",
            fix="Correct the Libs line of the .pc file that has this word.",
        ),
    ),
)
