"""The graph of an ONNX file. Bodies are numbered depth first, after the main graph's 0."""

from collections import ChainMap
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from accaudit.errors import ModelError
from accaudit.formats.onnx import fields
from accaudit.formats.onnx.protobuf import Message
from accaudit.formats.onnx.shapes import infer_shapes
from accaudit.formats.onnx.tensors import ExternalData, tensor, type_name
from accaudit.formats.onnx.types import infer_types
from accaudit.graph import Graph, Node, Site, Value

MOST_NESTING = 16
_DOMAINS = ("", "ai.onnx", "com.microsoft")
_GRAPH = 5  # in AttributeProto.AttributeType, like the keys of _Reader._decoders
Scope = ChainMap[str, Value]


def recognizes(head: bytes) -> bool:
    """ONNX has no signature, but writers put its first field, the IR version, first."""
    return head[0] == 0x08 and head[4:8] != b"ORTM" and head[8:10] != b'{"'


def read(data: memoryview, path: Path) -> Graph:
    model = Message(data, fields.MODEL)
    if not model.has("graph") or (
        model.integer("ir_version") >= 3 and not model.has("opset_import")
    ):
        raise ModelError("the file is truncated, or not an ONNX model: it lacks a graph or opset")
    reader = _Reader(ExternalData(path))
    inputs, _ = reader.graph(model.message("graph", fields.GRAPH), ChainMap())
    ordered = _sorted(reader.nodes)
    infer_types(ordered)
    infer_shapes(ordered)
    nodes = sorted(ordered, key=lambda node: node.site)
    return Graph(nodes, inputs, data, {path, *reader.external.files})


class _Reader:
    def __init__(self, external: ExternalData) -> None:
        self.external, self._count = external, 0
        self.nodes: list[Node] = []
        self._decoders: dict[int, Callable[[Message], Any]] = {
            1: lambda item: float([0, *item.floats("f")][-1]),
            2: lambda item: item.integer("i"),
            3: lambda item: item.text("s"),
            4: lambda item: tensor(item.message("t", fields.TENSOR), external),
            _GRAPH: lambda item: item.message("g", fields.GRAPH),
            6: lambda item: item.floats("floats"),
            7: lambda item: item.integers("ints"),
        }

    def graph(self, graph: Message, outer: Scope) -> tuple[list[Value], list[Value]]:
        """Read a graph and its bodies, and return its inputs and outputs."""
        if len(outer.maps) > MOST_NESTING:
            raise ModelError(f"its graphs are nested more than {MOST_NESTING} deep")
        number, self._count = self._count, self._count + 1
        inputs, outputs, infos = (
            graph.messages(name, fields.VALUE_INFO) for name in ("input", "output", "value_info")
        )
        given = [_declare(Value(info.text("name")), info) for info in inputs]
        stored = [
            tensor(item, self.external) for item in graph.messages("initializer", fields.TENSOR)
        ]
        for sparse in graph.messages("sparse_initializer", fields.SPARSE_TENSOR):
            values = sparse.message("values", fields.TENSOR)
            stored.append(Value(values.text("name"), type_name(values.integer("data_type"))))
        messages = graph.messages("node", fields.NODE)
        nodes = [self._node(message, number, index) for index, message in enumerate(messages)]
        made = [value for node in nodes for value in node.outputs]
        scope = outer.new_child({value.name: value for value in given + stored + made})
        for info in infos + outputs:
            if (declared := scope.maps[0].get(info.text("name"))) and not declared.load:
                _declare(declared, info)
        self.nodes += nodes
        for node, message in zip(nodes, messages, strict=True):
            node.connect([_find(scope, name) if name else None for name in message.texts("input")])
            for name, body in node.options.items():
                if isinstance(body, Message):
                    node.options[name] = self.graph(body, scope)[1]
        results = [_find(scope, info.text("name")) for info in outputs]
        for value in results:
            value.is_output = True
        return [value for value in given if scope[value.name] is value], results

    def _node(self, message: Message, subgraph: int, index: int) -> Node:
        outputs = [Value(name) for name in message.texts("output")] or [Value("")]
        site = Site(
            subgraph, index, message.text("name") or outputs[0].name, message.text("op_type")
        )
        options = {
            item.text("name"): self._decoders.get(item.integer("type"), bool)(item)
            for item in message.messages("attribute", fields.ATTRIBUTE)
        }
        options["domain"] = message.text("domain")
        node = Node(site, site.op * (options["domain"] in _DOMAINS), outputs, options)
        if node.op == "Constant":
            _constant(node.output, options)
        return node


def _constant(value: Value, options: dict[str, Any]) -> None:
    for name, content in options.items():
        if isinstance(content, Value):
            value.type, value.shape, value.load = content.type, content.shape, content.load
        elif name.startswith(("value_int", "value_float")) and not isinstance(
            content, str | Message
        ):
            array = np.array(content, np.int64 if "int" in name else np.float32)
            value.type, value.shape, value.load = array.dtype.name, array.shape, array.view


def _declare(value: Value, info: Message) -> Value:
    declared = info.message("type", fields.TYPE).message("tensor_type", fields.TENSOR_TYPE)
    value.type = type_name(declared.integer("elem_type")) or value.type
    if declared.has("shape"):
        axes = declared.message("shape", fields.SHAPE).messages("dim", fields.DIMENSION)
        value.shape = tuple(max(axis.integer("dim_value"), 0) or None for axis in axes)
    return value


def _find(scope: Scope, name: str) -> Value:
    try:
        return scope[name]
    except KeyError:
        raise ModelError(f"the graph uses '{name}', which nothing defines") from None


def _sorted(nodes: list[Node]) -> list[Node]:
    """The format asks for dependency order, but ONNX Runtime runs graphs without it."""
    sources = {}
    for node in nodes:
        results = [
            value for body in node.options.values() if isinstance(body, list) for value in body
        ]
        sources[node] = [v.producer for v in (*node.inputs, *results) if v and v.producer]
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError:
        raise ModelError("the graph has a cycle") from None
