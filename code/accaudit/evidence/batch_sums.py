"""One layer's exact sums in several runs, formed together because that is much faster."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from accaudit.evidence.runtimes.program import HeldLayer, Program, Tensors
from accaudit.graph import Array, Layer, Operand, Value, array_type, as_tensor, by_channel, columns
from accaudit.steps import Simulator, Sums


@dataclass
class Piece:
    """Runs that share their weights, with their positions one after another."""

    simulator: Simulator
    runs: list[Tensors]
    columns: Array
    zeros: Array  # as in `Sums`
    scales: Array | None = None  # of the input at each position, if a kernel chose them
    matrices: int = 1

    @cached_property
    def products(self) -> Array:
        return self.simulator.products(self.columns, self.zeros)

    @cached_property
    def sums(self) -> Sums:
        return self.simulator.sums(self.columns, self.zeros, self.products)

    def gathered(self, value: Value) -> Array:
        """The layer's output in each run, as (channels, positions)."""
        layer = self.simulator.layer
        batches = _batches(layer, [run[value] for run in self.runs])
        return _joined([by_channel(layer, _joined(b, 0), self.matrices) for b in batches])

    def scattered(self, values: Array, likes: list[Array]) -> Iterator[Array]:
        """(channels, positions) values as one tensor for each run, like these."""
        layer, values, start = self.simulator.layer, values.astype(likes[0].dtype, copy=False), 0
        for batch in _batches(layer, likes):
            shape, end = batch[0].shape, start + len(batch) * batch[0].size // len(values)
            whole = (len(batch) * shape[0], *shape[1:]) if len(batch) > 1 else shape
            tensor = as_tensor(layer, values[:, start:end], whole, self.matrices)
            yield from map(np.asarray, np.ascontiguousarray(tensor).reshape(len(batch), *shape))
            start = end


class Summer:
    """It keeps what follows from one layer's weights, from one batch of runs to the next."""

    def __init__(self, program: Program, held: HeldLayer) -> None:
        self._program, self._held, layer = program, held, held.layer
        stacked = len(layer.weight.value.shape or ()) > 2
        self._is_stack = layer.form == "matmul" or (layer.form == "dense" and stacked)
        self._simulator = None if self._is_stack or layer.is_open else Simulator(layer)

    def pieces(self, runs: list[Tensors]) -> list[Piece]:
        layer, simulator = self._held.layer, self._simulator
        if simulator is None or layer.form == "transposed":
            return [self._alone(run) for run in runs]
        source = layer.input
        if source.zero_point is not None:
            batches = _batches(layer, [_codes(source, run) for run in runs])
            parts = [columns(layer, _joined(batch, 0)) for batch in batches]
            zeros = np.array([source.zero_points.lo * layer.centred])
            return [Piece(simulator, runs, _joined(parts), zeros)]
        given, own, scales = zip(*(self._columns(layer, run) for run in runs), strict=True)
        chosen = None if scales[0] is None else _joined(scales)
        return [Piece(simulator, runs, _joined(given), _joined(own), chosen)]

    def _alone(self, run: Tensors) -> Piece:
        """A layer whose weights, length or geometry are this run's own."""
        layer, matrices = self._held.layer, 1
        layer = layer.on_input(run[layer.input.value].shape)
        if layer.window and layer.window.transposed and self._held.result != "in float":
            sizes = run[self._held.node.output].shape[1:3]  # TFLite may compute them as it runs
            layer = replace(layer, window=replace(layer.window, output_shape=sizes))
        if self._is_stack:
            source = run[layer.input.value]
            layer, batch = _unstacked(layer, source.shape[:-2], run)
            spread = np.broadcast_to(source, (*batch, *source.shape[-2:]))
            run, matrices = {**run, layer.input.value: spread}, math.prod(batch)
        given, zeros, scales = self._columns(layer, run, matrices)
        return Piece(Simulator(layer), [run], given, zeros, scales, matrices)

    def _columns(
        self, layer: Layer, run: Tensors, matrices: int = 1
    ) -> tuple[Array, Array, Array | None]:
        """With the zero point and any scale that the run chose, at each position."""
        source, scales = layer.input, None
        if source.zero_point is None and not source.zero_point_value:
            codes, zeros, scales = self._program.quantize(self._held, run[source.value])
        else:
            codes, zeros = _codes(source, run), _zero_point(source, run) * layer.centred
        if layer.window and layer.window.may_pad:  # padding holds each image's own zero point
            images = zip(np.split(codes, len(zeros)), zeros[:, None], strict=True)
            given = _joined([columns(layer, image, fill=int(zero[0])) for image, zero in images])
        else:
            given = columns(layer, codes, matrices)
        if matrices > 1 and len(zeros) > 1:
            if scales is not None:
                scales = scales.reshape(matrices, -1).repeat(layer.channels // matrices, 0)
            return given, zeros.reshape(matrices, 1, -1), scales
        count = given.shape[-1] // len(zeros)
        return given, zeros.repeat(count), None if scales is None else scales.repeat(count)


def sized(layer: Layer, shape: tuple[int, ...]) -> Layer:
    """The layer as a runtime sees it when it chooses a kernel for an input of this shape."""
    source = layer.input
    if source.value.shape == shape:
        return layer
    window = layer.window
    if window:
        sizes = shape[2:] if layer.axes[0] == 1 else shape[1:-1]
        window = replace(window, input_size=sizes)
    source = replace(source, value=replace(source.value, shape=shape))
    return replace(layer.on_input(shape), input=source, window=window)


def _batches(layer: Layer, tensors: list[Array]) -> list[list[Array]]:
    """Images of one size go together, unless each has a zero point of its own."""
    if layer.window is None or layer.input.zero_point is None:
        return [[tensor] for tensor in tensors]
    return [list(alike) for _, alike in groupby(tensors, np.shape)]


def _joined(parts: Sequence[Array], axis: int = -1) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _codes(operand: Operand, run: Tensors) -> Array:
    values = run[operand.value]
    if values.dtype.kind != "f":
        return values
    return operand.quantize(values).astype(array_type(operand.type))


def _zero_point(operand: Operand, run: Tensors) -> Array:
    if operand.zero_point is not None:
        return operand.zero_point.astype(int)
    assert operand.zero_point_value is not None
    return run[operand.zero_point_value].reshape(-1).astype(int)


def _unstacked(layer: Layer, stack: tuple[int, ...], run: Tensors) -> tuple[Layer, tuple[int, ...]]:
    """A product of stacks as one layer with a group for each matrix, and the stack's shape."""
    weight = layer.weight
    if layer.weights is None:
        weights, weight = _codes(weight, run), replace(weight, zero_point=_zero_point(weight, run))
        weights = np.moveaxis(weights, layer.weight_axis, -1) if weights.ndim > 1 else weights[None]
    else:
        sizes = [size or 1 for size in (weight.value.shape or ())[:-2]]
        weights = layer.weights.reshape(*sizes, -1, layer.terms)
    batch = np.broadcast_shapes(stack, weights.shape[:-2])
    channels = (*batch, weights.shape[-2])

    def spread(values: Array | None) -> Array | None:
        if values is None or len(values) == 1:
            return values
        shape = weights.shape[:-1] if len(values) > channels[-1] else (-1,)
        return np.broadcast_to(values.reshape(shape), channels).ravel()

    weight = replace(weight, scale=spread(weight.scale), zero_point=spread(weight.zero_point))
    rows = np.broadcast_to(weights, (*channels, layer.terms)).reshape(-1, layer.terms)
    return replace(layer, weight=weight, weights=rows, bias=spread(layer.bias)), batch
