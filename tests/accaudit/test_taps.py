"""Which taps meet the input, against a direct enumeration."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from accaudit.graph import Bounds, Layer, Operand, Site, Value, Window

small = st.integers(1, 4)


@given(
    st.lists(st.integers(0, 127), min_size=1, max_size=6), small, small, small, small, st.booleans()
)
def test_the_bound_is_that_of_the_best_position(taps, size, stride, dilation, pad, transposed):
    window = Window((len(taps),), (stride,), (dilation,), ((pad, pad - 1),), (size,), 1, transposed)
    sums = {}
    for tap, weight in enumerate(taps):
        for place in range(size):
            if transposed:
                output = place * stride + tap * dilation
            else:
                output, rest = divmod(place + pad - tap * dilation, stride)
                if rest or not 0 <= output < window.output_size(0, size):
                    continue
            sums[output] = sums.get(output, 0) + 255 * weight
    assume(sums)
    layer = Layer(
        Site(0, 0, "", ""),
        "transposed" if transposed else "conv",
        len(taps),
        Operand(Value("x"), "uint8"),
        Operand(Value("w"), "int8"),
        np.array(taps, np.int8).reshape(1, -1, 1),
        window=window,
    )
    assert Bounds(layer).final.hull() == (0, max(sums.values()))
    assert Bounds(layer).every_tap.hull() == (0, 255 * sum(taps))
