from buildcfg.needs.numerics import Provider
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, unset
from buildcfg.vendors import blas

OTHER_VENDOR = Kind(
    "other-vendor", "uses {blas:library}, but the profile says {promised:blas_title}"
)
_LEAVE_OUT = "Nothing seems to load it, so leave it out."
UNUSED = Kind("unused", OTHER_VENDOR.message, _LEAVE_OUT, _LEAVE_OUT)
CALLS = Kind("calls", "calls {symbols}, but the profile says no BLAS", varies=("symbols",))
ANY_BLAS = Kind("any-blas", "{library} may be any BLAS; name its folder with --search")
NO_SUPPLIER = Kind("no-supplier", "no known BLAS supplies {symbols}")


def check(context: Context) -> Facts:
    promised, processes = context.profile.blas, context.artifact.numerics
    if promised is None:
        yield unset("blas.vendor")
        return
    in_use = {p.user for each in processes if not each.is_unused for p in each.blas}
    for numerics in processes:
        vendors = {provider.kind for provider in numerics.blas} - {"generic"}
        reported = set()
        for provider in numerics.blas:
            user = provider.user
            if _keeps(promised, provider, vendors) or (provider.kind, user) in reported:
                continue
            reported.add((provider.kind, user))
            if provider.kind == "generic" and not provider.file and promised != "none":
                yield ANY_BLAS.undecided(user, library=provider.name)
            else:
                report = OTHER_VENDOR.error if user in in_use else UNUSED.warning
                yield report(user, blas=provider.origin, promised=promised)
    for file in dict.fromkeys(f for each in processes if not each.blas for f in each.process.files):
        if (calls := blas.calls(file)) and promised == "none":
            yield CALLS.error(file, symbols=calls)
        elif calls and file.binary.is_linked:
            yield NO_SUPPLIER.undecided(file, symbols=calls)


def _keeps(promised: str, provider: Provider, vendors: set[str]) -> bool:
    if promised == "none":
        return False
    # What a BLAS needs in turn is its own affair; the link to it is judged.
    if provider.name and blas.named(provider.user.library_name) and promised == "generic":
        return True
    if promised == "generic":
        return "generic" in (provider.kind, blas.named(provider.name))
    is_front_end = provider.kind == "generic" and (provider.file or "lapack" in provider.name)
    return provider.kind == promised or bool(is_front_end and vendors)


RULE = Rule(
    id="blas-vendor",
    stages=BUILDING | RUNNING,
    harm=Harm.BREAKS_A_PROMISE,
    summary="Another BLAS than promised",
    explanation="Build systems fall back on whichever BLAS they find, and one misspelled option "
    "is enough. A library that is found is known by its content, also when renamed, or linked "
    "statically and stripped. `generic` promises the switchable names, such as libblas.so.3.",
    builder_fix="Configure a fresh build folder with the flags from `buildcfg gen`, or correct "
    "blas.vendor.",
    user_fix="Install a build for the profile's BLAS.",
    check=check,
    reads_target=False,
)
