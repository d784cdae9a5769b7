from buildcfg.facts.libraries import stem
from buildcfg.facts.linkers import Linker, input_features, linker_takes
from buildcfg.facts.tables import dotted
from buildcfg.loader import File
from buildcfg.rules import (
    BUILDING,
    HIDDEN_CONTENT,
    LINK_INPUTS,
    Context,
    Fact,
    Facts,
    Harm,
    Kind,
    Rule,
    Symptom,
    unset,
)

REFUSED = Kind(
    "refused",
    "{linker} refuses {features:every}[, in {members}]",
    "Use GNU ld {needs_bfd} or newer[, built with zstd{needs_zstd:silent}]"
    "[ ({relocations_bfd} takes the relocations alone)]; "
    "[or link the shared {product} ({shared_library}) instead; ]or {rebuilds:every}.",
)
NOT_PIC = Kind(
    "not-pic",
    "has code that is not position-independent[ in {members}], so no linker takes it into a "
    "shared library or a PIE",
    "Rebuild it with -fPIC, unless it only goes into programs linked with -no-pie.",
    varies=("members",),
)
UNKNOWN = Kind("unknown", "whether {linker} takes {feature} is not known")


def check(context: Context) -> Facts:
    if not (linker := context.artifact.linker):
        yield unset("link.linker")
        return
    for file in context.artifact.given:
        binary = file.binary
        if binary.kind == "program":
            continue
        if binary.hidden_content and not binary.is_linked:
            yield HIDDEN_CONTENT.undecided(file, reason=binary.hidden_content)
        if "not-pic" in binary.features:
            yield NOT_PIC.warning(file, members=_members(file, ["not-pic"]))
        refused = []
        for name, feature in input_features().items():
            if name in binary.features and _matters(name, file, linker):
                takes = linker_takes(linker, name)
                if takes is None:
                    yield UNKNOWN.undecided(
                        file, linker=linker.release, feature=feature.description
                    )
                elif not takes:
                    refused.append(name)
        if refused:
            yield _refusal(file, refused, linker)


def _matters(feature: str, file: File, linker: Linker) -> bool:
    """A linker that knows no compression never looks at a shared library's debug sections."""
    knows_compression = linker_takes(linker, "zlib-debug") is not False
    return not (file.binary.is_linked and feature.endswith("-debug") and not knows_compression)


def _members(file: File, features: list[str]) -> list[str]:
    return list(dict.fromkeys(member for name in features for member in file.binary.features[name]))


def _refusal(file: File, names: list[str], linker: Linker) -> Fact:
    features = {name: input_features()[name] for name in names}
    first = max(feature.first_bfd for feature in features.values())
    relocations = max(
        (features[n].first_bfd for n in names if n.startswith("reloc")), default=first
    )
    shared = stem(file.name).removesuffix("_static")
    return REFUSED.error(
        file,
        linker=linker.release,
        features=[feature.description for feature in features.values()],
        members=_members(file, names),
        needs_bfd=dotted(first),
        needs_zstd="zstd-debug" in names,
        relocations_bfd=dotted(relocations) if relocations != first else None,
        shared_library=f"{shared}.so" if file.binary.kind == "archive" else None,
        product="NCCL" if shared == "libnccl" else "library",
        rebuilds=list(dict.fromkeys(feature.cure for feature in features.values())),
    )


RULE = Rule(
    id="linker-input",
    stages=BUILDING | LINK_INPUTS,
    harm=Harm.STOPS_LOADING,
    summary="An object, archive or library that the profile's linker refuses",
    explanation="A prebuilt archive from a newer assembler can hold relocations or compressed "
    "debug sections that an older linker does not know. The link then fails at the very end of "
    "the build, leaving nothing to check, so check the inputs first. No flag for new objects "
    "repairs a vendor's archive.",
    builder_fix="Use a newer linker, or the shared form of the library.",
    user_fix="Load a newer binutils module before you link against it.",
    check=check,
    symptoms=(
        Symptom(
            r"(?:unrecognized|unsupported|invalid) relocation (?:type )?\(?(?P<reloc>0x\w+|\d+)",
            "The input was assembled by newer binutils than this linker.",
            "ld: libnccl_static.a(paths.o): unrecognized relocation (0x2a) in section `.text'",
        ),
        Symptom(
            r"unable to initialize decompress status for section|is compressed with zstd",
            "The input's debug sections are compressed in a way that this linker cannot read.",
            "ld: init.o: unable to initialize decompress status for section .debug_info",
        ),
        Symptom(
            r"can not be used when making a (?:shared|PIE) object",
            "The input was compiled without -fPIC.",
            "relocation R_X86_64_32 against `.rodata' can not be used when making a shared object",
        ),
        Symptom(
            r"generated with LTO version",
            "The input holds only the intermediate code of another GCC release.",
            "lto1: fatal error: bytecode stream in file 'a.o' generated with LTO version 11.3 "
            "instead of the expected 12.0",
            fix="Rebuild it with this compiler; a fat LTO object also links with -fno-lto.",
            command="readelf -p .comment FILE",
        ),
        Symptom(
            r"PC-relative offset overflow|relocation truncated to fit"
            r"|relocation R_\w+ out of range",
            "The file's code and data lie over 2 GiB apart, mostly through device code.",
            "libmxnet.so: PC-relative offset overflow in PLT entry",
            fix="Build for fewer GPUs, or compress with -Xfatbin -compress-all.",
            command="buildcfg inspect OBJECTS",
        ),
        Symptom(
            r"ld returned 1 exit status|final link failed|file format not recognized",
            "The link failed, and the reason stands in the lines before this one. In a CUDA build "
            "it is often a library grown past 2 GiB, or an input too new for the linker.",
            "collect2: error: ld returned 1 exit status",
            fix="Pass the whole log: `buildcfg explain - < build.log`.",
            is_vague=True,
        ),
    ),
)
