"""A TFLite model in parts.

LiteRT reads a graph once and its weights on demand. So every part maps the same copy of the file,
whose lists of operators, inputs and outputs are changed while that part is loaded.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from accaudit.evidence.runtimes.litert import LiteRT, litert_interpreter
from accaudit.evidence.runtimes.program import Codes, HeldLayer, Part, Program, Tensors
from accaudit.evidence.runtimes.runtime import refusals
from accaudit.formats import Model
from accaudit.formats.tflite import schema
from accaudit.formats.tflite.flatbuffer import Table
from accaudit.formats.tflite.operands import factor_of, operand_of
from accaudit.formats.tflite.ranges import ACTIVATIONS
from accaudit.graph import CODES, Array, Layer, Node, Site, Value
from accaudit.steps import Kernel, arm_operators
from accaudit.steps.rounding import Rounding, halves_away
from accaudit.targets import cmsis_nn, hybrid, roundings, tflite_micro, xnnpack
from accaudit.targets.target import Target
from accmath import INT8, Interval

_MICRO = (tflite_micro.TARGET.name, cmsis_nn.TARGET.name)
_XNNPACK = [target.name for target in xnnpack.TARGETS]
_BIAS = {"TRANSPOSE_CONV": 3, "BATCH_MATMUL": None}  # which input it is, if not the third


class LiteRTProgram(Program):
    runtime: LiteRT

    def __init__(self, runtime: LiteRT, model: Model, sites: set[Site], folder: Path) -> None:
        self.runtime, self._path = runtime, folder / f"{runtime.backend}.tflite"
        self.nodes = [node for node in model.graph.nodes if not node.site.subgraph]
        self.reads = {node: list(filter(None, node.inputs)) for node in self.nodes}
        self.inputs = model.graph.inputs
        self.layers = {
            node.site: _held(node, next(model.format.layers(node)))
            for node in self.nodes
            if node.site in sites
        }
        values = {v.number: v for node in self.nodes for v in (*self.reads[node], *node.outputs)}
        values |= {value.number: value for value in self.inputs}
        self._graph = Table(model.data, 0, schema.MODEL).tables("subgraphs", schema.SUBGRAPH)[0]
        self.outputs = {}
        for number in filter(values.__contains__, self._graph.integers("outputs")):
            name = values[number].name
            self.outputs[name if name and name not in self.outputs else str(number)] = values[
                number
            ]
        self._data, self._end = model.data, len(model.data) + -len(model.data) % 4
        self._path.write_bytes(model.data)
        for tensor in self._graph.tables("tensors", schema.TENSOR):
            self.keeps_state |= bool(tensor.integer("is_variable", "B"))
            # Early converters gave a bias its filter's axis, which LiteRT now refuses.
            scaling = tensor.table("quantization", schema.QUANTIZATION)
            if scaling and scaling.has("axis") and len(tensor.integers("shape")) == 1:
                self._write(scaling.position("axis"), [0])
        self.keeps_state |= any(node.op == "VAR_HANDLE" for node in model.graph.nodes)
        self._delegates = cache(self._is_delegated)

    def part(self, nodes: list[Node], given: list[Value], wanted: list[Value]) -> Part:
        interpreter = self._load(nodes, given, wanted)
        shapes = {item["index"]: tuple(item["shape"]) for item in interpreter.get_input_details()}

        def run(arrays: Sequence[Array]) -> list[Array]:
            with refusals(self.runtime):
                if (new := [array.shape for array in arrays]) != list(shapes.values()):
                    for number, shape in zip(list(shapes), new, strict=True):
                        interpreter.resize_tensor_input(number, shape)
                        shapes[number] = shape
                    interpreter.allocate_tensors()
                for number, array in zip(shapes, arrays, strict=True):
                    interpreter.set_tensor(number, array)
                interpreter.invoke()
                return [interpreter.get_tensor(value.number) for value in wanted]

        return run

    def kernel(self, held: HeldLayer, layer: Layer, target: Target) -> Kernel:
        kernels = target.kernels(layer) or [Kernel(None)]
        # Where XNNPACK may leave a layer to LiteRT, its own kernel is listed first.
        left = len(kernels) > 1 and target.name in _XNNPACK
        return kernels[left and not self._delegates(held.node)]

    def rounding(self, held: HeldLayer, target: Target | None) -> Rounding:
        (cpu,), backend = (target or self.runtime.target).variants, self.runtime.backend
        if target and target.name in _MICRO:
            return roundings.micro(held.layer, cpu)
        if backend == "xnnpack" and self._delegates(held.node):
            return roundings.xnnpack(held.layer, cpu)
        rule = roundings.reference if backend == "reference" else roundings.builtin
        return rule(held.layer, cpu)

    def on_arm(self, node: Node) -> Callable[[Tensors], Array] | None:
        if node.op not in ("SOFTMAX", "DEQUANTIZE") or (value := node.input(0)).load:
            return None
        if value.type not in ("int8", "uint8") or factor_of(value).varies:
            return None
        source, beta = operand_of(value), node.option("beta", 0.0)
        if node.output.type == value.type:
            output = operand_of(node.output)
            return lambda run: arm_operators.softmax(run[value], source, output, beta)
        if node.output.is_float and not (
            self.runtime.backend == "xnnpack" and self._delegates(node)
        ):
            return lambda run: arm_operators.dequantize(run[value], source)
        return None

    def quantize(self, held: HeldLayer, values: Array) -> Codes:
        layer, window = held.layer, held.layer.window
        delegated = self.runtime.backend == "xnnpack" and self._delegates(held.node)
        if window:
            # XNNPACK makes a dense layer of a 1 by 1 filter, and so quantizes each pixel alone.
            is_dense = (
                layer.form == "conv" and max(*window.kernel, *window.strides, window.groups) == 1
            )
            by_pixel = delegated and is_dense and layer.terms + layer.channels > 2
            rows = values.reshape(-1, layer.terms if by_pixel else values[0].size)
            asymmetric = layer.form != "conv" or hybrid.has_zero_points(layer)
        else:
            values = np.moveaxis(values, layer.axes[0], -1)
            rows = values.reshape(-1, layer.terms)
            asymmetric = bool(held.node.option("asymmetric", 0))
        if delegated:
            codes = _between_the_ends(rows)
        else:
            codes = _with_zero_point(rows) if asymmetric else _about_zero(rows)
        shaped = codes.values.clip(*INT8).astype(np.int8).reshape(values.shape)
        return codes._replace(values=shaped if window else shaped.swapaxes(-1, layer.axes[0]))

    def _is_delegated(self, node: Node) -> bool:
        """The delegate decides by the file alone, and so alike on every processor."""
        given = [value for value in dict.fromkeys(self.reads[node]) if not value.load]
        operators = self._load([node], given, node.outputs)._get_ops_details()
        return any(operator["op_name"] == "DELEGATE" for operator in operators)

    def _load(self, nodes: list[Node], given: list[Value], wanted: list[Value]) -> Any:
        pointer = self._graph.position("operators")
        # A list starts with its length, which takes the place of the entry before the first.
        (start,) = struct.unpack_from("<I", self._data, pointer)
        start += pointer + 4 * nodes[0].site.index
        self._write(start, [len(nodes)])
        self._write(pointer, [start - pointer])
        for name, values in (("inputs", given), ("outputs", wanted)):
            if pointer := self._graph.position(name):
                self._write(pointer, [self._end - pointer])
                self._write(self._end, [len(values), *(value.number for value in values)])
                self._end += 4 * (len(values) + 1)
        try:
            with refusals(self.runtime):
                return litert_interpreter(str(self._path), self.runtime.backend)
        finally:
            self._write(start, struct.unpack_from("<I", self._data, start))

    def _write(self, at: int, numbers: Iterable[int]) -> None:
        with self._path.open("r+b") as file:
            file.seek(at)
            file.write(b"".join(map(partial(struct.pack, "<I"), numbers)))


def _held(node: Node, layer: Layer) -> HeldLayer:
    clamp = ACTIVATIONS.get(node.option("activation", 0))
    if layer.form in ("pool", "reduce"):
        return HeldLayer(layer, node, "average")
    if node.output.is_float:
        # The builtin kernel of a dense layer can also end in a sigmoid or the like.
        known = clamp or not node.option("activation", 0)
        bias = node.optional(_BIAS.get(node.op, 2))
        return HeldLayer(layer, node, "floats" if known else "hidden", (), bias, clamp)
    if layer.output is None or layer.output.scale is None or layer.multiplier is None:
        return HeldLayer(layer, node, "sums" if node.output.type == "int32" else "hidden")
    if clamp:  # the proof's range allows for either rounding of a tie
        ends = (
            np.floor(np.array(clamp, np.float32) / layer.output.scale + 0.5)
            + layer.output.zero_points.lo
        )
        codes = Interval(*map(int, ends.clip(*CODES[layer.output.type])))
        layer = replace(layer, output=replace(layer.output, narrowed=codes))
    return HeldLayer(layer, node, "codes")


def _between_the_ends(rows: Array) -> Codes:
    """As XNNPACK's xnn_qd8_asymmetric_quantization_params."""
    least, most = rows.min(1, initial=0), rows.max(1, initial=0)
    gain = np.float32(255) / np.where(least == most, np.float32(255), most - least)
    least, most = least * gain, most * gain
    zeros = np.where((INT8.lo + least) + (INT8.hi + most) > 0, INT8.lo - least, INT8.hi - most)
    zeros = np.rint(zeros.clip(*INT8))
    return Codes(np.rint(rows * gain[:, None]) + zeros[:, None], zeros.astype(int), 1 / gain)


def _with_zero_point(rows: Array) -> Codes:
    """As LiteRT's PortableAsymmetricQuantizeFloats."""
    least, most = rows.min(1, initial=0).astype(float), rows.max(1, initial=0)
    scales = np.where(least == most, 1, (most - least) / 255)
    zeros = halves_away(INT8.lo - least / scales).clip(*INT8).astype(np.float32) * (least != most)
    scales = scales.astype(np.float32)
    return Codes(
        halves_away(zeros[:, None] + rows * (1 / scales)[:, None]), zeros.astype(int), scales
    )


def _about_zero(rows: Array) -> Codes:
    """As LiteRT's PortableSymmetricQuantizeFloats."""
    reach = np.abs(rows).max(1)
    reach[reach == 0] = INT8.hi
    codes = halves_away(rows * (INT8.hi / reach)[:, None])
    return Codes(codes, np.zeros(len(rows), int), reach / INT8.hi)
