"""Fast exact sums over weight matrices, in the form that `accmath.endpoints` takes."""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from accaudit.graph.nodes import Array
from accmath import INT8, INT32, Int, Interval, Range, centred_range, endpoints

TILE = 1 << 18  # elements handled at once, few enough to stay in cache
_RUN = 1 << 15  # the longest stretch of one row in a tile
_COLUMNS = 32  # enough in a tile to outweigh the work that each of its rows costs


class Intervals(NamedTuple):
    """An interval for each channel."""

    lo: Array
    hi: Array

    def outside(self, allowed: Interval) -> Array:
        return (self.lo < allowed.lo) | (self.hi > allowed.hi)

    def plus(self, lo: Array | int, hi: Array | int) -> Intervals:
        return Intervals(self.lo + lo, self.hi + hi)

    def hull(self) -> Interval:
        return Interval(self.lo.min(), self.hi.max())


def exact_type(magnitude: int) -> np.dtype[Any]:
    """A type in which values up to this size, and the sum of two of them, are exact."""
    return np.dtype(np.int64 if magnitude < 2**62 else object)


def tiles(matrix: Array) -> Iterator[tuple[slice, Array]]:
    """Blocks that follow the memory order, each with its rows. Each starts at an even column."""
    rows, columns = matrix.shape
    if _channels_adjoin(matrix):
        height = min(rows, TILE // min(columns + 1, _COLUMNS))
        width = min(TILE // height, _RUN) // 2 * 2
    else:
        width = _RUN
        height = TILE // max(min(columns, width), 1)
    height = math.ceil(rows / math.ceil(rows / height))  # equal tiles can share a workspace
    for top in range(0, rows, height):
        for left in range(0, columns, width):
            yield slice(top, top + height), matrix[top : top + height, left : left + width]


def signed_sums(
    weights: Array, zero_point: Array | int = 0, type_: DTypeLike = np.int64
) -> tuple[Array, Array]:
    """For each channel, the sum of the positive ``w - zero_point`` and that of the negative.

    A zero point is a code of the weights' type. `type_` must hold twice the sum of their sizes.
    """
    # The order of the terms is free here, so take the one that needs no copy.
    by_stride = sorted(range(1, weights.ndim), key=lambda axis: -weights.strides[axis])
    matrix = weights.transpose(0, *by_stride).reshape(len(weights), -1)
    zeros = np.asarray(zero_point)
    centre = np.broadcast_to(zeros, len(matrix))[:, None] if np.count_nonzero(zeros) else None
    # BLAS adds faster than NumPy's integers do. Each sum is an integer that the type holds
    # exactly: at most _RUN * 255 < 2^24, or _RUN * 2^32 < 2^53.
    float_: Any = np.float32 if matrix.itemsize == 1 else np.float64
    total, size = np.zeros((2, len(matrix)), type_)
    codes = np.empty(0)
    for rows, tile in tiles(matrix):
        if codes.shape != tile.shape:
            del codes  # first, so that the two are never held at once
            codes, ones = np.empty_like(tile, float_), np.ones(tile.shape[1], float_)
        codes[...] = tile
        if centre is not None:
            codes -= centre[rows].astype(float_)
        total[rows] += (codes @ ones).astype(type_)
        size[rows] += (np.abs(codes, out=codes) @ ones).astype(type_)
    size += total
    size >>= 1
    total -= size
    return size, total


def _channels_adjoin(matrix: Array) -> bool:
    return len(matrix) > 1 and abs(matrix.strides[0]) < abs(matrix.strides[1])


def channel_intervals(
    weights: ArrayLike,
    *,
    zero_point: Int,
    bias: ArrayLike | None = None,
    activations: Range = INT8,
) -> Intervals:
    """The least and greatest sum of each row of a (channels, K) array of weight codes.

    The arrays are int64, or hold Python integers where int64 could overflow.

    >>> channel_intervals([[127, -127, 64, -64]], zero_point=-128, bias=[5])
    Intervals(lo=array([-48700]), hi=array([48710]))
    """
    matrix = _integers(weights, "weights")
    if matrix.ndim != 2 or len(matrix) == 0:
        raise ValueError(f"weights must have the shape (channels, K), not {matrix.shape}")
    offsets = _integers(0 if bias is None else bias, "bias")
    if offsets.shape not in ((), (len(matrix),)):
        raise ValueError(f"bias of shape {offsets.shape} does not match {len(matrix)} channels")
    largest = magnitude(matrix) if matrix.itemsize > 2 else 2 ** (8 * matrix.itemsize)
    if largest > INT32.magnitude:
        raise ValueError(f"weights must be codes of at most 32 bits, but one has size {largest}")
    inputs = centred_range(zero_point, activations)
    reach = max(matrix.shape[1] * largest, 1) * max(inputs.magnitude, 2)
    wide = exact_type(reach + magnitude(offsets))
    positive, negative, start = (np.asarray(part, wide) for part in (*signed_sums(matrix), offsets))
    return Intervals(*endpoints(positive, negative, *inputs)).plus(start, start)


def magnitude(values: Array) -> int:
    """The greatest distance from zero."""
    return max(-operator.index(values.min(initial=0)), operator.index(values.max(initial=0)))


def _integers(values: ArrayLike, name: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers of at most 64 bits, not {array.dtype}")
    return array
