"""A layer's exact sums on given inputs, which each step then spoils in its own way."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from accaudit.graph import TILE, Array, Bounds, Layer

T = TypeVar("T")


class Simulator:
    """Arithmetic on `columns`, for a layer whose zero points are fixed.

    Where each run chooses the input's zero point, `layer` may be set to one that fixes it.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer, self.bounds = layer, Bounds(layer)
        self._kept: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[Bounds], T]) -> T:
        """What a step works out from the weights alone, kept for later inputs."""
        if key not in self._kept:
            self._kept[key] = compute(self.bounds)
        return self._kept[key]  # type: ignore[no-any-return]

    @cached_property
    def weights(self) -> Array:
        """The raw (channels, terms) codes."""
        if self.layer.weights is None:
            return np.ones((1, self.layer.terms), np.int8)  # a plain sum
        return self.layer.weights.reshape(self.layer.channels, -1)

    @cached_property
    def centred_weights(self) -> Array:
        # Floats are fast, and exact while they hold every partial sum as an integer.
        size = self.bounds.partial().hull().magnitude
        type_ = np.float32 if size <= 2**24 else np.float64 if size <= 2**53 else np.int64
        assert self.layer.weight.zero_point is not None
        return np.subtract(self.weights, self.layer.weight.zero_point[:, None], dtype=type_)

    def sums(self, columns: Array) -> "Sums":
        zero, bias = self.layer.input.zero_points.lo * self.layer.centred, self.bounds.bias
        exact = products(self.centred_weights, columns, zero).astype(bias.dtype, copy=False)
        exact += bias[:, None]
        return Sums(self, columns, exact)


class Sums(NamedTuple):
    simulator: Simulator
    columns: Array  # (groups, terms, positions) input codes
    values: Array  # (channels, positions), bias included

    @property
    def layer(self) -> Layer:
        return self.simulator.layer

    def raw_codes(self, channel: int) -> Array:
        """The (positions, terms) codes that the kernel multiplies for one channel."""
        group = self.columns[channel * len(self.columns) // self.layer.channels]
        return np.asarray(group.T, np.int64) + self.layer.input.offset


def wrapped(values: Array, bits: int) -> Array:
    half = 1 << (bits - 1)
    return np.asarray((values + half) % (2 * half) - half)


def products(weights: Array, columns: Array, zero: int) -> Array:
    """``sum(w * (q - zero))``, formed in the type of the weights a block of positions at a time."""
    groups, terms, positions = columns.shape
    grouped = weights.reshape(groups, -1, terms)
    result = np.empty((*grouped.shape[:2], positions), np.int64)
    step = max(4 * TILE // (groups * terms), 64)
    for start in range(0, positions, step):
        block = columns[..., start : start + step].astype(weights.dtype)
        if zero:
            block -= zero
        result[..., start : start + step] = grouped @ block
    return result.reshape(-1, positions)
