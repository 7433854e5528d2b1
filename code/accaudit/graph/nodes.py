"""A model as nodes and the values that they exchange."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from accaudit.errors import ModelError

Array = NDArray[Any]
Shape = tuple[int | None, ...]  # None is a size that the file leaves open
T = TypeVar("T")


class Site(NamedTuple):
    """Where an operator is: ``index`` counts in the file's own list for that subgraph."""

    subgraph: int
    index: int  # type: ignore[assignment]  # the public name hides tuple.index
    name: str
    op: str


class Quantization(NamedTuple):
    scale: Array
    zero_point: Array
    axis: int | None  # along which they vary, or None if they follow no single axis


@dataclass(eq=False, slots=True)
class Value:
    name: str
    type: str = ""  # empty if unknown
    shape: Shape | None = None
    load: Callable[[], Array] | None = None  # reads what the file stores, without copying it
    quantization: Quantization | None = None  # in a format that keeps it with the value
    number: int = -1  # its place in the file's list, in a format whose names may repeat
    producer: "Node | None" = field(default=None, repr=False)
    readers: list["Node"] = field(default_factory=list, repr=False)
    is_output: bool = False

    @property
    def is_float(self) -> bool:
        return "float" in self.type or "complex" in self.type

    def stored(self) -> Array | None:
        return self.load() if self.load else None


@dataclass(eq=False, slots=True)
class Node:
    site: Site
    op: str  # empty if the file may give the operator's name a meaning of its own
    outputs: list[Value]
    options: dict[str, Any]
    inputs: list[Value | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.outputs = self.outputs or [Value("")]
        for value in self.outputs:
            value.producer = self

    def connect(self, inputs: list[Value | None]) -> None:
        self.inputs = inputs
        for value in filter(None, inputs):
            value.readers.append(self)

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def optional(self, number: int | None) -> Value | None:
        return self.inputs[number] if number is not None and number < len(self.inputs) else None

    def input(self, number: int) -> Value:
        if (value := self.optional(number)) is None:
            raise ModelError(f"input {number} of '{self.site.name}' is missing")
        return value

    def option(self, name: str, default: T) -> T:
        """An option, which must have the type of its default."""
        value = self.options.get(name, default)
        if not isinstance(value, type(default)):
            raise ModelError(f"the option {name} of '{self.site.name}' has the wrong type")
        return value

    def integers(self, name: str) -> tuple[int, ...]:
        return self.option(name, ())


class Graph(NamedTuple):
    nodes: list[Node]  # of every subgraph, in the file's order
    inputs: list[Value]  # those that a run must be given
    data: memoryview  # the file, mapped into memory
    files: set[Path]  # all that it was read from
