from buildcfg.facts.libraries import stem, without_hash
from buildcfg.loader import File
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.numerics import Numerics
from buildcfg.needs.processes import is_python_extension
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom
from buildcfg.vendors.mkl import MKL_LOADS_LOCALLY, RUNTIMES_FOR_LAYER, Mkl, mkl_layer

_ROLES = ("interface", "threading", "core")
_BRING_LIBM = ("libm", "libstdc++", "libgfortran")
_NEWER_MKL = "Install MKL 2023.0 or later."

MIXED = Kind("mixed", "links libmkl_rt and also the layers {layers}")
OTHER_FORM = Kind("other-form", "links MKL {form}, but blas.link is {promised}")
NO_LAYER = Kind("no-layer", "links layered MKL with no {role} layer")
TWO_LAYERS = Kind("two-layers", "links layered MKL with two {role} layers, {layers}")
NO_RUNTIME = Kind("no-runtime", "links MKL's {layer} layer with no OpenMP runtime to suit it")
NO_LIBM = Kind("no-libm", "links layered MKL without libm, which the layers call but do not link")
BUNDLED_IN_PART = Kind(
    "bundled-in-part",
    "links a bundled {library}, which opens {opened}, and that is not bundled",
    "Link MKL statically, or exclude it from the repair and depend on the mkl package.",
)
DIES_LOCALLY = Kind(
    "dies-locally",
    "links the layers of an MKL before 2023.0, which die at the first call when the library is "
    "loaded locally, as Python does",
    "Build with the flags from `buildcfg gen`, or use MKL 2023.0 or later.",
    _NEWER_MKL,
)
MAY_DIE_LOCALLY = Kind(
    "may-die-locally",
    "links the layers of an MKL of unknown version; those of 2022 die at the first call when the "
    "library is loaded locally",
    "Require MKL 2023.0 or later, or pass its folder with --search to settle this.",
    _NEWER_MKL,
)


def check(context: Context) -> Facts:
    promised = context.profile.blas_link if context.stage != "running" else None
    for numerics in context.artifact.numerics:
        if not (mkl := numerics.mkl):
            continue
        layered = [name for role in _ROLES for name in mkl.layers.get(role, ())]
        if mkl.single and layered:
            yield MIXED.error(mkl.user, layers=layered)
        elif layered:
            yield from _incomplete(numerics, mkl)
            yield from _local_load(numerics, mkl, context.artifact)
        yield from _bundled_in_part(context.artifact.files, mkl)
        form = "single" if mkl.single else "layered"
        if promised not in (None, "auto", form):
            yield OTHER_FORM.error(mkl.user, form=form, promised=promised)


def _bundled_in_part(files: list[File], mkl: Mkl) -> Facts:
    """auditwheel copies what a file needs, but not what MKL opens by name when it first runs."""
    opened = "libmkl_core.so" if mkl.single else "libmkl_def.so"
    bundled = [n for n in mkl.user.binary.needed if mkl_layer(n) and without_hash(n) != n]
    if bundled and not any(file.name.startswith(opened) for file in files):
        yield BUNDLED_IN_PART.error(mkl.user, library=bundled[0], opened=opened)


def _incomplete(numerics: Numerics, mkl: Mkl) -> Facts:
    process = numerics.process
    for role in _ROLES:
        if len(names := mkl.layers.get(role, [])) != 1:
            yield (TWO_LAYERS if names else NO_LAYER).error(mkl.user, role=role, layers=names)
    for layer in mkl.layers.get("threading", ()):
        usable = RUNTIMES_FOR_LAYER.get(layer)
        if usable and not any(p.kind in usable or p.may_be_any_runtime for p in numerics.openmp):
            yield NO_RUNTIME.error(mkl.user, layer=layer)
    names = [*process.not_found, *(file.library_name for file in process.files)]
    if not is_python_extension(process.root) and not any(stem(n) in _BRING_LIBM for n in names):
        yield NO_LIBM.error(mkl.user)


def _local_load(numerics: Numerics, mkl: Mkl, artifact: Artifact) -> Facts:
    """Old layers cannot see each other from the kernel library that the core opens later."""
    if numerics.process.root.binary.kind != "library" or "mkl-promote" in mkl.notes:
        return
    is_old = mkl.predates(MKL_LOADS_LOCALLY)
    if is_old:
        yield DIES_LOCALLY.error(mkl.user)
    elif is_old is None and not _lacks_its_layers(mkl.user, artifact):
        yield MAY_DIE_LOCALLY.warning(mkl.user)


def _lacks_its_layers(user: File, artifact: Artifact) -> bool:
    """Another rule then names the MKL to install, which may be an older one."""
    lacked = (each for each in artifact.missing if each.user is user and mkl_layer(each.name))
    return any(
        artifact.is_on_a_system or each.other_release or artifact.conflicts.should_hold(each)
        for each in lacked
    )


RULE = Rule(
    id="mkl-layers",
    stages=BUILDING | RUNNING,
    harm=Harm.FAILS_IN_USE,
    summary="MKL layers that are missing, mixed, or die when loaded locally",
    explanation="Layered MKL is one interface library, one threading library and the core, none "
    "of which names the others, libm or OpenMP as a dependency. Before MKL 2023.0 they must also "
    "be in the global scope, which a library opened by Python or ctypes is not. `gen` adds an "
    "object that lifts them there, and leaves an ELF note that this rule honours.",
    builder_fix="Link with the flags from `buildcfg gen`: the three layers, the OpenMP runtime "
    "and -lm, "
    "all under --no-as-needed.",
    user_fix="Use another build of the package, and tell its makers that this one links MKL "
    "wrongly.",
    check=check,
    reads_target=False,
    symptoms=(
        Symptom(
            r"libmkl_\w+\.so[.\d]*: undefined symbol|MKL FATAL ERROR: [Cc]annot load",
            "MKL's layers cannot see each other: one is missing, or they were loaded locally.",
            "INTEL MKL ERROR: libmkl_def.so: undefined symbol: mkl_sparse_optimize_bsr_trsm_i8.",
        ),
    ),
)
