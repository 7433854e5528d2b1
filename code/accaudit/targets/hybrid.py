"""Which code LiteRT's builtin kernels multiply with, in a layer that quantizes a float input."""

import numpy as np

from accaudit.graph import Layer
from accaudit.steps import Step, pair_orders
from accaudit.steps.negation import NegatedWeights
from accaudit.steps.pairs import WrappingPairs
from accaudit.targets.support import ONE_SCALE
from accaudit.targets.target import WITHOUT_DOT_PRODUCTS


def products(layer: Layer, cpu: str) -> tuple[Step, ...]:
    """What can go wrong before the sum. ``cpu`` is "x86" or an Arm core."""
    if layer.form == "conv" and layer.window and layer.window.groups > 1:  # the reference kernel
        return (ONE_SCALE,) * (layer.weight.scale is not None and len(layer.weight.scale) == 1)
    if layer.weight.bits < 8 or layer.form not in ("conv", "dense", "recurrent"):
        return ()
    by_ruy = layer.form == "conv" and (layer.channels % 4 == 0 or has_zero_points(layer))
    if cpu == "x86":
        return () if by_ruy else (NegatedWeights(),)
    has_dot = cpu not in WITHOUT_DOT_PRODUCTS
    every_pair = (WrappingPairs(pair_orders.eight_apart_across_taps),)
    if by_ruy:
        return () if has_dot else every_pair
    if layer.form == "recurrent" or not (batch := layer.positions):  # any path is possible
        return every_pair
    if layer.channels % 4 == 0 and _is_worth_ruy(layer, batch, has_dot):
        return () if has_dot else every_pair
    if has_dot and _suits_dot_products(layer, batch):
        return ()
    return (WrappingPairs(pair_orders.eight_apart_in_whole_runs),)


def has_zero_points(convolution: Layer) -> bool:
    """Whether it quantizes each image between its ends, and not about zero."""
    scale, window = convolution.weight.scale, convolution.window
    assert window is not None
    return window.groups > 1 or (scale is not None and bool(np.ptp(scale)))


def _is_worth_ruy(layer: Layer, batch: int, has_dot: bool) -> bool:
    """As UseCpuBackendGemm: the less square the weights, the larger the batch must be."""
    if not has_dot:
        return batch >= 8
    short, long = sorted((layer.channels, layer.terms))
    return batch >= 16 and batch.bit_length() - (long // short).bit_length() > 2


def _suits_dot_products(layer: Layer, batch: int) -> bool:
    rows, terms = layer.channels, layer.terms
    in_fours = batch % 4 == 0 or (batch >= 2 and rows * terms >= 128 * 128)
    return terms % 16 == 0 and rows % 2 == 0 and rows >= batch and in_fours
