from buildcfg.facts.libraries import runtime_versions_beside
from buildcfg.facts.tables import Version, dotted
from buildcfg.loader import File
from buildcfg.needs.claims import cuda_claims, glibc_claim, runs_on
from buildcfg.needs.versions import VersionNeed, above, symbols_of
from buildcfg.rules import BUILDING, Context, Facts, Harm, Kind, Rule

# conda-forge's baseline, which a package with no __glibc bound is taken to run on.
_CONDA_GLIBC = (2, 17)
_NEEDS = "needs {version}[ (for {symbols})], but the "
_BOUND = "Depend on __glibc >={needs_glibc}, or build with an older sysroot."

PLATFORM = Kind(
    "platform",
    "is for Linux on {arch}, but the package says {platforms}",
    "Give the package the platform of its contents.",
)
MUSLLINUX = Kind("musllinux", "needs glibc, but the wheel is tagged musllinux")
MANYLINUX = Kind("manylinux", _NEEDS + "tag {tag} allows {allowed}", varies=("version", "symbols"))
GLIBC_BOUND = Kind("glibc-bound", _NEEDS + "package says {claim}", _BOUND, varies=("symbols",))
NO_BOUND = Kind("no-bound", _NEEDS + "package has no __glibc bound", _BOUND, varies=("symbols",))
CUDA = Kind(
    "cuda",
    "uses CUDA {cuda} ({source}), but the package says {claim}",
    "Rebuild with that toolkit, or correct the package's name or bound.",
    varies=("source",),
)


def check(context: Context) -> Facts:
    artifact = context.artifact
    for package in artifact.packages:
        glibc, cuda = glibc_claim(package), list(cuda_claims(package))
        for file in (f for f in artifact.given if f.package is package and f.binary.is_linked):
            arch, needs = file.binary.machine, artifact.needs.versions[file]
            if arch in ("x86_64", "aarch64") and not runs_on(package, arch):
                yield PLATFORM.error(file, arch=arch, platforms=package.platforms)
            if package.kind == "conda":
                yield from _conda_glibc(file, needs, glibc)
            elif glibc:
                yield from _manylinux(file, needs, *glibc)
            elif above(needs, "GLIBC", ()) and "musllinux" in "".join(package.platforms):
                yield MUSLLINUX.error(file)
            for runtime in artifact.cuda[file].runtimes[:1]:
                for claim, majors in cuda:
                    if majors.isdisjoint(release[0] for release in runtime.releases):
                        yield CUDA.error(
                            file, cuda=runtime.release, source=runtime.source, claim=claim
                        )


def _manylinux(file: File, needs: list[VersionNeed], glibc: Version, tag: str) -> Facts:
    for family, floor in runtime_versions_beside(glibc, file.binary.machine).items():
        if newer := above(needs, family, floor):
            evidence = {"version": newer[0].name, "symbols": symbols_of(newer)}
            yield MANYLINUX.error(file, tag=tag, allowed=f"{family}_{dotted(floor)}", **evidence)


def _conda_glibc(file: File, needs: list[VersionNeed], claim: tuple[Version, str] | None) -> Facts:
    if newer := above(needs, "GLIBC", claim[0] if claim else _CONDA_GLIBC):
        report = GLIBC_BOUND.error if claim else NO_BOUND.warning
        evidence = {"version": newer[0].name, "symbols": symbols_of(newer)}
        yield report(
            file, claim=claim and claim[1], needs_glibc=dotted(newer[0].version), **evidence
        )


RULE = Rule(
    id="package-claim",
    stages=BUILDING,
    harm=Harm.BREAKS_A_PROMISE,
    summary="A wheel tag or conda bound that the contents break",
    explanation="Installers trust a package's platform tag, its __glibc and cuda-version bounds, "
    "and users trust a `cu12` in its name. A claim that the binaries do not keep installs "
    "cleanly and fails at import.",
    builder_fix="Build in the manylinux image of that tag, or give the wheel the tag that it "
    "meets.",
    user_fix="Use another build of the package, and tell its makers that this one is mislabelled.",
    check=check,
)
