"""The elementwise kernels of LiteRT and TFLite Micro."""

import math

from accaudit.graph import Layer, Node, Value
from accaudit.steps import Kernel, Register, Step
from accaudit.steps.elementwise import CastFromFloat, Narrowed, SaturatedThenOffset
from accaudit.steps.rescales import Rescale, ShiftFirst
from accaudit.steps.support import MultiplierRange

_BELOW_ONE = MultiplierRange(0, 1, "the kernel aborts, or shifts the wrong way")
_RANGES = {
    "ADD": _BELOW_ONE,
    "SUB": _BELOW_ONE,
    "HARD_SWISH": MultiplierRange(0, 1, "the kernel refuses to run"),
    "RSQRT": MultiplierRange(2.0**-32, math.inf, "the kernel shifts by more than 31 bits"),
}
_THROUGH_FLOAT = ("CONCATENATION", "ELU", "SQRT")
_WITHOUT_RESCALE = ("EXP", "GELU", "LOG", "LOGISTIC", "TANH")


def portable(layer: Layer) -> Kernel:
    op = layer.site.op
    before: tuple[Step, ...] = (_RANGES[op],) if op in _RANGES else ()
    rescale: Rescale | None = ShiftFirst()
    if layer.form == "copy" or layer.output is None or op in _WITHOUT_RESCALE:
        rescale = None
    elif op in _THROUGH_FLOAT:
        rescale = CastFromFloat()
    elif op == "HARD_SWISH":
        rescale = Narrowed()
    return Kernel(Register(32), before, rescale)


def builtin(layer: Layer, on_x86: bool) -> Kernel:
    """Its vector code for NEON is compiled for x86 too, so the limits are the same."""
    kernel, op = portable(layer), layer.site.op
    if op == "SQUARED_DIFFERENCE":
        return kernel._replace(before=(_BELOW_ONE,))
    if op == "ELU" or (op in _THROUGH_FLOAT and not on_x86):
        return kernel._replace(rescale=None)  # a table that clamps, or a cast that saturates
    if op in ("ADD", "MUL") and layer.input.bits == 8 and _fills_a_vector(node_of(layer)):
        return kernel._replace(rescale=Narrowed() if op == "ADD" else SaturatedThenOffset())
    return kernel


def xnnpack_takes(layer: Layer) -> bool:
    """It takes only scales for which its sums fit, and it saturates wherever it narrows."""
    node = node_of(layer)
    if node.op not in ("ADD", "MUL") or layer.input.bits != 8:
        return False
    left, right, output = map(scale_at, (node.input(0), node.input(1), node.output))
    ratios, least = [left / output, right / output], 2.0**-10
    if node.op == "MUL":
        ratios, least = [left * right / output], 2.0**-16
    slack = 1 + 2.0**-22  # it divides in float32
    return all(least * slack <= ratio < 256 / slack for ratio in ratios)


def node_of(layer: Layer) -> Node:
    assert layer.node is not None
    return layer.node


def scale_at(value: Value) -> float:
    """The scale that a kernel reads, which is 0 unless there is exactly one."""
    scaling = value.quantization
    return float(scaling.scale[0]) if scaling and len(scaling.scale) == 1 else 0.0


def _fills_a_vector(node: Node) -> bool:
    """Fewer elements than that go through the portable code."""
    shape, alike = node.output.shape, node.input(0).shape == node.input(1).shape
    whole = node.output.type == "int8" and (alike or node.op == "MUL")
    return not shape or math.prod(size or 16 for size in shape) >= (16 if whole else 8)
