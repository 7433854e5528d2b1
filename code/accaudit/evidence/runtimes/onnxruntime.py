"""ONNX Runtime."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from accaudit.evidence.runtimes.processor import processor
from accaudit.evidence.runtimes.runtime import Probe, Runnable, Runtime
from accaudit.formats import Model
from accaudit.graph import Array, Layer
from accaudit.targets import onnxruntime as targets
from accaudit.targets.target import Target

_FATAL_ONLY = 4  # ONNX Runtime also logs each error that it raises


class OnnxRuntime(Runtime):
    name, format = "onnxruntime", "onnx"

    @property
    def library(self) -> str:
        import onnxruntime  # type: ignore[import-untyped]

        return f"onnxruntime {onnxruntime.__version__}"

    @property
    def target(self) -> Target:
        if processor().saturates_pairs:
            return targets.AVX2
        return (
            targets.VNNI
            if processor().has_vnni
            else targets.VNNI._replace(variants={"other": targets.wrapping})
        )

    def run(self, model: Runnable, source: Array) -> Array:
        return run_onnxruntime(model, source)

    def probe(self, model: Model, layers: list[Layer], folder: Path) -> Probe:
        from accaudit.evidence.runtimes.onnxruntime_probe import probe

        return probe(model, layers, folder)


def onnxruntime_session(
    model: Runnable, config: Mapping[str, str] | None = None, **options: Any
) -> Any:
    """A session on one thread of the processor.

    ``config`` holds entries such as ``{"session.x64quantprecision": "1"}``, and ``options`` are
    attributes of ``SessionOptions``.
    """
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    defaults = {"intra_op_num_threads": 1, "log_severity_level": _FATAL_ONLY}
    for name, value in (defaults | options).items():
        setattr(settings, name, value)
    for name, value in (config or {}).items():
        settings.add_session_config_entry(name, value)
    source = model if isinstance(model, bytes) else os.fspath(model)
    return onnxruntime.InferenceSession(source, settings, providers=["CPUExecutionProvider"])


def run_onnxruntime(
    model: Runnable, *inputs: Array, config: Mapping[str, str] | None = None, **options: Any
) -> Array:
    """The first output, for inputs in the model's order."""
    session = onnxruntime_session(model, config, **options)
    feeds = dict(zip((value.name for value in session.get_inputs()), inputs, strict=True))
    return np.asarray(session.run(None, feeds)[0])
