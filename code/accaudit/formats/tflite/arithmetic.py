"""Plain integer arithmetic on values that come from quantized codes, in the type that it names."""

import operator
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import numpy as np

from accaudit.errors import NotUnderstood
from accaudit.formats.tflite.elementwise import has_scale
from accaudit.formats.tflite.ranges import given_codes
from accaudit.graph import CODES, Intervals, Layer, Node, Operand, Value, bits_of
from accmath import Interval, span

# Each is extreme where its operands are at their ends, or at zero.
OPERATIONS: dict[str, tuple[int, Callable[..., int]]] = {
    "ADD": (2, operator.add),
    "SUB": (2, operator.sub),
    "MUL": (2, operator.mul),
    "NEG": (1, operator.neg),
    "ABS": (1, abs),
    "SQUARE": (1, lambda value: value * value),
    "CAST": (1, int),
}
_MOST_DEPTH = 64


def layers(node: Node) -> Iterator[Layer]:
    result, limits = node.output, CODES[node.output.type]
    if node.op == "CAST":
        given = CODES.get(node.input(0).type)
        if given is None or _fits(given, limits) or _fits(_reach(node), limits):
            return
        raise NotUnderstood(f"it may cast values that {result.type} cannot hold")
    if any(value and has_scale(value) for value in (*node.inputs, result)):
        raise NotUnderstood("its kernel for these types ignores their scales")
    if bits_of(result.type) < 16:
        raise NotUnderstood("its codes have no scale")
    nothing = Operand(result, "int8", narrowed=Interval(0, 0))
    addend, terms = Intervals(*np.array(_reach(node), object)[:, None]), OPERATIONS[node.op][0]
    yield Layer(node.site, "arithmetic", terms, nothing, addend=addend, declared_type=result.type)


def _fits(reach: Interval, limits: Interval) -> bool:
    return reach.lo in limits and reach.hi in limits


def _reach(last: Node) -> Interval:
    """The range of the exact result."""

    def exact(node: Node, depth: int) -> Interval:
        count, operation = OPERATIONS[node.op]
        ranges = [held(node.input(number), depth) for number in range(count)]
        points = ([*ends, *[0] * (0 in ends)] for ends in ranges)
        return span(operation(*values) for values in product(*points))

    @cache
    def held(value: Value, depth: int) -> Interval:
        node = value.producer
        if value.type in CODES and (value.load or bits_of(value.type) <= 16):
            return given_codes(value)
        plain = node and node.op in OPERATIONS and not node.option("activation", 0)
        if not (node and plain and value.type in CODES) or value.has_twin or depth > _MOST_DEPTH:
            raise NotUnderstood("it works on integers whose range is not known")
        reach, limits = exact(node, depth + 1), CODES[value.type]
        return reach if _fits(reach, limits) else limits

    return exact(last, 0)
