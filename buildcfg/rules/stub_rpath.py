from buildcfg.rules import BUILDING, Context, Facts, Harm, Kind, Rule, Symptom

STUBS = Kind("stubs", "has the stubs folder {entry} in its {tag}", varies=("tag",))


def check(context: Context) -> Facts:
    for entry in context.artifact.run_paths:
        file = entry.file
        # The toolkit's other stubs, such as cuBLAS's, lie there too and name their own folder.
        if entry.leads_to_stubs and file.location.split("/")[-2] != "stubs":
            yield STUBS.error(
                file, entry=entry.text, tag="RUNPATH" if file.binary.runpath else "RPATH"
            )


RULE = Rule(
    id="stub-rpath",
    stages=BUILDING,
    harm=Harm.STOPS_LOADING,
    summary="A stubs folder in a run path",
    explanation="Stubs let a machine with no driver link against it. In a run path they are "
    "harmless only until the folder gains a libcuda.so.1 link; then the stub beats the real "
    "driver and every call fails. CMake adds the folder when a stub is linked by its full path.",
    builder_fix="Link with the flags from `buildcfg gen`, which keep stubs out of run paths, or "
    "remove "
    "the entry with patchelf.",
    user_fix="Remove the entry with patchelf, or keep a libcuda.so.1 out of that folder.",
    check=check,
    symptoms=(
        Symptom(
            r"cannot find -l(?P<library>cuda|nvidia-ml)\b",
            "The builder has no driver, and the toolkit's stubs are not on the link path.",
            "ld: cannot find -lcuda: No such file or directory",
            fix="Configure with the flags from `buildcfg gen`, or add -L<toolkit>/lib64/stubs to "
            "the linker flags. Keep that folder out of run paths and LD_LIBRARY_PATH.",
            command='find "$CUDA_HOME/" -path "*/stubs/*"',
        ),
        Symptom(
            r"(?P<library>libcuda\.so\.1|libnvidia-ml\.so\.1), needed by .{1,400}, not found",
            "A library on the link line needs the driver, and the stubs have no file by the "
            "name it asks for, so -rpath-link to their folder does not help.",
            "ld: warning: libcuda.so.1, needed by libf.so, not found (try using -rpath-link)",
            fix="Configure with the flags from `buildcfg gen`, or end the link line with "
            "-L<toolkit>/lib64/stubs -lcuda.",
            command="buildcfg inspect LIBRARY",
        ),
    ),
)
