"""What every runtime offers."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import ClassVar

from accaudit.errors import RuntimeAbort, RuntimeRefusal
from accaudit.evidence.runtimes.machine import Machine
from accaudit.graph import Array
from accaudit.targets.target import Target

Runnable = bytes | str | os.PathLike[str]
_LOADED_FROM = re.compile("Load model from .*? failed: ?")  # often a temporary copy


class Runtime(ABC):
    """A library on one machine. Its models run in that machine's own process."""

    name: str
    format: ClassVar[str]
    package: ClassVar[str]
    is_a_target = True  # False if `target` only lends its name, and has other kernels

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

    def _reduced(self, targets: Iterable[Target], kind: str) -> Target:
        (found,) = (target for target in targets if kind in target.variants)
        return found._replace(variants={kind: found.variants[kind]})


def _version(module: str) -> str:
    return str(import_module(module).__version__)


@contextmanager
def refusals(runtime: Runtime) -> Iterator[None]:
    try:
        yield
    except ImportError, MemoryError:
        raise
    except RuntimeAbort as cause:
        raise RuntimeAbort(f"{runtime.name} aborts on it: {cause}") from None
    except Exception as cause:  # ONNX Runtime's errors share no narrower base
        said = _LOADED_FROM.sub("", " ".join(str(cause).split()))
        raise RuntimeRefusal(f"{runtime.name} refuses it: {said}") from None
