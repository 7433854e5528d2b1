"""A layer's exact sums on given inputs, which each step then spoils in its own way."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from accaudit.graph import TILE, ZERO, Array, Bounds, Layer, magnitude


class Simulator:
    """A layer's arithmetic on `columns`."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.bounds = layer, Bounds(layer)
        self._kept: dict[Hashable, Any] = {}

    def once[T](self, key: Hashable, compute: Callable[[Bounds], T]) -> T:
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
        assert self.layer.weight.zero_point is not None
        return np.subtract(self.weights, self.layer.weight.zero_point[:, None], dtype=np.int32)

    def converted(self, type_: str) -> Simulator:
        """The same layer in a kernel that takes its input in this type."""
        if type_ not in self._kept:
            other = Simulator(replace(self.layer, input=replace(self.layer.input, converted=type_)))
            self._kept[type_], other.weights = other, self.weights
        return self._kept[type_]  # type: ignore[no-any-return]

    def products(self, columns: Array, zeros: Array) -> Array:
        """The sums without their bias, in a type that holds them exactly and may be a float."""
        assert self.layer.weight.zero_point is not None
        size = self.once("size", lambda bounds: bounds.partial().hull().magnitude)
        return _products(self.weights, self.layer.weight.zero_point, columns, zeros, size)

    def sums(
        self, columns: Array, zeros: Array | None = None, products: Array | None = None
    ) -> Sums:
        """``zeros`` is needed where each run chooses the input's zero point."""
        if zeros is None:
            zeros = np.array([self.layer.input.zero_points.lo * self.layer.centred])
        exact = self.products(columns, zeros) if products is None else products
        exact = exact.astype(np.int64).astype(self.bounds.bias.dtype, copy=False)
        if self.layer.bias is not None:
            exact += self.bounds.bias[:, None]
        return Sums(self, columns, exact, zeros)


class Sums(NamedTuple):
    simulator: Simulator
    columns: Array  # (groups, terms, positions) input codes
    values: Array  # (channels, positions), bias included
    # The input's zero point: one, one for each position, or (groups, 1, positions) in a stack.
    zeros: Array

    @property
    def layer(self) -> Layer:
        return self.simulator.layer

    def raw_codes(self, channel: int) -> Array:
        """The (positions, terms) codes that the kernel multiplies for one channel."""
        group = self.columns[channel * len(self.columns) // self.layer.channels]
        return np.asarray(group.T, np.int64) + self.layer.input.offset


def wrapped(values: Array, bits: int) -> Array:
    half = 1 << (bits - 1)
    return np.asarray(((values + half) & (2 * half - 1)) - half)


def products(weights: Array, columns: Array, zero: int) -> Array:
    """``sum(w * (q - zero))``."""
    size = magnitude(weights) * (magnitude(columns) + abs(zero)) * columns.shape[1]
    return _products(weights, ZERO, columns, np.array([zero]), size).astype(np.int64)


def _products(
    weights: Array, weight_zeros: Array, columns: Array, zeros: Array, size: int
) -> Array:
    """Floats are fast, and exact while no partial sum can pass ``size`` or their last integer."""
    groups, terms, positions = columns.shape
    grouped, run = weights.reshape(groups, -1, terms), terms
    type_: type = np.float32 if size <= 2**24 else np.float64 if size <= 2**53 else np.int64
    result: Array = np.empty((*grouped.shape[:2], positions), type_)
    if size > 2**24 and weights.itemsize == columns.itemsize == 1:  # short runs of bytes still fit
        signed = weights.dtype.kind == "i" and not weight_zeros.any()
        type_, run = np.float32, 2**24 // (256 * (128 if signed else 256))
    offsets = np.resize(weight_zeros, grouped.shape[:2])[..., None] if weight_zeros.any() else None
    step, rows = max(4 * TILE // (groups * run), 512), max(4 * TILE // (groups * run), 1)
    for first, start in product(range(0, terms, run), range(0, positions, step)):
        these, here = slice(first, first + run), slice(start, start + step)
        block: Array = columns[:, these, here].astype(type_)
        if zeros.any():
            block -= (zeros[..., here] if zeros.shape[-1] > 1 else zeros).astype(type_)
        for top in range(0, grouped.shape[1], rows):
            tile: Array = grouped[:, top : top + rows, these].astype(type_)
            if offsets is not None:
                tile -= offsets[:, top : top + rows]
            part = result[:, top : top + rows, here]
            if first:
                part += tile @ block
            else:
                np.matmul(tile, block, out=part)
    return result.reshape(-1, positions)
