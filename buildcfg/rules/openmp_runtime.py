from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, unset
from buildcfg.vendors import openmp

_AGAINST = ", but the profile says {promised:openmp_title}"
_LEAVE_OUT = "Nothing seems to load it, so leave it out."
_CHECK_THE_LINK = "If the link between the two names is meant, name the real one in openmp.runtime."
OTHER_RUNTIME = Kind("other-runtime", "uses {runtime:library}" + _AGAINST)
UNUSED = Kind("unused", OTHER_RUNTIME.message, _LEAVE_OUT, _LEAVE_OUT)
ALIAS = Kind("alias", OTHER_RUNTIME.message, _CHECK_THE_LINK, _CHECK_THE_LINK)
CALLS = Kind("calls", "calls {symbols}" + _AGAINST, varies=("symbols",))
CONDA_DECIDES = Kind("conda-decides", "conda decides which runtime {library} is")
MKL_DECIDES = Kind("mkl-decides", "libmkl_rt may open {library}")


def check(context: Context) -> Facts:
    promised, processes = context.profile.openmp, context.artifact.numerics
    if promised is None:
        yield unset("openmp.runtime")
        return
    in_use = {p.user for each in processes if not each.is_unused for p in each.openmp}
    ruled_out = {"none": openmp.calls, "gnu": openmp.calls_beyond_libgomp}.get(promised)
    for numerics in processes:
        for provider in (each for each in numerics.openmp if each.kind != promised):
            user, evidence = provider.user, {"runtime": provider.origin, "promised": promised}
            if user not in in_use:
                # A prefix holds all of MKL's layers, whichever is used.
                if user.package:
                    yield UNUSED.warning(user, **evidence)
            elif provider.may_be_any_runtime and promised != "none":
                yield CONDA_DECIDES.undecided(user, library=provider.name)
            elif not provider.is_certain:
                yield MKL_DECIDES.undecided(user, library=provider.name)
            elif openmp.named(provider.name) == promised:
                yield ALIAS.warning(user, **evidence)
            else:
                yield OTHER_RUNTIME.error(user, **evidence)
    without_runtime = (each.process for each in processes if not (each.openmp or each.is_unused))
    for file in dict.fromkeys(file for process in without_runtime for file in process.files):
        if ruled_out and (calls := ruled_out(file)):
            yield CALLS.error(file, symbols=calls, promised=promised)


RULE = Rule(
    id="openmp-runtime",
    stages=BUILDING | RUNNING,
    harm=Harm.BREAKS_A_PROMISE,
    summary="Another OpenMP runtime than promised",
    explanation="A runtime arrives through a compiler flag, a dependency, a static copy, or "
    "libmkl_rt, which opens Intel's unless told otherwise. Runtimes are told apart by content, "
    "so a file built by GCC and linked to LLVM's runtime counts as LLVM.",
    builder_fix="Configure a fresh build folder with the flags from `buildcfg gen`, or correct "
    "openmp.runtime.",
    user_fix="Install a build for the profile's OpenMP runtime.",
    check=check,
    reads_target=False,
)
