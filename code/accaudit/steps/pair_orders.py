"""Which two weights a kernel multiplies side by side.

Each order takes (channels, *taps, input channels) weights, and yields blocks of channels with the
first and the second members of their pairs. A weight left over is safe alone.
"""

from collections.abc import Callable, Iterator

import numpy as np

from accaudit.graph import TILE, Array, tiles

Blocks = Iterator[tuple[slice, Array, Array]]
Order = Callable[[Array], Blocks]


def channel_fastest(weights: Array) -> Blocks:
    """Neighbours in (taps, channel) order, across the ends of taps."""
    for rows, tile in tiles(weights.reshape(len(weights), -1)):
        yield rows, tile[:, :-1:2], tile[:, 1::2]


def tap_fastest(weights: Array) -> Blocks:
    """Neighbours in (channel, taps) order."""
    return channel_fastest(np.moveaxis(weights, -1, 1))


def column_major(weights: Array) -> Blocks:
    """Neighbouring taps, down each column of the filter."""
    return channel_fastest(weights.swapaxes(1, 2))


def eight_apart(weights: Array) -> Blocks:
    """Channels k and k + 8 in each run of 16, within one tap."""
    step = max(TILE * len(weights) // weights.size, 1)
    for top in range(0, len(weights), step):
        rows = slice(top, top + step)
        for lane in range(8):
            second = weights[rows, ..., lane + 8 :: 16]
            yield rows, weights[rows, ..., lane::16][..., : second.shape[-1]], second
