"""ONNX Runtime's own quantizer, with a scale for each channel and otherwise its defaults."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import onnx
from onnxruntime.quantization import QuantType, quantize_static  # type: ignore[import-untyped]

from accaudit.graph import Array

UNSIGNED = dict.fromkeys(["weight_type", "activation_type"], QuantType.QUInt8)


def quantized(model: bytes, calibration: Array, **options: Any) -> bytes:
    batches = iter([{"x": calibration}])
    reader = SimpleNamespace(get_next=lambda: next(batches, None))
    logging.disable(logging.WARNING)  # it advises a preprocessing step that one layer cannot use
    with TemporaryDirectory() as folder:
        path = Path(folder, "quantized.onnx")
        quantize_static(onnx.load_from_string(model), path, reader, per_channel=True, **options)
        logging.disable(logging.NOTSET)
        return path.read_bytes()
