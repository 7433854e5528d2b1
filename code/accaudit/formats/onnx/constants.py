"""Values that an ONNX graph computes from stored tensors alone, as a runtime folds them."""

import math

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.files import MOST_AXES
from accaudit.formats.onnx.shapes import integers_of, reshaped
from accaudit.graph import CODES, Array, Node, Value, array_type

_FOLDED = ("Identity", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Cast", "QuantizeLinear")


def trace(value: Value, through: tuple[str, ...] | frozenset[str]) -> tuple[Value, list[Node]]:
    """Follow first inputs back through these operators: the origin, and the steps from it."""
    steps = []
    while (node := value.producer) and node.op in through and value is node.output:
        steps.append(node)
        value = node.input(0)
    return value, steps[::-1]


def constant(value: Value, quantized: bool = True) -> Array | None:
    """The value's contents, or None if they are known only at run time."""
    origin, steps = trace(value, _FOLDED if quantized else _FOLDED[:-1])
    array = origin.stored()
    for node in steps:
        if array is None:
            break
        array = apply(node, array)
    return array


def apply(node: Node, array: Array) -> Array | None:
    if node.op == "Transpose":
        return array.transpose(permutation(node, array.ndim))
    if node.op == "QuantizeLinear":
        return _quantize(node, array)
    if node.op == "Cast":
        target = node.output.type
        if not hasattr(np, target) or target == "bool":
            return None
        with np.errstate(all="ignore"):
            return array.astype(target, copy=False)
    if node.op == "Identity":
        return array
    if node.op not in ("Reshape", "Squeeze", "Unsqueeze"):
        return None
    axes = node.integers("axes") or integers_of(node.optional(1))
    if not axes:
        return array.squeeze() if node.op == "Squeeze" and not node.optional(1) else None
    try:
        if node.op == "Reshape":
            return array.reshape([size or 0 for size in reshaped(node, array.shape) or ()])
        return array.squeeze(axes) if node.op == "Squeeze" else np.expand_dims(array, axes)
    except (ValueError, OverflowError) as cause:
        raise ModelError(f"{node.op} '{node.site.name}' does not fit its input: {cause}") from None


def permutation(node: Node, rank: int) -> tuple[int, ...]:
    order = node.integers("perm") or tuple(range(rank))[::-1]
    if rank > MOST_AXES or sorted(order) != list(range(rank)):
        raise ModelError(f"Transpose '{node.site.name}' does not permute {rank} axes")
    return order


def _quantize(node: Node, array: Array) -> Array | None:
    """Quantization-aware training leaves float weights behind a QuantizeLinear."""
    if node.option("block_size", 0):
        raise NotUnderstood("its weights are quantized in blocks")
    type_, given = node.output.type, node.optional(2)
    scale = constant(node.input(1), quantized=False)
    zero = constant(given, quantized=False) if given else np.zeros(1)
    if scale is None or zero is None or type_ not in CODES or CODES[type_].hi >= 2**32:
        return None
    axis, size = node.option("axis", 1), max(scale.size, zero.size)
    shape = [1] * array.ndim
    if size > 1:
        if not -array.ndim <= axis < array.ndim or array.shape[axis] != size:
            raise ModelError(f"QuantizeLinear '{node.site.name}' has {size} scales for its axis")
        shape[axis] = size
    scale, zero = (np.resize(part, math.prod(shape)).reshape(shape) for part in (scale, zero))
    with np.errstate(all="ignore"):
        codes = np.nan_to_num(np.rint(array / scale).astype(np.float64) + zero)
    return np.asarray(np.clip(codes, *CODES[type_]).astype(array_type(type_)))
