"""Which findings go away at no cost. A report needs to know that without trying a repair.

Each test answers yes only for a form that is sure, so `fix` repairs more than a report promises.
"""

from dataclasses import replace

import numpy as np

from accaudit.graph import CODES, Bounds, Layer, Node, Origin
from accaudit.graph.casts import ends_in_floats
from accaudit.proof.report import Finding
from accaudit.steps import Fault, remedies

_EXACT = "Run `accaudit fix`, which changes no correct output"
_BOUNDED = "Run `accaudit fix`, which bounds its change"
_SETTING = ", or set session.x64quantprecision=1"
_INTEGER_RESULTS = ("ConvInteger", "MatMulInteger")
_PRODUCTS = ("conv", "depthwise", "transposed", "dense")
_SATURATED = remedies.ReduceRange, remedies.UnsignedOperands
# The inputs that hold the codes which the setting converts, and their zero point.
_WEIGHTS = {
    "DequantizeLinear": (0, 2), "MatMulInteger": (1, 3), "DynamicQuantizeMatMul": (1, 3),
    "MatMulIntegerToFloat": (1, 5), "QAttention": (1, 7), "DynamicQuantizeLSTM": (1, 9),
    **dict.fromkeys(("QGemm", "QLinearConv", "QLinearMatMul"), (3, 5)),
}  # fmt: skip
_REMOVABLE = ("Cast", "Dropout", "Expand", "Identity", "Pad", "Reshape", "Slice", "Transpose")
FEWEST_LEVELS = 16  # that a coarser output must keep, or else floating point does better


def advised(fault: Fault, bounds: Bounds, node: Node, format_: str) -> Fault:
    """The fault, with a remedy that leads with what costs nothing."""
    layer, remedy = bounds.layer, fault.remedy
    if format_ == "onnx" and (node.site.subgraph or layer.weight.value.follows_quant):
        lead = ""  # a node of a function stands for every call, and a Quant may have but one bit
    elif isinstance(remedy, remedies.ScaleWeights):
        lead = _BOUNDED * _can_shrink(fault, bounds, node)
    elif isinstance(remedy, remedies.ScaleOutput):
        levels = 2**layer.output.bits // remedy.amount if layer.output else 0
        lead = _BOUNDED * (levels >= FEWEST_LEVELS and not layer.part)
    elif format_ == "onnx":
        lead = _on_onnx(remedy, layer, node)
    else:
        lead = _BOUNDED * (_on_tflite(remedy, layer) and not bounds.clipped.any())
    return fault._replace(remedy=replace(remedy, lead=lead and f"{lead}.", format=format_))


def with_setting_vetted(findings: list[Finding], nodes: list[Node]) -> list[Finding]:
    """ONNX Runtime's setting holds for a whole model, and so is named only if it mends all."""
    paired = [each for each in findings if isinstance(each.repair, _SATURATED)]
    helped = sum(_SETTING in each.repair.lead for each in paired)
    if not helped or (helped == len(paired) and not any(map(_breaks_the_setting, nodes))):
        return findings
    leads = (each.repair.lead.replace(_SETTING, "") for each in findings)
    return [
        replace(each, repair=replace(each.repair, lead=lead))
        for each, lead in zip(findings, leads, strict=True)
    ]


def has_float_weights(layer: Layer) -> bool:
    """Whether the file leaves it to a runtime to quantize them."""
    value = layer.weight.value
    return value.is_float and value.origin == Origin.FILE and not value.follows_quant


def _can_shrink(fault: Fault, bounds: Bounds, node: Node) -> bool:
    layer, result = bounds.layer, node.output
    if layer.weights is None or layer.weight.zero_point is None or bounds.clipped.any():
        return False
    if node.op in _INTEGER_RESULTS:
        if not ends_in_floats(result if layer.bias is None else result.readers[0].output):
            return False
    elif layer.weight.scale is None:
        return False
    # Each channel must keep a weight. The remedy's factor is at least twice the one needed.
    rows, zero = layer.weights.reshape(layer.channels, -1), layer.weight.zero_point.astype(int)
    largest = np.maximum(rows.max(axis=1) - zero, zero - rows.min(axis=1))[fault.channels]
    is_slight = fault.remedy.amount <= 4 and fault.bits is not None and fault.bits[1] >= 32
    return is_slight or bool(2 * largest.min() > fault.remedy.amount)


def _on_onnx(remedy: remedies.Remedy, layer: Layer, node: Node) -> str:
    if isinstance(remedy, remedies.WidenArithmetic):
        return _EXACT * (node.op in ("Add", "Sub", "Mul") and ends_in_floats(node.output))
    if not isinstance(remedy, (*_SATURATED, remedies.SymmetricWeights, remedies.AvoidLowestCode)):
        return ""
    if layer.weights is not None and layer.weight.zero_point is None and node.input(0).is_float:
        return ""
    if has_float_weights(layer):
        return _BOUNDED  # it writes the codes that the runtime would make
    return _EXACT + _SETTING * (isinstance(remedy, remedies.ReduceRange) and _is_plain(layer))


def _is_plain(layer: Layer) -> bool:
    """Whether ONNX Runtime's setting makes the weights unsigned.

    It passes over codes that a node computes, and over QLinearMatMul from opset 21 on.
    """
    codes, zero = layer.weight.value, layer.weight.zero_point_value
    if codes.is_float:
        if not codes.producer or codes.producer.op != "DequantizeLinear":
            return False
        codes = codes.producer.input(0)
    is_stored = all(value and value.load and not value.producer for value in (codes, zero))
    return is_stored and layer.site.op != "QLinearMatMul"


def _breaks_the_setting(node: Node) -> bool:
    """A session then fails on a zero point that two nodes share, and can abort if there is none."""
    if (places := _WEIGHTS.get(node.op)) is None or (codes := node.optional(places[0])) is None:
        return False
    if codes.type != "int8" or codes.origin != Origin.FILE:
        return False
    shared = [codes, node.optional(places[1])]
    if node.op == "DequantizeLinear":  # which the runtime copies for each reader that is left
        if node.output.is_output or any(each.op in _REMOVABLE for each in node.output.readers):
            return True
        shared.append(node.output)
    return any(value is None or len(value.readers) > 1 for value in shared)


def _on_tflite(remedy: remedies.Remedy, layer: Layer) -> bool:
    is_stored = layer.weights is not None and layer.weight.scale is not None
    weight_zero = layer.weight.zero_points
    if isinstance(remedy, remedies.SymmetricWeights | remedies.AvoidLowestCode):
        return is_stored or (
            layer.form == "matmul" and CODES[layer.weight.type].lo not in weight_zero
        )
    if isinstance(remedy, remedies.OneWeightScale | remedies.MatchBias | remedies.ZeroPointOfZero):
        ends = filter(None, (layer.input, layer.output))
        return is_stored and all(end.bits <= 8 or end.zero_points == (0, 0) for end in ends)
    if isinstance(remedy, remedies.WidenBias):
        return is_stored and layer.form in _PRODUCTS
    if isinstance(remedy, remedies.LeaveInFloat):
        return layer.form == "softmax"
    return isinstance(remedy, remedies.MatchQuantization | remedies.FixOutput)
