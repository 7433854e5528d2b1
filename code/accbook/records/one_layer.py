"""The smallest models that ask a runtime for one sum, and the ways to run them."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema  # type: ignore[import-untyped]

from accaudit.evidence import runtimes
from accaudit.formats.onnx import writer as onnx
from accaudit.formats.tflite import writer as tflite
from accaudit.graph import Array

LITERT: dict[str, runtimes.Backend] = {
    "LiteRT reference": "reference",
    "LiteRT builtin": "builtin",
    "LiteRT XNNPACK": "xnnpack",
}
MICRO = "TFLite Micro"


def tflite_conv(terms: int, multiplier: float, codes: str = "int8", bias: str = "int32") -> bytes:
    """A 1x1 convolution whose weights are all 127. An int8 input has zero point -128."""

    def tensor(shape: list[int], kind: str, stored: int, scale: float = 1, zero: int = 0) -> Any:
        scaling = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        type_ = getattr(schema.TensorType, kind.upper())
        return schema.TensorT(shape, type_, stored, quantization=scaling)

    tensors = [
        tensor([1, 1, 1, terms], codes, 0, zero=-128 if codes == "int8" else 0),
        tensor([1, 1, 1, terms], "int8", 1),
        tensor([1], bias, 2),
        tensor([1, 1, 1, 1], codes, 0, scale=1 / multiplier),
    ]
    contents = [bytes([127]) * terms, np.zeros(1, bias).tobytes()]
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    operator = schema.OperatorT(0, [0, 1, 2], [3], schema.BuiltinOptions.Conv2DOptions, options)
    conv = schema.BuiltinOperator.CONV_2D
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(conv, builtinCode=conv)],
        subgraphs=[schema.SubGraphT(tensors, [0], [3], [operator])],
        buffers=[schema.BufferT(), *map(tflite.buffer, contents)],
    )
    return tflite.pack(model)


def on_tflite(runtime: str, model: bytes, codes: Array) -> int:
    if runtime != MICRO:
        return int(runtimes.run_litert(model, codes, backend=LITERT[runtime]).item())
    from tflite_micro.python.tflite_micro import runtime as micro

    interpreter = micro.Interpreter.from_bytes(model, arena_size=2**22)
    interpreter.set_input(codes.reshape(1, 1, 1, -1), 0)
    interpreter.invoke()
    return int(interpreter.get_output(0).item())


def onnx_model(op: str, x: Array, constants: list[Array], output: type) -> bytes:
    """One operator, whose first input is like ``x`` and whose others are constant."""
    stored = {f"c{n}": value for n, value in enumerate(constants)}
    result = np.dtype(output).name, tuple(f"axis{n}" for n in range(x.ndim))
    nodes = [onnx.node(op, " ".join(["x", *stored]))]
    graph = onnx.graph(nodes, {"x": (x.dtype.name, x.shape)}, {"y": result}, **stored)
    return bytes(onnx.model_of(graph).SerializeToString())


def matmul_integer(x: Array, weights: Array, zero_point: int = 0, weight_zero: int = 0) -> Array:
    """ONNX Runtime's raw sums. ``weights`` has one row a channel."""
    zeros = [np.array(zero_point, x.dtype), np.array(weight_zero, weights.dtype)]
    model = onnx_model("MatMulInteger", x, [weights.T, *zeros], np.int32)
    return runtimes.run_onnxruntime(model, x)


def qlinear_conv(x: Array, weights: Array, zero_point: int, multiplier: float) -> Array:
    """ONNX Runtime's output codes for uint8 by int8, less their zero point."""
    one, step = np.array(1, np.float32), np.array(1 / multiplier, np.float32)
    zeros = np.array(zero_point, np.uint8), np.array(0, np.int8), np.array(128, np.uint8)
    constants: list[Array] = [one, zeros[0], weights, one, zeros[1], step, zeros[2]]
    codes = runtimes.run_onnxruntime(onnx_model("QLinearConv", x, constants, np.uint8), x)
    return np.asarray(codes.astype(int) - 128)
