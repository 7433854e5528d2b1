"""Bytes on disk as arrays, without copying them and without trusting declared sizes."""

import math
import mmap
import stat
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.graph import Array

MOST_AXES = 16
BITS = (
    {f"{sign}int{bits}": bits for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)}
    | {f"float{bits}": bits for bits in (16, 32, 64)} | {"bool": 8}
)  # fmt: skip


def map_file(path: Path) -> memoryview:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ModelError("this is a folder or a device, not a file")
        if status.st_size == 0:
            return memoryview(b"")
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as cause:
        raise ModelError(f"cannot read the file: {cause.strerror}") from None


def is_among(path: Path, files: Iterable[Path]) -> bool:
    """Whether writing to the path would change one of the files, under whatever name or link."""
    return path.exists() and any(file.exists() and path.samefile(file) for file in files)


def section(data: memoryview, start: int, size: int) -> memoryview:
    if start < 0 or size < 0 or start + size > len(data):
        raise ModelError(
            f"the file is truncated or corrupt: it declares {size:,} bytes where "
            f"{max(len(data) - max(start, 0), 0):,} remain"
        )
    return data[start : start + size]


def byte_size(name: str, type_: str, shape: tuple[int, ...]) -> int:
    """The bytes that a tensor needs, or 0 for a type that is never read."""
    if len(shape) > MOST_AXES or min(shape, default=0) < 0:
        raise ModelError(f"tensor '{name}' has a negative size or more than {MOST_AXES} axes")
    return (math.prod(shape) * BITS.get(type_, 0) + 7) // 8


def check_size(name: str, type_: str, shape: tuple[int, ...], available: int) -> None:
    """Runtimes differ on a tensor with more bytes than its shape takes, so that is refused too."""
    if (needed := byte_size(name, type_, shape)) != available and type_ in BITS:
        raise ModelError(f"tensor '{name}' declares {needed:,} bytes, but has {available:,}")


def unreadable(how: str) -> Array:
    raise NotUnderstood(f"its weights are stored {how}")


def as_array(data: memoryview, type_: str, shape: tuple[int, ...]) -> Array:
    """The values of a tensor whose size was checked. Only sub-byte codes are copied."""
    if type_ not in BITS:
        raise NotUnderstood(f"it has a constant of type {type_}")
    bits, count = BITS[type_], math.prod(shape)
    if count == 0:
        raise NotUnderstood("it has an empty constant")
    if bits >= 8:
        return np.frombuffer(data, np.dtype(type_).newbyteorder("<"), count).reshape(shape)
    # Both formats put the first code in the lowest bits of a byte.
    packed = np.frombuffer(data, np.uint8 if type_[0] == "u" else np.int8)
    codes = np.empty((len(packed), 8 // bits), packed.dtype)
    for place in range(8 // bits):
        np.left_shift(packed, 8 - bits * (place + 1), out=codes[:, place])
    codes >>= 8 - bits
    return codes.reshape(-1)[:count].reshape(shape)
