import re
from collections.abc import Iterable

from buildcfg.facts.libraries import GLIBC_LIBRARIES
from buildcfg.loader import File
from buildcfg.rules import ALL_FILES, BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom

# Measured with glibc 2.36 on x86-64: 1600 bytes load, and 2048 do not.
_ROOM = 1600

TOO_MUCH = Kind(
    "too-much",
    "takes {total} bytes of static TLS, where dlopen has about {room}, most of it for {libraries}",
)


def check(context: Context) -> Facts:
    # A program's own libraries get their room at start-up.
    opened = [each for each in context.artifact.processes if each.root.binary.kind == "library"]
    # An allocator that nothing links is shipped to be preloaded.
    opened = [each for each in opened if not re.match(r"lib(je|tc)malloc", each.root.name)]
    preloaded = {link.file for _, link in context.artifact.links if link.found_by.kind == "preload"}
    late = {p.root: [file for file in p.files if file not in preloaded] for p in opened}
    alone = [fact for root, files in late.items() for fact in _excess(root, files)]
    together = dict.fromkeys(file for files in late.values() for file in files)
    yield from alone or _excess(ALL_FILES, together)


def _excess(where: File | str, files: Iterable[File]) -> Facts:
    by_name = {
        file.library_name: file.binary.static_tls
        for file in files
        if file.binary.static_tls and file.library_name not in GLIBC_LIBRARIES
        # A sanitizer's runtime is always linked into the program, or preloaded.
        if not re.match(r"lib(a|l|t|hwa)san\.", file.library_name)
    }
    if (total := sum(by_name.values())) > _ROOM:
        largest = sorted(by_name, key=lambda name: -by_name[name])
        sizes = [by_name[name] for name in largest]
        yield TOO_MUCH.warning(where, total=total, room=_ROOM, libraries=largest, sizes=sizes)


RULE = Rule(
    id="static-tls",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="More static thread-local storage than dlopen has room for",
    explanation="Libraries that use the initial-exec TLS model share a small reserve when they "
    "are opened after start-up. Whichever comes when it is full fails, so the library named in "
    "the error may be the victim. The sum is an estimate, and only ever a warning.",
    builder_fix="Build the largest without -ftls-model=initial-exec, or load it first with "
    "LD_PRELOAD.",
    user_fix="If an import fails with this error, load the largest of them first with LD_PRELOAD.",
    check=check,
    reads_target=False,
    symptoms=(
        Symptom(
            r"cannot allocate memory in static TLS block",
            "Libraries opened earlier have used up the reserve of static thread-local storage.",
            "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
        ),
    ),
)
