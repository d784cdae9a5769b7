"""Cures on a machine, with what users can do themselves first."""

import shlex

from buildcfg.facts.containers import REMEDIES
from buildcfg.facts.symbols import LIBCUDA
from buildcfg.loader.process import Candidate
from buildcfg.requirements.site import OFF_THE_PATH, Site
from buildcfg.target.driver_copy import DriverCopy, compat_locations
from buildcfg.target.machine import Machine


def put_first(folder: str) -> str:
    """A shell line. An empty LD_LIBRARY_PATH must not leave an empty entry behind."""
    return (
        f'`export LD_LIBRARY_PATH={shlex.quote(folder)}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"`'
    )


def prefer(better: DriverCopy, winner: DriverCopy) -> str:
    """How to make the loader pass over the copy that wins."""
    if winner.how == "LD_PRELOAD":
        step = f"take {winner.path} out of LD_PRELOAD or /etc/ld.so.preload"
    elif "RPATH" in winner.how:
        step = f"remove {winner.folder} from {winner.how}, or set LD_PRELOAD to the good copy"
    elif winner.how.startswith("LD_LIBRARY_PATH") and better.how != OFF_THE_PATH:
        step = f"take {winner.folder} out of {winner.how}"
    else:
        step = put_first(better.folder)
    return f"{better.path} would work: {step}."


def get_libraries(machine: Machine, has_none: bool) -> str:
    """How to come by driver libraries that are absent."""
    if machine.platform == "wsl" and not machine.runtime:
        return "Install or update NVIDIA's driver on Windows, and none inside WSL."
    install = "install the driver" if has_none else "install the package"
    if not machine.runtime:
        first = "Run this in a job on a GPU node; if this is one, ask" if has_none else "Ask"
        return f"{first} the admin to {install}."
    remedy = REMEDIES[machine.runtime]
    # Without this variable the hooks of enroot and Kubernetes mount nothing at all.
    by_hook = machine.runtime in ("pyxis", "enroot", "kubernetes", "unknown")
    devices = " NVIDIA_VISIBLE_DEVICES must be set too, as to `all`." * (has_none and by_hook)
    admin = f"Failing that, ask the admin to {remedy.admin}{install} on the host."
    return f"{remedy.user}{devices} {admin}"


def get_newer_cuda(site: Site) -> str:
    """For code that is too new for the driver."""
    for location in compat_locations(site.subject.tree):
        if file := site.subject.tree.find(location):
            copy = site.describe(Candidate(file, location, OFF_THE_PATH))
            is_newer = copy.version and site.driver and copy.version > site.driver
            if is_newer and site.is_forward_compatible(copy):
                return (
                    f"The cuda-compat {LIBCUDA} here ({copy.version}) suits this kernel module: "
                    f"{put_first(copy.folder)}. Or use a build for an older CUDA."
                )
    return (
        "Use a build for an older CUDA, or on data-centre GPUs put a cuda-compat package first in "
        "LD_LIBRARY_PATH. Otherwise ask the admin for a newer driver."
    )
