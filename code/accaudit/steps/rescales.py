"""From a sum to an output code, in kernels that can overflow before they clamp."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from accaudit.graph import Array, Bounds, Intervals, Layer, magnitude
from accaudit.steps import remedies
from accaudit.steps.accumulator import make_room
from accaudit.steps.simulation import Sums
from accaudit.steps.step import Fault, Register, Step
from accmath import INT32, Interval, fits, rescale, saturate, wrap


def fixed_point(multipliers: Array | float, bits: int = 31) -> tuple[Array, Array]:
    """Fractions of so many bits and left shifts, rounded as by LiteRT's QuantizeMultiplier."""
    fraction, shift = np.frexp(np.asarray(multipliers, np.float64))
    whole = np.floor(fraction * 2**bits + 0.5).astype(np.int64)
    carry = whole >> bits
    return whole >> carry, shift + carry


class Scaling(NamedTuple):
    """One channel's multiplier, also as a 31-bit fraction and a left shift."""

    multiplier: float
    mantissa: int
    shift: int
    zero_point: int

    @classmethod
    def of(cls, layer: Layer, channel: int, factor: int = 1) -> Scaling:
        """With an output scale that is ``factor`` times the layer's."""
        assert layer.multiplier is not None and layer.output is not None
        multiplier = float(layer.multiplier[channel]) / factor
        mantissa, shift = map(int, fixed_point(abs(multiplier)))
        # A mean folds its count into the multiplier, and lowers the shift by the count's length.
        lowered = min(layer.divisor.bit_length() - 1, 32, max(31 + shift, 0))
        mantissa = (mantissa << lowered) // layer.divisor
        return cls(multiplier, mantissa, shift - lowered, layer.output.zero_points.lo)

    @property
    def short(self) -> int:
        """The fraction in 15 bits."""
        return min(rescale(self.mantissa, 16), 2**15 - 1)


class Rescale(Step):
    kind = "requantization"
    rule: ClassVar[str]
    rounds_twice: ClassVar[bool] = False  # first to steps of one to two multipliers
    coarseness: ClassVar[float] = 0  # any further rounding, in output codes

    @abstractmethod
    def fails(self, value: int, scaling: Scaling) -> bool:
        """Whether this sum breaks the rule. If it does, so does each that lies further out."""

    @abstractmethod
    def scaled(self, value: int, scaling: Scaling) -> int:
        """A sum that breaks the rule in output steps, if what overflows wraps."""

    def refuses(self, layer: Layer) -> bool:
        """Whether the runtime will not load the layer, whatever its input."""
        return False

    def fault(self, bounds: Bounds, register: Register) -> Fault | None:
        layer, failing = bounds.layer, {}
        for channel in layer.once(_suspects, lambda: _suspects(layer, bounds.final)):
            held = Interval(*(saturate(int(end[channel]), register.bits) for end in bounds.final))
            if any(self.fails(end, Scaling.of(layer, channel)) for end in held):
                failing[channel] = held
        if not failing or layer.multiplier is None:
            return None
        channels = np.isin(np.arange(layer.channels), list(failing))
        detail = (
            f"the multiplier reaches {abs(layer.multiplier[channels]).max():.4g}, and {self.rule}"
        )
        return Fault(channels, channels, detail, self.remedy(bounds, channels, failing))

    def remedy(self, bounds: Bounds, channels: Array, sums: dict[int, Interval]) -> remedies.Remedy:
        factor = 2
        for channel, ends in sums.items():
            while any(self.fails(end, Scaling.of(bounds.layer, channel, factor)) for end in ends):
                factor *= 2
        return remedies.ScaleOutput(factor)

    def wrong_codes(self, sums: Sums) -> Iterator[tuple[int, int, int]]:
        """The channel, position and output code of each sum that breaks the rule."""
        layer, ends = sums.layer, Intervals(sums.values.min(1), sums.values.max(1))
        if layer.output is None or self.refuses(layer):
            return
        lo, hi = layer.output.codes
        for channel in _suspects(layer, ends):
            scaling = Scaling.of(layer, channel)
            if any(self.fails(int(end[channel]), scaling) for end in ends):
                for position, value in enumerate(sums.values[channel].tolist()):
                    if self.fails(value, scaling):
                        code = wrap(self.scaled(value, scaling) + scaling.zero_point)
                        yield channel, position, max(lo, min(hi, code))


class InDouble(Rescale):
    rule = "the result is cast to 32 bits before it is clamped"

    def fails(self, value: int, scaling: Scaling) -> bool:
        _, mantissa, shift, zero = scaling
        return shift > 30 or rescale(value * mantissa, 31 - shift) + zero not in INT32

    def scaled(self, value: int, scaling: Scaling) -> int:
        result = round(value * scaling.multiplier)
        return result if result in INT32 else INT32.lo  # as x86 casts whatever is out of range


class InDoubleOnArm(InDouble):
    rule = "the result saturates at 32 bits, and then the zero point is added"

    def fails(self, value: int, scaling: Scaling) -> bool:
        return scaling.shift > 30 or self.scaled(value, scaling) + scaling.zero_point not in INT32

    def scaled(self, value: int, scaling: Scaling) -> int:
        return saturate(round(value * scaling.multiplier))


class InOneRounding(InDouble):
    """The product with the fraction is kept in 64 bits."""

    def scaled(self, value: int, scaling: Scaling) -> int:
        return rescale(value * scaling.mantissa, max(31 - scaling.shift, 0))


class ShiftFirst(InDouble):
    rule = "the sum is shifted left in 32 bits before it is multiplied"
    rounds_twice = True

    def fails(self, value: int, scaling: Scaling) -> bool:
        return super().fails(value, scaling) or value << max(scaling.shift, 0) not in INT32

    def scaled(self, value: int, scaling: Scaling) -> int:
        _, mantissa, shift, _ = scaling
        return rescale(wrap(value << max(shift, 0)) * mantissa, 31 - min(shift, 0))


class ShiftOneMore(Rescale):
    """It always keeps a shift to the right for the end, and so shifts left by one bit more."""

    rule = "the sum is shifted left in 32 bits, from a multiplier of 0.5, before it is multiplied"

    def fails(self, value: int, scaling: Scaling) -> bool:
        return scaling.shift > 30 or value << max(scaling.shift + 1, 0) not in INT32

    def scaled(self, value: int, scaling: Scaling) -> int:
        return rescale(wrap(value << scaling.shift + 1) * scaling.mantissa, 32)


class Tosa32(ShiftFirst):
    rule = "the sum must lie within 2^(shift - 1) of zero"
    rounds_twice = False

    def fails(self, value: int, scaling: Scaling) -> bool:
        return scaling.shift > 29 or not fits((value, value), 31 - scaling.shift)


class Tosa16(Rescale):
    rule = "the result must fit 32 bits, with and without the zero point"

    def fails(self, value: int, scaling: Scaling) -> bool:
        if scaling.shift > 13:
            return True
        result = rescale(value * scaling.short, 15 - scaling.shift)
        return result not in INT32 or result + scaling.zero_point not in INT32

    def scaled(self, value: int, scaling: Scaling) -> int:
        return rescale(wrap(value * scaling.short, 64), max(15 - scaling.shift, 0))


class Wide(Tosa16):
    rule = "the sum must fit 48 bits, the multiplier be under 128 and the result fit 32 bits"

    def fails(self, value: int, scaling: Scaling) -> bool:
        return scaling.shift >= 8 or not fits((value, value), 48) or super().fails(value, scaling)

    def remedy(self, bounds: Bounds, channels: Array, sums: dict[int, Interval]) -> remedies.Remedy:
        if all(fits(ends, 48) for ends in sums.values()):
            return super().remedy(bounds, channels, sums)
        return make_room(bounds, channels, Register(48))


class WideCmsis(Rescale):
    rule = "the result is narrowed to 32 bits one bit before it is rounded"

    def fails(self, value: int, scaling: Scaling) -> bool:
        return scaling.shift > 14 or (value * scaling.short >> 14 - scaling.shift) + 1 not in INT32

    def scaled(self, value: int, scaling: Scaling) -> int:
        return wrap((wrap(value * scaling.short, 64) >> max(14 - scaling.shift, 0)) + 1) >> 1


class InFloat(Rescale):
    rule = "a multiplier of 256 or more is refused"
    rounds_twice = True  # in the layers that XNNPACK leaves to LiteRT

    def refuses(self, layer: Layer) -> bool:
        return layer.multiplier is not None and layer.multiplier.max() >= 256

    def fails(self, value: int, scaling: Scaling) -> bool:
        return abs(scaling.multiplier) >= 256

    def scaled(self, value: int, scaling: Scaling) -> int:
        # x86 converts whatever is too negative to the least integer.
        return max(round(float(np.float32(value)) * scaling.multiplier), INT32.lo)


class InSixteenBits(InFloat):
    """It refuses the same. The shifted sum is rounded to 16 bits, and the multiplier to 15."""

    coarseness = 0.5 + 255 * 2.0**-15


class InFloatCappedAbove(InFloat):
    rule = (
        "256 or more is refused; below that, AVX-512 and VNNI kernels wrap if the result "
        "and a negative zero point fall below the least 32-bit integer"
    )

    def fails(self, value: int, scaling: Scaling) -> bool:
        wraps = self.scaled(value, scaling) + scaling.zero_point < INT32.lo
        return wraps or super().fails(value, scaling)


def _suspects(layer: Layer, sums: Intervals) -> list[int]:
    """The channels worth an exact test: no rule fails for a modest sum and a small multiplier."""
    if layer.multiplier is None:
        return []
    if not layer.is_sum:  # these kernels may narrow their result to 16 bits
        return list(range(layer.channels))
    scale = np.abs(layer.multiplier)
    if scale.max() < 0.25 and max(map(magnitude, sums)) <= INT32.magnitude:
        return []
    size = np.maximum(-sums.lo, sums.hi).astype(np.float64)
    return list(map(int, np.flatnonzero((size * scale >= 2**28) | (size >= 2**46) | (scale >= 64))))
