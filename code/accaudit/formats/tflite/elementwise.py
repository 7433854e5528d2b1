"""TFLite's quantized operators that work on one element at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from accaudit.errors import NotUnderstood
from accaudit.formats.tflite.operands import operand_of
from accaudit.formats.tflite.ranges import given_codes
from accaudit.graph import CODES, Layer, Node, Operand, Value
from accaudit.graph.elementwise import (
    FLOAT32_SLACK,
    added,
    aligned,
    centred,
    elementwise,
    multiplied,
    needs_rescale,
    scale_of,
)
from accmath import Interval

_NOTHING = Interval(0, 0)
_BYTES, _SIGNED = ("int8", "uint8"), ("int8", "int16")
_ALL = (*_BYTES, "int16")
COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")
# The types that QUANTIZE turns each integer type into.
_REQUANTIZED = {
    "int8": (*_ALL, "int32"),
    "uint8": _ALL,
    "int16": (*_SIGNED, "int32"),
    "int32": _SIGNED,
}


def layers(node: Node) -> Iterator[Layer]:
    reader, types = READERS[node.op]
    given, made = node.input(0).type, node.output.type
    results = _REQUANTIZED.get(given, ()) if node.op == "QUANTIZE" else (given, "bool")
    if given not in types or made not in results or any(v and v.type != given for v in node.inputs):
        raise NotUnderstood(f"its kernel from {given} to {made} is not modelled")
    yield from reader(node)


def copies(node: Node) -> Iterator[Layer]:
    """A layer for each input whose codes would need a rescale to stand in the output."""
    scaled = [value for value in (*node.inputs, *node.outputs) if value and has_scale(value)]
    for output in (value for value in scaled if value.producer is node):
        for source in (v for v in scaled if v.producer is not node and v.type == output.type):
            parts = zip(source.quantization or (), output.quantization or (), strict=True)
            if all(np.array_equal(a, b) for a, b in list(parts)[:2]):  # type: ignore[arg-type]
                continue
            before, after = _source(source), operand_of(output)
            layer = elementwise(node, before, after, centred(before), scale_of(before))
            # CONCATENATION rescales uint8, and refuses int8 whose scales differ at all.
            if node.op == "CONCATENATION" and output.type == "uint8":
                yield layer
            elif needs_rescale(before, after) or (node.op, output.type) == (
                "CONCATENATION",
                "int8",
            ):
                yield replace(layer, form="copy")


def has_scale(value: Value) -> bool:
    return value.type in CODES and bool(value.quantization and value.quantization.scale.any())


def _source(value: Value) -> Operand:
    return replace(operand_of(value), narrowed=given_codes(value))


def _operands(node: Node) -> tuple[Operand, Operand, Operand]:
    return _source(node.input(0)), _source(node.input(1)), operand_of(node.output)


def _unary(node: Node, reach: Callable[[Interval], Interval], gain: float = 1.0) -> Layer:
    source = _source(node.input(0))
    unit = scale_of(source) * gain
    return elementwise(node, source, operand_of(node.output), reach(centred(source)), unit)


def _add(node: Node) -> Iterator[Layer]:
    yield added(node, *_operands(node), sign=-1 if node.op == "SUB" else 1)


def _mul(node: Node) -> Iterator[Layer]:
    yield multiplied(node, *_operands(node))


def _squared_difference(node: Node) -> Iterator[Layer]:
    left, right, output = _operands(node)
    difference, unit = aligned(left, right, -1, 7 if left.bits == 8 else 0)
    reach = Interval(0, difference.magnitude**2)
    yield elementwise(node, left, output, reach, unit**2 * FLOAT32_SLACK)


def _rescale(node: Node) -> Iterator[Layer]:
    """Every code is rescaled, and the activation clamps afterwards."""
    yield _unary(node, lambda codes: codes)


def _abs(node: Node) -> Iterator[Layer]:
    yield _unary(node, lambda codes: Interval(0, codes.magnitude))


def _positive(codes: Interval) -> Interval:
    return Interval(0, max(codes.hi, 0))


def _leaky_relu(node: Node) -> Iterator[Layer]:
    if not math.isfinite(slope := node.option("alpha", 0.0)):
        raise NotUnderstood("its slope is not finite")
    yield _unary(node, _positive)
    yield _unary(node, lambda codes: Interval(min(codes.lo, 0), 0), slope * FLOAT32_SLACK)


def _prelu(node: Node) -> Iterator[Layer]:
    source, slope, output = _operands(node)
    yield _unary(node, _positive)
    if source.codes.lo < (zero := source.zero_points.lo):
        negative = replace(source, narrowed=Interval(source.codes.lo, zero))
        yield multiplied(node, negative, slope, output)


def _hard_swish(node: Node) -> Iterator[Layer]:
    """The input gains 7 bits, and the result lies between it and zero."""
    yield _unary(node, lambda codes: Interval(min(codes.lo, 0) << 7, max(codes.hi, 0) << 7), 2**-7)


def _rsqrt(node: Node) -> Iterator[Layer]:
    """It first finds 2^20 / sqrt(q - z)."""
    gain = 2**-20 * scale_of(operand_of(node.input(0))) ** -1.5 * FLOAT32_SLACK
    yield _unary(node, lambda _: Interval(0, 2**20), gain)


def _sqrt(node: Node) -> Iterator[Layer]:
    gain = scale_of(operand_of(node.input(0))) ** -0.5
    yield _unary(node, lambda codes: Interval(0, math.isqrt(max(codes.hi, 0)) + 1), gain)


def _table(node: Node) -> Iterator[Layer]:
    """The result is looked up, or is a fraction, so only the quantization can be at fault."""
    yield _unary(node, lambda _: _NOTHING)


def _comparison(node: Node) -> Iterator[Layer]:
    """Each side gains 8 bits, and is multiplied by its own scale."""
    for source in map(_source, (node.input(0), node.input(1))):
        reach = Interval(*(end << 8 for end in centred(source)))
        yield elementwise(node, source, None, reach, scale_of(source))


# Each operator's reader, and the types that it covers.
READERS: dict[str, tuple[Callable[[Node], Iterator[Layer]], tuple[str, ...]]] = {
    **dict.fromkeys(("ADD", "SUB"), (_add, _ALL)),
    "MUL": (_mul, _ALL),
    "SQUARED_DIFFERENCE": (_squared_difference, _SIGNED),
    "QUANTIZE": (_rescale, tuple(_REQUANTIZED)),
    **dict.fromkeys(("RELU", "RELU6"), (_rescale, _ALL)),
    **dict.fromkeys(("RELU_N1_TO_1", "RELU_0_TO_1"), (_rescale, _BYTES)),
    "ELU": (_rescale, ("int8",)),
    "ABS": (_abs, _SIGNED),
    "LEAKY_RELU": (_leaky_relu, _ALL),
    "PRELU": (_prelu, _BYTES),
    "HARD_SWISH": (_hard_swish, _BYTES),
    "RSQRT": (_rsqrt, ("int8",)),
    "SQRT": (_sqrt, ("int8",)),
    **dict.fromkeys(("LOGISTIC", "TANH", "GELU"), (_table, _ALL)),
    **dict.fromkeys(("EXP", "LOG"), (_table, _SIGNED)),
    **dict.fromkeys(COMPARISONS, (_comparison, _BYTES)),
}
