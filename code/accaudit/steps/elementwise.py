"""Rescales that only elementwise kernels and pools take."""

from accaudit.steps.rescales import InDouble, Scaling, ShiftFirst
from accmath import INT32, saturate, signed_range, wrap

INT16 = signed_range(16)


class Narrowed(ShiftFirst):
    rule = "the result and its zero point are narrowed to 16 bits, which wrap before the clamp"

    def narrowed(self, result: int) -> int:
        return result

    def fails(self, value: int, scaling: Scaling) -> bool:
        return super().fails(value, scaling) or self._code(value, scaling) not in INT16

    def scaled(self, value: int, scaling: Scaling) -> int:
        return wrap(self._code(value, scaling), 16) - scaling.zero_point

    def _code(self, value: int, scaling: Scaling) -> int:
        return self.narrowed(super().scaled(value, scaling)) + scaling.zero_point


class SaturatedThenOffset(Narrowed):
    rule = (
        "the product is shifted left in 32 bits, or it saturates at 16 bits and then wraps as the "
        "zero point is added"
    )

    def narrowed(self, result: int) -> int:
        return saturate(result, 16)


class CastFromFloat(InDouble):
    """x86 gives the least integer for whatever is out of range, which harms only the top end."""

    def fails(self, value: int, scaling: Scaling) -> bool:
        # In float32, a result just under the limit can round up to it.
        result = value * scaling.mantissa * 2.0 ** (scaling.shift - 31)
        return result * (1 + 2.0**-20) + scaling.zero_point > INT32.hi

    def scaled(self, value: int, scaling: Scaling) -> int:
        return INT32.lo - scaling.zero_point
