"""Seeded one-layer models across formats, types and shapes, many of them near a fault."""

from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from modelkit import onnx, tflite


class Case(NamedTuple):
    name: str
    model: bytes
    shape: tuple[int, ...]  # of the input
    raw: bool  # whether the output shows sums bit for bit
    # If the weights are the model's second input: their codes, and a model that stores them.
    computed: tuple[Any, bytes] | None = None


class Draw:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def pick(self, *options: Any) -> Any:
        return options[self.random.integers(len(options))]

    def sizes(self, rank: int, most: int) -> list[int]:
        return self.random.integers(1, most + 1, rank).tolist()

    def codes(self, type_: str, shape: Any = ()) -> Any:
        limits = np.iinfo(type_)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(type_)[()]

    def extreme(self, type_: str, shape: Any) -> Any:
        """Many codes at the ends of the type, and most of those at its lowest."""
        ends, share = np.iinfo(type_), self.random.random(shape) / self.pick(0.1, 0.5, 0.9)
        chosen = np.select(
            [share < 0.9, share < 1], np.array([ends.min, ends.max]), self.codes(type_, shape)
        )
        return chosen.astype(type_)

    def zero_point(self, type_: str) -> Any:
        ends = np.iinfo(type_)
        return np.dtype(type_).type(self.pick(ends.min, ends.max, 0, self.codes(type_)))

    def weights(self, type_: str, shape: tuple[int, ...], long: bool) -> Any:
        if long:  # one sign, so that the sum grows with its length
            top, sign = np.iinfo(type_).max, self.pick(1, -1) if type_ == "int8" else 1
            return (sign * self.random.integers(top - 2, top + 1, shape)).astype(type_)
        if self.pick(True, False):
            return self.extreme(type_, shape)
        return self.codes(type_, shape) // self.pick(1, 1, 2, 16)

    def bias(self, channels: int, reach: float, type_: str = "int32") -> Any:
        """Small, or close enough to a limit of int32 for the sum to cross it."""
        near = np.minimum(self.random.uniform(0, reach, channels), 2**30).astype(np.int64) + 2
        signs = self.random.choice([-1, 1], channels)
        return (signs * self.pick(near // 8, near // 8, 2**31 - near)).astype(type_)

    def multiplier(self, reach: float, bias: Any, top: int = 127) -> float:
        size = reach + (0 if bias is None else float(np.abs(bias.astype(float)).max()))
        fitted = top / size * 2 ** self.random.uniform(-2, 3)
        return min(self.pick(fitted, fitted, fitted, 2 ** self.random.uniform(-30, 6)), 100)

    def geometry(self, rank: int, plain: bool = False) -> tuple[list[int], ...]:
        kernel = self.pick(*[self.sizes(rank, 3)] * 3, [3] * rank, self.sizes(rank, 10 - 2 * rank))
        strides = self.sizes(rank, 3)
        dilations = [1] * rank if plain else self.sizes(rank, self.pick(1, 3))
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
        return kernel, strides, dilations, spans


def random_case(seed: int) -> Case:
    return (_onnx if seed % 2 else _tflite)(Draw(seed))


def _tflite(draw: Draw) -> Case:
    common = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]
    code = draw.pick(*common * 2, "TRANSPOSE_CONV", "BATCH_MATMUL")
    batched = code == "BATCH_MATMUL"
    type_ = draw.pick("int8", "int8", "int8" if batched else "uint8", "int16")
    if batched:
        return _batch_matmul(draw, type_)
    weight_type = "uint8" if type_ == "uint8" else "int8"
    long = code in ("CONV_2D", "FULLY_CONNECTED") and draw.random.random() < 0.15
    longest = {"int8": 66_312, "uint8": 33_026, "int16": 517}[type_]
    depth = int(longest * draw.random.uniform(0.9, 1.3)) if long else draw.sizes(1, 40)[0]
    channels, fields = draw.sizes(1, 2 if long else 20)[0], {}
    if code == "FULLY_CONNECTED":
        shape, source = (channels, depth), (draw.pick(1, 3), depth)
    elif long:
        shape, source = (channels, 1, 1, depth), (1, 1, 1, depth)
    else:
        kernel, strides, dilations, spans = draw.geometry(2, plain=code == "TRANSPOSE_CONV")
        valid, groups = draw.pick(0, 1), 1
        size = [n + valid * (span - 1) for n, span in zip(draw.sizes(2, 7), spans, strict=True)]
        fields = {"padding": valid, "strideH": strides[0], "strideW": strides[1]}
        if code != "TRANSPOSE_CONV":
            fields |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
        if code == "DEPTHWISE_CONV_2D":
            fields["depthMultiplier"] = draw.pick(1, 1, 2, 3)
            channels = depth * fields["depthMultiplier"]
            shape = (1, *kernel, channels)
        else:
            groups = draw.pick(1, 1, 2, 3) if code == "CONV_2D" and type_ == "int8" else 1
            channels *= groups
            shape = (channels, *kernel, depth)
        source = (1, *size, depth * groups)
    weights, top = draw.weights(weight_type, shape, long), np.iinfo(type_).max
    if weight_type == "int8" and (type_ == "int16" or draw.pick(True, False, False)):
        weights = np.maximum(weights, -127)
    reach = max(np.abs(weights.astype(float)).sum() / channels, 1) * top
    wide = type_ == "int16" and (code == "DEPTHWISE_CONV_2D" or draw.pick(True, False))
    bias_type = "int64" if wide else "int32"
    bias = draw.bias(channels, reach, bias_type)
    if code == "FULLY_CONNECTED" and draw.pick(True, False, False, False):
        bias = None
    per_channel = weight_type == "int8" and channels > 1 and draw.pick(True, False)
    details = {
        "input_shape": source,
        "input_type": type_,
        "zero_point": 0 if type_ == "int16" else draw.zero_point(type_),
        "weight_type": weight_type,
        "weight_scale": draw.random.uniform(0.5, 1, channels) if per_channel else 1.0,
        "weight_zero_point": 0 if long or type_ != "uint8" else draw.zero_point("uint8"),
        "bias_type": bias_type,
        "multiplier": draw.multiplier(reach, bias, top),
        "output_zero_point": 0 if type_ == "int16" else draw.codes(type_),
        "fusedActivationFunction": draw.pick(0, 0, 0, 1),
    }
    raw = bias is not None and not long and draw.random.random() < 0.25
    if raw:  # at a multiplier of 1, every sum that is not clamped comes out as it is
        weights, bias = weights // 64 if type_ != "uint8" else weights, bias % 64
        details |= {"multiplier": 1.0, "weight_scale": 1.0}
    op = tflite.layer(code, weights, bias=bias, **details, **fields)
    if code == "TRANSPOSE_CONV" and not valid:
        op.outputs[0].shape = (1, *np.multiply(size, strides).tolist(), channels)
        op.inputs[0] = tflite.stored(op.outputs[0].shape, "int32")
    return _tflite_case(op, weights, raw, draw.random.random() < 0.15)


def _batch_matmul(draw: Draw, type_: str) -> Case:
    (rows, depth, channels), transposed = draw.sizes(3, 40), draw.pick(True, False)
    weights = draw.weights(type_, (channels, depth) if transposed else (depth, channels), False)
    top, narrow = np.iinfo(type_).max, type_ == "int8"
    reach = max(np.abs(weights.astype(float)).sum() / channels, 1) * top
    zeros = [draw.zero_point(type_) * narrow, draw.pick(0, 0, draw.codes(type_)) * narrow]
    scale = 1 / draw.multiplier(reach, None, top)
    inputs = [
        tflite.Tensor(type_, (rows, depth), 1.0, zeros[0]),
        tflite.stored(weights, type_, 1.0, zero_point=zeros[1]),
    ]
    output = tflite.Tensor(type_, (rows, channels), scale, draw.codes(type_) * narrow)
    op = tflite.Op("BATCH_MATMUL", inputs, [output], tflite.options("BatchMatMul", adjY=transposed))
    return _tflite_case(op, weights, False, draw.pick(True, False))


def _tflite_case(op: tflite.Op, weights: Any, raw: bool, computed: bool) -> Case:
    source = op.inputs[2 if op.code == "TRANSPOSE_CONV" else 0]
    case = Case(f"{op.code} {source.type}", tflite.build(op), source.shape, raw)
    if not computed or op.code == "TRANSPOSE_CONV":
        return case
    op.inputs[1].data = b""
    return case._replace(model=tflite.build(op), computed=(weights, case.model))


def _onnx(draw: Draw) -> Case:
    convolutions = ("QLinearConv", "QLinearConv", "ConvInteger", "Conv", "Conv")
    products = ("QLinearMatMul", "MatMulInteger", "MatMulInteger", "QGemm", "Gemm", "MatMul")
    op = draw.pick(*convolutions * 2, *products * 2, "ConvTranspose")
    raw, qdq = "Integer" in op, op[0] != "Q" and "Integer" not in op
    pairs = [("uint8", "int8")] * 3 + [("uint8", "uint8"), ("int8", "int8")]
    type_, weight_type = draw.pick(*pairs, *[("int8", "uint8")] * raw, *[("int8", "int8")] * qdq)
    long = op != "ConvTranspose" and draw.random.random() < 0.06
    depth = int(draw.random.uniform(30_000, 140_000)) // 4 * 4 if long else draw.sizes(1, 40)[0]
    channels, attributes = draw.pick(1, 16) if long else draw.sizes(1, 40)[0], {}
    swapped = op == "MatMulInteger" and draw.pick(True, False, False)
    if "Conv" not in op:
        rows, axis = draw.pick(1, 2, 5), 1
        shape, source = (depth, channels), (rows, depth)
        if swapped:
            shape, source = (channels, depth), (depth, rows)
        elif "Gemm" in op and draw.pick(True, False):
            shape, axis, attributes = (channels, depth), 0, {"transB": 1}
    elif long:
        shape, source, axis = (channels, depth, 1, 1), (1, depth, 1, 1), 0
    else:
        rank, groups = draw.pick(1, 2, 2, 2, 3), draw.pick(1, 1, 1, 2, 5)
        kernel, strides, dilations, spans = draw.geometry(rank)
        depth = draw.pick(depth, depth, 1, 4, 16)
        channels = groups * draw.pick(channels // groups + 1, 1, 2)
        # The shapes for which ONNX Runtime has kernels of their own.
        depthwise, deep = 4 * draw.sizes(1, 12)[0], (draw.pick(56, 64, 68, 72), 1)
        depth, groups, channels = draw.pick(
            *[(depth, groups, channels)] * 3,
            (1, depthwise, depthwise),
            (*deep, 4 * draw.sizes(1, 6)[0]),
        )
        pads = [int(draw.random.integers(span)) for span in spans * 2]
        least = [max(span - pads[i] - pads[i + rank], 1) for i, span in enumerate(spans)]
        source = (1, depth * groups, *np.add(least, draw.sizes(rank, 4)).tolist())
        attributes = {"strides": strides, "dilations": dilations, "group": groups, "pads": pads}
        if max(dilations) == 1 and op != "ConvTranspose" and draw.pick(True, False, False):
            attributes |= {"pads": None, "auto_pad": draw.pick("SAME_UPPER", "SAME_LOWER")}
        shape, axis = (channels, depth, *kernel), 0
        if op == "ConvTranspose":
            shape, axis = (depth * groups, channels // groups, *kernel), 1
            attributes["pads"] = [pad // 2 for pad in pads]
    weights = draw.weights(weight_type, shape, long)
    reach = max(np.abs(weights.astype(float)).sum() / channels, 1) * 128
    biased = op in ("QLinearConv", "QGemm", "Conv", "Gemm") and draw.pick(True, True, False)
    bias = draw.bias(channels, reach) if biased else None
    scales = (shape[axis],) if not raw and shape[axis] > 1 and draw.pick(True, False) else ()
    weight_zero = draw.pick(0, 0, draw.zero_point(weight_type)) * (not long)
    stored = {
        "w": weights,
        "sx": np.float32(0.5),
        "zx": draw.zero_point(type_),
        "sw": np.float32(draw.random.uniform(0.5, 1, scales)),
        "zw": np.full(scales, weight_zero, weight_type),
        "sy": np.float32(0.5 / draw.multiplier(reach, bias)),
        "zy": draw.codes(type_),
    }
    if biased:
        stored |= {"b": bias, "sb": stored["sx"] * stored["sw"]}
    node = onnx.node
    if raw:
        nodes = [node(op, "w x zw zx" if swapped else "x w zx zw", **attributes)]
    elif op == "QGemm":
        nodes = [node(op, f"x sx zx w sw zw {'b' if biased else '-'} sy zy", **attributes)]
    elif not qdq:
        nodes = [node(op, "x sx zx w sw zw sy zy" + " b" * biased, **attributes)]
    else:  # as a quantizer writes it, from float to float
        relu = draw.pick(False, False, False, True)
        nodes = [
            node("QuantizeLinear", "x sx zx", "q"),
            node("DequantizeLinear", "q sx zx", "d"),
            node("DequantizeLinear", "w sw zw", "e", axis=axis),
            *[node("DequantizeLinear", "b sb", "c", axis=0)] * biased,
            node(op, "d e" + " c" * biased, "o", **attributes),
            *[node("Relu", "o", "r")] * relu,
            node("QuantizeLinear", f"{'r' if relu else 'o'} sy zy", "p"),
            node("DequantizeLinear", "p sy zy"),
        ]
        if relu and draw.pick(True, False):
            stored["zy"] = np.dtype(type_).type(np.iinfo(type_).min)
    used = {name for item in nodes for name in item.input}
    stored = {name: value for name, value in stored.items() if name in used}
    types = ("float32", "float32") if qdq else (type_, "int32" if raw else type_)
    built = onnx.model(nodes, (types[0], source), types[1], **stored)
    case = Case(f"{op} {type_} by {weight_type}", built.SerializeToString(), source, raw)
    if swapped or op == "ConvTranspose" or draw.random.random() > 0.15:
        return case
    (tensor,) = (item for item in built.graph.initializer if item.name == "w")
    built.graph.input.append(helper.make_tensor_value_info("w", tensor.data_type, shape))
    built.graph.initializer.remove(tensor)
    return case._replace(model=built.SerializeToString(), computed=(weights, case.model))
