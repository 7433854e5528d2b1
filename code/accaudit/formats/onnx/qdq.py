"""Float operators between DequantizeLinear and QuantizeLinear, which runtimes fuse."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.onnx.constants import apply, constant, permutation, trace
from accaudit.formats.onnx.operands import channel_vector, factor_of, multiplication, operand_of
from accaudit.formats.onnx.schema import MOVERS
from accaudit.graph import CODES, Array, Factor, Layer, Node, Operand, Value
from accmath import INT32, Interval

_FUSED_AFTER = MOVERS | {"Relu", "Clip"}


def dequantizer(value: Value) -> tuple[Node, list[Node]] | None:
    """The node that a float value was dequantized by, and the moves since."""
    origin, moves = trace(value, MOVERS)
    node = origin.producer
    if node is None or node.op != "DequantizeLinear" or node.input(0).is_float:
        return None
    return node, moves


def dequantized(value: Value) -> Factor | None:
    """The integer codes behind a float value, if there are any."""
    if (found := dequantizer(value)) is None:
        return None
    node, moves = found
    if node.option("block_size", 0):
        raise NotUnderstood("its weights are quantized in blocks")
    factor = factor_of(node.input(0), node.input(1), node.optional(2))
    codes, axis = factor.codes, node.option("axis", 1)
    for move in moves:
        if codes is not None and move.op == "Transpose" and -codes.ndim <= axis < codes.ndim:
            axis = permutation(move, codes.ndim).index(axis % codes.ndim)
        elif factor.varies and move.op != "Identity":
            raise NotUnderstood("an operand with several scales is reshaped before use")
        codes = None if codes is None else apply(move, codes)
    # After a move, only the float value has the layout that the operator sees.
    return Factor(replace(factor.operand, value=value) if moves else factor.operand, codes, axis)


def quantizer(node: Node) -> tuple[Node, list[Node]] | None:
    """The node that quantizes a result, and the moves and clamps before it."""
    value, between = node.output, []
    while len(value.readers) == 1 and value.readers[0].op in _FUSED_AFTER:
        between.append(value.readers[0])
        value = value.readers[0].output
    if not value.readers or any(user.op != "QuantizeLinear" for user in value.readers):
        return None
    return (value.readers[0], between) if value.readers[0].output.type in CODES else None


def quantized_result(node: Node) -> Operand | None:
    """The codes that the node's result is quantized to."""
    if (found := quantizer(node)) is None:
        return None
    user, between = found
    output = operand_of(user.output, user.input(1), user.optional(2))
    return reduce(_clamped, (step for step in between if step.op not in MOVERS), output)


def _clamped(output: Operand, clamp: Node) -> Operand:
    """The codes that are left after a Relu or a Clip. Limits that are not stored leave all."""
    limits = [
        clamp.option("min", 0.0 if clamp.op == "Relu" else -np.inf),
        clamp.option("max", np.inf),
    ]
    for end in (0, 1):
        given = clamp.optional(end + 1)
        if given and (stored := constant(given)) is not None and stored.size == 1:
            limits[end] = stored.item()
    if output.scale is None or output.zero_point is None or len(output.scale) > 1:
        return output
    with np.errstate(all="ignore"):
        ends = np.rint(np.array(limits) / output.scale[0]) + output.zero_points.lo
    if not ends[0] <= ends[1]:
        return output
    codes = Interval(
        *(int(min(max(end, output.codes.lo), output.codes.hi)) for end in ends.tolist())
    )
    return output if codes == output.codes else replace(output, narrowed=codes)


def product(node: Node) -> Iterator[Layer]:
    if not node.input(0).is_float:
        raise NotUnderstood("it may multiply integers that have no quantization")
    left, right = dequantizer(node.input(0)), dequantizer(node.input(1))
    is_conv = node.op.startswith("Conv")
    if left is None:
        if right is not None and not is_conv and constant(right[0].input(0)) is not None:
            raise NotUnderstood("only its weights are quantized; a runtime may quantize the rest")
        return
    result = quantized_result(node)
    source, weight = dequantized(node.input(0)), dequantized(node.input(1))
    if source is None or weight is None:
        if result is not None and node.op != "MatMul":
            raise NotUnderstood("its weights are float; a runtime may quantize them as it loads")
        return
    layer = multiplication(node, source, weight, output=result)
    bias = _bias(node, layer)
    if bias is not None and layer.swapped:
        raise NotUnderstood("its bias follows the columns of a matrix that is computed at run time")
    yield replace(layer, bias=bias, gain=node.option("alpha", 1.0))


def _bias(node: Node, layer: Layer) -> Array | None:
    """The bias in units of the sum, if it joins the sum."""
    value, weight_scale, input_scale = node.optional(2), layer.weight.scale, layer.input.scale
    if value is None or node.option("beta", 1.0) == 0:
        return None
    factor = dequantized(value)
    if factor is None and layer.output is None:
        return None
    stored = constant(value) if factor is None else factor.codes
    if stored is None or weight_scale is None or input_scale is None:
        raise NotUnderstood("its bias or its scales are computed at run time")
    stored = channel_vector(stored)
    scale, zero = np.ones(1), np.zeros(1)
    if factor is not None:
        if factor.operand.scale is None or factor.operand.zero_point is None:
            raise NotUnderstood("its bias has a scale that is computed at run time")
        scale, zero = factor.operand.scale, factor.operand.zero_point
    if len({len(part) for part in (stored, scale, zero, weight_scale, input_scale)} - {1}) > 1:
        raise ModelError("its bias and its scales differ in length")
    with np.errstate(all="ignore"):
        unit = node.option("alpha", 1.0) * input_scale.astype(np.float64) * weight_scale
        ratio = node.option("beta", 1.0) * scale / unit
        # Quantizers round the bias scale to float32, or let it underflow.
        same = np.isclose(ratio, 1, rtol=1e-2) | (np.abs(unit) < np.finfo(np.float32).tiny)
        if stored.dtype == np.int32 and same.all() and not zero.any():
            return stored
        codes = np.nan_to_num(np.rint((stored.astype(np.float64) - zero) * ratio))
    return np.asarray(np.clip(codes, *INT32), np.int32)
