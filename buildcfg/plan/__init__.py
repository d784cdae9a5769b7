"""A profile to decisions, and those to one project's settings."""

from buildcfg.plan import cpu, cuda
from buildcfg.plan.model import Decision, Decisions, Plan, Setting
from buildcfg.plan.project import load_project
from buildcfg.profile import Profile

__all__ = ["Decision", "Decisions", "Plan", "Setting", "make_plan"]


def make_plan(profile: Profile) -> Plan:
    """Raises ProfileError for a bad project."""
    plain = load_project("cmake")
    project = load_project(profile.project) if profile.project else plain
    decisions = _decide(profile)

    standard = plain.settings(decisions)
    omitted = project.names("omit", decisions)
    kept = {name: setting for name, setting in standard.items() if name not in omitted}
    return Plan(
        profile=profile,
        project=project.label,
        has_project_file=project.label != plain.label,
        cmake_names=project.file.cmake_names,
        decisions=decisions,
        settings=tuple((kept | project.settings(decisions)).values()),
        omitted=tuple(setting for name, setting in standard.items() if name in omitted),
        quirks=project.names("quirk", decisions),
        objections=tuple(project.objections(decisions)),
    )


def _decide(profile: Profile) -> Decisions:
    # In a CPU build, the other CUDA keys decide nothing.
    gpu_side = Profile() if profile.cuda == "none" else profile
    switch = cuda.switch(gpu_side)
    if profile.cuda == "none":
        switch = Decision("off", "CUDA is off, because the profile asks for a CPU build.")
    return Decisions(
        cuda=switch,
        cuda_version=cuda.version(gpu_side),
        cuda_newest=cuda.newest_version(gpu_side),
        cuda_root=Decision(gpu_side.cuda_root, "The profile names the CUDA toolkit's folder."),
        gpus=cuda.gpus(gpu_side),
        compression=cuda.compression(gpu_side),
        libcuda=cuda.libcuda(gpu_side),
        nvml=cuda.nvml(gpu_side),
        blas=cpu.blas(profile),
        blas_integers=cpu.blas_integers(profile),
        blas_link=cpu.mkl_link(profile),
        blas_root=cpu.blas_root(profile),
        openmp=cpu.openmp(profile),
        cudart=cpu.linkage(profile, "cudart"),
        nccl=cpu.linkage(profile, "nccl"),
        cudnn=cpu.linkage(profile, "cudnn"),
        blas_linkage=cpu.linkage(profile, "blas"),
        libstdcxx=cpu.linkage(profile, "libstdc++"),
        arch=Decision(profile.arch, "A compiler for another kind of CPU stops the configure."),
        cpu=Decision(profile.cpu, "Code is compiled for this CPU, and not for the builder's own."),
        glibc=Decision(
            profile.glibc[:2] if profile.glibc else None,
            "A compiler with a newer glibc gets a warning; verify judges the result.",
        ),
        page_size=Decision(profile.page_size, "Segments are aligned for the largest page size."),
        relocations=cpu.relocations(profile),
    )
