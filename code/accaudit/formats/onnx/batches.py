"""Whether a node keeps the entries of the first axis apart, as it would the samples of a batch."""

import math

from accaudit.formats.onnx import schema, shapes
from accaudit.graph import Node, Value

_BY_SAMPLE = {*schema.POINTWISE, *schema.CONVOLUTIONS, *schema.POOLS, *schema.GLOBAL_POOLS}
_BY_SAMPLE |= {"DepthToSpace", "Expand", "Resize", "SpaceToDepth"}
_ALONG_AN_AXIS = {*schema.NORMALIZATIONS, "Concat", "Flatten", "QLinearConcat", "Split"}


def keeps_samples_apart(node: Node, value: Value) -> bool:
    """``value`` is the input that holds them."""
    try:
        return _keeps(node, value, len(shapes.shape_of(value)), shapes.shape_of(node.output))
    except LookupError, ValueError:
        return False


def _keeps(node: Node, value: Value, rank: int, result: tuple[int | None, ...]) -> bool:
    op, first = node.op, node.optional(0) is value
    if result[0] is not None:
        return False
    if op in schema.BROADCASTS:
        return rank == len(result)
    if op in _ALONG_AN_AXIS:
        return node.option("axis", 0 if op == "Split" else 1) % rank != 0
    if op == "Gather":  # which also looks up an embedding for each index
        return (node.option("axis", 0) % len(shapes.shape_of(node.input(0))) != 0) == first
    if op in schema.MATRIX_PRODUCTS:
        return op != "DynamicQuantizeMatMul" and (
            rank == len(result) > 2
            or (first and rank == len(result) and not node.option("transA", 0))
        )
    if op in schema.REDUCTIONS:
        return 0 not in shapes.reduced_axes(node)
    if op in ("Squeeze", "Unsqueeze"):
        return 0 not in shapes.axes_of(node, 1, max(rank, len(result)))
    if op == "Reshape":
        before, after = (math.prod(shapes.known(s[1:])) for s in (shapes.shape_of(value), result))
        return before == after
    if op == "Transpose":
        return node.integers("perm")[0] == 0
    if op == "Slice":
        return 0 not in shapes.slices_of(node, rank)
    if op == "Pad":
        return shapes.pads_of(node, rank)[0] == (0, 0)
    return op in _BY_SAMPLE and first
