"""The container requirement, as NVIDIA's two runtimes evaluate it.

libnvidia-container (cli/dsl.c) knows `driver`, `cuda` and `arch`. On a Jetson, the Container
Toolkit (modifier/csv.go) gives `driver` no value, so that each condition on it fails.
"""

import operator
import re

import pytest

from support.verdicts import run

OPERATORS = {">=": operator.ge, "<=": operator.le, "<": operator.lt, "=": operator.eq}
MACHINES = {
    "JetPack 5": {"cuda": "11.4", "arch": "8.7"},
    "JetPack 6.0": {"cuda": "12.2", "arch": "8.7"},
    "JetPack 6.2": {"cuda": "12.6", "arch": "8.7"},
    "JetPack 7": {"cuda": "13.0", "arch": "11.0"},
    "GH200 535.54": {"driver": "535.54.03", "cuda": "12.2", "arch": "9.0"},
    "GH200 535.161": {"driver": "535.161.08", "cuda": "12.2", "arch": "9.0"},
}


def numbers(version):
    return tuple(map(int, version.split(".")))


def starts(requirement, machine):
    def holds(condition):
        name, sign, value = re.fullmatch(r"(driver|cuda|arch)([<>=]+)([\d.]+)", condition).groups()
        return name in machine and OPERATORS[sign](numbers(machine[name]), numbers(value))

    return any(all(map(holds, term.split(","))) for term in requirement.split(" "))


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        ("--gpus 87 --cuda 12.2 --driver 540.2.0", "JetPack 6.0,JetPack 6.2,JetPack 7,GH200"),
        ("--gpus 87 --cuda 12.6 --driver 540.4.0", "JetPack 6.2,JetPack 7"),
        ("--gpus 87 --driver ==540.4.0", "JetPack 6.2"),
        ("--gpus 87 --driver >=470,<525", "JetPack 5"),
        ("--gpus 87,90 --driver 535.104.05", "JetPack 6.0,JetPack 6.2,GH200 535.161"),
        ("--arch aarch64 --driver 560", "JetPack 6.2,JetPack 7"),
        ("--gpus 90 --arch aarch64 --driver 535.104.05", "GH200 535.161"),
    ],
)
def test_where_the_container_starts(arguments, allowed):
    text = run("gen", *arguments.split(), "--format", "container").stdout
    requirement = re.search(r"(?m)^NVIDIA_REQUIRE_DRIVER=(.*)", text)[1]
    started = [name for name, machine in MACHINES.items() if starts(requirement, machine)]
    assert started == [name for name in MACHINES if name.startswith(tuple(allowed.split(",")))]
