"""The smallest models that ask a runtime for one sum, and the ways to run them.

Models are built here and only run on the machine, which may have nothing but the runtimes.
"""

from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from accaudit.evidence import runtimes
from accaudit.evidence.runtimes.emulation import ARM_CORES
from accaudit.evidence.runtimes.machine import Machine
from accaudit.formats.onnx import writer as onnx
from accaudit.formats.tflite import writer as tflite
from accaudit.graph import Array
from accbook.records.micro import run_micro

MICRO, REFERENCE = "TFLite Micro", "LiteRT reference"
BUILTIN, XNNPACK = "LiteRT builtin", "LiteRT XNNPACK"
LITERT: dict[str, runtimes.Backend] = {
    REFERENCE: "reference",
    BUILTIN: "builtin",
    XNNPACK: "xnnpack",
}


class Tensor(NamedTuple):
    codes: Array  # those of the input and the output give only a shape and a type
    scale: float = 1
    zero_point: int = 0


def tflite_model(op: str, options: Any, operands: list[Tensor], result: Tensor) -> bytes:
    """One operator. Its first operand is the input, as is any other that is the same object."""
    tensors, buffers = [], [schema.BufferT()]
    distinct = [operands[0], *(item for item in operands if item is not operands[0])]
    for number, (codes, scale, zero) in enumerate([*distinct, result]):
        stored = number if number < len(distinct) else 0
        scaling = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        type_ = getattr(schema.TensorType, codes.dtype.name.upper())
        tensors.append(schema.TensorT(codes.shape, type_, stored, quantization=scaling))
        if stored:
            buffers.append(tflite.buffer(codes.tobytes()))
    inputs = [list(map(id, distinct)).index(id(item)) for item in operands]
    kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    operator = schema.OperatorT(0, inputs, [len(distinct)], kind, options)
    code = getattr(schema.BuiltinOperator, op)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(min(code, 127), builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors, [0], operator.outputs, [operator])],
        buffers=buffers,
    )
    return tflite.pack(model)


def tflite_conv(terms: int, multiplier: float, codes: str = "int8", bias: str = "int32") -> bytes:
    """A 1x1 convolution whose weights are all 127. An int8 input has zero point -128."""
    operands = [
        Tensor(np.empty((1, 1, 1, terms), codes), zero_point=-128 if codes == "int8" else 0),
        Tensor(np.full((1, 1, 1, terms), 127, np.int8)),
        Tensor(np.zeros(1, bias)),
    ]
    result = Tensor(np.empty((1, 1, 1, 1), codes), 1 / multiplier)
    return tflite_model("CONV_2D", schema.Conv2DOptionsT(strideW=1, strideH=1), operands, result)


def is_arm(machine: Machine) -> bool:
    return machine.processor.kind in ARM_CORES


def tflite_runtimes(machine: Machine) -> list[str]:
    """The emulated Arm cores have no TFLite Micro."""
    return list(LITERT) if is_arm(machine) else [MICRO, *LITERT]


def on_tflite(machine: Machine, runtime: str, model: bytes, codes: Array) -> int:
    """The output code of a model whose outputs are all alike."""
    if runtime == MICRO:
        return only(machine.call(run_micro, model, codes))
    return only(machine.call(runtimes.run_litert, model, codes, backend=LITERT[runtime]))


def only(outputs: Array) -> int:
    (value,) = np.unique(outputs)
    return int(value)


def onnx_model(op: str, x: Array, constants: list[Array], output: type, **attributes: Any) -> bytes:
    """One operator, whose first input is like ``x`` and whose others are constant."""
    stored = {f"c{n}": value for n, value in enumerate(constants)}
    result = np.dtype(output).name, tuple(f"axis{n}" for n in range(x.ndim))
    nodes = [onnx.node(op, " ".join(["x", *stored]), **attributes)]
    graph = onnx.graph(nodes, {"x": (x.dtype.name, x.shape)}, {"y": result}, **stored)
    return bytes(onnx.model_of(graph).SerializeToString())


def matmul_integer(
    machine: Machine, x: Array, weights: Array, zero_point: int = 0, weight_zero: int = 0
) -> Array:
    """ONNX Runtime's raw sums. ``weights`` has one row a channel."""
    zeros = [np.array(zero_point, x.dtype), np.array(weight_zero, weights.dtype)]
    model = onnx_model("MatMulInteger", x, [weights.T, *zeros], np.int32)
    return machine.call(runtimes.run_onnxruntime, model, x)


def qlinear_conv(
    machine: Machine, x: Array, weights: Array, zero_point: int, multiplier: float
) -> Array:
    """ONNX Runtime's output codes for int8 weights, less their zero point."""
    one, step = np.array(1, np.float32), np.array(1 / multiplier, np.float32)
    middle = 128 if x.dtype == np.uint8 else 0
    zeros = np.array(zero_point, x.dtype), np.array(0, np.int8), np.array(middle, x.dtype)
    constants: list[Array] = [one, zeros[0], weights, one, zeros[1], step, zeros[2]]
    groups = x.shape[1] // weights.shape[1]
    model = onnx_model("QLinearConv", x, constants, x.dtype.type, group=groups)
    return np.asarray(machine.call(runtimes.run_onnxruntime, model, x).astype(int) - middle)
