"""The version of a CUDA runtime, read from its machine code."""

import pytest

from buildcfg.sources.inputs import read_inputs
from support.parts import wheel_file

pytestmark = pytest.mark.parts


@pytest.mark.parametrize(
    ("filename", "version"),
    [
        ("nvidia_cuda_runtime_cu11-11.8.89-py3-none-manylinux2014_aarch64.whl", (11, 8)),
        ("nvidia_cuda_runtime_cu12-12.4.127-py3-none-manylinux2014_aarch64.whl", (12, 4)),
        (
            "nvidia_cuda_runtime-13.2.51-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl",
            (13, 2),
        ),
    ],
)
def test_a_runtime_for_aarch64(filename, version):
    (package,) = read_inputs([str(wheel_file(filename))]).packages
    (runtime,) = (binary for name, binary in package.files.values() if "libcudart.so" in name)
    assert runtime.marks.cudart_version == version
