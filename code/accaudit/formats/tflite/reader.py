"""The graph of a TFLite file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from accaudit.errors import ModelError
from accaudit.formats.files import MOST_AXES, as_array, check_size, section, unreadable
from accaudit.formats.tflite import schema
from accaudit.formats.tflite.flatbuffer import Table
from accaudit.formats.tflite.operators import INDICES
from accaudit.graph import CODES, Blocks, Graph, Node, Quantization, Site, Value, bits_of


def recognizes(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def read(data: memoryview, path: Path | None) -> Graph:
    model = Table(data, 0, schema.MODEL)
    buffers = [_buffer(data, table) for table in model.tables("buffers", schema.BUFFER)]
    codes = [_operator_code(table) for table in model.tables("codes", schema.OPERATOR_CODE)]
    subgraphs = model.tables("subgraphs", schema.SUBGRAPH)
    if not subgraphs:
        raise ModelError("the TFLite file has no subgraph")
    # These texts are not needed, but a truncated file may lack nothing else.
    model.text("description")
    for table in subgraphs + model.tables("metadata", schema.METADATA):
        table.text("name")
    graph = Graph([], [], data, set())
    for number, subgraph in enumerate(subgraphs):
        tensors = subgraph.tables("tensors", schema.TENSOR)
        values = [_value(*entry, buffers) for entry in enumerate(tensors)]
        for value, table in zip(values, tensors, strict=True):
            if value.quantization and value.quantization.axis is None:
                value.blocks = _blocks(table, values)
        for index, table in enumerate(subgraph.tables("operators", schema.OPERATOR)):
            op, custom_code = _pick(codes, table.integer("code", "I"), "operator code")
            inputs, outputs, intermediates = (
                [None if at == -1 else _pick(values, at, "tensor") for at in table.integers(name)]
                for name in ("inputs", "outputs", "intermediates")
            )
            made = [value or Value("") for value in outputs]
            for value in made:
                value.has_twin |= value.producer is not None
            options = _options(op, table) | {"custom": custom_code, "intermediates": intermediates}
            graph.nodes.append(
                Node(Site(number, index, made[0].name if made else "", op), op, made, options)
            )
            graph.nodes[-1].connect(inputs)
            _trace_codes(graph.nodes[-1])
        given = [_pick(values, at, "tensor") for at in subgraph.integers("inputs")]
        for value in given:
            value.producer = value.load = None  # whatever else the file says, a caller sets it
        graph.inputs.extend(given * (number == 0))
    return graph


def _buffer(data: memoryview, table: Table) -> memoryview:
    # An offset above 1 places the bytes after the flatbuffer, counted from the file's start.
    offset = table.integer("offset", "Q")
    return section(data, offset, table.integer("size", "Q")) if offset > 1 else table.raw("data")


def _operator_code(table: Table) -> tuple[str, str]:
    # Codes below 127 are in the old one-byte field, and the others in the new one.
    code = max(table.integer("deprecated_code", "b"), table.integer("code"))
    known = 0 <= code < len(schema.OPERATORS)
    return schema.OPERATORS[code] if known else f"{schema.NEWER}{code}", table.text("custom_code")


def _options(op: str, operator: Table) -> dict[str, Any]:
    """The options that are present. Runtimes ignore a table of another operator's kind."""
    kind, fields = schema.OPTIONS.get(op, (0, {}))
    table = operator.table("options", fields) if kind == operator.integer("kind", "B") else None
    if table is None:
        return {}
    codes = {name: "B" if name in schema.BYTE_OPTIONS else "i" for name in fields}
    return {
        name: table.real(name) if name in schema.FLOAT_OPTIONS else table.integer(name, code)
        for name, code in codes.items()
        if table.has(name)
    }


def _trace_codes(node: Node) -> None:
    """Operators come in the order in which they run, so one pass finds all that codes reach."""
    if node.op not in INDICES and any(value and value.follows_codes for value in node.inputs):
        for value in node.outputs[: 1 if node.op in ("TOPK_V2", "UNIQUE") else None]:
            value.follows_codes |= value.type != "bool"


def _value(number: int, table: Table, buffers: list[memoryview]) -> Value:
    name, shape, code = table.text("name"), table.integers("shape"), table.integer("type", "B")
    value = Value(name, schema.TYPES[code] if code < len(schema.TYPES) else f"number {code}")
    signature = table.integers("shape_signature")
    sizes = signature if len(signature) == len(shape) else shape
    value.number, value.shape = number, tuple(size if size >= 0 else None for size in sizes)
    if scaling := table.table("quantization", schema.QUANTIZATION):
        axis = None if scaling.integer("details_kind", "B") else scaling.integer("axis")
        parts = scaling.array("scale", "<f4"), scaling.array("zero_point", "<i8")
        value.quantization = Quantization(*parts, axis)
    if value.type in CODES:
        scaled = value.quantization and len(value.quantization.scale)
        value.follows_codes = bool(scaled) or bits_of(value.type) <= 16
    # Buffer 0 is empty by convention, and a variable's buffer is only its first value.
    data = _pick(buffers, at, "buffer") if (at := table.integer("buffer", "I")) else b""
    if table.has("sparsity"):
        value.load = partial(unreadable, "in a sparse format")
    elif table.integer("external_buffer", "I"):
        value.load = partial(unreadable, "in another file")
    elif data and not table.integer("is_variable", "B"):
        check_size(name, value.type, shape, len(data))
        value.load, value.shape = partial(as_array, memoryview(data), value.type, shape), shape
    if len(shape) > MOST_AXES:
        raise ModelError(f"tensor '{name}' has more than {MOST_AXES} axes")
    return value


def _blocks(tensor: Table, values: list[Value]) -> Blocks | None:
    scaling = tensor.table("quantization", schema.QUANTIZATION)
    if not scaling or scaling.integer("details_kind", "B") != schema.BLOCKWISE:
        return None
    if (details := scaling.table("details", schema.BLOCKS)) is None:
        return None
    scales, zero_points = details.integer("scales"), details.integer("zero_points")
    zeros = None if zero_points == -1 else _pick(values, zero_points, "tensor")
    return Blocks(_pick(values, scales, "tensor"), zeros, details.integer("size"))


def _pick[T](items: Sequence[T], number: int, what: str) -> T:
    if not 0 <= number < len(items):
        raise ModelError(f"the file is corrupt: it refers to {what} {number} of {len(items)}")
    return items[number]
