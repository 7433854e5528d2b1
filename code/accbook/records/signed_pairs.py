"""Chapter 9: pairs of signed products that wrap 16 bits, on the kernels that add them so."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from accaudit.evidence import runtimes
from accaudit.evidence.runtimes.machine import Machine
from accaudit.formats.onnx import writer as onnx
from accaudit.graph import Array
from accbook.records import one_layer as run
from accbook.records.quantizer import UNSIGNED, quantized
from accmath import rescale

SHIFT, CHANNELS, WEIGHTS = 12, 16, [-128, -127]
FORMS = {"conv": CHANNELS, "depthwise": 9, "matrix product": CHANNELS}  # and the K of each


def _full(code: int, *shape: int) -> Array:
    return np.full(shape, code, np.int8)


def _litert(machine: Machine, runtime: str, form: str, weight: int) -> int:
    n, bias = CHANNELS, [run.Tensor(np.zeros(CHANNELS, np.int32))]
    x, result = _full(-128, 1, 4, 4, n), _full(0, 1, 4, 4, n)
    if form == "conv":
        op, options = "CONV_2D", schema.Conv2DOptionsT(strideW=1, strideH=1)
        weights = _full(weight, n, 1, 1, n)
    elif form == "depthwise":
        op = "DEPTHWISE_CONV_2D"
        options = schema.DepthwiseConv2DOptionsT(schema.Padding.VALID, 1, 1, depthMultiplier=1)
        weights, result = _full(weight, 1, 3, 3, n), _full(0, 1, 2, 2, n)
    else:
        op, options = "BATCH_MATMUL", schema.BatchMatMulOptionsT()
        weights, bias = _full(weight, 1, 4, n, n), []
    operands = [run.Tensor(x), run.Tensor(weights), *bias]
    model = run.tflite_model(op, options, operands, run.Tensor(result, 2**SHIFT))
    return run.on_tflite(machine, runtime, model, x)


def _onnxruntime(machine: Machine, form: str, weight: int) -> int:
    n = CHANNELS
    if form == "matrix product":
        sums = run.matmul_integer(machine, _full(-128, n, n), _full(weight, n, n))
        return rescale(run.only(sums), SHIFT)
    weights = _full(weight, n, n, 1, 1) if form == "conv" else _full(weight, n, 1, 3, 3)
    return run.only(run.qlinear_conv(machine, _full(-128, 1, n, 4, 4), weights, 0, 2.0**-SHIFT))


def _kernels(machine: Machine) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every input code is -128, and every zero point is 0."""
    for runtime in (run.BUILTIN, run.XNNPACK, "ONNX Runtime"):
        for form, terms in FORMS.items():
            returned = [
                _litert(machine, runtime, form, weight)
                if runtime in run.LITERT
                else _onnxruntime(machine, form, weight)
                for weight in WEIGHTS
            ]
            yield f"{runtime}, {form}", {"K": terms, "returned": returned}


def _two_activations(machine: Machine) -> dict[str, Any]:
    """A matrix times its transpose, through the stock quantizer, in output steps.

    Half of it is zero, as after a ReLU. The rest lies on the grid that the quantizer will choose.
    """
    steps = np.random.RandomState(0).randint(-255, 256, (CHANNELS, CHANNELS)).clip(0)
    steps[0, 0] = 255
    x = (steps / 256).astype(np.float32)
    nodes = [onnx.node("Transpose", "x", "t"), onnx.node("MatMul", "x t")]
    graph = onnx.graph(nodes, {"x": ("float32", x.shape)}, {"y": ("float32", x.shape)})
    model, step = onnx.model_of(graph).SerializeToString(), (x @ x.T).max() / 255
    record = {"input_steps": steps.tolist()}
    for name, options in {"default": {}, "unsigned": UNSIGNED}.items():
        result = machine.call(runtimes.run_onnxruntime, quantized(model, x, **options), x)
        record[name] = np.rint(result / step).astype(int).tolist()
    return record


def signed_pairs(machine: Machine) -> dict[str, Any]:
    cases = {"kernels": dict(_kernels(machine)), "activations": _two_activations(machine)}
    return {"shift": SHIFT, "weights": WEIGHTS} | cases
