from buildcfg.facts.libraries import stem
from buildcfg.rules import ALL_FILES, INSTALLED, Context, Facts, Harm, Kind, Rule, Symptom, unset
from buildcfg.vendors import blas, openmp

NO_CUDA = Kind("no-cuda", "the profile names GPUs, but no file holds or needs CUDA code")
NO_BLAS = Kind(
    "no-blas", "the profile names {promised:blas_title}, but no file holds or needs a BLAS"
)
NO_OPENMP = Kind("no-openmp", "the profile names an OpenMP runtime, but no file uses one")
UNREAD = Kind("unread", "some files could not be read, and may hold what the profile names")


def check(context: Context) -> Facts:
    artifact, profile = context.artifact, context.profile
    wants_blas, wants_openmp = (key not in (None, "none") for key in (profile.blas, profile.openmp))
    if not (profile.gpus or profile.blas or profile.openmp):
        yield unset("cuda.gpus", "blas.vendor", "openmp.runtime")
    if artifact.unreadable and (profile.gpus or wants_blas or wants_openmp):
        yield UNREAD.undecided(ALL_FILES)
        return
    if profile.gpus and not any(
        cuda.uses_cuda or "libcuda" in map(stem, cuda.driver_opened)
        for cuda in artifact.cuda.values()
    ):
        yield NO_CUDA.error(ALL_FILES)
    if wants_blas and not (
        any(each.blas for each in artifact.numerics) or any(map(blas.calls, artifact.files))
    ):
        yield NO_BLAS.error(ALL_FILES, promised=profile.blas)
    if wants_openmp and not (
        any(each.openmp for each in artifact.numerics) or any(map(openmp.calls, artifact.files))
    ):
        yield NO_OPENMP.warning(ALL_FILES)


RULE = Rule(
    id="feature-missing",
    stages=INSTALLED,
    harm=Harm.BREAKS_A_PROMISE,
    summary="The profile names GPUs, a BLAS or OpenMP, and no checked file holds or needs any",
    explanation="Many projects turn a feature off with a mere notice when they cannot find its "
    "library, and a build with no device code breaks no other rule. For OpenMP this is a "
    "warning, since a runtime may be named only to rule the others out.",
    builder_fix="Look in the configure log for why the feature was left out. If it lives in "
    "another "
    "package, check the two together.",
    user_fix="Install a build that has the feature.",
    check=check,
    symptoms=(
        Symptom(
            r"gres/gpu count reported lower",
            "Slurm finds fewer GPUs than configured, as when it was built without NVML.",
            "Reason=gres/gpu count reported lower than configured (0 < 8)",
            fix="If Slurm has no gpu_nvml.so plugin, rebuild it where nvml.h is installed.",
            command="buildcfg doctor; find /usr -name gpu_nvml.so",
        ),
    ),
)
