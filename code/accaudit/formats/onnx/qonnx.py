"""QONNX's Quant and BipolarQuant, whose float results are integers times a scale.

An operand here holds those integers less their zero point, which is what the hardware multiplies.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from accaudit.errors import NotUnderstood
from accaudit.formats.onnx import operands, qdq, schema
from accaudit.formats.onnx.routes import route_to, routes_from
from accaudit.graph import (
    CODES,
    Array,
    Factor,
    Layer,
    Node,
    Operand,
    Origin,
    Value,
    array_type,
    bits_of,
)
from accmath import Interval, span

_MOST_DEPTH = 8  # operators that are followed back from a product to its quantizers
_TYPES = sorted(CODES, key=lambda type_: (bits_of(type_), CODES[type_].lo < 0))
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "DOWN": np.trunc,
    "UP": lambda x: np.copysign(np.ceil(np.abs(x)), x),
    "HALF_UP": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "HALF_DOWN": lambda x: np.copysign(np.ceil(np.abs(x) - 0.5), x),
}


def layers(node: Node) -> Iterator[Layer]:
    """A product of which an operand may come from a quantizer."""
    if not (node.input(0).follows_quant and node.input(1).follows_quant):
        return  # one real operand makes a float sum
    source, weight = integers(node.input(0)), integers(node.input(1))
    if source is None or weight is None:
        raise NotUnderstood("an operand does not come from a Quant, so its sum has no range")
    bias = _bias(node)
    if source.varies and _is_apart(node, source):
        source = Factor(replace(source.operand, scale=None), source.codes)
    details: dict[str, Any] = {"node": node, "gain": node.option("alpha", 1.0)}
    if bias and "Conv" not in node.op:
        details["swaps"] = False
    layer = operands.multiplication(node, source, weight, **details)
    yield replace(layer, **_in_units(node, layer, bias)) if bias else layer


def integers(value: Value, depth: int = 0) -> Factor | None:
    """The integers behind a float value, in the layout that its reader sees."""
    route = route_to(value)
    if (node := route.end) is None or depth > _MOST_DEPTH:
        return None
    if node.op in schema.QUANTS:
        factor: Factor | None = _quantized(node)
    elif node.op in ("Add", "Concat", "Relu") and value.origin == Origin.RUN:
        factor = _combined(node, [integers(given, depth + 1) for given in node.inputs if given])
    elif node.op in ("Resize", "Upsample") and _only_repeats(node):
        factor = _combined(node, [integers(node.input(0), depth + 1)])
    else:
        return None
    for step in route.between if factor else ():
        if not _keeps_integers(step):
            return None
        factor = factor and qdq.passed(factor, step)
    return factor


def _only_repeats(node: Node) -> bool:
    cropped = "crop" in node.option("coordinate_transformation_mode", "")  # which fills in a value
    return node.option("mode", "nearest") == "nearest" and not cropped


def _keeps_integers(node: Node) -> bool:
    """A route also passes nodes that only may leave the values as they are."""
    if node.op in ("Add", "Div", "Mul", "Sub"):
        return any(value and value.load for value in node.inputs)
    if node.op != "Pad":
        return True
    if (fill := node.optional(2)) is None:
        return not node.option("value", 0.0)
    return fill.entries is not None and not fill.entries.any()


def _quantized(node: Node) -> Factor:
    given, scale = node.input(0), _constant(node, 1, "scale")
    if not np.all((scale > 0) & (scale < math.inf)):
        raise NotUnderstood("the scale of a Quant is not positive and finite")
    operands.vet_constant(given, "weights")
    if (stored := given.stored()) is None:
        # Each step is monotone, so the least and the greatest input give the range.
        least = 0 if given.producer and given.producer.op == "Relu" else -math.inf
        lows, highs = (_centred_codes(node, np.float32(end), scale) for end in (least, math.inf))
    else:
        lows = highs = _centred_codes(node, stored, scale)
    if not np.isfinite([lows.min(), highs.max()]).all():
        raise NotUnderstood("the values of a Quant are not numbers")
    operand = _operand(node.output, Interval(int(lows.min()), int(highs.max())), scale.reshape(-1))
    codes = None if stored is None else lows.astype(array_type(operand.type))
    return Factor(operand, codes, _axis(scale))


def _centred_codes(node: Node, values: Any, scale: Array) -> Array:
    """In the values' own precision, as QONNX works them out."""
    if node.op == "BipolarQuant":
        return np.asarray(np.where(values >= 0, 1.0, -1.0))
    zero, width = _constant(node, 2, "zero point"), _constant(node, 3, "bit width")
    if width.size != 1 or (bits := width.item()) not in range(1, 33):
        raise NotUnderstood("the width of a Quant is not one whole number from 1 to 32")
    if (zero % 1).any():
        raise NotUnderstood("the zero point of a Quant is not a whole number")
    if (mode := node.option("rounding_mode", "ROUND").upper()) not in _ROUNDINGS:
        raise NotUnderstood("the rounding mode of a Quant is not known")
    signed, narrow = (bool(node.option(name, 1)) for name in ("signed", "narrow"))
    with np.errstate(all="ignore"):
        steps = values / scale + zero
    if signed and bits == 1:
        return np.asarray(np.where(steps >= 0, 1.0, -1.0) - zero)
    count = 2 ** int(bits)
    ends = (narrow - count // 2, count // 2 - 1) if signed else (0, count - 1 - narrow)
    return np.asarray(_ROUNDINGS[mode](steps).astype(np.float64).clip(*ends) - zero)


def _constant(node: Node, number: int, what: str) -> Array:
    stored, shape = node.input(number).stored(), node.input(0).shape
    if stored is None:
        raise NotUnderstood(f"the {what} of a Quant is not stored in the file")
    if stored.size == 1:
        return stored.reshape(())
    sizes = zip(stored.shape[::-1], (shape or ())[::-1], strict=False)
    if stored.ndim > len(shape or ()) or any(own not in (1, size) for own, size in sizes):
        raise NotUnderstood(f"the {what} of a Quant is not known to fit the shape of its input")
    return stored


def _axis(scale: Array) -> int:
    """That along which the scale varies, counted from the end."""
    axes = [axis - scale.ndim for axis, size in enumerate(scale.shape) if size > 1]
    if len(axes) > 1:
        raise NotUnderstood("the scale of a Quant varies along more than one axis")
    return axes[0] if axes else -1


def _operand(value: Value, reach: Interval, scale: Array | None) -> Operand:
    for type_ in _TYPES:
        if reach.lo in CODES[type_] and reach.hi in CODES[type_]:
            return Operand(value, type_, scale, narrowed=reach)
    raise NotUnderstood("the integers of a Quant do not fit 64 bits")


def _combined(node: Node, given: list[Factor | None]) -> Factor | None:
    """These keep integers whole, if all their inputs have one scale in common."""
    sides = [factor.operand for factor in given if factor and not factor.varies]
    scales = {side.scale.item() for side in sides if side.scale is not None}
    if len(sides) < len(given) or len(scales) != 1:
        return None
    lows, highs = zip(*(side.codes for side in sides), strict=True)
    reach = span([*lows, *highs])
    if node.op == "Add":
        reach = Interval(sum(lows), sum(highs))
    elif node.op == "Relu":
        reach = span(max(end, 0) for end in reach)
    return Factor(_operand(node.output, reach, sides[0].scale), None, -1)


def _is_apart(node: Node, source: Factor) -> bool:
    """Whether no sum takes two of the input's scales: one for each row, or depthwise."""
    axis, shape = source.axis or 0, source.operand.value.shape or (None,)
    if "Conv" in node.op:
        return axis % len(shape) == 1 and node.option("group", 1) == shape[1]
    return (axis + 1 + node.option("transA", 0)) % len(shape) != 0


def _bias(node: Node) -> Factor | None:
    """The quantized one of the product, or of an Add right after it. A float bias is no integer."""
    if value := node.optional(2):
        if (bias := integers(value)) is None and value.follows_quant:
            raise NotUnderstood("its bias does not come straight from its Quant")
        return bias
    routes = list(routes_from(node.output))
    if len(routes) != 1 or (add := routes[0].end) is None or add.op != "Add":
        return None
    constants = [value for value in add.inputs if value and value.origin == Origin.FILE]
    if len(constants) != 1 or (bias := integers(constants[0])) is None:
        return None
    # Unless it is plainly one value for each channel, any sum may meet any of its values.
    shape = bias.shape[: -(len(node.input(1).shape or ()) - 2)] if "Conv" in node.op else bias.shape
    plain = (
        not routes[0].between and math.prod(size or 0 for size in bias.shape) == (shape or (1,))[-1]
    )
    if plain and bias.codes is not None:
        return bias._replace(codes=bias.codes.reshape(-1))
    return bias._replace(codes=None)


def _in_units(node: Node, layer: Layer, bias: Factor) -> dict[str, Any]:
    """The bias as a number of the sum's own steps."""
    own, before, weights = bias.operand.scale, layer.input.scale, layer.weight.scale
    if own is None or before is None or weights is None:
        raise NotUnderstood("its sums have no one scale to add its bias in")
    beta, codes = node.option("beta", 1.0) if node.optional(2) else 1, bias.codes
    by_channel = codes is not None and operands.is_channel_vector(codes)
    by_channel = by_channel and math.prod(size or 0 for size in bias.shape) in (1, layer.channels)
    with np.errstate(all="ignore"):
        unit = layer.gain * before.astype(np.float64) * weights
        ratio = beta * (own if by_channel else np.array([[own.min()], [own.max()]])) / unit
    ratio[np.isclose(ratio, 1, rtol=1e-5)] = 1  # the file rounds the product of two scales
    if not np.abs(ratio).max() * bias.operand.codes.magnitude < 2**53:
        raise NotUnderstood("its bias is too many steps of its sum to count exactly")
    if codes is not None and by_channel:
        return {"bias": np.rint(codes.reshape(-1) * ratio).astype(np.int64)}
    ends = np.rint(np.outer(bias.operand.codes, ratio))
    return {"addend": operands.addend_of(Interval(int(ends.min()), int(ends.max())))}
