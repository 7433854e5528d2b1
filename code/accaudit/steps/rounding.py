"""How each kernel turns a sum into output steps, to the last bit, where nothing overflows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from accaudit.graph import Array, Layer, magnitude
from accaudit.steps.rescales import fixed_point

Method = Callable[[Array, Array], Array]  # from sums and multipliers
Ratio = Callable[[Array, Array, Array], Array]  # from the input, weight and output scales


class Rounding(NamedTuple):
    method: Method
    ratio: Ratio

    def codes(self, layer: Layer, sums: Array) -> Array:
        """The output codes of (channels, positions) sums."""
        assert layer.output is not None
        source, weight, output = (item.scale for item in (layer.input, layer.weight, layer.output))
        assert source is not None and weight is not None and output is not None
        multipliers = self.ratio(source * np.float32(layer.gain), weight, output)
        if magnitude(sums) * max(2 * float(multipliers.max()), 1) >= 2**32:
            sums = sums.astype(object)  # its product with a 31-bit fraction could leave 64 bits
        steps = self.method(sums, multipliers[:, None])
        return np.asarray((steps + layer.output.zero_points.lo).clip(*layer.output.codes))


def in_double(source: Array, weight: Array, output: Array) -> Array:
    return np.asarray(source.astype(np.float64) * weight / output)


def in_single(source: Array, weight: Array, output: Array) -> Array:
    return np.asarray(source * weight / output)


def to_even(sums: Array, multipliers: Array) -> Array:
    """In float32."""
    return np.asarray(np.rint(sums.astype(np.float32) * multipliers.astype(np.float32)))


def to_nearest(sums: Array, multipliers: Array) -> Array:
    """In float64, with halves away from zero."""
    return halves_away(sums.astype(np.float64) * multipliers)


def once(sums: Array, multipliers: Array) -> Array:
    fraction, shift = _fixed(multipliers)
    return _halves_up(sums * fraction, 31 - shift)


def once_by_15_bits(sums: Array, multipliers: Array) -> Array:
    fraction, shift = _fixed(multipliers)
    return _halves_up(sums * np.minimum(_halves_up(fraction, 16), 2**15 - 1), 15 - shift)


def twice(sums: Array, multipliers: Array) -> Array:
    """The high half of the product is rounded, and then shifted with halves away from zero."""
    high, shift = _high_half(sums, multipliers)
    return _halves_up(high - (high < 0) * (shift > 0), shift)


def twice_up(sums: Array, multipliers: Array) -> Array:
    """The same with halves up."""
    return _halves_up(*_high_half(sums, multipliers))


def twice_in_lanes(sums: Array, multipliers: Array) -> Array:
    """Eight channels at a time take the vector's rounding, and those left over the scalar one."""
    in_vector = np.arange(len(sums))[:, None] < len(sums) // 8 * 8
    return np.where(in_vector, twice_up(sums, multipliers), twice(sums, multipliers))


def twice_in_runs(sums: Array, multipliers: Array) -> Array:
    """The same with sixteen outputs at a time, in the order of one run's tensor."""
    places = np.arange(sums.size).reshape(sums.shape[::-1]).T
    in_vector = places < sums.size // 16 * 16
    return np.where(in_vector, twice_up(sums, multipliers), twice(sums, multipliers))


def before_the_shift(sums: Array, multipliers: Array) -> Array:
    fraction, shift = _fixed(multipliers)
    return _halves_up(_halves_up(sums * fraction, 31) << np.maximum(shift, 0), -shift)


def through_16_bits(sums: Array, multipliers: Array) -> Array:
    short, shift = fixed_point(multipliers, 15)
    narrowed = _halves_up(sums << np.maximum(shift, 0), -shift).clip(-(2**15), 2**15 - 1)
    return _halves_up(narrowed * short, 15)


def halves_away(values: Array) -> Array:
    """To the nearest whole number, as C's round does."""
    return np.asarray(np.trunc(values + np.copysign(0.5, values, dtype=float)))


def _fixed(multipliers: Array) -> tuple[Array, Array]:
    """LiteRT takes a multiplier that would shift every bit out for zero."""
    fraction, shift = fixed_point(multipliers)
    return fraction * (shift >= -31), shift * (shift >= -31)


def _high_half(sums: Array, multipliers: Array) -> tuple[Array, Array]:
    """With the right shift that is still to come."""
    fraction, shift = _fixed(multipliers)
    return _halves_up((sums << np.maximum(shift, 0)) * fraction, 31), np.maximum(-shift, 0)


def _halves_up(values: Array, shift: Array | int) -> Array:
    shift = np.maximum(shift, 0, dtype=np.int64)
    return np.asarray((values + ((1 << shift) >> 1)) >> shift)
