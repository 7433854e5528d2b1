"""A kernel that moves each input's sign to its weight, to multiply unsigned by signed bytes."""

import numpy as np

from accaudit.graph import Bounds, tiles
from accaudit.steps import remedies
from accaudit.steps.simulation import Sums, products
from accaudit.steps.step import Errors, Fault, Register, Step
from accmath import INT8

# Terms in the shortest vector: in a build with SSE4.1, and as measured in LiteRT's package.
_LANES, _LANES_IN_PYTHON = 4, 16


class NegatedWeights(Step):
    """In 8 bits, the negative of -128 is -128. Terms that fill no vector are multiplied plainly."""

    kind = "intermediate"

    def fault(self, bounds: Bounds, register: Register) -> Fault | None:
        layer = bounds.layer
        channels = np.full(layer.channels, layer.weights is None and INT8.lo in layer.weight.codes)
        if layer.terms < _LANES:
            return None
        if layer.weights is not None:
            in_vectors = layer.terms // _LANES * _LANES
            for rows, tile in tiles(layer.weights.reshape(layer.channels, -1)[:, :in_vectors]):
                channels[rows] |= tile.min(1) == INT8.lo
        if layer.input.codes.lo >= 0 or not channels.any():
            return None
        detail = "a weight of -128 is negated in 8 bits for a negative input, and stays -128"
        return Fault(channels, channels, detail, remedies.SymmetricWeights(), (9, 8))

    def errors(self, sums: Sums, register: Register) -> Errors:
        lowest = (sums.simulator.weights == INT8.lo).view(np.int8)
        lowest[:, sums.layer.terms // _LANES_IN_PYTHON * _LANES_IN_PYTHON :] = 0
        lost = 256 * products(lowest, np.minimum(sums.columns, 0), 0).ravel()
        return Errors(places := np.flatnonzero(lost), lost[places])
