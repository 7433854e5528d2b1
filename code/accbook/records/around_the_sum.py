"""Chapter 10: a bias that fills the register, a rescale that overflows, and wide operands."""

from bisect import bisect_left
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from accaudit.evidence import runtimes
from accaudit.evidence.runtimes.machine import Machine
from accaudit.formats import read_model
from accaudit.graph import Layer
from accbook.records import one_layer as run
from accbook.records.quantizer import quantized

BIAS, TERMS = 5, 576
SIZES = [float(f"{digit}e-{power}") for power in range(7, 2, -1) for digit in (1, 2, 3, 5, 7)]
MULTIPLIERS = [0.2, 0.49, 0.5, 1, 3, 10, 24, 64]


def _fading_channel(size: float) -> dict[str, Any]:
    """Channel 0 has all its weights at ``size``. The other three are ordinary."""
    random = np.random.RandomState(0)
    weights = (np.rint(random.normal(0, 64, (4, 64, 3, 3))) / 1024).astype(np.float32)
    weights[0] = size
    bias = np.array([BIAS, 0, 0, 0], np.float32)
    x = (random.randint(0, 256, (32, 64, 3, 3)) / 256).astype(np.float32)
    x[0] = 0.5  # the probe: a flat grey picture
    model = quantized(run.onnx_model("Conv", x, [weights, bias], np.float32), x)
    with TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model)
        integers = _integers(next(read_model(Path(folder, "model.onnx")).layers()))
    returned = runtimes.run_onnxruntime(model, x)[0, 0].item()
    return {"size": size} | integers | {"returned": round(returned, 3)}


def _integers(layer: Layer) -> dict[str, Any]:
    given: Any = layer  # each optional part is present in this model
    return {
        "weight": int(given.weights[0].flat[0]),
        "bias": int(given.bias[0]),
        "steps": round(0.5 / given.input.scale.item()),
        "multiplier": float(f"{given.multiplier[0]:.5g}"),
        "output_scale": float(f"{given.output.scale.item():.5g}"),
        "output_zero_point": given.output.zero_points.lo,
    }


def fading_channel() -> dict[str, Any]:
    return {"K": TERMS, "real_bias": BIAS, "channels": [_fading_channel(size) for size in SIZES]}


def _worst_case(machine: Machine, runtime: str, terms: int, multiplier: float) -> int:
    model = run.tflite_conv(terms, multiplier)
    return run.on_tflite(machine, runtime, model, np.full(terms, 127, np.int8))


def _first_wrong(machine: Machine, runtime: str, multiplier: float) -> int:
    """A sum that has wrapped stays negative until it doubles, so doubling K cannot step over it."""

    def wrong(terms: int) -> bool:
        return _worst_case(machine, runtime, terms, multiplier) != 127

    top = next(filter(wrong, (2**n for n in range(7, 18))))
    return bisect_left(range(top), True, top // 2, key=wrong)


def thresholds(machine: Machine) -> dict[str, Any]:
    first = {
        runtime: [_first_wrong(machine, runtime, multiplier) for multiplier in MULTIPLIERS]
        for runtime in run.LITERT
    }
    return {"multipliers": MULTIPLIERS, "first_wrong_K": first}


def rescaling(machine: Machine) -> dict[str, Any]:
    multiplier, kernels = 64, run.tflite_runtimes(machine)
    lengths = [100, 300, 518, 519, 700, 900, 1_036, 1_037, 1_200, 1_400, 1_600, 1_800]
    shifted = {
        kernel: [_worst_case(machine, kernel, k, multiplier) for k in lengths] for kernel in kernels
    }
    shift, wide = 17, []
    for terms in (516, 517):
        for bias in ("int32", "int64"):
            model = run.tflite_conv(terms, 2.0**-shift, "int16", bias)
            codes = np.full(terms, 32_767, np.int16)
            returned = {name: run.on_tflite(machine, name, model, codes) for name in kernels[:-1]}
            wide.append({"K": terms, "bias": bias, "returned": returned})
    return {"multiplier": multiplier, "K": lengths, "codes": shifted, "shift": shift, "16x8": wide}
