"""Which container runtime a machine is under."""

import re
from collections.abc import Mapping

from buildcfg.facts.containers import CAPABILITIES_VARIABLE, Runtime
from buildcfg.target.disk import Disk


def find_runtime(disk: Disk, variables: Mapping[str, str]) -> Runtime | None:
    """Files first: variables pass from a host into its containers, and images keep old ones."""
    in_job = "SLURM_JOB_ID" in variables or "SLURM_JOBID" in variables
    in_pod = "KUBERNETES_SERVICE_HOST" in variables
    if disk.exists("/.singularity.d"):
        return "apptainer"
    if _is_enroot(disk):
        return "pyxis" if in_job else "enroot"
    if any(disk.exists(f"{run}/secrets/kubernetes.io") for run in ("/run", "/var/run")):
        return "kubernetes"
    if in_pod and disk.is_live:
        return "kubernetes"
    if disk.exists("/run/.containerenv"):
        return "podman"
    if disk.exists("/.dockerenv"):
        # Docker passes no job's variables in, and an image made by `docker export` keeps the file.
        return "pyxis" if in_job else "docker"
    if disk.exists("/run/systemd/system"):
        return None
    if disk.is_live and not {CAPABILITIES_VARIABLE, "NVIDIA_VISIBLE_DEVICES"} & variables.keys():
        return None
    if {"APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"} & variables.keys():
        return "apptainer"
    if in_job or any(name.startswith("PYXIS_") for name in variables):
        return "pyxis"
    if any(name.startswith("ENROOT_") for name in variables):
        return "enroot"
    return "kubernetes" if in_pod else "unknown"


def _is_enroot(disk: Disk) -> bool:
    """enroot has no marker; but it mounts / from its own folder, and keeps an image's ENV, mounts
    and entry point in three files."""
    mounted = re.search(
        r"(?m)^\S+ \S+ \S+ \S*(enroot|pyxis)\S* / ", disk.text("/proc/self/mountinfo")
    )
    return bool(mounted) or all(map(disk.exists, ("/etc/rc", "/etc/environment", "/etc/fstab")))
