"""What every runtime offers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from accaudit.errors import RuntimeRefusal
from accaudit.formats import Model
from accaudit.graph import Array, Layer, Site, Value
from accaudit.targets.target import Target

Runnable = bytes | str | os.PathLike[str]
Tensors = Mapping[Value, Array]


class ProbedLayer(NamedTuple):
    layer: Layer  # as the runtime holds it, after any fusion
    result: Value | None  # what its integer kernel writes, if it has one

    def values(self) -> list[Value]:
        """What a run must give for the sums to be recomputed and compared."""
        layer = self.layer
        computed = layer.form == "matmul" and layer.weights is None
        operands = [layer.input, *[layer.weight] * computed]
        chosen = [item.zero_point_value for item in operands if item.zero_point is None]
        return list(filter(None, [*(item.value for item in operands), *chosen, self.result]))


class Probe(NamedTuple):
    """A whole model, run with its usual kernels, in which each layer's values can be read."""

    layers: dict[Site, ProbedLayer]
    run: Callable[[Sequence[Array]], Tensors]  # from the model's inputs, in order


class Runtime(Protocol):
    name: str
    format: str

    @property
    def library(self) -> str:
        """The package and its version."""

    @property
    def target(self) -> Target:
        """The target that covers it, reduced to the path that it takes on this processor."""

    def run(self, model: Runnable, source: Array) -> Array: ...

    def probe(self, model: Model, layers: list[Layer], folder: Path) -> Probe:
        """``folder`` holds any rewritten model for as long as the probe is in use."""


@contextmanager
def refusals(runtime: Runtime) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise
    except Exception as cause:  # ONNX Runtime's errors share no narrower base
        raise RuntimeRefusal(f"{runtime.name} refuses it: {' '.join(str(cause).split())}") from None
