"""Libraries known by their strings, which survive static linking, renaming and strip."""

import re
from collections.abc import Iterator, Mapping

from buildcfg.elf.blob import Blob
from buildcfg.elf.records import Marks
from buildcfg.facts.libraries import is_nvidias_own
from buildcfg.facts.tables import Version

# Each is a string that the library holds and that its callers have no reason to.
_SIGNATURES = {
    b"OPENBLAS_BLOCK_FACTOR": "openblas",
    b"Math Kernel Library Version": "mkl",
    b"/dev/nvidia": "driver",
    b"terminate called after throwing an instance of '\0": "libstdc++",
}
# One search finds all that start with `lib`: these, and the names of NVIDIA's libraries.
_LIB_SIGNATURES = {b"libblis: Aborting.": "blis", b"libgomp: \0": "gnu", b"library type: ": "kmp"}
_AFTER_LIB = re.compile(
    rb"lib(?:blis: Aborting\.|gomp: \0|rary type: (?<= OMP library type: )"
    rb"|(?:cuda|cudnn|nv)[\w-]{0,40}\.so(?:\.\d+){0,3}(?=\0))"
)
_CUDA_SIGNATURES = {
    b"cudaErrorInsufficientDriver\0": "cudart",
    b" NCCL INFO ": "nccl",
    b"CUDNN_LOGDEST_DBG": "cudnn",
}

_OPENBLAS_CONFIGS = tuple(
    f"{prefix}openblas_get_config{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_")
)
_BLIS_WIDTH = "bli_info_get_blas_int_type_size"
WIDTH_FUNCTIONS = (*_OPENBLAS_CONFIGS, _BLIS_WIDTH)

_OVERLAP = 128


def read_marks(
    data: list[Blob], code: list[Blob], width_code: Mapping[str, bytes], soname: str
) -> Marks:
    """`width_code` has the machine code of those WIDTH_FUNCTIONS that the file exports."""
    embedded: set[str] = set()
    opens: set[str] = set()
    # NVIDIA's libraries have the most data by far, and only their CUDA runtime matters.
    signatures = {} if is_nvidias_own(soname) else _SIGNATURES
    for chunk in _chunks(data):
        embedded.update(name for signature, name in signatures.items() if signature in chunk)
        for text in _AFTER_LIB.findall(chunk):
            if text not in _LIB_SIGNATURES:
                opens.add(text.decode())
            elif signatures:
                embedded.add(_LIB_SIGNATURES[text])
    if "libcuda.so.1" in opens or any(name.startswith("libnvidia-ml") for name in opens):
        wanted = {t: name for t, name in _CUDA_SIGNATURES.items() if signatures or name == "cudart"}
        # The runtime comes last on a link line, so its strings lie near the end.
        for chunk in _chunks(data, backwards=True):
            embedded.update(wanted.pop(text) for text in list(wanted) if text in chunk)
            if not wanted:
                break
    if "libcuda.so.1" not in opens:
        embedded.discard("cudart")
    if "kmp" in embedded:
        embedded.remove("kmp")
        embedded.add("intel" if _search(rb"Intel\(R\) OMP library type", data) else "llvm")
    if width_code.keys() & _OPENBLAS_CONFIGS or re.match("lib(scipy_)?openblas", soname):
        embedded.add("openblas")
    date = _search(rb"\x00(20[1-4]\d[01]\d[0-3]\d)\x00", data) if "mkl" in embedded else None
    return Marks(
        frozenset(embedded - {"driver"}),
        frozenset(opens),
        _cudart_version(code) if "cudart" in embedded else None,
        _blas_integers(data, width_code) if "openblas" in embedded or width_code else None,
        int(date[1]) if date else None,
        "driver" in embedded,
    )


def _chunks(regions: list[Blob], backwards: bool = False) -> Iterator[bytes]:
    for region in regions:
        yield from region.chunks(_OVERLAP, backwards)


def _search(pattern: bytes, regions: list[Blob]) -> re.Match[bytes] | None:
    return next(filter(None, (re.search(pattern, chunk) for chunk in _chunks(regions))), None)


def _cudart_version(code: list[Blob]) -> Version | None:
    """The constant in cudaRuntimeGetVersion: `if (version) *version = 12040; return 0;`."""
    for stored_values in (_stored_by_x86_64, _stored_by_aarch64):
        # The runtime comes last on a link line, so its code lies near the end.
        for chunk in _chunks(code, backwards=True):
            for value in reversed(stored_values(chunk)):
                major, rest = divmod(value, 1000)
                if 9 <= major < 20 and rest in range(0, 200, 10):
                    return major, rest // 10
    return None


def _stored_by_x86_64(code: bytes) -> list[int]:
    """`test %rdi, %rdi; je`, then `movl $value, (%rdi)`, whose first byte is quicker to find."""
    stores = re.findall(rb"(?s)\xc7\x07(?<=\x48\x85\xff\x74...)(..)\x00\x00\x31\xc0\xc3", code)
    return [int.from_bytes(value, "little") for value in stores]


def _stored_by_aarch64(code: bytes) -> list[int]:
    """`mov w2, #value`, before `mov w0, #0; str w2, [x1]; ret`."""
    moves = re.findall(rb"(?s)\0\0\x80\x52\x22\0\0\xb9\xc0\x03\x5f\xd6(?<=(....).{12})", code)
    words = (int.from_bytes(move, "little") for move in moves)
    return [word >> 5 & 0xFFFF for word in words if word & 0xFFE0001F == 0x52800002]


def _blas_integers(data: list[Blob], width_code: Mapping[str, bytes]) -> int | None:
    if _BLIS_WIDTH in width_code:
        # `mov $width, %eax` or `mov w0, #width`.
        returns = {32: rb"\xb8\x20\0\0\0|\x00\x04\x80\x52", 64: rb"\xb8\x40\0\0\0|\x00\x08\x80\x52"}
        code = width_code[_BLIS_WIDTH]
        return next((width for width, how in returns.items() if re.search(how, code)), None)
    # The compiler may cut OpenBLAS's configuration string into immediates of eight bytes.
    in_code = any(re.search(rb"USE64|64BIT|BITINT", code) for code in width_code.values())
    if in_code or _search(rb"USE64BITINT", data):
        return 64
    return 32 if width_code or _search(rb"OpenBLAS \d\.\d+\.\d+ ", data) else None
