"""The quantization that TFLite's kernels take for granted, and what breaks it."""

import math
from collections.abc import Iterable, Iterator

from accaudit.graph import CODES, Layer, Node, Operand, Value
from accaudit.graph.elementwise import needs_rescale
from accaudit.steps import Kernel, remedies
from accaudit.steps.support import Unsupported
from accaudit.targets.elementwise import scale_at

_PRODUCTS = ("conv", "depthwise", "transposed", "dense", "matmul", "recurrent")
_LSTMS = ("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
_CELL = 19  # the input that holds an LSTM's cell state
_COPIED = Unsupported(
    "its output has another scale or zero point than its input, and the kernel does not rescale",
    remedies.MatchQuantization(),
)
ONE_SCALE = Unsupported(
    "with a float input, the kernel needs a weight scale for each channel", remedies.LeaveInFloat()
)


def with_conditions(kernel: Kernel, broken: Iterable[Unsupported]) -> Kernel:
    return kernel._replace(before=(*broken, *kernel.before))


def on_litert(layer: Layer) -> list[Unsupported]:
    return layer.once(on_litert, lambda: list(_on_litert(layer)))


def _on_litert(layer: Layer) -> Iterator[Unsupported]:
    yield from anywhere(layer)
    if layer.form == "blocks":
        yield from blocks(layer, builtin=True)
    if (node := layer.node) is None or layer.form == "copy":
        return
    types = node.input(0).type, node.output.type
    # Its 8-bit tables are made for the output's own scale.
    if not (node.op == "TANH" and types[0] != "int16") and not (
        node.op == "SOFTMAX" and (types[0] == "uint8" or types[0] != types[1])
    ):
        yield from _fixed_output(node)
    if (node.op, *types) in (
        ("SQUARED_DIFFERENCE", "int16", "int16"),
        ("QUANTIZE", "int8", "int32"),
    ):
        yield _in_float(f"LiteRT has no kernel for it from {types[0]} to {types[1]}")
    if node.op in ("ADD", "SUB") and types[0] == "int16" and node.option("pot_scale_int16", 1):
        yield from _shifts_alone(node)
    if node.op in _LSTMS:
        yield from _cell_scale(node, range(-15, -8))


def on_micro(layer: Layer) -> Iterator[Unsupported]:
    yield from anywhere(layer)
    narrow_bias = layer.bias is not None and layer.bias.itemsize == 4
    if layer.form == "transposed" and layer.input.bits == 16 and narrow_bias:
        yield Unsupported("the kernel reads its int32 bias as int64", remedies.WidenBias())
    if (node := layer.node) is None or layer.form == "copy":
        return
    yield from _fixed_output(node)
    scale = scale_at(source := node.input(0))
    if node.op == "RELU6" and layer.output and needs_rescale(_whole(source), layer.output):
        yield _COPIED
    if source.type == "int8" and layer.form == "softmax":
        if scale * node.option("beta", float(node.op == "LOG_SOFTMAX")) <= 2.0**-26:
            yield _in_float("the kernel aborts unless beta times the input scale is above 2^-26")
    elif source.type == "int8" and node.op in ("LOGISTIC", "TANH") and scale < 2.0**-28:
        yield _in_float("the kernel needs an input scale of at least 2^-28")
    if node.op in _LSTMS:
        yield from _cell_scale(node, range(-30, 3))


def anywhere(layer: Layer) -> Iterator[Unsupported]:
    if layer.form == "copy":
        yield _COPIED
    elif layer.form in _PRODUCTS:
        yield from _weights(layer)
    if _has_int16_zero_point(layer):
        detail = "an int16 tensor has a zero point, which kernels refuse or ignore"
        yield Unsupported(detail, remedies.ZeroPointOfZero())
    if (node := layer.node) is None or layer.form == "copy":
        return
    scale = scale_at(source := node.input(0))
    if node.output.type == "bool" and max(scale, scale_at(node.input(1))) >= 1:
        yield _in_float("the kernel aborts on an input scale of 1 or more")
    if source.type == "int16":
        # Each multiplies its input by about so many times its scale, in 32 bits.
        gains = {"SOFTMAX": 65536 * 6553.5 * node.option("beta", 0.0)}
        gain = 32768 * 12288.0 if node.op in ("LOGISTIC", "TANH") else gains.get(node.op, 0)
        if not scale * gain * (1 + 2.0**-22) < 2**31:
            yield _in_float(f"its input scale of {scale:.4g} takes the input past 32 bits")


def blocks(layer: Layer, builtin: bool) -> Iterator[Unsupported]:
    """LiteRT's own kernel for block-wise weights takes fewer of them than XNNPACK's does."""
    weights = layer.weight.value
    assert weights.blocks is not None and weights.shape is not None
    (scales, zero_points, size), (rows, length) = weights.blocks, (n or 0 for n in weights.shape)
    if weights.type != "int4" or scales.type != "float16" or not weights.load or length % size:
        yield _in_float(
            "block-wise weights must be stored int4, in whole blocks, with float16 scales"
        )
    elif builtin and (rows < 4 or length < 32 or length % 2):
        yield _in_float("the block-wise kernel needs 4 channels, and an even length of 32 or more")
    if zero_points and ((zeros := zero_points.stored()) is None or zeros.any()):
        detail = "its blocks have zero points, which kernels refuse or ignore"
        yield Unsupported(detail, remedies.ZeroPointOfZero())


def _in_float(detail: str) -> Unsupported:
    return Unsupported(detail, remedies.LeaveInFloat())


def _whole(value: Value) -> Operand:
    assert value.quantization is not None
    return Operand(value, value.type, *value.quantization[:2])


def _weights(layer: Layer) -> Iterator[Unsupported]:
    weight, hybrid = layer.weight, layer.input.zero_point is None
    per_channel = weight.scale is not None and len(weight.scale) > 1
    if per_channel and not hybrid and (layer.form == "matmul" or weight.type == "uint8"):
        detail = "its weights have a scale for each channel, and the kernel reads one at most"
        yield Unsupported(detail, remedies.OneWeightScale())
    if layer.stray_bias:
        detail = "its bias has a quantization of its own, which kernels refuse or ignore"
        yield Unsupported(detail, remedies.MatchBias())
    if layer.form == "transposed" and weight.bits < 8:
        yield _in_float(f"no kernel takes {weight.type} weights for it")
    if layer.form == "depthwise" and hybrid and layer.channels > 1 and not per_channel:
        yield ONE_SCALE
    reads_one = layer.form == "dense" or (layer.form == "matmul" and layer.input.bits == 8)
    offset = weight.type != "uint8" and weight.zero_points != (0, 0)
    if offset and (per_channel or hybrid or not reads_one):
        detail = "its signed weights have a zero point, which kernels refuse or ignore"
        yield Unsupported(detail, remedies.ZeroPointOfZero())


def _has_int16_zero_point(layer: Layer) -> bool:
    values = [layer.input.value, layer.output and layer.output.value]
    if layer.form in ("recurrent", "pool", "copy") or layer.site.op in _LSTMS:
        return False
    if node := layer.node:
        if node.input(0).type != node.output.type:
            return False  # QUANTIZE reads it, and a softmax of bytes needs one
        values = [*node.inputs, node.output]
    return any(
        value
        and value.type == "int16"
        and value.quantization
        and value.quantization.zero_point.any()
        for value in values
    )


def _fixed_output(node: Node) -> Iterator[Unsupported]:
    """These kernels write their result at one scale, whatever the file says."""
    if (output := node.output).type not in CODES or not output.quantization:
        return
    lo, hi = CODES[output.type]
    fraction, signed = (hi - lo + 1, lo), ((hi - lo + 1) // 2, (lo + hi + 1) // 2)
    positive = signed if node.input(0).type == "int16" else fraction
    fixed = {"SOFTMAX": positive, "LOGISTIC": positive, "LOG_SOFTMAX": (16, hi)}
    if found := (fixed | {"TANH": signed, "L2_NORMALIZATION": signed}).get(node.op):
        steps, zero = found
        slack = 6e-4 if node.op in ("SOFTMAX", "TANH") else 0
        if abs(scale_at(output) * steps - 1) > slack or _whole(output).zero_points != (zero, zero):
            detail = f"the kernel needs an output scale of 1/{steps:,} and a zero point of {zero}"
            yield Unsupported(detail, remedies.FixOutput(steps, zero))


def _power(value: Value) -> int | None:
    """The power of two that the scale is, as nearly as the kernels ask."""
    power = math.log2(scale_at(value))
    return round(power) if abs(power - round(power)) < 1e-3 else None


def _shifts_alone(node: Node) -> Iterator[Unsupported]:
    left, right, output = map(_power, (node.input(0), node.input(1), node.output))
    if left is not None and right is not None and output not in (None, max(left, right)):
        yield _in_float(
            "with scales that are all powers of two, the output's must be the larger input's"
        )


def _cell_scale(node: Node, powers: range) -> Iterator[Unsupported]:
    if _power(node.input(_CELL)) not in powers:
        ends = f"2^{powers[0]} to 2^{powers[-1]}"
        yield _in_float(f"the scale of its cell state must be a power of two from {ends}")
