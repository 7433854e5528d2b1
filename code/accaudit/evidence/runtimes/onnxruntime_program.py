"""An ONNX model in parts. ONNX Runtime fuses no value that is an output, so it fuses first."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from accaudit.errors import NotUnderstood
from accaudit.evidence.runtimes.onnxruntime import onnxruntime_session, save_optimized
from accaudit.evidence.runtimes.program import Codes, HeldLayer, Part, Program, Tensors
from accaudit.evidence.runtimes.runtime import Runtime, refusals
from accaudit.formats import Model, read_model
from accaudit.formats.onnx.integer_products import SIGNATURES, factor_at, output_at
from accaudit.graph import Array, Layer, Node, Site, Value
from accaudit.steps import Kernel, arm_operators
from accaudit.steps.rounding import Rounding
from accaudit.targets import roundings
from accaudit.targets.target import Target
from accmath import UINT8

_TAG = re.compile(r"<operator (\d+)>")
_FLOAT_FUSIONS = ("ConvActivationFusion", "GemmActivationFusion")
# The kernels that end in floats, and which input is their bias.
_TO_FLOATS = {"MatMulIntegerToFloat": 6, "DynamicQuantizeMatMul": 4, "QGemm": None}


class OnnxProgram(Program):
    def __init__(
        self, runtime: Runtime, model: Model, sites: set[Site], folder: Path, keeps_int8: bool
    ) -> None:
        """``keeps_int8`` gives the graph of an Arm processor, and otherwise that of x86."""
        self._folder, self._numbers = folder / f"int8-{keeps_int8}", count()
        self._folder.mkdir()
        self.runtime, self._config = runtime, {"session.qdqisint8allowed": str(int(keeps_int8))}
        with refusals(self.runtime):
            fused = read_model(_fuse(model, self._folder, self._config))
        self._proto = onnx.load(fused.name, load_external_data=False)
        self._stored = {tensor.name: tensor for tensor in self._proto.graph.initializer}
        self.nodes = [node for node in fused.graph.nodes if not node.site.subgraph]
        self.reads = {node: [] for node in self.nodes}
        for node in fused.graph.nodes:
            outer = node
            while outer.holder:
                outer = outer.holder
            handed_on = (value for body in node.bodies for value in body.outputs)
            self.reads[outer] += filter(None, [*node.inputs, *handed_on])
        values = {v.name: v for node in self.nodes for v in (*self.reads[node], *node.outputs)}
        values |= {value.name: value for value in fused.graph.inputs}
        self.inputs = [values.get(value.name, value) for value in model.graph.inputs]
        names = [output.name for output in self._proto.graph.output]
        self.outputs = {name: values[name] for name in names if name in values}
        wanted = [node for node in model.graph.nodes if node.site in sites]
        self.layers = _match(wanted, _sums(model, wanted), _sums(fused, self.nodes))

    def part(self, nodes: list[Node], given: list[Value], wanted: list[Value]) -> Part:
        names, sessions = [value.name for value in wanted], list[Any]()

        def run(arrays: Sequence[Array]) -> list[Array]:
            feeds = {value.name: array for value, array in zip(given, arrays, strict=True)}
            with refusals(self.runtime):
                if not sessions:  # the first run tells the types of the inputs
                    sessions.append(
                        self._session(
                            nodes, list(map(_declared, given, arrays, strict=True)), names
                        )
                    )
                return list(sessions[0].run(names, feeds))

        return run

    def kernel(self, held: HeldLayer, layer: Layer, target: Target) -> Kernel:
        in_float = held.result == "in float" and target.rewrites
        return Kernel(None) if in_float else [*target.kernels(layer), Kernel(None)][0]

    def rounding(self, held: HeldLayer, target: Target | None) -> Rounding:
        return roundings.IN_FLOAT32

    def on_arm(self, node: Node) -> Callable[[Tensors], Array] | None:
        if node.op != "QLinearAdd" or not (output := output_at(node, (6, 7))):
            return None
        factors = [factor_at(node, (at, at + 1, at + 2)) for at in (0, 3)]
        sides = [factor.operand for factor in factors]
        if any(side.scale is None or side.zero_point is None for side in (*sides, output)):
            return None
        return lambda run: arm_operators.add(
            [run[item.operand.value] if item.codes is None else item.codes for item in factors],
            sides,
            output,
        )

    def quantize(self, held: HeldLayer, values: Array) -> Codes:
        """As DynamicQuantizeLinear does."""
        least, most = values.min(initial=0), values.max(initial=0)
        scale = (most - least) / np.float32(UINT8.hi) or np.float32(1)
        zero = np.rint([-least / scale]).clip(*UINT8)
        codes = (np.rint(values / scale) + zero).clip(*UINT8).astype(np.uint8)
        return Codes(codes, zero.astype(int), np.array([scale]))

    def _session(
        self, nodes: list[Node], inputs: list[onnx.ValueInfoProto], wanted: list[str]
    ) -> Any:
        whole, read = self._proto, {value.name for node in nodes for value in self.reads[node]}
        graph = helper.make_graph(
            [whole.graph.node[node.site.index] for node in nodes],
            "part",
            inputs,
            [onnx.ValueInfoProto(name=name) for name in wanted],
            [self._stored[name] for name in sorted(read & self._stored.keys())],
        )
        versions = {"ir_version": max(whole.ir_version, 4), "opset_imports": whole.opset_import}
        path = self._folder / f"part{next(self._numbers)}.onnx"  # beside the weights
        onnx.save(helper.make_model(graph, functions=whole.functions, **versions), path)
        return onnxruntime_session(path, self._config)


def _declared(value: Value, array: Array) -> onnx.ValueInfoProto:
    if isinstance(array, list):  # a sequence of tensors
        element = helper.np_dtype_to_tensor_dtype(array[0].dtype)
        return helper.make_tensor_sequence_value_info(value.name, element, None)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(value.name, element, value.shape)


def _fuse(source: Model, folder: Path, config: dict[str, str]) -> Path:
    """Apply every optimization but the change of layout, which outputs do not hinder."""
    _write_tagged(source, folder / "tagged.onnx")
    config = config | {
        "session.optimized_model_external_initializers_file_name": "fused.data",
        "session.disable_prepacking": "1",
        # These two hide float products from the reader. The second session applies them.
        "optimization.disable_specified_optimizers": ";".join(_FLOAT_FUSIONS),
    }
    save_optimized(folder / "tagged.onnx", folder / "fused.onnx", config, "EXTENDED")
    return folder / "fused.onnx"


def _write_tagged(source: Model, path: Path) -> None:
    model = onnx.load(source.path or io.BytesIO(source.data), format="protobuf")
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.name}<operator {index}>"
    onnx.save(model, path, save_as_external_data=True, location="tagged.data")


def _sums(model: Model, nodes: list[Node]) -> Iterator[HeldLayer]:
    for node in nodes:
        with suppress(NotUnderstood):
            yield from (_held(node, item) for item in model.format.layers(node) if item.is_sum)


def _held(node: Node, layer: Layer) -> HeldLayer:
    if layer.form == "pool" and not node.output.is_float:
        return HeldLayer(layer, node, "average")
    if node.op not in SIGNATURES:
        return HeldLayer(layer, node, "in float")
    if layer.output:
        return HeldLayer(layer, node, "hidden" if layer.multiplier is None else "codes")
    if node.op not in _TO_FLOATS:
        return HeldLayer(layer, node, "hidden" if node.output.is_float else "sums")
    signature = SIGNATURES[node.op]
    scales = (node.optional(side[1]) for side in (signature.source, signature.weight) if side)
    bias = node.optional(_TO_FLOATS[node.op])
    return HeldLayer(layer, node, "floats", tuple(filter(None, scales)), bias)


def _match(
    nodes: list[Node], layers: Iterable[HeldLayer], fused: Iterable[HeldLayer]
) -> dict[Site, HeldLayer]:
    """A fused operator keeps the name of the product in it, or else that of its weights."""
    waiting, found, rest = {node.site.index: node.site for node in nodes}, {}, []
    for held in fused:
        tags = [int(tag) for tag in _TAG.findall(held.node.site.name) if int(tag) in waiting]
        if tags:
            found[waiting.pop(tags[-1])] = held
        elif held.layer.weight.value.name:
            rest.append(held)
    by_weights: dict[str, list[Layer]] = {}
    for layer in (held.layer for held in layers if held.layer.site.index in waiting):
        by_weights.setdefault(layer.weight.value.name, []).append(layer)
    for held in rest:
        alike, source = by_weights.get(held.layer.weight.value.name, []), held.layer.input.value
        if len(alike) > 1:  # layers that share their weights are told apart by their inputs
            alike = [other for other in alike if other.input.value.name == source.name]
        if len(alike) == 1:
            found[alike[0].site] = held
    return found
