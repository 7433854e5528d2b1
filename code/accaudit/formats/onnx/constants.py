"""What a node makes of constant inputs, as a runtime folds it when it loads the model."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from accaudit.formats.onnx import schema
from accaudit.formats.onnx.shapes import known, pads_of, reduced_axes, shape_of, slices_of
from accaudit.graph import CODES, Array, Node, array_type


def clip_limits(node: Node, least: Any, most: Any) -> tuple[Any, Any]:
    """The limits of a Relu or a Clip, with these where it has none that is stored."""
    ends = [
        node.options.get("min", 0 if node.op == "Relu" else least),
        node.options.get("max", most),
    ]
    for end in (0, 1):
        if (
            (given := node.optional(end + 1))
            and given.entries is not None
            and given.entries.size == 1
        ):
            ends[end] = given.entries.item()
    return ends[0], ends[1]


def _along_axis(node: Node, values: Array, part: Array | None) -> Array | int:
    """A scale or a zero point, shaped to broadcast against the values."""
    if part is None or part.size == 1:
        return 0 if part is None else part.reshape(())
    axis = range(values.ndim)[node.option("axis", 1)]
    if block := node.option("block_size", 0):
        return part.take(np.arange(values.shape[axis]) // block, axis)
    return part.reshape(values.shape[axis], *[1] * (values.ndim - axis - 1))


def _quantize(node: Node, values: Array, scale: Array, zero: Array | None = None) -> Array:
    codes = np.rint(values / _along_axis(node, values, scale)).astype(np.float32, copy=False)
    codes = np.nan_to_num(codes + _along_axis(node, values, zero), nan=-np.inf)
    return np.asarray(codes.clip(*CODES[node.output.type]), array_type(node.output.type))


def _dequantize(node: Node, codes: Array, scale: Array, zero: Array | None = None) -> Array:
    centred = np.subtract(codes, _along_axis(node, codes, zero), dtype=np.float32)
    return np.asarray(centred * _along_axis(node, codes, scale), node.output.type)


def _cast(node: Node, values: Array, *_: Array) -> Array:
    partly_known = node.input(0).type == "int64" and values.dtype.kind == "f"
    return (
        values
        if partly_known and node.output.type == "int64"
        else values.astype(node.output.type, copy=False)
    )


def _divide(node: Node, dividend: Array, divisor: Array) -> Any:
    if node.output.is_float:
        return dividend / divisor
    return (dividend - np.fmod(dividend, divisor)) // divisor  # towards zero


def _dropout(
    _: Node, values: Array, __: Array | None = None, training: Array | None = None
) -> Array:
    if training:
        raise LookupError
    return values


def _clip(node: Node, values: Array, *_: Array) -> Array:
    least, most = clip_limits(node, values.min(), values.max())
    return np.asarray(np.minimum(np.maximum(values, least), most), values.dtype)


def _slice(node: Node, values: Array, *_: Array) -> Array:
    cuts = slices_of(node, values.ndim)
    return values[tuple(cuts.get(axis) or slice(None) for axis in range(values.ndim))]


def _pad(
    node: Node, values: Array, _: Array | None = None, fill: Array | None = None, *__: Array
) -> Array:
    if node.option("mode", "constant") != "constant":
        raise LookupError
    constant = node.option("value", 0.0) if fill is None else fill.item()
    return np.pad(values, pads_of(node, values.ndim), constant_values=constant)


def _shape(node: Node) -> Array:
    """An open size is NaN, which arithmetic on the sizes carries along."""
    sizes = np.array(shape_of(node.input(0)), float)
    return (
        sizes.prod()
        if node.op == "Size"
        else sizes[node.option("start", 0) : node.option("end", len(sizes))]
    )


def _filled(node: Node, _: Array) -> Array:
    fill = node.options["value"].stored() if "value" in node.options else np.float32(0)
    return np.broadcast_to(fill.reshape(()), _result_shape(node))


def _result_shape(node: Node) -> tuple[int, ...]:
    return known(shape_of(node.output))


def _pointwise(function: Callable[..., Any], _: Node, *values: Array) -> Any:
    return function(*values)


def _variadic(function: np.ufunc, _: Node, *values: Array) -> Any:
    return reduce(function, values)


def _extreme(function: np.ufunc, node: Node, values: Array, *_: Array) -> Any:
    return function.reduce(values, tuple(reduced_axes(node))).reshape(_result_shape(node))


_POINTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs, "Add": np.add, "Ceil": np.ceil, "Equal": np.equal, "Floor": np.floor,
    "Greater": np.greater, "Less": np.less, "Mul": np.multiply, "Neg": np.negative,
    "Not": np.logical_not, "Reciprocal": np.reciprocal, "Round": np.rint, "Sign": np.sign,
    "Sqrt": np.sqrt, "Sub": np.subtract, "Where": np.where,
}  # fmt: skip
#: Each takes the node and its inputs' arrays. It raises an error where it cannot fold.
FOLDS: dict[str, Callable[..., Any]] = {
    **{op: partial(_pointwise, function) for op, function in _POINTWISE.items()},
    **dict.fromkeys(schema.RESHAPES, lambda node, values, *_: values.reshape(_result_shape(node))),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
    **dict.fromkeys(("Clip", "Relu"), _clip),
    **dict.fromkeys(("Shape", "Size"), _shape),
    "Concat": lambda node, *parts: np.concatenate(parts, node.option("axis", 0)),
    "ConstantOfShape": _filled,
    "DequantizeLinear": _dequantize,
    "Div": _divide,
    "Dropout": _dropout,
    "Expand": lambda node, values, _: np.broadcast_to(values, _result_shape(node)),
    "Gather": lambda node, values, places: values.take(places, node.option("axis", 0)),
    "Max": partial(_variadic, np.maximum),
    "Min": partial(_variadic, np.minimum),
    "Pad": _pad,
    "QuantizeLinear": _quantize,
    "ReduceMax": partial(_extreme, np.maximum),
    "ReduceMin": partial(_extreme, np.minimum),
    "Slice": _slice,
    "Sum": partial(_variadic, np.add),
    "Tile": lambda _, values, repeats: np.tile(values, repeats),
    "Transpose": lambda node, values: values.transpose(node.integers("perm") or None),
}
#: These give the right entries from a list of sizes of which some are open.
ON_SIZES = schema.RESHAPES | {"Add", "Cast", "Concat", "Div", "Gather", "Mul", "Slice", "Sub"}
