"""A model as nodes and the values that they exchange."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from accaudit.errors import ModelError

Array = NDArray[Any]
Shape = tuple[int | None, ...]  # None is a size that the file leaves open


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


class Blocks(NamedTuple):
    """Quantization with a scale for each run of ``size`` codes along the last axis."""

    scales: Value
    zero_points: Value | None
    size: int


class Origin(IntEnum):
    """What a value depends on. A node's results take the greatest of its inputs'."""

    FILE = 0  # constants and shapes alone, so a runtime may work it out as it loads
    DEQUANTIZED = 1  # stored codes, which a runtime keeps as codes
    DEFAULT = 2  # a stored value that a caller may replace
    RUN = 3


@dataclass(eq=False, slots=True)
class Value:
    """A tensor."""

    name: str
    type: str = ""  # empty if unknown
    shape: Shape | None = None
    load: Callable[[], Array] | None = None  # gives its contents, if the file fixes them
    quantization: Quantization | None = None  # in a format that keeps it with the value
    blocks: Blocks | None = None  # likewise
    number: int = -1  # shared only by values that are the same, or that a runtime may merge
    producer: Node | None = field(default=None, repr=False)
    readers: list[Node] = field(default_factory=list, repr=False)
    is_output: bool = False  # of the model
    first_axis: str = ""  # the name that the file gives it
    # The rest is inferred, in a format whose runtimes rewrite the graph.
    origin: Origin = Origin.RUN
    entries: Array | None = None  # the contents of a small constant, with NaN for an open size
    range: tuple[Array, Array] | None = None
    is_used: bool = False  # whether the model's outputs are sure to depend on its contents
    has_twin: bool = False  # whether a second node may compute it
    follows_codes: bool = False  # whether quantized values can reach it
    is_quantized: bool = False  # whether they can do so through integers alone
    follows_quant: bool = False  # whether the result of one of QONNX's quantizers can reach it

    @property
    def is_float(self) -> bool:
        return "float" in self.type or "complex" in self.type

    def stored(self) -> Array | None:
        return self.load() if self.load else None


class Body(NamedTuple):
    """The values at the edge of a branch or a loop."""

    inputs: list[Value]
    outputs: list[Value]


@dataclass(eq=False, slots=True)
class Node:
    """An operator."""

    site: Site
    op: str  # empty if the file may give the operator's name a meaning of its own
    outputs: list[Value]
    options: dict[str, Any]
    inputs: list[Value | None] = field(default_factory=list)
    holder: Node | None = field(default=None, repr=False)  # the node in whose body it is
    bodies: tuple[Body, ...] = ()  # those among its options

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

    def option[T](self, name: str, default: T) -> T:
        """An option, which must have the type of its default."""
        value = self.options.get(name, default)
        if not isinstance(value, type(default)):
            raise ModelError(f"the option {name} of '{self.site.name}' has the wrong type")
        return value

    def integers(self, name: str) -> tuple[int, ...]:
        return self.option(name, ())


class Graph(NamedTuple):
    nodes: list[Node]  # of every subgraph, each in the file's order
    inputs: list[Value]  # those that a run must be given
    data: memoryview  # the file, mapped into memory
    files: set[Path]  # all that it was read from
