"""The integer sums of each ONNX operator, standard or from ONNX Runtime's own domain."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.onnx import qdq
from accaudit.formats.onnx.constants import constant
from accaudit.formats.onnx.operands import (
    bias_of,
    channel_vector,
    factor_of,
    multiplication,
    operand_of,
)
from accaudit.formats.onnx.schema import FLOAT_DOMAINS, OTHER_SUMS, SCATTERS, WITHOUT_SUM
from accaudit.formats.onnx.shapes import channel_axis_of, spatial, window_of
from accaudit.graph import Array, Factor, Layer, Node, Operand, Value, count_terms

Positions = tuple[int, int | None, int | None]  # of the codes, their scale and their zero point


class _Signature(NamedTuple):
    source: Positions | None  # None if the operator quantizes a float input itself
    weight: Positions
    bias: int | None = None  # only a bias that joins the integer sum
    output: tuple[int, int] | None = None


_INTEGER = _Signature((0, None, 2), (1, None, 3))
_SIGNATURES = {
    "QLinearConv": _Signature((0, 1, 2), (3, 4, 5), 8, (6, 7)),
    "QLinearMatMul": _Signature((0, 1, 2), (3, 4, 5), None, (6, 7)),
    "QGemm": _Signature((0, 1, 2), (3, 4, 5), 6, (7, 8)),
    "ConvInteger": _INTEGER,
    "MatMulInteger": _INTEGER,
    "MatMulIntegerToFloat": _Signature((0, 2, 4), (1, 3, 5)),
    "DynamicQuantizeMatMul": _Signature(None, (1, 2, 3)),
    "QAttention": _Signature((0, 3, 6), (1, 4, 7)),
}


def input_codes(value: Value) -> Operand | None:
    for node in value.readers:
        if node.op in ("QuantizeLinear", "DequantizeLinear") and node.input(0) is value:
            codes = node.output if node.op == "QuantizeLinear" else value
            return operand_of(codes, node.input(1), node.optional(2))
        if (signature := _SIGNATURES.get(node.op)) and node.input(0) is value:
            return _factor(node, signature.source).operand
    return None


def layers(node: Node) -> Iterator[Layer]:
    op = node.op
    if op in _READERS:
        yield from _READERS[op](node)
    elif op in OTHER_SUMS or (op in SCATTERS and node.option("reduction", "") == "add"):
        if not node.input(0).is_float:
            raise NotUnderstood("it may add integers that have no quantization")
    elif op == "MatMulNBits":
        if node.option("accuracy_level", 0) == 4:
            raise NotUnderstood("it sums int8 products in blocks, which is not modelled")
    elif (
        op not in WITHOUT_SUM and op not in SCATTERS and node.options["domain"] not in FLOAT_DOMAINS
    ):
        raise NotUnderstood(
            f"this operator of domain '{node.options['domain'] or 'ai.onnx'}' is not known"
        )


def _factor(node: Node, positions: Positions | None) -> Factor:
    if positions is None:
        return Factor(Operand(node.input(0), "uint8", None, None))
    codes, scale, zero_point = positions
    return factor_of(node.input(codes), node.optional(scale), node.optional(zero_point))


def _output(node: Node, positions: tuple[int, int] | None) -> Operand | None:
    if positions is None or node.optional(positions[0]) is None:
        return None
    return operand_of(node.output, *map(node.optional, positions))


def _product(node: Node) -> Iterator[Layer]:
    signature = _SIGNATURES[node.op]
    added = _added_bias(node) if signature is _INTEGER else None
    yield multiplication(
        node,
        _factor(node, signature.source),
        _factor(node, signature.weight),
        bias=bias_of(node.optional(signature.bias)) if added is None else added,
        output=_output(node, signature.output),
        gain=node.option("alpha", 1.0),
    )


def _added_bias(node: Node) -> Array | None:
    """ConvInteger and MatMulInteger have no bias, so an int32 Add after them supplies one."""
    result = node.output
    adds = [user for user in result.readers if user.op in ("Add", "Sub", "Sum")]
    if not adds:
        return None
    others = [value for value in adds[0].inputs if value and value is not result]
    simple = len(adds) == len(others) == 1 and adds[0].op == "Add"
    if not simple or (stored := constant(others[0])) is None:
        raise NotUnderstood("its sum goes on in an integer addition that is not a stored bias")
    if node.op == "ConvInteger" and stored.size > 1:
        # Channels come before the spatial axes, over which the bias is broadcast.
        behind = len(node.input(1).shape or ()) - 2
        if not 0 < behind < stored.ndim:
            raise NotUnderstood("its bias differs from place to place")
        stored = np.moveaxis(stored, -behind - 1, -1)
    return channel_vector(stored)


def _dynamic_lstm(node: Node) -> Iterator[Layer]:
    for part, positions in (("input", (1, 8, 9)), ("state", (2, 10, 11))):
        weight = _factor(node, positions)
        shape, zero = weight.shape, weight.operand.zero_point
        if weight.codes is None or not shape or len(shape) != 3:
            raise NotUnderstood("its weights are not three stored axes")
        if zero is not None and len(zero) == shape[0]:  # one for each direction
            zero = zero.repeat(weight.codes.shape[2])
        weight = weight._replace(operand=replace(weight.operand, scale=None, zero_point=zero))
        yield replace(
            multiplication(node, _factor(node, None), weight), form="recurrent", part=part
        )


def _pool(node: Node) -> Iterator[Layer]:
    if node.op.startswith("QLinear"):
        source, output = _factor(node, (0, 1, 2)).operand, _output(node, (3, 4))
    elif (result := qdq.quantized_result(node)) and (factor := qdq.dequantized(node.input(0))):
        source, output = factor.operand, result
    else:
        return
    shape, window = node.input(0).shape, None
    axes: tuple[int, ...] = (channel_axis_of(node),)
    if "Global" in node.op:
        terms = count_terms(spatial(node, shape))
        axes = tuple(axis or 0 for axis in spatial(node, tuple(range(len(shape or ())))) or ())
    elif node.op == "QLinearReduceMean":
        axes = node.integers("axes") or tuple(range(len(shape or ())))
        if shape and not all(-len(shape) <= axis < len(shape) for axis in axes):
            raise ModelError(f"its axes are not among the {len(shape)} of its input")
        terms = count_terms(shape and tuple(shape[axis] for axis in axes))
    else:
        terms = count_terms(node.integers("kernel_shape") or None)
        window = window_of(node, node.integers("kernel_shape"))
    yield Layer(
        node.site, "pool", terms, source, output=output, window=window, divisor=terms, axes=axes
    )


_READERS: dict[str, Callable[[Node], Iterator[Layer]]] = {
    **dict.fromkeys(_SIGNATURES, _product),
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul"), qdq.product),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "QLinearAveragePool"), _pool),
    **dict.fromkeys(("QLinearGlobalAveragePool", "QLinearReduceMean"), _pool),
    "DynamicQuantizeLSTM": _dynamic_lstm,
}
