"""Running totals of what one layer's sums do, whose size does not depend on the samples."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from accaudit.evidence.runtimes.runtime import ProbedLayer, Tensors
from accaudit.graph import (
    Array,
    Bounds,
    Layer,
    Operand,
    Site,
    by_channel,
    columns,
    unrounded_outputs,
)
from accaudit.steps import Kernel, Kind, Simulator, Sums
from accmath import UINT8, Interval, bits_needed, span


@dataclass
class MovedOutputs:
    """Output codes that differ from the right ones. A layer without codes counts in sums."""

    count: int = 0
    largest: int = 0

    def add(self, right: Array, given: Array) -> None:
        distances = np.abs(np.rint(right) - np.rint(given))
        self.count += int(np.count_nonzero(distances))
        self.largest = max(self.largest, int(distances.max(initial=0)))


@dataclass
class ObservedFault:
    """What one kind of fault does on the targets that share a kernel."""

    kind: Kind
    targets: list[str]
    sums: int = 0
    moves: MovedOutputs = field(default_factory=MovedOutputs)


@dataclass
class LayerObservation:
    site: Site
    bits_proved: int
    register: int | None
    sums: int = 0
    interval: Interval | None = None  # of the exact sums, bias included
    faults: list[ObservedFault] = field(default_factory=list)  # computed for each target
    measured: MovedOutputs | None = (
        None  # in what the runtime returned; None if it returns no codes
    )

    @property
    def bits_used(self) -> int:
        return bits_needed(self.interval or (0, 0))

    @property
    def overflowed(self) -> int:
        """Sums that left a register, on the way or at the end, on the worst target."""
        return self._worst("accumulator", "intermediate", "requantization")

    @property
    def saturated(self) -> int:
        """Sums in which a pair left 16 bits, on the worst target."""
        return self._worst("pair-saturation")

    @property
    def moves(self) -> MovedOutputs:
        """The most that any one fault does to the output, on any target or on the runtime."""
        every = [self.measured or MovedOutputs(), *(item.moves for item in self.faults)]
        return MovedOutputs(max(item.count for item in every), max(item.largest for item in every))

    @property
    def faulty(self) -> bool:
        return bool(self.faults or self.moves.count)

    def _worst(self, *kinds: Kind) -> int:
        return max((item.sums for item in self.faults if item.kind in kinds), default=0)


class Tally:
    def __init__(
        self,
        result: LayerObservation,
        probed: ProbedLayer,
        planned: dict[Layer, dict[Kernel, list[str]]],
        local: Kernel,
    ) -> None:
        self.result, self._probed = result, probed
        self._simulators = {"": Simulator(probed.layer)}
        self._tolerance = local.tolerance(self._simulators[""].bounds)
        # The targets take the paths that the file predicts, whichever this machine takes.
        self._paths: dict[tuple[str, Kernel], list[str]] = {}
        for layer, kernels in planned.items():
            type_, bounds = layer.input.kernel_type, Bounds(layer)
            self._simulators[type_] = Simulator(_converted(probed.layer, type_))
            # No input can harm a kernel that is proved free of faults, so it is not simulated.
            self._paths |= {
                (type_, k): names for k, names in kernels.items() if any(k.faults(bounds))
            }
        self._faults: dict[tuple[Kind, str, Kernel], ObservedFault] = {}

    def add(self, tensors: Tensors) -> None:
        result, (layer, given, matrices) = self.result, _this_run(self._probed, tensors)
        sums = self._simulator(layer, "").sums(given)
        result.sums += sums.values.size
        result.interval = span([sums.values.min(), sums.values.max(), *(result.interval or ())])
        for (type_, kernel), targets in self._paths.items():
            trace = kernel.run(sums._replace(simulator=self._simulator(layer, type_)))
            for kind, effect in trace.effects.items():
                fault = self._faults.setdefault((kind, type_, kernel), ObservedFault(kind, targets))
                fault.sums += len(effect.channels)
                fault.moves.add(effect.before, effect.after)
        if self._probed.result and layer.weights is not None:
            self._compare(sums, by_channel(layer, tensors[self._probed.result], matrices))

    def finish(self) -> LayerObservation:
        """Kernels that fare alike are listed together."""
        alike: dict[tuple[object, ...], ObservedFault] = {}
        for item in self._faults.values():
            key = item.kind, item.sums, item.moves.count, item.moves.largest
            targets = alike.setdefault(key, replace(item, targets=[])).targets
            targets += [name for name in item.targets if name not in targets]
        return replace(self.result, faults=list(alike.values()))

    def _simulator(self, layer: Layer, type_: str) -> Simulator:
        if layer.weights is not self._probed.layer.weights:
            return Simulator(_converted(layer, type_))
        if layer is not self._probed.layer:
            self._simulators[type_].layer = _converted(layer, type_)
        return self._simulators[type_]

    def _compare(self, sums: Sums, returned: Array) -> None:
        layer, exact = sums.layer, sums.values
        if layer.output is None and returned.dtype == np.int32:
            exact = exact - sums.simulator.bounds.bias[:, None]  # which a later Add supplies
        elif layer.multiplier is None:
            return
        self.result.measured = self.result.measured or MovedOutputs()
        errors = unrounded_outputs(layer, exact)
        errors -= returned
        if np.abs(errors, out=errors).max() > self._tolerance.min():
            moved = errors > np.resize(self._tolerance, (layer.channels, 1))
            right = unrounded_outputs(layer, exact[moved], np.nonzero(moved)[0])
            self.result.measured.add(right, returned[moved])


def _converted(layer: Layer, type_: str) -> Layer:
    return replace(layer, input=replace(layer.input, converted=type_))


def _this_run(probed: ProbedLayer, tensors: Tensors) -> tuple[Layer, Array, int]:
    """The layer with what this run chose for it, its columns, and the size of its batch."""
    layer, (codes, source) = probed.layer, _codes(probed.layer.input, tensors)
    if layer.input.zero_point is None:
        layer = replace(layer, input=source)
    if layer.form == "transposed" and layer.window and probed.result:
        # TFLite may compute the output's shape as it runs.
        sizes = tensors[probed.result].shape[1:3]
        layer = replace(layer, window=replace(layer.window, output_shape=sizes))
    stacked = len(layer.weight.value.shape or ()) > 2
    if layer.form == "matmul" or (layer.form == "dense" and stacked):
        return _unstack(layer, codes, tensors)
    return layer, columns(layer, codes), 1


def _codes(operand: Operand, tensors: Tensors) -> tuple[Array, Operand]:
    """An operand's codes in this run, and the operand with this run's zero point."""
    values = tensors[operand.value]
    if operand.zero_point is None and operand.zero_point_value:
        operand = replace(operand, zero_point=tensors[operand.zero_point_value].reshape(-1))
    elif operand.zero_point is None:  # as DynamicQuantizeLinear does
        least, most = values.min(initial=0), values.max(initial=0)
        scale = (most - least) / np.float32(UINT8.hi) or np.float32(1)
        zero = np.rint([-least / scale]).clip(*UINT8).astype(np.int64)
        operand = replace(operand, scale=np.array([scale]), zero_point=zero)
    return operand.quantize(values) if values.dtype.kind == "f" else values, operand


def _unstack(layer: Layer, codes: Array, tensors: Tensors) -> tuple[Layer, Array, int]:
    """A product of stacks of matrices, as one layer with a group for each matrix."""
    if layer.weights is None:
        weights, weight = _codes(layer.weight, tensors)
        weights = np.moveaxis(weights, layer.weight_axis, -1) if weights.ndim > 1 else weights[None]
    else:
        weight, stack = layer.weight, [size or 1 for size in (layer.weight.value.shape or ())[:-2]]
        weights = layer.weights.reshape(*stack, -1, layer.terms)
    batch = np.broadcast_shapes(codes.shape[:-2], weights.shape[:-2])
    channels, matrices = (*batch, weights.shape[-2]), math.prod(batch)

    def spread(values: Array | None) -> Array | None:
        if values is None or len(values) == 1:
            return values
        shape = weights.shape[:-1] if len(values) > channels[-1] else (-1,)
        return np.broadcast_to(values.reshape(shape), channels).ravel()

    weight = replace(weight, scale=spread(weight.scale), zero_point=spread(weight.zero_point))
    rows = np.broadcast_to(weights, (*channels, layer.terms)).reshape(-1, layer.terms)
    layer = replace(layer, weight=weight, weights=rows, bias=spread(layer.bias))
    codes = np.broadcast_to(codes, (*batch, *codes.shape[-2:]))
    return layer, columns(layer, codes, matrices), matrices
