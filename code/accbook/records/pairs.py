"""Chapter 9: pairs of products that saturate 16 bits, and the fixes."""

from typing import Any

import numpy as np

from accaudit.evidence import runtimes
from accaudit.evidence.runtimes.machine import Machine
from accbook.records import one_layer as run
from accbook.records.quantizer import UNSIGNED, quantized

FIXES: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "no fix": ({}, {}),
    "`reduce_range=True`": ({"reduce_range": True}, {}),
    "`session.x64quantprecision=1`": ({}, {"session.x64quantprecision": "1"}),
    "`QUInt8`": (UNSIGNED, {}),
}


def _fixes(machine: Machine) -> dict[str, Any]:
    """Errors against the float layer, in output steps. Its numbers are exact in float32."""
    random = np.random.RandomState(0)
    x = (random.randint(0, 256, (256, 64)) / 256).astype(np.float32)
    weights = (np.rint(random.normal(0, 256, (64, 64))) / 1024).astype(np.float32)
    model, exact = run.onnx_model("MatMul", x, [weights], np.float32), x @ weights
    step, errors = float(np.ptp(exact)) / 255, {}
    for name, (options, config) in FIXES.items():
        result = machine.call(
            runtimes.run_onnxruntime, quantized(model, x, **options), x, config=config
        )
        error = np.abs(result - exact).astype(float) / step
        errors[name] = {"rms": round(np.sqrt(np.mean(error**2)), 2), "worst": round(error.max(), 1)}
    return {"K": len(weights), "outputs": exact.size, "errors": errors}


def pairs(machine: Machine) -> dict[str, Any]:
    random = np.random.RandomState(0)
    x = random.randint(0, 256, (24, 27)).astype(np.uint8)
    weights = random.randint(-127, 128, (16, 27)).astype(np.int8)
    # The same numbers as a 3x3 convolution over 3 channels, in ONNX's order of axes.
    shift = 11
    conv = run.qlinear_conv(
        machine, x.reshape(-1, 3, 3, 3), weights.reshape(-1, 3, 3, 3), 0, 2.0**-shift
    )
    smallest = run.matmul_integer(
        machine, np.full((1, 2), 255, np.uint8), np.full((1, 2), 127, np.int8)
    )
    return {
        "smallest": smallest.item(),
        "inputs": x.tolist(),
        "weights": weights.tolist(),
        "matmul": run.matmul_integer(machine, x, weights).tolist(),
        "conv_shift": shift,
        "conv": conv.reshape(len(x), -1).tolist(),
        "fixes": _fixes(machine),
    }
