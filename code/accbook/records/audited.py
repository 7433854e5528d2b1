"""Chapter 13: the digit classifier through a stock quantizer, before and after its fix."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import accaudit
from accaudit.evidence import runtimes
from accaudit.formats.onnx import writer as onnx
from accbook.records import digits
from accbook.records.quantizer import quantized

SETTINGS = {"digits.onnx": {}, "digits-fixed.onnx": {"reduce_range": True}}


def _float_model() -> bytes:
    # On this grid every float32 sum is exact, so calibration is the same on any processor.
    w1, b1, w2, b2 = ((np.rint(part * 64) / 64).astype(np.float32) for part in digits.train())
    nodes = [
        onnx.node("Gemm", "x w1 b1", "sums", name="hidden", transB=1),
        onnx.node("Relu", "sums", "active", name="relu"),
        onnx.node("Gemm", "active w2 b2", "y", name="scores", transB=1),
    ]
    source, result = ("float32", ("batch", 64)), ("float32", ("batch", 10))
    graph = onnx.graph(nodes, {"x": source}, {"y": result}, w1=w1, b1=b1, w2=w2, b2=b2)
    return bytes(onnx.model_of(graph).SerializeToString())


def _evidence(content: bytes) -> dict[str, Any]:
    pixels, labels = (part[digits.TRAINING :] for part in load_digits(return_X_y=True))
    x = (pixels / 16).astype(np.float32)
    with TemporaryDirectory() as folder:
        model, inputs = Path(folder, "model.onnx"), Path(folder, "x.npy")
        model.write_bytes(content)
        np.save(inputs, x)
        seen, confirmed = accaudit.observe(model, inputs).to_dict(), accaudit.confirm(model)
    answers = runtimes.run_onnxruntime(content, x).argmax(axis=1)
    trials = confirmed.to_dict()["trials"]
    return {
        # The record names its processor once, apart from what must repeat.
        "trials": [{key: row[key] for key in row if key != "processor"} for row in trials],
        "samples": seen["samples"],
        "layers": seen["layers"],
        "correct": int((answers == labels).sum()),
        "answers": "".join(map(str, answers)),
    }


def audit() -> dict[str, Any]:
    source, calibration = _float_model(), digits.samples()[0].astype(np.float32)
    files = {name: quantized(source, calibration, **options) for name, options in SETTINGS.items()}
    return {name: _evidence(content) for name, content in files.items()} | {"files": files}
