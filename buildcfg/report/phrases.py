"""Pieces of evidence as words. A template names one of these functions, as in `{gpus:gpus}`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from buildcfg.facts.containers import REMEDIES
from buildcfg.facts.cxx import ABI_PHRASES, Abi, demangle
from buildcfg.facts.gpus import gpu_label
from buildcfg.vendors import blas, openmp

if TYPE_CHECKING:
    from buildcfg.check.causes import DriverRemedy
    from buildcfg.needs.host import Reason, Setup
    from buildcfg.needs.numerics import Origin
    from buildcfg.target.driver_copy import Swap

_TITLES = blas.TITLES | openmp.TITLES


def few(value: Any, most: int = 3) -> str:
    """A list as `a, b, c and 4 more`, and any other value as it is."""
    if type(value) not in (tuple, list):
        return str(value)
    names = list(map(str, value))
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most} more"]
    return every(names)


def symbols(names: Sequence[str]) -> str:
    """A few of them, with C++ names as their source spells them."""
    return few([*map(_spelled, names[:4]), *names[4:]])


def _spelled(name: str) -> str:
    if (spelled := demangle(name)) == name:
        return name
    spelled = re.sub(r"basic_string<char, [\w:]+<char>, [\w:]+<char> ?>", "string", spelled)
    return f"`{spelled}`" if len(spelled) <= 100 else f"`{spelled[:97]}...`"


def cxx_abi(abi: Abi) -> str:
    return ABI_PHRASES[abi]


def cxx_flag(abi: Abi) -> str:
    flags = {"old": "-D_GLIBCXX_USE_CXX11_ABI=0", "new": "-D_GLIBCXX_USE_CXX11_ABI=1"}
    return f"libstdc++ and {flags[abi]}" if abi in flags else "clang++ -stdlib=libc++"


def every(items: Sequence[object], last: str = "and") -> str:
    names = list(map(str, items))
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def either(items: Sequence[object]) -> str:
    return every(items, "or")


def commas(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def colons(items: Sequence[str]) -> str:
    return ":".join(items)


def silent(_: object) -> str:
    """For a value that only decides whether its part of the template is shown."""
    return ""


def gpus(sms: Sequence[int]) -> str:
    return every(list(map(gpu_label, sms)))


def blas_title(vendor: str) -> str:
    return blas.TITLES[vendor]


def openmp_title(runtime: str) -> str:
    return openmp.TITLES[runtime]


def library(origin: Origin) -> str:
    """A BLAS or an OpenMP runtime, as in `OpenBLAS (libopenblas.so.0)`."""
    through = f", in {origin.user}" if origin.user else ""
    return f"{_TITLES[origin.vendor]} ({source(origin)}{through})"


def source(origin: Origin) -> str:
    if origin.real_name:
        return f"{origin.name}, which is {origin.real_name}"
    return {
        "linked": origin.name,
        "opened-by-mkl": f"{origin.name}, which libmkl_rt opens",
        "static": "linked statically",
        "itself": "the library itself",
    }[origin.way]


def reason(why: Reason) -> str:
    return {
        "linked": f"{why.file} links it",
        "opened": f"{why.file} opens it at run time",
        "profile": "the profile asks for it",
        "cuda": "CUDA programs need it",
        "nvml": "nvidia-smi and NVML need it",
        "lazy-nvml": "a build with this profile may open it",
        "video": "video decoding needs it",
    }[why.kind]


def put_first(folder: str) -> str:
    """A shell line. An empty LD_LIBRARY_PATH must not leave an empty entry behind."""
    rest = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
    return f"`export LD_LIBRARY_PATH={shlex.quote(folder)}{rest}`"


def swap(copies: Swap) -> str:
    """How to make the loader pass over the copy that wins."""
    found_by = copies.winner_found_by
    if found_by.kind == "preload":
        step = f"take {copies.winner} out of {found_by}"
    elif found_by.kind == "rpath":
        step = f"remove {copies.winner_folder} from {found_by}, or set LD_PRELOAD to the good copy"
    elif found_by.kind == "library-path" and copies.is_better_on_the_path:
        step = f"take {copies.winner_folder} out of {found_by}"
    else:
        step = put_first(copies.better_folder)
    return f"{copies.better} would work: {step}."


def get_driver(setup: Setup) -> str:
    """How to come by driver libraries that are absent, with what users can do themselves first."""
    if setup.platform == "wsl" and not setup.runtime:
        return "Install or update NVIDIA's driver on Windows, and install none inside WSL."
    install = "install the driver" if setup.has_no_driver else "install the package"
    if not setup.runtime and setup.has_no_driver:
        return f"Run this in a job on a GPU node; if this is one, ask the admin to {install}."
    if not setup.runtime:
        return f"Ask the admin to {install}."
    remedy = REMEDIES[setup.runtime]
    steps = [remedy.user]
    # Without this variable the hooks of enroot and Kubernetes mount nothing at all.
    if setup.has_no_driver and setup.runtime in ("pyxis", "enroot", "kubernetes", "unknown"):
        steps.append("NVIDIA_VISIBLE_DEVICES must be set too, as to `all`.")
    return " ".join(
        [*steps, f"Failing that, ask the admin to {remedy.admin}{install} on the host."]
    )


def raise_floor(remedy: DriverRemedy) -> str:
    """The builder's fix for everything that the oldest driver cannot run."""
    ways = {
        "toolkit": f"build with CUDA {remedy.toolkit}" if remedy.toolkit else "",
        "sass": "add SASS for each GPU",
        "compression": "give nvcc --compress-mode=speed",
        "lazy": "load the driver at run time (cuda.nvml = lazy for NVML, cuda.driverless for "
        "libcuda)",
    }
    steps = [ways[way] for way in remedy.rebuilds]
    rebuild = every(steps) if all(steps) else ""
    if not remedy.drivers:
        return f"No driver suits all of this, so {rebuild}."
    is_a_floor = remedy.drivers == f">={remedy.oldest}"
    option = f"Use --driver {remedy.oldest if is_a_floor else shlex.quote(remedy.drivers)}"
    return f"{option}, or {rebuild}." if rebuild else f"{option}."


def get_newer_driver(remedy: DriverRemedy) -> str:
    """The user's fix for everything that the machine's driver cannot run."""
    older = f"a build for CUDA {remedy.toolkit} or older" if remedy.toolkit else "an older build"
    if "toolkit" not in remedy.rebuilds:
        older = "a build for an older CUDA or driver"
    if remedy.compat:
        return (
            f"The cuda-compat libcuda.so.1 here ({remedy.compat.version}) suits this kernel "
            f"module: {put_first(remedy.compat.folder)}. Or use {older}."
        )
    if not remedy.drivers:
        return f"No driver suits all of this, so use {older}."
    is_a_floor = remedy.drivers == f">={remedy.oldest}"
    driver = f"driver {remedy.oldest} or newer" if is_a_floor else f"a driver in {remedy.drivers}"
    advice = f"Use {older}, or ask the admin for {driver}."
    if "lazy" in remedy.rebuilds:
        return advice
    return f"{advice} On data-centre GPUs, a cuda-compat package first in LD_LIBRARY_PATH will do."
