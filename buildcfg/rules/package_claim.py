import posixpath

from buildcfg.elf.records import Package
from buildcfg.facts.drivers import branch_of
from buildcfg.facts.gcc import first_gcc_with
from buildcfg.facts.libraries import GLIBC_LIBRARIES, runtime_versions_beside
from buildcfg.facts.tables import Version, dotted
from buildcfg.facts.wheel_policy import allows_library, allows_version
from buildcfg.findings import Owner
from buildcfg.loader import File
from buildcfg.loader.libc import GLIBC_INTERPRETERS, is_musl_libc, needs_glibc, needs_musl
from buildcfg.needs import claims
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.versions import VersionNeed, above, symbols_of, version_needs
from buildcfg.needs.wheel_libraries import Supply, outside_libraries
from buildcfg.rules import BUILDING, Context, Facts, Harm, Kind, Outcome, Rule

# conda-forge's baseline, which a package with no __glibc bound is taken to run on.
_CONDA_GLIBC = (2, 17)
_GCC_RUNTIMES = {"libstdcxx": ("GLIBCXX", "CXXABI"), "libgcc": ("GCC",)}
_NEEDS = "needs {version}[ (for {symbols})], but the "
_BOUND = "Depend on __glibc >={needs_glibc}, or build with an older sysroot."
_LACKS = "needs {libraries}, which the wheel does not hold and {tag} does not promise"
_BUNDLE = "Bundle each library with `auditwheel repair`, or require the package that has it."

PLATFORM = Kind(
    "platform",
    "is for Linux on {arch}, but the package says {platforms}",
    "Give the package the platform of its contents.",
)
MUSLLINUX = Kind(
    "musllinux",
    "needs glibc, but the wheel is tagged musllinux",
    "Build in a musllinux image, or give the wheel only a manylinux tag.",
)
MUSL = Kind(
    "musl",
    "needs musl's C library, but the package says {claim}, which means glibc",
    "Build against glibc or link statically. A wheel can also be tagged musllinux.",
)
INTERPRETER = Kind(
    "interpreter",
    "starts only through the loader {interpreter}, which {claim} does not promise",
    "Link it without --dynamic-linker, or use `patchelf --set-interpreter {usual}`.",
)
MANYLINUX = Kind("manylinux", _NEEDS + "tag {tag} allows {allowed}", varies=("version", "symbols"))
OTHER_VERSION = Kind("other-version", _NEEDS + "tag {tag} does not promise it", varies=("symbols",))
PRIVATE = Kind(
    "glibc-private",
    "needs GLIBC_PRIVATE[ (for {symbols})], which may change with any build of glibc",
    "Use only glibc's public functions, and bundle none of its libraries.",
    varies=("symbols",),
)
LIBRARY = Kind("library", _LACKS, _BUNDLE, varies=("libraries",))
UNKNOWN_SUPPLY = Kind(
    "unknown-supply",
    _LACKS + "; none of its requirements is known to have it",
    _BUNDLE + " If one does, name that wheel too, or give --search its folder.",
    varies=("libraries",),
)
USERS_LIBRARY = Kind(
    "users-library",
    _LACKS + "; that is left to its users",
    _BUNDLE + " If users are meant to install it, say so in a waiver.",
    varies=("libraries",),
)
LINK = Kind(
    "symbolic-link",
    "is a symbolic link to {target}, which pip installs as a text file[, and {users} needs it]",
    "Ship the library once, under the name that its users need. A wheel cannot hold links.",
    varies=("target", "users"),
)
GLIBC_BOUND = Kind("glibc-bound", _NEEDS + "package says {claim}", _BOUND, varies=("symbols",))
NO_BOUND = Kind("no-bound", _NEEDS + "package has no __glibc bound", _BOUND, varies=("symbols",))
GCC_BOUND = Kind(
    "gcc-bound",
    _NEEDS + "package says {claim}",
    "Depend on {name} >={gcc}, or build with an older GCC.",
    varies=("version", "symbols"),
)
DRIVER_BOUND = Kind(
    "driver-bound",
    "needs a driver for CUDA {cuda}, but the package says {claim}",
    "Depend on __cuda >={cuda}.",
)
CUDA = Kind(
    "cuda",
    "uses CUDA {cuda} ({source}), but the package says {claim}",
    "Rebuild with that toolkit, or correct the package's name or bound.",
    varies=("source",),
)
_BY_SUPPLY: dict[Supply, tuple[Kind, Outcome]] = {
    "none": (LIBRARY, "error"),
    "unknown": (UNKNOWN_SUPPLY, "warning"),
    "left-to-the-user": (USERS_LIBRARY, "warning"),
    "by-choice": (USERS_LIBRARY, "note"),
}


def check(context: Context) -> Facts:
    artifact = context.artifact
    for package in artifact.packages:
        native = []
        for file in (f for f in artifact.given if f.package is package and f.binary.is_linked):
            arch = file.binary.machine
            if arch in GLIBC_INTERPRETERS and claims.runs_on(package, arch):
                native.append(file)
            elif arch in GLIBC_INTERPRETERS:
                yield PLATFORM.error(file, arch=arch, platforms=package.platforms)
            for cuda in artifact.cuda[file].runtimes[:1]:
                majors = {release[0] for release in cuda.releases}
                for claim in claims.broken_cuda_claims(package, cuda.source, majors):
                    yield CUDA.error(
                        file, cuda=cuda.release, source=cuda.source, claim=claim.spelling
                    )
        yield from (_conda if package.kind == "conda" else _wheel)(artifact, package, native)


def _wheel(artifact: Artifact, wheel: Package, files: list[File]) -> Facts:
    if musllinux := claims.musllinux_tag(wheel):
        yield from (MUSLLINUX.error(file) for file in files if needs_glibc(file.binary))
    glibc, tag = claims.glibc_claim(wheel) or (None, musllinux)
    for file in files:
        if glibc and tag:
            yield from _glibc_system(file, tag, "error")
            yield from _manylinux_versions(file, artifact.needs.versions[file], glibc, tag)
    suited = [file for file in files if tag and (glibc or not needs_glibc(file.binary))]
    for file, supply, names in outside_libraries(artifact, wheel, suited, glibc):
        if supply in _BY_SUPPLY:
            kind, outcome = _BY_SUPPLY[supply]
            # A plugin, or one of several back ends, may wait for what only some users have.
            needed = [name for name in names if artifact.reach.cannot_avoid(file, name)]
            yield kind.fact(outcome if needed else "note", file, libraries=needed or names, tag=tag)
    for place, (member, target) in wheel.flattened_links.items():
        users = [f.name for f in artifact.given if posixpath.basename(place) in f.binary.needed]
        fact = LINK.fact("error" if users else "warning", member, target=target, users=users)
        yield fact._replace(owner=Owner(wheel.name, wheel.version))


def _glibc_system(file: File, claim: str, if_private: Outcome) -> Facts:
    binary, usual = file.binary, GLIBC_INTERPRETERS[file.binary.machine]
    interpreter = binary.interpreter if binary.kind == "program" else None
    if needs_musl(binary):
        yield MUSL.error(file, claim=claim)
    # conda rewrites its placeholder to the prefix, where a package may have a loader of its own.
    elif interpreter and interpreter != usual and "placehold" not in interpreter:
        yield INTERPRETER.error(file, interpreter=interpreter, claim=claim, usual=usual)
    for need, symbols in binary.imports.items():
        if need.version == "GLIBC_PRIVATE" and not need.weak:
            yield PRIVATE.fact(if_private, file, symbols=sorted(symbols))


def _manylinux_versions(file: File, needs: list[VersionNeed], glibc: Version, tag: str) -> Facts:
    arch = file.binary.machine
    for family, floor in runtime_versions_beside(glibc, arch).items():
        if newer := above(needs, family, floor):
            yield MANYLINUX.error(file, tag=tag, allowed=f"{family}_{dotted(floor)}", **_of(newer))
    judged = {"GLIBC_PRIVATE", *(need.name for need in needs)}
    for need, symbols in file.binary.imports.items():
        is_open = (
            not need.weak and need.version not in judged and allows_library(need.library, glibc)
        )
        if is_open and not allows_version(need.version, glibc, arch):
            yield OTHER_VERSION.error(file, version=need.version, symbols=sorted(symbols), tag=tag)


def _conda(artifact: Artifact, package: Package, files: list[File]) -> Facts:
    held = {file.library_name for file in files}
    # A sysroot, or a copy of musl, is a system of its own.
    if any(name in GLIBC_LIBRARIES or is_musl_libc(name) for name in held):
        return
    glibc, claim = claims.glibc_claim(package) or (_CONDA_GLIBC, None)
    runtimes = {name: claims.tightest_bound(package, name, f"{name}-ng") for name in _GCC_RUNTIMES}
    for file in files:
        yield from _glibc_system(file, "".join(package.platforms) or "conda", "warning")
        needs = [need for need in version_needs(file) if need.library not in held]
        if newer := above(needs, "GLIBC", glibc):
            report = GLIBC_BOUND.error if claim else NO_BOUND.warning
            yield report(file, claim=claim, needs_glibc=dotted(newer[0].version), **_of(newer))
        for name, bound in runtimes.items():
            own = [need for need in needs if need.family in _GCC_RUNTIMES[name]]
            if bound and own and (gcc := _gcc(need := max(own, key=_gcc))) > bound.lowest[0]:
                yield GCC_BOUND.error(file, claim=bound.spelling, name=name, gcc=gcc, **_of([need]))
    if bound := claims.tightest_bound(package, "__cuda"):
        for each in artifact.needs.of_files(set(files)).drivers:
            if each.drivers and (cuda := branch_of(each.drivers.oldest).cuda) > bound.lowest:
                yield DRIVER_BOUND.error(each.file, claim=bound.spelling, cuda=dotted(cuda))


def _gcc(need: VersionNeed) -> int:
    return first_gcc_with(need.family, need.version)


def _of(needs: list[VersionNeed]) -> dict[str, object]:
    return {"version": needs[0].name, "symbols": symbols_of(needs)}


RULE = Rule(
    id="package-claim",
    stages=BUILDING,
    harm=Harm.BREAKS_A_PROMISE,
    summary="A wheel tag or conda bound that the contents break",
    explanation="Installers trust a wheel's platform tag and a conda package's bounds on __glibc, "
    "__cuda, libstdcxx, libgcc and the CUDA packages, and users trust a `cu12` in a name. A "
    "claim that the binaries do not keep installs cleanly and fails at import. A manylinux or "
    "musllinux tag promises only the libraries and symbol versions of auditwheel's policy; the "
    "driver's libraries and those of the wheel's requirements are fair too. A library that "
    "wheels often leave to the user, such as libgomp, MPI or the CUDA toolkit's, is a warning, "
    "and one that only a plugin needs is a note.",
    builder_fix="Build in the manylinux image of that tag, or give the wheel the tag that it "
    "meets.",
    user_fix="Use another build of the package, and tell its makers that this one is mislabelled.",
    check=check,
)
