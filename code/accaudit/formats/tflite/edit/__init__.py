"""Change a TFLite file. LiteRT is not needed, and all that is not changed keeps its bytes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from accaudit.formats.editing import CannotEdit, Edited, Editor, as_matrices
from accaudit.formats.tflite.edit.draft import Draft
from accaudit.formats.tflite.elementwise import has_scale
from accaudit.formats.tflite.layers import RECURRENT
from accaudit.formats.tflite.schema import TYPES
from accaudit.graph import CODES, ZERO, Array, Layer, Node, Operand, Quantization, Value

# For each operator, the input that holds the bias of the weights at each input.
_LSTM_BIASES = {1: 12, 2: 13, 3: 14, 4: 15, 16: 17}
_BIASES = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), {1: 2}),
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), _LSTM_BIASES),
    "TRANSPOSE_CONV": {1: 3},
    "SVDF": {2: 3},
}


class FileEditor(Editor):
    @cached_property
    def _draft(self) -> Draft:
        return Draft(self.model.graph.data)

    def store(self, node: Node, old: Layer, new: Layer, factors: Array) -> None:
        value, scale, zero_point = old.weight.value, new.weight.scale, new.weight.zero_point
        if scale is None or zero_point is None or old.weight.scale is None:
            raise CannotEdit("its weights have no scale")
        if len(scale) > len(old.weight.scale) and not _takes_channel_scales(new):
            raise CannotEdit("it cannot have a scale for each channel")
        codes, axis = _as_stored(new)
        if new.weight.type == old.weight.type != value.type:  # signed, and labelled uint8
            assert value.quantization is not None
            type_, zero_point = value.type, value.quantization.zero_point
        else:
            type_ = new.weight.type
        scaling = Quantization(scale, zero_point, axis * (len(scale) > 1))
        made = self._draft.tensor(node, value, type_, scaling, codes)
        self._draft.rewire(node, "inputs", {node.inputs.index(value): made})
        is_same = np.array_equal(scale, old.weight.scale) and not old.stray_bias
        if new.bias is not None and not (is_same and np.all(old.bias == new.bias)):
            self._store_bias(node, new, new.bias)

    def _store_bias(self, node: Node, layer: Layer, codes: Array) -> None:
        if (position := _bias_position(node, layer)) is None:
            raise CannotEdit("it takes no bias")
        old, scaling = node.optional(position), None
        if layer.input.scale is not None and layer.weight.scale is not None:
            scaling = Quantization(layer.input.scale * layer.weight.scale, ZERO, 0)
        if old and (stored := old.stored()) is not None and stored.size == codes.size:
            codes = codes.reshape(stored.shape)
        like, type_ = old or layer.weight.value, codes.dtype.name
        made = self._draft.tensor(node, like, type_, scaling, codes, replaces=bool(old))
        self._draft.rewire(node, "inputs", {position: made})

    def widen(self, node: Node, layer: Layer) -> None:
        if layer.weights is None or node.op in RECURRENT:
            raise CannotEdit("it has no wider form")
        bias = np.zeros(layer.channels) if layer.bias is None else layer.bias
        self._store_bias(node, layer, bias.astype(np.int64))
        if node.option("bias_type", 0):
            self._draft.set_option(node, "bias_type", TYPES.index("int64"))

    def leave_in_float(self, node: Node) -> None:
        ends = [value for value in (*node.inputs, *node.outputs) if value and has_scale(value)]
        if node.op in (*RECURRENT, "QUANTIZE") or not all(map(_can_be_converted, ends)):
            raise CannotEdit("it has no form in floating point")
        for value in dict.fromkeys(ends):
            made = self._draft.tensor(node, value, "float32", None, _real(value))
            self._swap(node, value, made, "QUANTIZE" if value in node.outputs else "DEQUANTIZE")

    def requantize(self, node: Node, codes: Sequence[Operand]) -> None:
        for operand in codes:
            if node.op in RECURRENT or operand.value not in (*node.inputs, *node.outputs):
                raise CannotEdit("its output cannot be given another scale")
            assert operand.scale is not None and operand.zero_point is not None
            scaling = Quantization(operand.scale, operand.zero_point, 0)
            made = self._draft.tensor(node, operand.value, operand.type, scaling)
            self._swap(node, operand.value, made, "QUANTIZE", computes=True)

    def raise_lowest_code(self, node: Node, layer: Layer) -> None:
        value, draft = layer.weight.value, self._draft
        if not has_scale(value) or not _can_be_converted(value):
            raise CannotEdit("its second operand does not have one scale")
        least = np.array([CODES[value.type].lo + 1])
        limit = draft.tensor(node, value, value.type, value.quantization, least, replaces=False)
        made = draft.tensor(node, value, value.type, value.quantization)
        draft.add(node, "MAXIMUM", [value.number, limit], made)
        draft.rewire(node, "inputs", {1: made})

    def _swap(self, node: Node, value: Value, made: int, op: str, computes: bool = False) -> None:
        """Let the node use another tensor, which ``op`` converts unless it is a new constant."""
        if value in node.outputs:
            self._draft.add(node, op, [made], value.number, after=True)
            self._draft.rewire(node, "outputs", {node.outputs.index(value): made})
            return
        if computes or not value.load:
            self._draft.add(node, op, [value.number], made)
        places = [place for place, given in enumerate(node.inputs) if given is value]
        self._draft.rewire(node, "inputs", dict.fromkeys(places, made))

    def real_bias(self, node: Node, layer: Layer) -> Array | None:
        bias = node.optional(_bias_position(node, layer)) if layer.stray_bias else None
        return _real(bias) if bias else None

    def finish(self) -> Edited:
        return self._draft.finish()


def _bias_position(node: Node, layer: Layer) -> int | None:
    return _BIASES.get(node.op, {}).get(node.inputs.index(layer.weight.value))


def _takes_channel_scales(layer: Layer) -> bool:
    """With a float input they select another way to quantize it, unless the filter has groups."""
    if layer.input.value.is_float:
        return layer.form == "depthwise" or bool(layer.window and layer.window.groups > 1)
    signed = layer.weight.type != "uint8" and layer.weight.zero_points == (0, 0)
    return signed and layer.form in ("conv", "depthwise", "transposed", "dense")


def _as_stored(layer: Layer) -> tuple[Array, int]:
    """The weights as the file holds them, and the axis of their channels."""
    assert layer.weights is not None
    if layer.form == "matmul":
        return as_matrices(layer)
    if layer.form == "depthwise":
        return layer.weights.swapaxes(0, 3), 3
    return layer.weights.reshape([size or 0 for size in layer.weight.value.shape or ()]), 0


def _can_be_converted(value: Value) -> bool:
    """Whether it is a constant, or QUANTIZE and DEQUANTIZE take it."""
    assert value.quantization is not None
    scale, zero_point, axis = value.quantization
    if value.load:
        return axis is not None
    narrow = value.type in ("int8", "uint8") or (value.type == "int16" and not zero_point.any())
    return narrow and len(scale) == 1


def _real(value: Value) -> Array | None:
    if (codes := value.stored()) is None or value.quantization is None:
        return None
    scale, zero_point, axis = value.quantization
    shape = (-1, *[1] * (codes.ndim - (axis or 0) - 1)) if codes.ndim else ()
    centred = codes.astype(np.float64) - (zero_point.reshape(shape) if zero_point.any() else 0)
    return np.asarray(centred * scale.reshape(shape))
