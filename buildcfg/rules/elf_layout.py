from buildcfg.loader import File
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom
from buildcfg.target import Target

_SMALLEST_PAGE, _LARGEST_AARCH64_PAGE = 4096, 65536
_FIRST_GLIBC_TO_IGNORE_P_ALIGN = (2, 35)
_ALIGN = "Link with -Wl,-z,max-page-size=65536, and give patchelf --page-size 65536."

MISALIGNED = Kind("misaligned", "has segments that are not aligned for {page_kib} KiB pages")
SMALL_PAGES_ONLY = Kind(
    "small-pages-only",
    "has segments that are not aligned for the 64 KiB pages of many aarch64 systems",
    f"{_ALIGN} Or set system.page_size to what the machines use.",
)
BROKEN_ALIGNMENT = Kind(
    "broken-alignment",
    "has a segment that breaks its own alignment, which glibc before 2.35 refuses",
    "Edit it with a newer patchelf, and strip before patching, not after.",
)
UNLINKED_VERSIONS = Kind(
    "unlinked-versions",
    "needs symbol versions of {library}, which it does not link; the loader aborts unless that "
    "is loaded anyway",
    "Relink it, or rename the library with a patchelf that also mends the version needs.",
)
TOKEN_IN_VERSIONS = Kind(
    "token-in-versions",
    "needs symbol versions of {library}; the loader fills in that path only to load the library, "
    "and then aborts as no library has the name",
    "Give the library a plain SONAME, and put its folder in the run path.",
)


def check(context: Context) -> Facts:
    not_linked = {}
    for file in context.artifact.given:
        yield from _alignment(file, context.target)
        libraries = sorted({need.library for need in file.binary.imports if need.library})
        yield from (
            TOKEN_IN_VERSIONS.error(file, library=each) for each in libraries if "$" in each
        )
        not_linked[file] = [each for each in libraries if each not in file.binary.needed]
    for process in context.artifact.processes:
        unlinked = [(file, each) for file in process.files for each in not_linked.get(file, ())]
        if not unlinked:
            continue
        names = {link.name for loaded in process.loaded for link in loaded.links}
        names.update(file.library_name for file in process.files)
        # An external library may bring it in, and libc is always there.
        is_sure = all(name.startswith(("libc.", "libm.")) for name in process.not_found)
        report = UNLINKED_VERSIONS.error if is_sure else UNLINKED_VERSIONS.warning
        for file, library in unlinked:
            if library not in names and not library.startswith(("libc.so", "ld-linux")):
                yield report(file, library=library)


def _alignment(file: File, target: Target) -> Facts:
    binary = file.binary

    def fits(page: int) -> bool:
        return all(
            (s.address - s.offset) % page == 0 and s.align % page == 0 for s in binary.segments
        )

    page = target.page_size or _SMALLEST_PAGE
    if not fits(page):
        yield MISALIGNED.error(file, page_kib=page >> 10)
    elif binary.machine == "aarch64" and not target.page_size and not fits(_LARGEST_AARCH64_PAGE):
        yield SMALL_PAGES_ONLY.warning(file)
    elif (
        binary.kind == "library"
        and (target.glibc or ()) < _FIRST_GLIBC_TO_IGNORE_P_ALIGN
        and any((s.address - s.offset) % (s.align or 1) for s in binary.segments)
    ):
        yield BROKEN_ALIGNMENT.fact("error" if target.glibc else "warning", file)


RULE = Rule(
    id="elf-layout",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="Misaligned segments, or version needs of a library that is not linked",
    explanation="patchelf and strip can damage a good build while packaging it, so check the "
    "final file. A segment's address and file offset must agree modulo the page size, which is "
    "4 KiB on x86-64 and up to 64 KiB on aarch64.",
    builder_fix="Link with -Wl,-z,max-page-size=65536, and give patchelf --page-size 65536.",
    user_fix="Use another build of the package, and tell its makers that this one does not load.",
    check=check,
    symptoms=(
        Symptom(
            r"ELF load command (?:address/offset|alignment) not (?:properly |page-)aligned",
            "The file's segments do not suit this machine's page size, or packaging damaged them.",
            "ImportError: libfoo.so: ELF load command address/offset not properly aligned",
        ),
        Symptom(
            r"_dl_check_map_versions: Assertion .needed != NULL",
            "A library was renamed in DT_NEEDED but not in the version needs.",
            "Inconsistency detected by ld.so: _dl_check_map_versions: Assertion `needed != NULL'",
        ),
    ),
)
