"""Integer arithmetic that the graph spells out node by node, in the type that it names."""

from collections.abc import Iterator
from dataclasses import replace

from accaudit.errors import NotUnderstood
from accaudit.formats.onnx import schema
from accaudit.formats.onnx.flow import is_only_an_index
from accaudit.formats.onnx.integer_products import added_bias
from accaudit.formats.onnx.operands import addend_of
from accaudit.formats.onnx.ranges import SUMS, exact_range, range_of, sum_range, summed_sizes
from accaudit.graph import CODES, Layer, Node, Operand, length_of
from accmath import Interval


def layers(node: Node) -> Iterator[Layer]:
    result = node.output
    if result.is_float or result.load or _supplies_bias(node):
        return
    if node.op in schema.ARITHMETIC and not result.follows_codes:
        return  # on sizes and indices
    if result.type == "int64" and not result.is_quantized and _is_unbounded_index(node):
        return
    if node.option("direction", "") == "RIGHT":
        return
    try:
        limits, length = CODES[result.type], length_of(summed_sizes(node))
        reach = sum_range(node, length["terms"]) if node.op in SUMS else exact_range(node).hull()
    except LookupError, ValueError:
        raise NotUnderstood("it may add or multiply integers whose range is not known") from None
    # An open sum that has no room for a second term is as unbounded as a fixed one.
    ends = (end * (1 + length["is_open"]) for end in reach)
    if not result.is_quantized and any(end not in limits for end in ends):
        raise NotUnderstood("it may add or multiply integers that have no quantization")
    nothing = Operand(result, "int8", narrowed=Interval(0, 0))
    layer = Layer(node.site, "arithmetic", input=nothing, axes=(), **length)
    yield replace(layer, addend=addend_of(reach), declared_type=result.type)


def _is_unbounded_index(node: Node) -> bool:
    """As when a transformer counts the ones in a mask, whose values the file does not limit."""
    given = node.input(0)
    return (
        node.op in SUMS
        and given.type == "int64"
        and range_of(given).hull() == CODES["int64"]
        and is_only_an_index(node.output)
    )


def _supplies_bias(node: Node) -> bool:
    products = (value.producer for value in node.inputs if value and value.producer)
    return any(added_bias(product) is not None for product in products)
