"""The forms in which a dequantized value can reach one of ONNX Runtime's integer kernels.

Each test here answers "no" only for what is sure to stay as the file has it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from accaudit.errors import NotUnderstood
from accaudit.formats.onnx import qdq, schema
from accaudit.formats.onnx.routes import Route, passed_input, route_to, routes_from
from accaudit.graph import CODES, Factor, Node, Operand, Origin, Value

# It quantizes the values again on the far side of these, with a pair of their own.
PROPAGATED = ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
# It neither removes these nor quantizes across them.
_KEPT = schema.MOVES - {*PROPAGATED, "Expand", "Identity"} | {"Concat", "Max", "Mean", "Min", "Sum"}
_PAIR = ("QuantizeLinear", "DequantizeLinear")


def is_open(route: Route, product: Node, pads: bool = False) -> bool:
    """Whether quantization may cross the route. ``pads`` says that it ends at a Conv's input."""
    if route.end and _graph_of(route.end) is not _graph_of(product):
        return False
    for node in route.between[::-1]:
        pads |= node.op == "MaxPool"  # a Pad merges into the next window
        if not pads if node.op == "Pad" else _stays(node):
            return False
    return True


def _graph_of(node: Node) -> Node | None:
    """The node whose body this one stays in. It removes an If whose condition is constant."""
    holder = node.holder
    while holder and holder.op == "If" and holder.input(0).origin == Origin.FILE:
        holder = holder.holder
    return holder


def _stays(node: Node) -> bool:
    source, result = passed_input(node), node.output
    if node.op in ("Cast", "CastLike") and source:
        return source.type != result.type
    if node.op in ("Add", "Div", "Mul", "Sub"):  # only a single number is seen to be neutral
        sizes = [
            size
            for value in node.inputs
            if value and value is not source
            for size in value.shape or ()
        ]
        return any(size and size > 1 for size in sizes)
    if node.op == "Expand" and source and source.shape and result.shape:
        return None not in source.shape + result.shape and source.shape != result.shape
    return node.op in _KEPT


def factors(
    node: Node, number: int, makes_unsigned: bool, reshaped: bool = False
) -> Iterator[Factor]:
    """Each way in which the codes behind one of a product's inputs can reach its kernel."""
    route = qdq.dequantizer(value := node.input(number))
    if not (route and route.end and is_open(route, node, node.op == "Conv" and number == 0)):
        return
    codes = route.end.input(0)
    if codes.type not in ("int8", "uint8") or not (factor := qdq.dequantized(value)):
        return
    moved = reshaped or any(step.op in PROPAGATED for step in route.between)
    if factor.codes is None:
        for operand in (factor.operand, *_merged(route.end, factor.operand)):
            for type_ in kernel_types(codes, moved) if makes_unsigned else [codes.type]:
                yield factor._replace(operand=replace(operand, converted=type_))
        return
    if not makes_unsigned:
        yield factor
        return
    # Stored codes keep their type, unless they are quantized again and that is not folded. Across
    # a Reshape it never is: releases either quantize there anew, or leave the product in float.
    maker, zero, ops = (
        route_to(codes).end,
        factor.operand.zero_point,
        {step.op for step in route.between},
    )
    unfolded = (
        maker and maker.op == "QuantizeLinear" and maker.input(0).origin == Origin.DEQUANTIZED
    )
    converts = (
        codes.type == "int8"
        and zero is not None
        and bool(unfolded or ops & {*PROPAGATED} - {"Transpose"})
    )
    if not (converts and "Reshape" in ops and "Transpose" not in ops and not factor.varies):
        yield factor
    if converts and zero is not None:
        unsigned = replace(factor.operand, type="uint8", zero_point=zero.astype(int) + 128)
        yield Factor(unsigned, factor.codes.view(np.uint8) ^ 128, factor.axis)


def kernel_types(codes: Value, moved: bool) -> list[str]:
    """It turns int8 into uint8 between a QuantizeLinear and a DequantizeLinear of its own."""
    if codes.type != "int8":
        return [codes.type]
    upstream = route_to(codes)
    moved |= any(node.op in PROPAGATED for node in upstream.between)
    may = moved or (
        upstream.end is not None and upstream.end.op == "QuantizeLinear" and not _is_shared(codes)
    )
    return ["uint8"] * may + ["int8"] * (not may or not _is_private_pair(codes))


def _is_shared(codes: Value) -> bool:
    """Whether the codes are sure to keep two readers, or one that does not dequantize them."""
    if codes.is_output:
        return True
    readers = set()
    for route in routes_from(codes, ("DequantizeLinear",)):
        # Around a move it makes new pairs, and two readers that compute the same become one.
        moved = any(node.op in PROPAGATED for node in route.between)
        if not moved and (
            route.end is None or (route.end.output.is_used and route.end.op not in _PAIR)
        ):
            readers.add(route.end.output.number if route.end else None)
    return len(readers) > 1


def _is_private_pair(codes: Value) -> bool:
    """Whether one reader alone is sure to get these codes, from a pair that agrees on them."""
    maker, (*readers,) = codes.producer, codes.readers
    if maker is None or codes.is_output or [node.op for node in (maker, *readers)] != [*_PAIR]:
        return False
    zeros = [value.entries if (value := node.optional(2)) else None for node in (maker, *readers)]
    if zeros[0] is None or zeros[0].size != 1 or not np.array_equal(zeros[0], np.asarray(zeros[1])):
        return False
    value = readers[0].output
    while len(value.readers) == 1 and not value.is_output and passed_input(value.readers[0]):
        value = value.readers[0].output
    if codes.has_twin or value.is_output or len(value.readers) != 1 or codes.origin != Origin.RUN:
        return False
    # It merges a pair with the one before it, if nothing stands between them.
    earlier = qdq.dequantizer(maker.input(0))
    return not (earlier and earlier.end and earlier.end.input(0).has_twin)


def _merged(dequantizer: Node, operand: Operand) -> Iterator[Operand]:
    """It merges two pairs in a row into one, which covers the range that they have in common."""
    ranges, node = [], dequantizer
    while (maker := route_to(node.input(0)).end) and maker.op == "QuantizeLinear":
        scale, zero = (value.entries if (value := node.optional(n)) else None for n in (1, 2))
        if scale is None or zero is None or scale.size != 1 or node.input(0).type != operand.type:
            break
        ranges.append(
            tuple((np.array(CODES[operand.type], np.float32) - zero.item()) * scale.item())
        )
        earlier = qdq.dequantizer(maker.input(0))
        if (
            earlier is None
            or earlier.end is None
            or not is_open(earlier, maker)
            or len(ranges) > 64
        ):
            break
        node = earlier.end
    if len(distinct := set(ranges)) > 2:
        raise NotUnderstood("its input is quantized in three ways in a row, which a runtime merges")
    if len(distinct) == 2:
        (lo, hi), (floors, ceilings) = CODES[operand.type], zip(*distinct, strict=True)
        if not (step := (min(ceilings) - max(floors)) / np.float32(hi - lo)) > 0:
            raise NotUnderstood("its input is quantized twice, to ranges that do not overlap")
        offset = float(np.float32(lo) - max(floors) / step)
        rounded = int(np.copysign(np.floor(abs(offset) + 0.5), offset))
        yield replace(
            operand, scale=np.array([step]), zero_point=np.array([rounded]), narrowed=None
        )
