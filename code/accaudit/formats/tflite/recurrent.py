"""The products inside TFLite's SVDF, RNN and LSTM operators."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.tflite.operands import bias_details, dense, operand_of, output_of, shape_of
from accaudit.graph import Layer, Node, Operand, Value
from accaudit.graph.elementwise import multiplied

_GATES = ("input", "forget", "cell", "output")
# Positions among an LSTM's inputs. The first four are each followed by those of the other gates.
_FROM_INPUT, _FROM_STATE, _BIAS, _LAYER_NORM = 1, 5, 12, 20
_PROJECTION, _PROJECTION_BIAS, _STATE, _CELL = 16, 17, 18, 19
# A gate's input, without layer normalization, and its output.
_GATE, _FRACTION = (Operand(Value(""), "int16", np.array([2.0**-bits])) for bits in (12, 15))


def svdf(node: Node) -> Iterator[Layer]:
    source, state, rank = node.input(0), node.input(4), node.option("rank", 0)
    if node.input(1).is_float:
        return
    stored = None if source.is_float else operand_of(state)
    yield dense(node, "recurrent", source, 1, None, output=stored, part="feature")
    if source.is_float:
        return
    each = dense(node, "recurrent", state, 2, None, output=output_of(node), part="time")
    filters = shape_of(node, 2)[0] or 0
    if rank < 1 or filters % rank:
        raise ModelError(f"rank {rank} does not divide its {filters} filters")
    weights = None if each.weights is None else each.weights.reshape(filters // rank, -1)
    bias = bias_details(node, state, node.optional(3)).get("bias")
    yield replace(each, terms=rank * each.terms, weights=weights, bias=bias, declared_bits=32)


def hybrid(node: Node) -> Iterator[Layer]:
    """With a float input, each integer matrix multiplies a vector quantized at run time."""
    source = node.input(0)
    if not source.is_float:
        raise NotUnderstood("its fully integer form is not modelled")
    for number, weight in enumerate(node.inputs):
        if weight and not weight.is_float and weight.shape and len(weight.shape) == 2:
            yield dense(node, "recurrent", source, number, None, part=f"input {number}")


def lstm(node: Node) -> Iterator[Layer]:
    if (
        node.input(0).is_float
        or len(node.inputs) <= _STATE
        or len(node.options["intermediates"]) > 5
    ):
        yield from hybrid(node)
        return
    normalized, state = node.optional(_LAYER_NORM + 1) is not None, node.input(_STATE)
    part = partial(dense, node, "recurrent")
    for number, gate in enumerate(_GATES):
        if node.optional(_FROM_INPUT + number) is None:
            continue  # a coupled input gate has no weights
        output = operand_of(_intermediate(node, number)) if normalized else _GATE
        bias = None if normalized else node.optional(_BIAS + number)
        yield part(
            node.input(0), _FROM_INPUT + number, bias, output=output, part=f"input to {gate} gate"
        )
        yield part(state, _FROM_STATE + number, None, output=output, part=f"state to {gate} gate")
    if node.optional(_PROJECTION):
        bias = node.optional(_PROJECTION_BIAS)
        yield part(
            _intermediate(node, 4), _PROJECTION, bias, output=operand_of(state), part="projection"
        )
    # The forget gate's multiplier is 2^-15, and the cell adds with saturation.
    hidden = _intermediate(node, 4) if node.optional(_PROJECTION) else state
    for name, result in (("cell update", node.input(_CELL)), ("output", hidden)):
        yield multiplied(node, _FRACTION, _FRACTION, operand_of(result), name)
    if normalized:
        raise NotUnderstood("the sums of its layer normalization are not modelled")


def _intermediate(node: Node, number: int) -> Value:
    values: list[Value | None] = node.options["intermediates"]
    if number >= len(values) or (value := values[number]) is None:
        raise ModelError(f"intermediate tensor {number} is missing")
    return value
