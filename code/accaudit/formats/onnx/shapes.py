"""Enough shape inference to know how long a pooling sum is. What it cannot tell stays None."""

import math
from dataclasses import replace
from itertools import zip_longest

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.files import MOST_AXES
from accaudit.formats.onnx.schema import ELEMENTWISE
from accaudit.graph import Node, Padding, Shape, Value, Window

FILTER_INPUT = {"Conv": 1, "FusedConv": 1, "ConvInteger": 1, "QLinearConv": 3}
_POOLS = ("MaxPool", "NhwcMaxPool", "AveragePool", "QLinearAveragePool")
_GLOBAL_POOLS = ("GlobalAveragePool", "GlobalMaxPool", "QLinearGlobalAveragePool")
_SECOND_OPERAND = {"Add": 1, "Sub": 1, "Mul": 1, "Div": 1, "QLinearAdd": 3, "QLinearMul": 3}


def infer_shapes(nodes: list[Node]) -> None:
    for node in nodes:
        shapes = [value.shape for value in node.outputs]
        if all(shape is not None and None not in shape[1:] for shape in shapes):
            continue
        try:
            results = _split(node) if node.op == "Split" else [_result(node)]
        except (ModelError, NotUnderstood, LookupError):
            continue  # the node is malformed or unusual, so its result stays unknown
        for value, found in zip(node.outputs, results, strict=False):
            if found is None or any(size is not None and size < 1 for size in found):
                continue
            declared = value.shape if value.shape and len(value.shape) == len(found) else found
            value.shape = tuple(a or b for a, b in zip(declared, found, strict=True))


def _channels_last(node: Node) -> bool:
    return bool(node.option("channels_last", 0)) or node.op.startswith("Nhwc")


def channel_axis_of(node: Node) -> int:
    return -1 if _channels_last(node) else 1


def spatial(node: Node, shape: Shape | None) -> Shape | None:
    if shape is None or len(shape) < 3:
        return None
    return shape[1:-1] if _channels_last(node) else shape[2:]


def window_of(node: Node, kernel: tuple[int, ...]) -> Window:
    rank, mode = len(kernel), node.option("auto_pad", "")
    pads = node.integers("pads") or (0, 0) * rank
    if rank == 0 or len(pads) != 2 * rank:
        raise ModelError(f"it has {len(pads)} pads for {rank} spatial axes")
    padding: Padding
    if mode.startswith("SAME"):
        padding = "same_lower" if mode == "SAME_LOWER" else "same_upper"
    else:
        padding = tuple(zip(pads[:rank], pads[rank:], strict=True))
    window = Window(
        kernel,
        node.integers("strides") or (1,) * rank,
        node.integers("dilations") or (1,) * rank,
        padding,
        spatial(node, node.input(0).shape) or (None,) * rank,
        node.option("group", 1),
        node.op == "ConvTranspose",
        node.integers("output_shape")[-rank:],
        node.integers("output_padding"),
    )
    if node.option("ceil_mode", 0) and not isinstance(padding, str):
        # Rounding up is padding by one step less than a stride; it never undercounts.
        pairs = zip(padding, window.strides, strict=True)
        return replace(window, padding=tuple((a, b + step - 1) for (a, b), step in pairs))
    return window


def integers_of(value: Value | None) -> tuple[int, ...]:
    """A stored list of sizes or axes, or nothing."""
    stored = value.stored() if value and value.type == "int64" else None
    if stored is None or stored.dtype.kind != "i" or stored.size > 2 * MOST_AXES:
        return ()
    return tuple(stored.reshape(-1).tolist())


def _result(node: Node) -> Shape | None:
    op = node.op
    if op in ("Concat", "QLinearConcat"):
        return _concat(node, node.inputs if op == "Concat" else node.inputs[2::3])
    if op == "Reshape":
        return reshaped(node, node.input(0).shape)
    if op == "Resize" and (sizes := integers_of(node.optional(3))) and not node.integers("axes"):
        return None if node.option("keep_aspect_ratio_policy", "").startswith("not_") else sizes
    shape = node.inputs[0].shape if node.inputs and node.inputs[0] else None
    if shape is None or op in ELEMENTWISE:
        return shape
    if op in _SECOND_OPERAND:
        return _broadcast(shape, node.input(_SECOND_OPERAND[op]).shape)
    if op == "Transpose":
        return tuple(shape[axis] for axis in node.integers("perm")) or shape[::-1]
    if op == "Pad" and node.optional(3) is None:
        pads = node.integers("pads") or integers_of(node.optional(1))
        return tuple(
            size and size + pads[axis] + pads[axis + len(shape)] for axis, size in enumerate(shape)
        )
    if op in FILTER_INPUT or op in _POOLS or op in _GLOBAL_POOLS:
        return _windowed(node, shape)
    return None


def _windowed(node: Node, shape: Shape) -> Shape | None:
    last = _channels_last(node)
    channels, sizes = shape[-1 if last else 1], [1] * (len(shape) - 2)
    result: Shape = tuple(sizes)
    if node.op not in _GLOBAL_POOLS:
        kernel = node.integers("kernel_shape")
        if node.op in FILTER_INPUT:
            filters = node.input(FILTER_INPUT[node.op]).shape or (None,)
            channels, kernel = filters[0], kernel or tuple(size or 0 for size in filters[2:])
        window = window_of(node, kernel)
        result = tuple(n and window.output_size(i, n) for i, n in enumerate(window.input_size))
    return (shape[0], *result, channels) if last else (shape[0], channels, *result)


def _broadcast(first: Shape, second: Shape | None) -> Shape | None:
    if second is None:
        return None
    pairs = zip_longest(first[::-1], second[::-1], fillvalue=1)
    return tuple(b if a == 1 else a if b == 1 else a or b for a, b in pairs)[::-1]


def _concat(node: Node, parts: list[Value | None]) -> Shape | None:
    shapes = [part.shape for part in parts if part and part.shape]
    if len(shapes) < len(parts):
        return None
    axis, result = node.option("axis", 0), list(shapes[0])
    sizes = [shape[axis] or 0 for shape in shapes]
    result[axis] = sum(sizes) if all(sizes) else None
    return tuple(result)


def _split(node: Node) -> list[Shape | None]:
    shape, axis = list(node.input(0).shape or ()), node.option("axis", 0)
    whole, count = shape[axis], len(node.outputs)
    even = whole // count if whole and whole % count == 0 and not node.optional(1) else None
    results: list[Shape | None] = []
    for size in node.integers("split") or integers_of(node.optional(1)) or [even] * count:
        shape[axis] = size
        results.append(tuple(shape))
    return results


def reshaped(node: Node, shape: Shape | None) -> Shape | None:
    """The result of a Reshape, in which 0 copies a size and -1 takes what is left."""
    wanted, given = integers_of(node.optional(1)), shape or ()
    sizes = [size or (given[i] if i < len(given) else None) for i, size in enumerate(wanted)]
    if -1 in sizes:
        rest = math.prod(size or 0 for size in sizes if size != -1)
        total = math.prod(size or 0 for size in shape or (0,))
        sizes[sizes.index(-1)] = total // rest if rest and total else None
    return tuple(sizes) or None
