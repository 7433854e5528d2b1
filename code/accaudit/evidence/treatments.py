"""What a layer would put out on another processor, worked out from its exact sums."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from accaudit.evidence.batch_sums import Piece, sized
from accaudit.evidence.courses import Course
from accaudit.evidence.runtimes.program import HeldLayer, Program
from accaudit.graph import Array, Bounds, Layer, Site, unrounded_outputs
from accaudit.steps import Kernel
from accaudit.steps.kernel import Trace
from accaudit.steps.rounding import Rounding, halves_away
from accaudit.steps.saturation import saturated


class Treatment(NamedTuple):
    rounding: Rounding | None  # None unless it puts out codes
    kernel: Kernel | None = None  # None if every sum is exact
    saturates: bool = False  # whether its register does, where the kernel's would wrap

    def outputs(self, held: HeldLayer, piece: Piece) -> Iterator[Array]:
        """One tensor for each run. A run holds the runtime's own, or one of the same shape."""
        likes = [run[held.node.output] for run in piece.runs]
        sums, layer = piece.sums, piece.simulator.layer
        trace = Trace(layer, sums.values, {})
        if self.kernel and self.kernel.register and self.saturates:
            trace = trace._replace(held=saturated(sums, self.kernel.register.limits))
        elif self.kernel:
            trace = self.kernel.run(sums, lists_effects=False)
        if self.rounding:
            values = self.rounding.codes(layer, trace.held)
        elif held.result == "sums":
            values = trace.held - sums.simulator.bounds.bias[:, None]
        elif held.result == "floats":
            values = _in_floats(held, piece, trace.held, likes)
        else:
            values = _amended(held, piece, trace.held)
        if (effect := trace.effects.get("requantization")) and held.result != "in float":
            values[effect.channels, effect.positions] = effect.after
        return piece.scattered(values, likes)


class Arithmetic:
    """How each course treats each layer of one program."""

    def __init__(self, program: Program, suspects: set[Site]) -> None:
        """Only in the ``suspects`` can a chosen target's kernel, or this machine's, go wrong."""
        self._program, self._local, self._suspects = program, program.runtime.target, suspects
        self._kept: dict[Hashable, Treatment] = {}
        self._bounds: dict[tuple[Site, int], Bounds] = {}

    def differs(self, site: Site, courses: Iterable[Course]) -> bool:
        """Whether the runtime's own result may not be that of every course, or not be exact."""
        held = self._program.layers[site]
        if held.layer.is_open:
            return site in self._suspects
        own = Treatment(self._program.rounding(held, None)) if held.result == "codes" else None
        for course in (Course("", self._local), *courses):
            treatment = self._treatment(site, held.layer, course)
            if treatment.kernel or (own and treatment != own):
                return True
        return False

    def treatment(self, site: Site, shape: tuple[int, ...], course: Course) -> Treatment:
        if (key := (site, shape, course.name)) not in self._kept:
            layer = sized(self._program.layers[site].layer, shape)
            self._kept[key] = self._treatment(site, layer, course)
        found = self._kept[key]
        return (
            found if course.faults is None or site in course.faults else Treatment(found.rounding)
        )

    def _treatment(self, site: Site, layer: Layer, course: Course) -> Treatment:
        held, target = self._program.layers[site], course.target
        rounding = None
        if held.result == "codes":
            rounding = self._program.rounding(held._replace(layer=layer), target)
        if target and site in self._suspects:
            kernel = self._program.kernel(held, layer, target)
            if self._can_fail(site, layer, kernel):
                return Treatment(rounding, kernel, course.saturates)
        return Treatment(rounding)

    def _can_fail(self, site: Site, layer: Layer, kernel: Kernel) -> bool:
        if (key := (site, layer.terms)) not in self._bounds:
            self._bounds[key] = Bounds(layer)
        return any(step.kind != "bias-clipped" for step, _ in kernel.faults(self._bounds[key]))


def _in_floats(held: HeldLayer, piece: Piece, sums: Array, likes: list[Array]) -> Array:
    layer, values = piece.simulator.layer, sums.astype(np.float32)
    ends = np.cumsum([0, *(like.size // len(values) for like in likes)])
    for run, start, end in zip(piece.runs, ends, ends[1:], strict=False):
        factors = [_column(layer, run[value]) for value in held.scales or ()]
        factors = factors or [_column(layer, layer.weight.scale)]
        if piece.scales is not None:
            factors.append(piece.scales[..., start:end])
        own = values[:, start:end]
        own *= np.float32(layer.gain) * factors[0] * (factors[1] if len(factors) > 1 else 1)
        if held.offset:
            own += _column(layer, run[held.offset])
    return values.clip(*held.clamp) if held.clamp else values


def _column(layer: Layer, values: Array | None) -> Array:
    """One value for all channels, or one for each."""
    assert values is not None
    return np.resize(values, (layer.channels if values.size > 1 else 1, 1))


def _amended(held: HeldLayer, piece: Piece, sums: Array) -> Array:
    """The runtime's own output, changed only where the sum is."""
    layer, exact = piece.simulator.layer, piece.sums.values
    values = np.array(piece.gathered(held.node.output))
    if held.result == "in float":
        assert layer.input.scale is not None
        unit = layer.gain / layer.divisor * layer.input.scale * _column(layer, layer.weight.scale)
        return np.asarray(values + (sums - exact) * unit)
    wrong = sums != exact
    if layer.centred:
        values[wrong] = np.rint(unrounded_outputs(layer, sums)[wrong])
    else:  # a pool that divides the sum of its codes by their number
        values[wrong] = halves_away(sums[wrong] / layer.terms).clip(*layer.input.codes)
    return values
