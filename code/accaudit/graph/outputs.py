"""From sums to output codes, in exact arithmetic."""

import numpy as np

from accaudit.graph.layers import Layer
from accaudit.graph.nodes import Array
from accaudit.graph.reductions import Intervals


def unrounded_outputs(layer: Layer, sums: Array, channels: Array | None = None) -> Array:
    """Each sum in output codes, clamped and not rounded. Without such codes, the sum itself.

    ``sums`` is (channels, positions), unless ``channels`` gives the channel of each.
    """
    if layer.output is None or layer.multiplier is None:
        return np.asarray(sums.astype(np.float64) / layer.divisor)
    gain = layer.multiplier[:, None] if channels is None else layer.multiplier[channels]
    result: Array = np.multiply(sums, gain / layer.divisor, dtype=np.float64, casting="unsafe")
    result += layer.output.zero_points.lo
    return np.asarray(result.clip(*layer.output.codes, out=result))


def output_codes(layer: Layer, sums: Intervals) -> Intervals | None:
    """The least and greatest output code for these sums. None if that is not fixed."""
    if layer.output is None or layer.output.bits > 32 or layer.multiplier is None:
        return None
    ends = np.array(sums, np.float64) * layer.multiplier / layer.divisor
    # Runtimes round the multiplier, to as few as 15 bits, so widen before rounding to a code.
    slack = np.abs(ends) * 2.0**-14
    widened = (ends - slack).min(axis=0), (ends + slack).max(axis=0)
    zero = layer.output.zero_points.lo
    return Intervals(*np.clip(np.rint(widened) + zero, *layer.output.codes).astype(np.int64))


def outputs_differ(layer: Layer, sums: Intervals) -> Array:
    """For each channel, whether two of these sums can give different outputs."""
    codes = output_codes(layer, sums)
    return np.ones(layer.channels, bool) if codes is None else np.asarray(codes.lo != codes.hi)
