"""Operators that form one small value for each element and rescale it, as layers."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from accaudit.errors import NotUnderstood
from accaudit.graph.layers import Layer
from accaudit.graph.nodes import Node
from accaudit.graph.operands import Operand
from accaudit.graph.reductions import Intervals
from accmath import Interval, span

# A kernel may multiply scales in float32, and round up to a multiplier with a longer shift.
FLOAT32_SLACK = 1 + 2.0**-22


def scale_of(operand: Operand) -> float:
    scale, zero_point = operand.scale, operand.zero_point
    if scale is None or zero_point is None or len(scale) != 1 or len(zero_point) != 1:
        raise NotUnderstood("an operand does not have one fixed scale and zero point")
    if not 0 < scale[0] < math.inf:
        raise NotUnderstood("a scale is not positive and finite")
    return float(scale[0])


def centred(operand: Operand) -> Interval:
    """The range of ``q - z``."""
    return Interval(*(code - operand.zero_points.lo for code in operand.codes))


def elementwise(
    node: Node,
    source: Operand,
    output: Operand | None,
    reach: Interval,
    unit: float,
    part: str = "",
) -> Layer:
    """A value within ``reach``, of which one step stands for ``unit``, on its way to the output."""
    if output is not None:
        scale_of(output)
    silent = replace(source, scale=np.array([unit]), narrowed=source.zero_points)
    addend = Intervals(*np.array(reach, object)[:, None])
    return Layer(
        node.site, "elementwise", 1, silent, addend=addend, output=output, part=part, node=node
    )


def aligned(left: Operand, right: Operand, sign: int, shift: int) -> tuple[Interval, float]:
    """The range and the unit of ``left + sign * right``, once both gain ``shift - 1`` bits."""
    unit = 2 * max(scale_of(left), scale_of(right)) / 2**shift
    first, second = (
        sorted(end * factor * Fraction(scale_of(side)) / Fraction(unit) for end in centred(side))
        for side, factor in ((left, 1), (right, sign))
    )
    lo, hi = (
        math.floor(first[0]) + math.floor(second[0]),
        math.ceil(first[1]) + math.ceil(second[1]),
    )
    return Interval(lo, hi), unit


def added(node: Node, left: Operand, right: Operand, output: Operand, sign: int = 1) -> Layer:
    shifted = aligned(left, right, sign, 15 if left.bits == 16 else 20)
    return replace(elementwise(node, left, output, *shifted), terms=2)


def multiplied(node: Node, left: Operand, right: Operand, output: Operand, part: str = "") -> Layer:
    reach = span(a * b for a in centred(left) for b in centred(right))
    unit = scale_of(left) * scale_of(right) * FLOAT32_SLACK
    return elementwise(node, left, output, reach, unit, part)


def needs_rescale(source: Operand, output: Operand) -> bool:
    """Whether some code would be half a step or more from its value, if it were only copied."""
    ratio, zero = scale_of(source) / scale_of(output), output.zero_points.lo
    ends = zip(source.codes, centred(source), strict=True)
    return any(abs(value * ratio + zero - code) >= 0.5 for code, value in ends)
