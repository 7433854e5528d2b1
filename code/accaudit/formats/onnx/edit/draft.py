"""An ONNX file whose nodes can be added and rewired. What then has no reader is dropped."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from dataclasses import field as default
from itertools import count

import numpy as np

from accaudit.formats.editing import CannotEdit, Edited, Position, as_bytes
from accaudit.formats.onnx import fields
from accaudit.formats.onnx.edit import wire
from accaudit.formats.onnx.edit.wire import Field, field, having, nested, text_of, without
from accaudit.formats.onnx.fields import ATTRIBUTE, GRAPH, MODEL, NODE, TENSOR
from accaudit.formats.onnx.protobuf import Message
from accaudit.formats.onnx.tensors import TYPES
from accaudit.graph import Array, Node, Value

TYPE_CODES = {name: code for code, name in TYPES.items()}
_INTEGER_ATTRIBUTE = 2
_OPSET = {"domain": 1, "version": 2}
_NAME = fields.VALUE_INFO["name"]
# The doc_string and metadata_props, which pass to whatever takes a node's or a tensor's place.
_NODE_NOTES, _TENSOR_NOTES = (NODE["name"], 6, 9), (12, 16)


@dataclass(eq=False)
class _Item:
    """A node, or an initializer, which has one output and no input."""

    fields: list[Field]
    inputs: list[str]
    outputs: list[str]
    index: int = -1  # of the node in the file, or of the one for whose sake it was added
    heir_of: str | None = None  # for a new one, the value whose name it takes if that goes
    bodies: dict[int, _Graph] = default(default_factory=dict)  # by the place of their attribute
    is_gone: bool = False
    source: Field | None = None  # a node as the file has it, until it is changed


@dataclass(eq=False)
class _Graph:
    number: int
    fields: list[Field]  # all but its nodes and initializers
    tensors: list[_Item]
    nodes: list[_Item] = default(default_factory=list)
    before: dict[int, list[_Item]] = default(default_factory=dict)  # new nodes, by an old index
    after: dict[int, list[_Item]] = default(default_factory=dict)

    def ordered(self) -> Iterator[_Item]:
        for index, node in enumerate(self.nodes):
            yield from (*self.before.get(index, ()), node, *self.after.get(index, ()))

    def names(self, *kinds: str) -> list[str]:
        infos = having(self.fields, *(GRAPH[kind] for kind in kinds))
        return [text_of(wire.decode(info.data), _NAME) for info in infos]


class Draft:
    def __init__(self, data: memoryview) -> None:
        self._model = wire.decode(data)
        self._graphs: list[_Graph] = []
        self._read(nested(self._model, MODEL["graph"]))
        # Before version 4, every initializer must be an input of the main graph too.
        self._lists_tensors = having(self._model, MODEL["ir_version"])[-1].value in range(4)
        self._taken = {name for item in self._items() for name in (*item.inputs, *item.outputs)}
        for graph in self._graphs:
            self._taken.update(graph.names("input", "value_info"))
            self._taken.update(text_of(node.fields, NODE["name"]) for node in graph.nodes)
        self._was_read = set(self._readers())
        self._made: dict[object, str] = {}

    @property
    def opset(self) -> int:
        """The version of the standard operators."""
        for item in having(self._model, MODEL["opset_import"]):
            entry = Message(item.data, _OPSET)
            if entry.text("domain") in ("", "ai.onnx"):
                return entry.integer("version")
        return 0

    def constant(self, at: Node, values: Array, like: Value | str, type_: str = "") -> str:
        """A new initializer, unless an equal one was made in place of the same value."""
        graph = self._graphs[0] if self._lists_tensors else self._graph(at)
        raw, code = as_bytes(values, type_ := type_ or values.dtype.name), TYPE_CODES[type_]
        if (key := (graph, like, values.shape, code, raw)) not in self._made:
            described = [field(TENSOR["dims"], size) for size in values.shape]
            described += [field(TENSOR["data_type"], code), field(TENSOR["raw_data"], raw)]
            graph.tensors.append(item := self._new(described, [], like, at))
            self._made[key] = item.outputs[0]
        return self._made[key]

    def number(self, at: Node, value: float, type_: str) -> str:
        return self.constant(at, np.array(value, type_), f"{type_}_{value:g}")

    def add(
        self,
        at: Node,
        op: str,
        inputs: Iterable[str],
        like: Value | str,
        domain: str = "",
        integers: Mapping[str, int] | None = None,
        *,
        after: bool = False,
        copies: Iterable[str] = (),
    ) -> str:
        """A new node before ``at``, or after it. It ``copies`` the attributes of these names."""
        described = [field(NODE["op_type"], op), *[field(NODE["domain"], domain)] * bool(domain)]
        described += [
            item
            for item in having(self._node(at).fields, NODE["attribute"])
            if text_of(wire.decode(item.data), ATTRIBUTE["name"]) in copies
        ]
        for name, value in (integers or {}).items():
            attribute = [field(ATTRIBUTE["name"], name), field(ATTRIBUTE["i"], value)]
            attribute.append(field(ATTRIBUTE["type"], _INTEGER_ATTRIBUTE))
            described.append(field(NODE["attribute"], attribute))
        graph, item = self._graph(at), self._new(described, list(inputs), like, at)
        (graph.after if after else graph.before).setdefault(at.site.index, []).append(item)
        return item.outputs[0]

    def rewire(self, node: Node, inputs: Mapping[int, str]) -> None:
        item = self._node(node)
        item.inputs += [""] * (max(inputs, default=-1) + 1 - len(item.inputs))
        for position, name in inputs.items():
            item.inputs[position] = name

    def inputs(self, node: Node) -> list[str]:
        """As they are after the changes so far."""
        return list(self._node(node).inputs)

    def divert(self, node: Node) -> str:
        """Give the node's result a new name, which leaves the old one for `resume`."""
        self._node(node).outputs[0] = name = self._fresh(node.output.name)
        self._was_read.add(name)
        return name

    def resume(self, node: Node) -> None:
        """Make the last node that was added after this one give its result to its readers."""
        self._graph(node).after[node.site.index][-1].outputs = [node.output.name]

    def finish(self) -> Edited:
        self._drop_unread()
        origins = dict[Position, Position]()
        renamed = {new: old for graph in self._graphs for new, old in self._inherit(graph)}
        main = field(MODEL["graph"], self._written(self._graphs[0], renamed, origins))
        ordered = sorted([*without(self._model, MODEL["graph"]), main], key=lambda f: f.number)
        return Edited(b"".join(wire.encode(ordered)), origins)

    def _read(self, described: list[Field]) -> _Graph:
        """Graphs take their numbers in the reader's order."""
        rest, tensors = without(described, GRAPH["node"], GRAPH["initializer"]), []
        for item in having(described, GRAPH["initializer"]):
            name = text_of(tensor := wire.decode(item.data), TENSOR["name"])
            tensors.append(_Item(without(tensor, TENSOR["name"]), [], [name]))
        self._graphs.append(graph := _Graph(len(self._graphs), rest, tensors))
        for index, item in enumerate(having(described, GRAPH["node"])):
            node, ends = wire.decode(item.data), (NODE["input"], NODE["output"])
            inputs, outputs = ([name.text for name in having(node, end)] for end in ends)
            made = _Item(without(node, *ends), inputs, outputs, index, source=item)
            graph.nodes.append(made)
            for place, entry in enumerate(made.fields):
                attribute = wire.decode(entry.data) if entry.number == NODE["attribute"] else []
                if having(attribute, ATTRIBUTE["g"]):
                    made.bodies[place] = self._read(nested(attribute, ATTRIBUTE["g"]))
        return graph

    def _graph(self, node: Node) -> _Graph:
        if node.site.subgraph >= len(self._graphs):
            raise CannotEdit("it is part of a function: run onnx.inliner on the model first")
        return self._graphs[node.site.subgraph]

    def _node(self, node: Node) -> _Item:
        item = self._graph(node).nodes[node.site.index]
        item.source = None  # it is about to change, or may be
        return item

    def _fresh(self, stem: str) -> str:
        names = (f"{stem}_fixed{number or ''}" for number in count())
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name

    def _new(self, described: list[Field], inputs: list[str], like: Value | str, at: Node) -> _Item:
        stem, heir_of = (like, "") if isinstance(like, str) else (like.name, like.name)
        self._was_read.add(name := self._fresh(stem))
        return _Item(described, inputs, [name], at.site.index, heir_of)

    def _items(self) -> Iterator[_Item]:
        for graph in self._graphs:
            yield from (*graph.tensors, *graph.ordered())

    def _readers(self) -> Counter[str]:
        readers = Counter(name for item in self._items() for name in item.inputs)
        for graph in self._graphs:
            readers.update(graph.names("output", *["input"] * (not self._lists_tensors)))
        del readers[""]
        return readers

    def _drop_unread(self) -> None:
        """What had no reader in the file itself stays, since no change made it useless."""
        readers, makers = self._readers(), dict[str, list[_Item]]()
        for item in self._items():
            for name in item.outputs:
                makers.setdefault(name, []).append(item)
        waiting = [name for name in makers if name in self._was_read and not readers[name]]
        while waiting:
            for item in makers.get(waiting.pop(), ()):
                if not (item.is_gone or item.bodies or any(readers[n] for n in item.outputs)):
                    item.is_gone = True
                    readers.subtract(given := list(filter(None, item.inputs)))
                    waiting += [name for name in given if not readers[name]]

    @staticmethod
    def _inherit(graph: _Graph) -> Iterator[tuple[str, str]]:
        """Pairs of a new value's name and that of the value which it has replaced."""
        kinds = [(graph.tensors, _TENSOR_NOTES), (list(graph.ordered()), _NODE_NOTES)]
        for items, notes in kinds:
            gone = {item.outputs[0]: item for item in items if item.is_gone}
            for item in items:
                if item.heir_of and not item.is_gone and (old := gone.pop(item.heir_of, None)):
                    item.fields += having(old.fields, *notes)
                    yield item.outputs[0], item.heir_of

    def _written(
        self, graph: _Graph, renamed: dict[str, str], origins: dict[Position, Position]
    ) -> list[Field]:
        def named(number: int, names: list[str]) -> list[Field]:
            return [field(number, renamed.get(name, name)) for name in names]

        def ordered(described: list[Field]) -> list[Field]:
            return sorted(described, key=lambda item: item.number)

        written: list[Field] = []
        for node in (node for node in graph.ordered() if not node.is_gone):
            origins[graph.number, len(written)] = graph.number, node.index
            if node.source and not node.bodies:
                written.append(node.source)
                continue
            described = list(node.fields)
            for place, body in node.bodies.items():
                attribute = without(wire.decode(described[place].data), ATTRIBUTE["g"])
                attribute.append(field(ATTRIBUTE["g"], self._written(body, renamed, origins)))
                described[place] = field(NODE["attribute"], ordered(attribute))
            described += named(NODE["input"], node.inputs) + named(NODE["output"], node.outputs)
            written.append(field(GRAPH["node"], ordered(described)))
        items = [*graph.tensors, *graph.ordered()]
        gone = {name for item in items if item.is_gone for name in item.outputs}
        # The declarations of what is gone go too, since its heir may have another type.
        written += [
            item
            for item in graph.fields
            if item.number not in (GRAPH["input"], GRAPH["value_info"])
            or text_of(wire.decode(item.data), _NAME) not in gone
        ]
        for tensor in (tensor for tensor in graph.tensors if not tensor.is_gone):
            described = tensor.fields + named(TENSOR["name"], tensor.outputs)
            written.append(field(GRAPH["initializer"], ordered(described)))
            if self._lists_tensors and tensor.heir_of is not None:
                info = [*named(_NAME, tensor.outputs), _declared_type(tensor.fields)]
                written.append(field(GRAPH["input"], info))
        return ordered(written)


def _declared_type(tensor: list[Field]) -> Field:
    sizes = [
        field(fields.SHAPE["dim"], [size._replace(number=fields.DIMENSION["dim_value"])])
        for size in having(tensor, TENSOR["dims"])
    ]
    (code,) = having(tensor, TENSOR["data_type"])
    element = code._replace(number=fields.TENSOR_TYPE["elem_type"])
    described = [element, field(fields.TENSOR_TYPE["shape"], sizes)]
    return field(fields.VALUE_INFO["type"], [field(fields.TYPE["tensor_type"], described)])
