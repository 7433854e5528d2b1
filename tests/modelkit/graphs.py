"""Hypothesis strategies for graphs around quantized products, and for their float originals."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st
from onnx import ModelProto

from modelkit.graph_builder import ON_CODES, Builder, element

OPSETS = (13, 17, 21, 10, 11, 12, 14, 18, 19, 22, 23, 24)
TERMS, CHANNELS = 8, 4


def _shapes(b, op):
    """Those of the input, the weights and the result, the weights' channel axis, and attributes."""
    if "Conv" in op:
        weights = (TERMS, CHANNELS, 1, 1) if op == "ConvTranspose" else (CHANNELS, TERMS, 1, 1)
        return (2, TERMS, 3, 3), weights, (2, CHANNELS, 3, 3), int(op == "ConvTranspose"), {}
    if "Gemm" in op and b.one_in(2):
        return (2, TERMS), (CHANNELS, TERMS), (2, CHANNELS), 0, {"transB": 1}
    rows = (2, 3) if "MatMul" in op and b.one_in(3) else (2,)
    return (*rows, TERMS), (TERMS, CHANNELS), (*rows, CHANNELS), 1, {}


def _large_codes(shape, type_):
    """Weights whose pairs saturate, so that a kernel that is missed is a finding that is missed."""
    top = int(ml_dtypes.iinfo(type_).max)
    return (top - np.arange(np.prod(shape)).reshape(shape) % 3).astype(type_)


def _pair(b, x, type_, scale=1.0):
    """QuantizeLinear and DequantizeLinear, perhaps with nodes between them, or a twin."""
    zero = np.dtype(type_).type(b.pick(np.iinfo(type_).min, np.iinfo(type_).min, 0, 100))
    parameters = [
        b.constant(scale, x.type),
        *[b.constant(zero)] * (type_ != "uint8" or not b.one_in(8)),
    ]
    domain = "com.microsoft" if b.one_in(20) else None

    def quantize():
        return b.op("QuantizeLinear", x, *parameters, type_=type_, domain=domain)

    def dequantize(codes):
        return b.op("DequantizeLinear", codes, *parameters, type_=x.type, domain=domain)

    if b.one_in(25):
        b.output(b.op("Neg", dequantize(quantize())))
    codes = quantize()
    if b.one_in(6):
        codes = b.edge(codes, ON_CODES)
    if b.opset >= 12 and b.one_in(20):
        codes = b.op("Clip", codes, *np.array(b.pick((0, 15), (0, 127)), type_))
    if b.one_in(25):
        b.output(b.op("Neg", dequantize(codes)))
    return dequantize(codes)


def _weights(b, shape, axis, real):
    """The float value, and its scale if that is stored."""
    form = b.pick(
        *["codes"] * 8, "quantized floats", "floats", "computed", "computed", "transposed"
    )
    if form == "computed":
        return _pair(b, b.input(shape, real), b.pick("int8", "int8", "uint8")), np.ones((), real)
    if form == "floats":
        return b.constant(_large_codes(shape, "int8") * b.pick(1, -1), real), np.ones((), real)
    rare = [ml_dtypes.int4, "int16"] * (b.opset >= 21 and form == "codes")
    type_, flipped = b.pick(*["int8"] * 8, "uint8", *rare), form == "transposed"
    scale = np.ones(CHANNELS if b.opset >= 13 and b.one_in(3) else (), real)
    values = _large_codes(shape[::-1] if flipped else shape, type_)
    parameters = [b.constant(scale), b.constant(np.zeros(scale.shape, type_))]
    attributes = {"axis": len(shape) - 1 - axis if flipped else axis} if scale.ndim else {}
    if form == "quantized floats":
        codes = b.op(
            "QuantizeLinear",
            b.edge(b.constant(values, real)),
            *parameters,
            type_=type_,
            **attributes,
        )
    else:
        codes = b.constant(values, as_node=b.one_in(6))
    if type_ in ("int8", "uint8") and b.one_in(5):
        codes = b.edge(codes, ON_CODES)
        if b.opset >= 12 and b.one_in(2):
            codes = b.op("Clip", codes, *np.array([0, 126], type_))
    result = b.op(
        "DequantizeLinear", codes, *parameters[: 2 - b.one_in(8)], type_=real, **attributes
    )
    return (b.op("Transpose", result, shape=shape) if flipped else result), scale


def _bias(b, scale, real):
    values = np.arange(CHANNELS) * 7_000 + b.pick(1, 30_000)
    form = b.pick(
        "int32", "int32", "int32", "floats", "floats", "other scale", "int8", "input", "row"
    )
    if form in ("floats", "row"):
        return b.constant(values[None] if form == "row" else values, real)
    if form == "input":
        return b.input((CHANNELS,), real)
    codes = b.constant(values % 100, "int8") if form == "int8" else b.constant(values, "int32")
    scale = scale * np.array(2 if form == "other scale" else 1, real)
    return b.op("DequantizeLinear", codes, scale, type_=real, **{"axis": 0} if scale.ndim else {})


def _float_product(b, op, source, weights, scale, shape, attributes):
    bias = b.edge(_bias(b, scale, source.type)) if b.one_in(2) else None
    inside = op != "MatMul" and not (op == "Gemm" and b.opset >= 11 and b.one_in(4))
    if op == "Gemm" and b.one_in(8):
        attributes = attributes | {b.pick("alpha", "beta"): 0.5}

    def multiply():
        name = f"product{len(b.nodes)}."
        return b.op(
            op,
            source,
            weights,
            *[bias] * bool(bias and inside),
            shape=shape,
            name=name,
            **attributes,
        )

    place = b.pick(*["graph"] * 20, "function", "function", "branch")
    if place == "branch":
        result = b.in_branch(multiply, b.condition())
    else:
        result = b.in_function(multiply) if place == "function" else multiply()
    if bias and not inside:
        result = b.edge(result) if b.one_in(3) else result
        result = b.op(b.pick("Add", "Add", "Sum"), *[result, bias][:: b.pick(1, -1)], shape=shape)
    return result


def _qdq(b):
    op, real = (
        b.pick(*["MatMul", "Gemm", "Conv"] * 5, "ConvTranspose"),
        "float32",
    )
    if b.opset >= 19 and b.one_in(20):
        real = "float16"
    source_shape, weight_shape, shape, axis, attributes = _shapes(b, op)
    type_ = b.pick(*["int8", "uint8"] * 10, *["uint16"] * (b.opset >= 21))
    x = b.input(source_shape, real, open_batch=b.one_in(3))
    if op != "Conv" and len(x.shape) == 2 and b.one_in(20):  # the stored codes are on the left
        codes = b.constant(_large_codes(x.shape, type_))
        source = b.op("DequantizeLinear", codes, np.ones((), real), np.zeros((), type_), type_=real)
    elif b.one_in(15):
        source = b.op(
            "DequantizeLinear",
            b.input(x.shape, type_),
            np.ones((), real),
            np.zeros((), type_),
            type_=real,
        )
    else:
        source = _pair(b, b.edge(x) if b.one_in(4) else x, type_)
    source = b.edge(source)
    if op == "Conv" and b.one_in(8):
        source = b.edge(b.versioned("Pad", source, (*x.shape[:2], 5, 5), pads=[0, 0, 1, 1] * 2))
        shape = (*shape[:2], 5, 5)
    weights, scale = _weights(b, weight_shape, axis, real)
    for _ in range(1 + b.one_in(6)):  # a second product shares the input, and perhaps the weights
        result = b.edge(_float_product(b, op, source, b.edge(weights), scale, shape, attributes))
        if not b.one_in(4):
            result = b.edge(_pair(b, result, b.pick(*[type_] * 6, "int8", "uint8"), 2048))
        b.output(result)
        if b.one_in(2):
            weights, scale = _weights(b, weight_shape, axis, real)


def _integer(b):
    op = b.pick("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "QGemm")
    source_shape, weight_shape, shape, _, attributes = _shapes(b, op)
    type_, weight_type = b.pick(("uint8", "int8"), ("uint8", "uint8"), ("int8", "int8"))
    one, zero, weight_zero = np.float32(1), np.zeros((), type_), np.zeros((), weight_type)
    x = b.edge(b.input(source_shape, type_, open_batch=b.one_in(3)), ON_CODES)
    stored = not b.one_in(4)
    weights = (
        b.constant(_large_codes(weight_shape, weight_type))
        if stored
        else b.input(weight_shape, weight_type)
    )
    weights, bias = (
        b.edge(weights, ON_CODES),
        np.arange(CHANNELS, dtype=np.int32) if b.one_in(2) else None,
    )
    details = {"shape": shape, "name": "product.", **attributes}
    if "Integer" in op:
        result = b.edge(b.op(op, x, weights, zero, weight_zero, type_="int32", **details), ON_CODES)
        if b.one_in(2):
            result = b.op("Mul", b.op("Cast", result, to=element("float32"), type_="float32"), one)
    elif op == "QGemm":
        result = b.op(
            op,
            x,
            one,
            zero,
            weights,
            one,
            weight_zero,
            bias,
            one,
            zero,
            domain="com.microsoft",
            **details,
        )
    else:
        biases = [bias] * (op == "QLinearConv" and bias is not None)
        result = b.op(op, x, one, zero, weights, one, weight_zero, one, zero, *biases, **details)
    b.output(result)


@st.composite
def quantized_graphs(draw) -> ModelProto:
    b = Builder(draw, draw(st.sampled_from(OPSETS)))
    (_integer if b.one_in(12) else _qdq)(b)
    return b.model()


@st.composite
def float_graphs(draw) -> ModelProto:
    """A small network as an exporter writes it, for a quantizer to work on."""
    b = Builder(draw, draw(st.sampled_from((13, 17, 21))))
    random = np.random.default_rng(b.pick(*range(100)))

    def weights(*shape):
        return b.constant(random.uniform(0.5, 1, shape) * random.choice([1, 1, -1], shape), "f")

    def named():
        return f"product{len(b.nodes)}."

    def between(x):
        return b.edge(b.op("Relu", x) if b.one_in(2) else x)

    x = b.input((2, 4, 4, 4), open_batch=b.one_in(2))
    for _ in range(b.pick(0, 1, 1, 2)):
        bias, group = [weights(4)] * b.one_in(2), b.pick(1, 1, 4)
        y = b.op(
            "Conv", x, weights(4, 4 // group, 3, 3), *bias, pads=[1] * 4, group=group, name=named()
        )
        x = between(b.op("Add", x, y) if b.one_in(4) else y)
    if b.one_in(3):
        x = b.op("GlobalAveragePool", x, shape=(2, 4, 1, 1))
    flat = (2, int(np.prod(x.shape[1:])))
    if b.one_in(2):  # x.view(x.size(0), -1)
        size = b.op("Slice", b.op("Shape", x), [0], [1])
        x = b.op("Reshape", x, b.op("Concat", size, [-1], axis=0), shape=flat)
    else:
        x = b.op("Flatten", x, shape=flat)
    for _ in range(b.pick(1, 1, 2)):
        if b.one_in(2):
            x = b.op(
                "Gemm", x, weights(8, x.shape[1]), weights(8), transB=1, shape=(2, 8), name=named()
            )
        else:
            x = b.op("MatMul", x, weights(x.shape[1], 8), shape=(2, 8), name=named())
            x = b.op("Add", x, weights(8)) if b.one_in(2) else x
        x = between(x)
    if b.one_in(4):  # attention
        x = b.op("Reshape", x, [-1, 2, 4], shape=(2, 2, 4))
        scores = b.op("MatMul", x, b.op("Transpose", x, perm=[0, 2, 1]), name=named())
        x = b.op("MatMul", b.op("Softmax", scores), x, name=named())
    b.output(x)
    return b.model()
