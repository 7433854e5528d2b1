"""Which values quantized data can reach, and which values can reach an output."""

from collections.abc import Callable, Iterable, Iterator

from accaudit.formats.onnx import schema
from accaudit.graph import CODES, Node, Value, bits_of

_SHAPE_READERS = ("Shape", "Size", "EyeLike", "RandomNormalLike", "RandomUniformLike")
_INTEGER_STEPS = schema.ARITHMETIC | schema.LONG_SUMS | schema.SCATTERS


def trace_flow(nodes: list[Node], outputs: list[Value]) -> None:
    for value in _closure(outputs, _sources):
        value.is_used = True
    if not any(node.op in _INTEGER_STEPS and not node.output.is_float for node in nodes):
        return  # nothing below would be asked for
    values = [value for node in nodes for value in (*node.inputs, *node.outputs) if value]
    codes = [value for value in values if value.type in CODES and bits_of(value.type) <= 16]
    for value in _closure(codes, _results):
        value.follows_codes = True
    for value in _closure(codes, lambda value: (v for v in _results(value) if not v.is_float)):
        value.is_quantized = True


def reads_data(node: Node, value: Value) -> bool:
    """Whether the node needs more of the value than its shape or its type."""
    return node.op not in _SHAPE_READERS and (node.op != "CastLike" or node.optional(0) is value)


def _closure(start: Iterable[Value], step: Callable[[Value], Iterable[Value]]) -> set[Value]:
    waiting = list(found := set(start))
    while waiting:
        new = set(step(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def _sources(value: Value) -> Iterator[Value]:
    """The bodies of a node are left out, since a runtime may drop a branch."""
    if node := value.producer:
        yield from (source for source in node.inputs if source and reads_data(node, source))


def _results(value: Value) -> Iterator[Value]:
    """The values that carry it on. An index or a truth value carries nothing."""
    for node in value.readers:
        if reads_data(node, value) and node.op not in schema.INDICES:
            results = node.outputs[: 1 if node.op in ("MaxPool", "TopK", "Unique") else None]
            # A loop's body takes its count and its condition first.
            results += [
                given for body in node.bodies for given in body.inputs[2 * (node.op == "Loop") :]
            ]
            yield from (result for result in results if result.type != "bool")
