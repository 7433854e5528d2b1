"""LiteRT, with each of its sets of kernels."""

from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from accaudit.evidence.runtimes.emulation import ARM_CORES
from accaudit.evidence.runtimes.machine import Machine
from accaudit.evidence.runtimes.runtime import Runnable, Runtime
from accaudit.graph import Array
from accaudit.targets import litert, xnnpack
from accaudit.targets.target import Target

Backend = Literal["reference", "builtin", "xnnpack"]
_RESOLVERS: dict[Backend, str] = {
    "reference": "BUILTIN_REF",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "BUILTIN",
}


class LiteRT(Runtime):
    format, package = "tflite", "ai-edge-litert"

    def __init__(self, machine: Machine, backend: Backend) -> None:
        super().__init__(machine)
        self.backend, self.name = backend, f"litert {backend}"
        self.is_a_target = backend != "reference"

    @property
    def target(self) -> Target:
        cpu = self.machine.processor
        kind = cpu.kind if cpu.kind in ARM_CORES else "x86"
        target = self._reduced((xnnpack if self.backend == "xnnpack" else litert).TARGETS, kind)
        if self.backend == "reference":
            return target._replace(variants={kind: partial(litert.reference_kernels, cpu=kind)})
        narrow = kind == "x86" and not (cpu.has_vnni or "avx512bw" in cpu.features)
        if self.backend == "xnnpack" and narrow:
            return target._replace(variants={kind: partial(xnnpack.kernels, cpu="avx2")})
        return target

    def run(self, model: Runnable, *inputs: Array) -> Array:
        return self.machine.call(run_litert, model, *inputs, backend=self.backend)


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
