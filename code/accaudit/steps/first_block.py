"""The first block of a matrix product on VNNI, which is the only one that can saturate.

With stored weights it starts from the correction for the whole row, wrapped to 32 bits, and adds
the block's raw products with saturation. Later blocks start near zero, and join by wrapping.
"""

from collections.abc import Iterator

import numpy as np

from accaudit.graph import Array, Bounds, Intervals, Layer, signed_sums
from accaudit.steps import remedies
from accaudit.steps.accumulator import error_shows
from accaudit.steps.partial_sums import Intermediate, lost_to_saturation
from accaudit.steps.simulation import Simulator, Sums, wrapped
from accaudit.steps.step import Register
from accmath import INT8, INT32, UINT8, endpoints

TERMS = 384  # PackedStrides.K in ONNX Runtime's qgemm_kernel_avx2.cpp
#: No row of this length can fail. The block counts twice: for its products, and for their offset.
SAFE_TERMS = INT32.hi // (UINT8.hi * INT8.magnitude) - 2 * TERMS


class FirstBlock(Intermediate):
    name = f"the wrapped correction with the first {TERMS} products"
    effect = "it saturates"

    def reach(self, bounds: Bounds) -> Intervals:
        source, (block, totals, weight_zero) = bounds.layer.input, _parts(bounds.layer)
        zeros = source.raw(source.zero_points)
        corrections = [-zero * totals for zero in zeros]
        if zeros.lo == zeros.hi:
            corrections = [values.astype(np.int32) for values in corrections]
        offsets = [weight_zero * block.shape[1] * (z - q) for z in zeros for q in UINT8]
        starts = (
            np.min(corrections, 0) + np.min(offsets, 0),
            np.max(corrections, 0) + np.max(offsets, 0),
        )
        return Intervals(*endpoints(*signed_sums(block), *UINT8)).plus(*starts)

    def values(self, sums: Sums) -> Array:
        return np.array([starts + terms.sum(1) for starts, terms in _additions(sums)])

    def lost(self, sums: Sums, values: Array, bits: int) -> Array:
        return np.array(
            [list(map(lost_to_saturation, *each, strict=True)) for each in _additions(sums)]
        )

    def shows(self, bounds: Bounds, reach: Intervals) -> Array:
        lost = np.minimum(INT32.hi - reach.hi, 0), np.maximum(INT32.lo - reach.lo, 0)
        return error_shows(bounds.layer, bounds.final.plus(*lost))

    def remedy(self, bounds: Bounds, channels: Array, register: Register) -> remedies.Remedy:
        return remedies.Split(SAFE_TERMS)

    def triggers(self, simulator: Simulator, usable: Array) -> Iterator[tuple[Array, Array]]:
        lo, hi = simulator.layer.input.codes
        for ends in ((lo, hi), (hi, lo)):
            yield (
                usable & (np.arange(len(usable)) < TERMS),
                np.where(simulator.weights[0] > 0, *ends),
            )
        yield from super().triggers(simulator, usable)


def _parts(layer: Layer) -> tuple[Array, Array, Array]:
    """For each channel: the block's weights, the sum of the whole row, and its zero point."""
    assert layer.weights is not None and layer.weight.zero_point is not None
    rows = layer.weights.reshape(layer.channels, -1)
    zero = np.resize(layer.weight.zero_point.astype(np.int64), len(rows))
    return rows[:, :TERMS], rows.sum(1, np.int64), zero


def _additions(sums: Sums) -> Iterator[tuple[Array, Array]]:
    """For each channel, what the register starts from at each position, and what it adds."""
    zero = sums.zeros.astype(np.int64) + sums.layer.input.offset
    block = sums._replace(columns=sums.columns[:, :TERMS])
    for channel, (weights, total, weight_zero) in enumerate(zip(*_parts(sums.layer), strict=True)):
        codes = block.raw_codes(channel)
        start = -zero * total - weight_zero * (codes - zero[:, None]).sum(1)
        yield wrapped(start, 32), codes * weights
