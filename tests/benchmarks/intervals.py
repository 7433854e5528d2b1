"""The bound on one layer's sums, as `check` forms it, beside qonnx, the exact peer."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from qonnx.core.datatype import DataType
from qonnx.util.basic import calculate_matvec_accumulator_range
from timing import Row, fastest, peak_megabytes

from accaudit.graph import Bounds, Intervals, Layer, Operand, Site, Value

SHAPES = [(4_096, 4_096), (3_001, 5_003), (37, 400_009), (200_003, 75), (500_000, 27)]
# BLAS has a cost for each row, which on the shortest outweighs the additions.
LEAST_SPEED_UP, ON_SHORT_ROWS = 20, 16


def _bound(weights: np.ndarray) -> Intervals:
    operands = Operand(Value("x"), "uint8"), Operand(Value("w"), "int8")
    return Bounds(Layer(Site(0, 0, "", ""), "dense", weights.shape[1], *operands, weights)).final


def measure(_: Path) -> Iterator[Row]:
    random = np.random.default_rng()  # unseeded, so that nothing can be tuned to the values
    for shape in SHAPES:
        for order in "CF":
            weights = np.asarray(random.integers(-127, 128, shape, np.int8), order=order)
            ours = partial(_bound, weights)
            peer = partial(calculate_matvec_accumulator_range, weights.T, DataType["UINT8"])
            lo, hi = ours()
            assert (lo.min(), hi.max()) == peer(), "the answers differ"
            seconds = fastest(ours, peer, weights.max)
            yield {
                "shape": "{:,} × {:,}, ".format(*shape) + order,
                **dict(zip(["seconds", "qonnx_seconds", "one_pass_seconds"], seconds, strict=True)),
                "least_speed_up": LEAST_SPEED_UP if shape[1] > 32 else ON_SHORT_ROWS,
                "megabytes": peak_megabytes(ours),
                "qonnx_megabytes": peak_megabytes(peer),
            }
