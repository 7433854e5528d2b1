"""What every runtime offers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import ClassVar, NamedTuple

from accaudit.errors import RuntimeAbort, RuntimeRefusal
from accaudit.evidence.runtimes.machine import Machine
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


class Runtime(ABC):
    """A library on one machine. Its models run in that machine's own process."""

    name: str
    format: ClassVar[str]
    package: ClassVar[str]

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    @property
    def library(self) -> str:
        """The package and its version."""
        return f"{self.package} {self.machine.call(_version, self.package.replace('-', '_'))}"

    @property
    @abstractmethod
    def target(self) -> Target:
        """The target that covers it, reduced to the path that it takes on its processor."""

    @abstractmethod
    def run(self, model: Runnable, *inputs: Array) -> Array:
        """The first output."""

    @abstractmethod
    def probe(self, model: Model, layers: list[Layer]) -> AbstractContextManager[Probe]: ...

    def _reduced(self, targets: Iterable[Target], kind: str) -> Target:
        (found,) = (target for target in targets if kind in target.variants)
        return found._replace(variants={kind: found.variants[kind]})


def _version(module: str) -> str:
    return str(import_module(module).__version__)


@contextmanager
def refusals(runtime: Runtime) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise
    except RuntimeAbort as cause:
        raise RuntimeAbort(f"{runtime.name} aborts on it: {cause}") from None
    except Exception as cause:  # ONNX Runtime's errors share no narrower base
        raise RuntimeRefusal(f"{runtime.name} refuses it: {' '.join(str(cause).split())}") from None
