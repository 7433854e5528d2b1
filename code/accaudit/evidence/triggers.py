"""Search one channel's inputs for the one that shows a fault best."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from accaudit.graph import Array, Intervals, Layer, unrounded_outputs
from accaudit.steps import Kernel, Kind, Simulator, Step
from accaudit.steps.simulation import Sums
from accmath import Interval, signed_range

_BATCH = 1 << 21  # codes that are tried at once
_SWEEP = 12  # evenly spaced sums to try


class Trigger(NamedTuple):
    codes: Array  # one for each weight of the channel
    moved: float  # by how many codes the output is wrong
    margin: float  # how far the true and the faulty output both are from rounding to another code


def find_trigger(
    layer: Layer, channel: int, usable: Array, kernel: Kernel, step: Step
) -> Trigger | None:
    """``usable`` marks the weights that meet the input; the others meet padding."""
    simulator, found = Simulator(one_channel(layer, channel)), list[Trigger]()
    assert kernel.register is not None
    limits = signed_range(kernel.register.bits)
    for pinned, codes in step.triggers(simulator, usable):
        start = np.where(
            pinned, codes, np.where(usable, layer.input.quietest, layer.input.zero_points.lo)
        )
        search = _Search(simulator, start, usable & ~pinned)
        first, errors = search.attempt(kernel, step.kind, _sweep(search.reach, limits))
        # A small error shows only if the two sums lie on either side of a rounding or a limit.
        goals = _roundings(simulator.layer, search.reach, errors)
        goals += [end - error // 2 for end in limits for error in errors]
        found += first + search.attempt(kernel, step.kind, goals)[0]
    return max(found, key=lambda item: (item.moved, item.margin), default=None)


def one_channel(layer: Layer, channel: int) -> Layer:
    """A layer of this channel alone, whose input is given as columns."""

    def pick(values: Array | None) -> Array | None:
        return values if values is None or len(values) == 1 else values[channel : channel + 1]

    weight = layer.weight
    weight = replace(weight, scale=pick(weight.scale), zero_point=pick(weight.zero_point))
    parts = pick(layer.weights), pick(layer.bias)
    return replace(layer, weight=weight, weights=parts[0], bias=parts[1], window=None)


class _Search:
    """Steers the exact sum towards a goal, by setting the free codes."""

    def __init__(self, simulator: Simulator, codes: Array, free: Array) -> None:
        weights = simulator.centred_weights[0].astype(np.int64)
        self._simulator, (lo, hi) = simulator, simulator.layer.input.codes
        places = np.flatnonzero(free & (weights != 0))
        self._places = places[np.argsort(-np.abs(weights[places]), kind="stable")]
        self._sizes, self._signs = np.abs(weights[self._places]), np.sign(weights[self._places])
        self._least, self._steps = codes.copy(), hi - lo
        self._least[self._places] = np.where(self._signs > 0, lo, hi)
        self._filled = np.concatenate([[0], self._sizes.cumsum() * self._steps])
        least = int(simulator.sums(self._least[None, :, None]).values[0, 0])
        self.reach = Interval(least, least + int(self._filled[-1]))

    def codes_for(self, goal: int) -> Array:
        rest = min(max(goal, self.reach.lo), self.reach.hi) - self.reach.lo
        # The largest weights go all the way, the next part of it, and the smallest trims.
        full = int(np.searchsorted(self._filled, rest, "right")) - 1
        steps = np.where(np.arange(len(self._sizes)) < full, self._steps, 0)
        rest -= int(self._filled[full])
        for place in sorted({full, len(steps) - 1}) if rest else ():
            steps[place] = min(rest // self._sizes[place], self._steps)
            rest -= steps[place] * self._sizes[place]
        codes = self._least.copy()
        codes[self._places] += steps * self._signs
        return codes

    def attempt(
        self, kernel: Kernel, kind: Kind, goals: list[int]
    ) -> tuple[list[Trigger], list[int]]:
        """The best of the goals' inputs that the fault hits, and the least and greatest error."""
        found, errors, step = list[Trigger](), list[int](), max(_BATCH // len(self._least), 1)
        for start in range(0, len(goals), step):
            codes = np.stack(list(map(self.codes_for, goals[start : start + step])), axis=1)
            more, their_errors = _hits(self._simulator.sums(codes[None]), kernel, kind)
            # Only the best is kept, since each holds a code for every weight.
            found = sorted(found + more, key=lambda item: item[1:], reverse=True)[:1]
            errors += their_errors
        return found, sorted({min(errors, default=0), max(errors, default=0)} - {0})


def retry(layer: Layer, channel: int, codes: Array, kernel: Kernel, kind: Kind) -> Trigger | None:
    """What a trigger that was found for one kernel does on another."""
    simulator = Simulator(one_channel(layer, channel))
    return next(iter(_hits(simulator.sums(codes[None, :, None]), kernel, kind)[0]), None)


def _hits(sums: Sums, kernel: Kernel, kind: Kind) -> tuple[list[Trigger], list[int]]:
    """The inputs of one channel that the fault hits, and the error in each one's sum."""
    trace, exact = kernel.run(sums), sums.values
    if (effect := trace.effects.get(kind)) is None or kernel.register is None:
        return [], []
    hit = effect.positions
    ends = np.array([unrounded_outputs(sums.layer, exact), trace.outputs()])[:, 0, hit]
    codes = np.rint(ends)
    # An output that only another fault moves is no evidence of this one.
    own = np.abs(np.rint(effect.before) - np.rint(effect.after))
    moved = np.minimum(np.abs(codes[0] - codes[1]), own)
    if kind in ("pair-saturation", "intermediate"):
        moved *= ~Intervals(exact, exact).outside(signed_range(kernel.register.bits))[0, hit]
    margins = (0.5 - np.abs(ends - codes)).min(axis=0)
    errors = (trace.held - exact)[0, hit].tolist()
    found = map(Trigger, sums.columns[0].T[hit], moved, margins, strict=True)
    return list(found), errors


def _sweep(reach: Interval, register: Interval) -> list[int]:
    """The two extremes, sums between them, and sums just outside the register."""
    lo, hi = reach
    past = [goal for step in (1, 256) for goal in (register.lo - step, register.hi + step)]
    between = [lo + (hi - lo) * step // (_SWEEP + 1) for step in range(1, _SWEEP + 1)]
    return [hi, lo, *between, *(goal for goal in past if goal in reach)]


def _roundings(layer: Layer, reach: Interval, errors: list[int]) -> list[int]:
    """Sums that put the lowest, middle or highest rounding of the output midway along an error."""
    if layer.output is None or layer.multiplier is None or not layer.multiplier[0]:
        return []
    goals = []
    for error in errors:
        ends = np.array([[reach.lo + min(error, 0), reach.hi + max(error, 0)]], np.float64)
        lo, hi = sorted(np.rint(unrounded_outputs(layer, ends))[0])
        for code in (lo, (lo + hi) // 2, hi - 1) if lo < hi else ():
            step = (code + 0.5 - layer.output.zero_points.lo) / layer.multiplier[0]
            goals.append(round(step - error / 2))
    return goals
