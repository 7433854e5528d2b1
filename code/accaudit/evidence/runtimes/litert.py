"""LiteRT, with each of its sets of kernels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from accaudit.evidence.runtimes.processor import processor
from accaudit.evidence.runtimes.runtime import Probe, ProbedLayer, Runnable, Runtime, Tensors
from accaudit.formats import Model
from accaudit.formats.tflite.patch import with_outputs
from accaudit.graph import Array, Layer
from accaudit.steps import Kernel, rescales
from accaudit.targets import litert, xnnpack
from accaudit.targets.target import Target

Backend = Literal["reference", "builtin", "xnnpack"]
_RESOLVERS: dict[Backend, str] = {
    "reference": "BUILTIN_REF",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "BUILTIN",
}


class LiteRT(Runtime):
    format = "tflite"

    def __init__(self, backend: Backend) -> None:
        self.backend, self.name = backend, f"litert {backend}"

    @property
    def library(self) -> str:
        import ai_edge_litert  # type: ignore[import-untyped]

        return f"ai-edge-litert {ai_edge_litert.__version__}"

    @property
    def target(self) -> Target:
        if self.backend == "xnnpack":
            return xnnpack.X86._replace(variants={"x86": _xnnpack_kernel})
        return (
            litert.X86._replace(variants={"x86": _reference_kernel})
            if self.backend == "reference"
            else litert.X86
        )

    def run(self, model: Runnable, source: Array) -> Array:
        return run_litert(model, source, backend=self.backend)

    def probe(self, model: Model, layers: list[Layer], folder: Path) -> Probe:
        """LiteRT keeps a tensor that the file lists as an output, and chooses kernels as before."""
        probed = {
            item.site: ProbedLayer(item, item.output.value if item.output else None)
            for item in layers
        }
        values = {value for item in probed.values() for value in item.values()}
        patched = with_outputs(model.graph.data, (value.number for value in values))
        interpreter = litert_interpreter(patched, self.backend)
        shapes = [tuple(details["shape"]) for details in interpreter.get_input_details()]

        def run(arrays: Sequence[Array]) -> Tensors:
            if shapes != [array.shape for array in arrays]:
                shapes[:] = [array.shape for array in arrays]
                for value, shape in zip(model.graph.inputs, shapes, strict=True):
                    interpreter.resize_tensor_input(value.number, shape)
                interpreter.allocate_tensors()
            for value, array in zip(model.graph.inputs, arrays, strict=True):
                interpreter.set_tensor(value.number, array)
            interpreter.invoke()
            return {value: interpreter.get_tensor(value.number) for value in values}

        return Probe(probed, run)


def _reference_kernel(layer: Layer) -> Kernel:
    kernel = litert.kernel(layer)
    return kernel._replace(rescale=rescales.InDouble()) if layer.form == "dense" else kernel


def _xnnpack_kernel(layer: Layer) -> Kernel:
    kernel, cpu = xnnpack.kernel(layer), processor()
    if not isinstance(kernel.rescale, rescales.InFloat):
        return kernel
    wide = cpu.has_vnni or "avx512bw" in cpu.features
    # Only some Arm processors add in pairs.
    return Kernel(kernel.register, (), kernel.rescale if wide else rescales.InFloat())


def litert_interpreter(model: Runnable, backend: Backend = "builtin", **options: Any) -> Any:
    """An interpreter with its tensors allocated. ``options`` are those of ``Interpreter``."""
    from ai_edge_litert import interpreter as api

    source = {"model_content": model} if isinstance(model, bytes) else {"model_path": model}
    resolver = api.OpResolverType[_RESOLVERS[backend]]
    interpreter = api.Interpreter(**source, experimental_op_resolver_type=resolver, **options)
    interpreter.allocate_tensors()
    return interpreter


def run_litert(model: Runnable, *inputs: ArrayLike, backend: Backend = "builtin") -> Array:
    """The first output, for inputs in the model's order, each cast to its type and shape."""
    interpreter = litert_interpreter(model, backend)
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        shaped = np.asarray(values).astype(details["dtype"]).reshape(details["shape"])
        interpreter.set_tensor(details["index"], shaped)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
