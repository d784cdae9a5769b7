from buildcfg.facts.libraries import is_nvidias_own
from buildcfg.facts.tables import Version, dotted
from buildcfg.facts.toolkits import releases_with_library
from buildcfg.loader import File
from buildcfg.needs.runtimes import cuda_majors_together
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom, unset
from buildcfg.vendors.cuda import CudaUse, is_driver_copy

IN_A_CPU_BUILD = Kind(
    "in-a-cpu-build",
    "uses CUDA[ {cuda}][ ({sources})], but the profile is for a CPU build",
    "Turn the project's CUDA support off, or set cuda.version.",
    varies=("cuda", "sources"),
)
OTHER_SERIES = Kind(
    "other-series", "uses CUDA {cuda} ({sources}), not CUDA {promised}", varies=("sources",)
)
NEWER = Kind("newer", "was built with CUDA {cuda}, not {promised}")
TWO_MAJORS = Kind(
    "two-majors",
    "uses CUDA {cuda} ({source}), and {other_user} in the same process uses CUDA {other_cuda} "
    "({other_source}); one release cannot use the other's handles, and a name may bind to either",
    "Build both with one major release of CUDA.",
    "Install builds of both for one major release of CUDA, or run them in separate processes.",
    varies=("source", "other_user", "other_source"),
)


def check(context: Context) -> Facts:
    if context.profile.cuda is None or context.stage == "running":
        # With a promised release, the file that breaks the promise is an error instead.
        artifact = context.artifact
        for old, new in cuda_majors_together(
            artifact.processes, artifact.cuda, artifact.named_folders
        ):
            yield TWO_MAJORS.warning(
                old.user,
                cuda=old.runtime,
                source=old.source,
                other_user=new.user.path,
                other_cuda=new.runtime,
                other_source=new.source,
            )
        yield unset("cuda.version")
        return
    for file, cuda in context.artifact.cuda.items():
        if is_driver_copy(file):
            continue
        if promised := context.profile.cuda_version:
            yield from _against(promised, file, cuda)
        elif cuda.uses_cuda or cuda.driver_needed:
            sources = [*(runtime.source for runtime in cuda.runtimes), *cuda.driver_needed]
            release = cuda.runtimes[0].release if cuda.runtimes else None
            yield IN_A_CPU_BUILD.error(file, cuda=release, sources=sources)


def _against(promised: Version, file: File, cuda: CudaUse) -> Facts:
    # From CUDA 11 on, the releases of one major can stand in for each other.
    series = promised[:1] if promised[0] >= 11 else promised
    foreign = [
        runtime
        for runtime in cuda.runtimes
        if not any(release[: len(series)] == series for release in runtime.releases)
    ]
    if is_nvidias_own(file.library_name) and not releases_with_library(file.library_name):
        # What it holds inside may be of an older toolkit, as in CUDA 13's cuFile.
        foreign = [runtime for runtime in foreign if runtime.source in file.binary.needed]
    newest = max([*(r.releases[0] for r in cuda.runtimes), cuda.built_with or ()])
    if foreign:
        sources = [runtime.source for runtime in foreign]
        yield OTHER_SERIES.error(
            file, cuda=foreign[0].release, sources=sources, promised=dotted(promised)
        )
    elif newest > promised and (file.argument or newest[0] > promised[0]):
        report = NEWER.error if newest[0] > promised[0] else NEWER.warning
        yield report(file, cuda=dotted(newest), promised=dotted(promised))


RULE = Rule(
    id="toolkit-mismatch",
    stages=BUILDING | RUNNING,
    harm=Harm.LACKS_A_LIBRARY,
    summary="CUDA libraries or code of a toolkit that the profile rules out",
    explanation="A file that needs libcublas.so.11 does not load where CUDA 12 is installed, and "
    "plugins fail this way long after the main library loaded. A library's number is not always "
    "its toolkit's: CUDA 12 has libcufft.so.11. Code from a newer minor release of the right "
    "major is a warning, and so are two major releases in one process.",
    builder_fix="Rebuild with the profile's toolkit in a fresh build folder, or correct "
    "cuda.version.",
    user_fix="Install a build for the CUDA release that is installed.",
    check=check,
    reads_target=False,
    symptoms=(
        Symptom(
            r"(?P<library>lib(?:cudart|cublas(?:Lt)?|cufft|cusparse|cusolver|nvrtc|nvJitLink)"
            r"\.so[.\d]*): cannot open shared object",
            "The file was built for a CUDA toolkit whose libraries are not on the search path.",
            "libcublasLt.so.11: cannot open shared object file: No such file or directory",
        ),
        Symptom(
            r"unsupported (?:GNU|clang) version!",
            "The host compiler is newer than this nvcc allows.",
            "#error -- unsupported GNU version! gcc versions later than 9 are not supported!",
            fix="Set CUDAHOSTCXX to an older compiler, or use a newer toolkit.",
            command="buildcfg gen --cuda VERSION > flags.cmake && cmake -C flags.cmake ...",
        ),
        Symptom(
            r"exception specification is incompatible with that of previous function "
            r".(?:cospi|sinpi|rsqrt)",
            "The toolkit's headers clash with those of a newer glibc, from 2.41 on.",
            "mathcalls.h(79): error: exception specification is incompatible with that of "
            'previous function "cospi"',
            fix="Build against an older sysroot, or use a newer toolkit; another GCC is no help.",
            command="getconf GNU_LIBC_VERSION; nvcc --version",
        ),
        Symptom(
            r"std_function\.h.{0,40}parameter packs not expanded",
            "This nvcc cannot parse the C++ headers of this GCC, as reported for 11.5 with GCC 11.",
            "std_function.h:435:145: error: parameter packs not expanded with '...'",
            fix="Set CUDAHOSTCXX to an older GCC, or use a newer toolkit.",
            command="echo '#include <functional>' > probe.cu && nvcc -c probe.cu",
        ),
    ),
)
