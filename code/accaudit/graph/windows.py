"""How a filter moves over its input. A tap is one spatial position within the filter."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

from accaudit.errors import ModelError
from accaudit.graph.nodes import Shape

Padding = Literal["same_upper", "same_lower"] | tuple[tuple[int, int], ...]
Taps = tuple[slice, ...]
# Past these limits every tap is taken to be in use, which can only widen a bound.
_MOST_SETS = 1024
_MOST_PASSES = 16


@dataclass(frozen=True)
class Window:
    """Each tuple has one entry a spatial axis."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: Padding
    input_size: Shape
    groups: int = 1
    transposed: bool = False
    # A transposed convolution may name its output's size, or what to add to the end of it.
    output_shape: tuple[int, ...] = ()
    output_padding: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        axes = [self.strides, self.dilations, self.input_size]
        if not isinstance(self.padding, str):
            axes.append(tuple(before for before, _ in self.padding))
        axes += filter(None, (self.output_shape, self.output_padding))
        if any(len(values) != len(self.kernel) for values in axes):
            raise ModelError("its strides, dilations, pads and input do not match its kernel")
        if min(self.groups, *self.kernel, *self.strides, *self.dilations) < 1:
            raise ModelError("a kernel size, stride, dilation or group count is not positive")

    @property
    def may_pad(self) -> bool:
        """Whether some tap can meet padding, or a gap between a transposed filter's inputs."""
        if self.transposed or isinstance(self.padding, str):
            return self.transposed or max(self.kernel) > 1
        return any(map(any, self.padding))

    def extent(self, axis: int) -> int:
        """The distance that the dilated filter covers."""
        return (self.kernel[axis] - 1) * self.dilations[axis] + 1

    def pads(self, axis: int, size: int) -> tuple[int, int]:
        """The padding before and after an input of this size, in a forward convolution."""
        if not isinstance(self.padding, str):
            return self.padding[axis]
        total = max(self.extent(axis) - ((size - 1) % self.strides[axis] + 1), 0)
        less, more = total // 2, total - total // 2
        return (less, more) if self.padding == "same_upper" else (more, less)

    def output_size(self, axis: int, size: int) -> int:
        if self.transposed:
            return len(self.crop(axis, size))
        return (size + sum(self.pads(axis, size)) - self.extent(axis)) // self.strides[axis] + 1

    def spread(self, axis: int, size: int) -> int:
        """The number of outputs that a transposed convolution's inputs reach."""
        return (size - 1) * self.strides[axis] + self.extent(axis)

    def crop(self, axis: int, size: int) -> range:
        """The part of the spread that a transposed convolution keeps. It may run past the end."""
        full = self.spread(axis, size) + (self.output_padding[axis] if self.output_padding else 0)
        if not (self.output_shape or isinstance(self.padding, str)):
            return range(self.padding[axis][0], full - self.padding[axis][1])
        kept = self.output_shape[axis] if self.output_shape else size * self.strides[axis]
        start = (max(full - kept, 0) + (self.padding != "same_upper")) // 2
        return range(start, start + kept)


def tap_sets(window: Window) -> list[Taps]:
    """Slices of the tap axes, such that every output uses taps of one of them only.

    The list is empty when some output uses every tap.
    """
    along = _transposed if window.transposed else _forward
    axes = [along(window, axis) or {range(size)} for axis, size in enumerate(window.kernel)]
    if all(range(size) in sets for size, sets in zip(window.kernel, axes, strict=True)):
        return []
    work = math.prod(sum(map(len, sets)) for sets in axes)
    if math.prod(map(len, axes)) > _MOST_SETS or work > _MOST_PASSES * math.prod(window.kernel):
        return []
    return [
        tuple(slice(taps.start, taps.stop, taps.step) for taps in choice)
        for choice in itertools.product(*axes)
    ]


def _forward(window: Window, axis: int) -> set[range]:
    """Padding hides taps from every position only if the input is small."""
    size, stride, step = window.input_size[axis], window.strides[axis], window.dilations[axis]
    if size is None or size >= window.extent(axis) + stride:
        return set()
    positions, before = window.output_size(axis, size), window.pads(axis, size)[0]
    if positions > _MOST_SETS:
        return set()
    starts = (position * stride - before for position in range(positions))
    sets = {
        range(max(0, -(start // step)), min(window.kernel[axis], (size - 1 - start) // step + 1))
        for start in starts
    }
    whole = range(window.kernel[axis])
    return {whole} if whole in sets else sets - {range(0)} or {range(0)}


def _transposed(window: Window, axis: int) -> set[range]:
    """An output takes the taps of one phase of the stride, each from a different input."""
    kernel, size, stride = window.kernel[axis], window.input_size[axis], window.strides[axis]
    common = math.gcd(stride, window.dilations[axis])
    period, input_step = stride // common, window.dilations[axis] // common
    most = kernel if size is None else (max(size, 1) - 1) // input_step + 1
    phases = (range(first, kernel, period) for first in range(min(period, kernel)))
    return {
        phase[start : start + most]
        for phase in phases
        for start in range(max(len(phase) - most, 0) + 1)
    }
