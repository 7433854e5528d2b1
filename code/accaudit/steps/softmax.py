"""What fixed-point softmax kernels do with the sum of their exponentials."""

import numpy as np

from accaudit.graph import Bounds
from accaudit.steps import remedies
from accaudit.steps.accumulator import needs
from accaudit.steps.step import Fault, Register, Step
from accmath import INT32, bits_needed


class ShiftBySum(Step):
    """An 8-bit result is shifted right by 4 more than the sum's top bit, and 31 is the most."""

    kind = "accumulator"
    bits = 29

    def fault(self, bounds: Bounds, register: Register) -> Fault | None:
        if not (channels := bounds.final.hi >= 2 ** (self.bits - 1)).any():
            return None
        detail = (
            f"{needs('the sum of exponentials', bounds.final, channels, self.bits)}; from 512 "
            "equal inputs the division shifts by 32 bits, and the portable kernel aborts"
        )
        width = bits_needed(bounds.final.hull()), self.bits
        return Fault(channels, channels, detail, remedies.LeaveInFloat(), width)


class TableSum(Step):
    """The exponentials are 16-bit entries of a table, added in 32 bits."""

    kind = "intermediate"

    def fault(self, bounds: Bounds, register: Register) -> Fault | None:
        if (most := bounds.layer.terms * (2**16 - 1)) in INT32:
            return None
        bits, channels = bits_needed((0, most)), np.ones(1, bool)
        detail = f"the sum of 16-bit exponentials reaches {most:,}: {bits} bits, not 32"
        # A sum that turns negative gives the lowest code, which so many classes round to anyway.
        visible = channels & (most >= 2**32)
        return Fault(channels, visible, detail, remedies.LeaveInFloat(), (bits, 32))
