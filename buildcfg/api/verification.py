"""`verify`."""

from typing import Literal

from buildcfg.api.artifacts import Paths, examine
from buildcfg.elf.parallel import Progress
from buildcfg.findings import Verdict
from buildcfg.profile import Profile
from buildcfg.rules import all_rules
from buildcfg.rules._judge import judge

Stage = Literal["installed", "build-tree", "link-inputs"]

# One freshly linked file has the build tree's run path, and need not have every feature.
_NOT_IN_BUILD_TREE = ("unsafe-rpath", "feature-missing")
_FOR_LINK_INPUTS = ("linker-input", "machine")


def verify(
    paths: Paths,
    profile: Profile,
    *,
    search: Paths = (),
    stage: Stage = "installed",
    progress: Progress | None = None,
) -> Verdict:
    """Hold files, folders and packages together against a profile."""
    linker = profile.linker
    if linker and linker.path:
        from buildcfg.target.linker import ask_linker

        linker = ask_linker(linker.path)
    subject = examine(paths, search, progress, linker)
    rules = [
        rule
        for rule in all_rules()
        if not (stage == "build-tree" and rule.id in _NOT_IN_BUILD_TREE)
        and not (stage == "link-inputs" and rule.id not in _FOR_LINK_INPUTS)
    ]
    return judge(subject, profile, rules if subject.given else [])
