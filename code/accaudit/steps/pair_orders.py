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


def eight_apart_across_taps(weights: Array) -> Blocks:
    """The same in (taps, channel) order, across the ends of taps."""
    return eight_apart(weights.reshape(len(weights), -1))


def eight_apart_in_whole_runs(weights: Array) -> Blocks:
    """The same, where the terms after the last run of 16 are added one by one."""
    rows = weights.reshape(len(weights), -1)
    return eight_apart(rows[:, : rows.shape[1] // 16 * 16 or 1])


def eight_apart_tap_fastest(weights: Array) -> Blocks:
    """Terms k and k + 8 in each run of 16, in (channel, taps) order."""
    return eight_apart_across_taps(np.moveaxis(weights, -1, 1))


def two_apart(weights: Array) -> Blocks:
    """Taps t and t + 2 in each run of 4, in a depthwise filter of nine."""
    taps = weights.reshape(len(weights), -1)
    yield slice(None), taps[:, [0, 1, 4, 5]], taps[:, [2, 3, 6, 7]]
