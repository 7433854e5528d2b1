"""Chapter 16: what a proof gains by carrying each channel's range on to the next layer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import accmath as am
from accaudit.formats import Model, read_model
from accaudit.graph import Intervals, Layer, Node, Site, Value, output_codes
from accbook.records import public_models

# The survey's published models whose 8-bit activations have scales that were fixed beforehand.
MODELS = [
    "MLPerf KWS",
    "MLPerf VWW",
    "MLPerf ResNet",
    "MLPerf AD",
    "TFLM person_detect",
    "Coral MobileNet",
    "Arm HAR",
    "ESPHome okay_nabu",
    "TFLM micro_speech",
    "ShuffleNet-v2",
]
# TFLite keeps the channels last, so after these the ranges still repeat with the same period.
_KEEP_RANGES = ("AVERAGE_POOL_2D", "EXPAND_DIMS", "MAX_POOL_2D", "RESHAPE", "SQUEEZE")


def sums(layer: Layer, inputs: Intervals | None = None) -> Intervals:
    """Each channel's interval, if the codes of the input channels lie in these ranges."""
    assert layer.weights is not None and layer.weight.zero_point is not None
    groups, depth = layer.window.groups if layer.window else 1, layer.weights.shape[-1]
    codes = layer.weights.reshape(layer.channels, -1).astype(np.int64)
    weights = (codes - layer.weight.zero_point[:, None]).reshape(
        groups, layer.channels // groups, -1, depth
    )
    lo, hi = (
        np.resize(end, groups * depth).reshape(groups, 1, 1, depth) - layer.input.zero_points.lo
        for end in inputs or layer.input.codes
    )
    if layer.window and layer.window.may_pad:
        lo, hi = np.minimum(lo, 0), np.maximum(hi, 0)
    ends = am.endpoints(np.maximum(weights, 0), np.minimum(weights, 0), lo, hi)
    bias = 0 if layer.bias is None else layer.bias
    return Intervals(*(end.sum(axis=(2, 3)).reshape(-1) + bias for end in ends))


def _keeps_ranges(node: Node) -> bool:
    if node.op not in _KEEP_RANGES or node.option("activation", 0):
        return False
    before, after = node.input(0).quantization, node.output.quantization
    return bool(before and after and all(map(np.array_equal, before[:2], after[:2], strict=True)))


def _products(model: Model) -> dict[Site, Layer]:
    forms = ("conv", "depthwise", "dense")
    return {layer.site: layer for layer in model.layers() if layer.form in forms}


def carry(model: Model) -> Iterator[tuple[Layer, Intervals]]:
    """Each layer that the ranges reach, with them. Any other operator loses the ranges."""
    layers = _products(model)
    ranges: dict[Value, Intervals] = {}
    for node in model.graph.nodes:
        if _keeps_ranges(node) and node.input(0) in ranges:
            ranges[node.output] = ranges[node.input(0)]
        elif (layer := layers.get(node.site)) and layer.weights is not None:
            inputs = ranges.get(layer.input.value)
            width = layer.weights.shape[-1] * (layer.window.groups if layer.window else 1)
            if inputs and width % len(inputs.lo):  # a reshape has mixed the channels
                inputs = None
            if inputs:
                yield layer, inputs
            if codes := output_codes(layer, sums(layer, inputs)):
                ranges[node.output] = codes


def _span(layer: Layer, inputs: Intervals | None = None) -> am.Interval:
    lo, hi = sums(layer, inputs)
    return am.Interval(lo.min(), hi.max())


def _row(layer: Layer, inputs: Intervals) -> dict[str, Any]:
    lo, hi = layer.input.codes
    return {
        "index": layer.site.index,
        "channels": len(inputs.lo),
        "full_channels": int(((inputs.lo <= lo) & (inputs.hi >= hi)).sum()),
        "alone": _span(layer),
        "carried": _span(layer, inputs),
    }


def _model(model: Model) -> dict[str, Any]:
    reached = {layer.site: inputs for layer, inputs in carry(model)}
    layers = _products(model).values()
    return {
        "widest_alone": max(am.bits_needed(_span(layer)) for layer in layers),
        "widest_carried": max(am.bits_needed(_span(x, reached.get(x.site))) for x in layers),
        "layers": [_row(x, reached[x.site]) for x in layers if x.site in reached],
    }


def carried_ranges() -> dict[str, Any]:
    return {name: _model(read_model(public_models.named(name))) for name in MODELS}
