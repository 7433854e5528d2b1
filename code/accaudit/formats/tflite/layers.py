"""The integer sums of each TFLite operator."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.tflite import arithmetic, elementwise, operands, operators, recurrent
from accaudit.formats.tflite.operators import OPAQUE, OTHER_SUMS
from accaudit.formats.tflite.schema import BY_SAMPLE, NEWER
from accaudit.graph import (
    CODES,
    ZERO,
    Form,
    Layer,
    Node,
    Operand,
    Value,
    Window,
    bits_of,
    block_sums,
    count_terms,
    either_matmul,
    in_blocks,
    length_of,
    product,
)
from accaudit.graph.elementwise import centred, scale_of
from accmath import Interval

# The form, and which inputs are the source and the bias.
_CONVOLUTIONS: dict[str, tuple[Form, int, int]] = {
    "CONV_2D": ("conv", 0, 2),
    "DEPTHWISE_CONV_2D": ("depthwise", 0, 2),
    "TRANSPOSE_CONV": ("transposed", 2, 3),
}


def layers(node: Node) -> Iterator[Layer]:
    op = node.op
    if op in OPAQUE:
        raise NotUnderstood(f"the file does not say what '{node.options['custom'] or op}' computes")
    if op.startswith(NEWER):
        raise NotUnderstood("it is newer than the schema that this version reads")
    if op in READERS:
        # A product is an integer one if its weights are, even when its input is float.
        if not node.input(0 if op in _PLAIN_SUMS else 1).is_float:
            yield READERS[op](node)
            if op == "AVERAGE_POOL_2D":  # it averages the codes as they are
                yield from elementwise.copies(node)
    elif op in RECURRENT:
        yield from RECURRENT[op](node)
    elif op in OTHER_SUMS:
        # The other inputs of most of these are indices or shapes.
        summed = [node.output, node.optional(1) if "CONV" in op or "DOT" in op else None]
        if any(value and not value.is_float for value in summed):
            raise NotUnderstood("its integer sum is not modelled")
    elif codes := [v for v in (*node.inputs, *node.outputs) if v and _holds_codes(v)]:
        yield from _without_a_sum(node, codes)


def _holds_codes(value: Value) -> bool:
    """False for floats, and for the integers that are sizes and indices."""
    return value.follows_codes and value.type in CODES


def _without_a_sum(node: Node, codes: list[Value]) -> Iterator[Layer]:
    op, scaled = node.op, all(map(elementwise.has_scale, codes))
    if op in operators.COPIES or op in operators.INTERPOLATIONS:
        yield from elementwise.copies(node)
    elif op in operators.HANDOVERS:
        if any(bits_of(value.type) > 16 for value in codes if value.producer is not node):
            raise NotUnderstood("it hands on wide integers, whose further use is not followed")
    elif op in operators.CANNOT_OVERFLOW or (op == "QUANTIZE" and node.input(0).is_float):
        return
    elif op in elementwise.COMPARISONS and not any(map(elementwise.has_scale, codes)):
        if node.input(0).type in ("int8", "uint8"):
            raise NotUnderstood("its codes have no scale")
    elif op in elementwise.READERS and scaled:
        yield from elementwise.layers(node)
    elif op in arithmetic.OPERATIONS and (node.output.type in CODES or op == "CAST"):
        yield from arithmetic.layers(node) if node.output.type in CODES else ()
    elif op == "DIV" and scaled:
        raise NotUnderstood("TFLite Micro's kernel shifts by more than 31 bits for small quotients")
    else:
        raise NotUnderstood("its integer arithmetic is not modelled")


def adds_floats(node: Node) -> bool:
    return node.output.is_float and any(node.op in ops for ops in (READERS, RECURRENT, OTHER_SUMS))


def has_quantized_weights(node: Node) -> bool:
    """Whether a product in floating point takes weights that the file keeps as codes."""
    makers = (value.producer for value in node.inputs if value and node.op not in _PLAIN_SUMS)
    codes = (maker.input(0) for maker in makers if maker and maker.op == "DEQUANTIZE")
    return any(value.load and value.type in CODES for value in codes)


def keeps_samples_apart(node: Node, value: Value) -> bool:
    op, given = node.op, node.optional(1)
    if (node.output.shape or (0,))[0] is not None or not value.shape:
        return False
    if op == "GATHER":
        return (node.option("axis", 0) != 0) == (node.input(0) is value)
    if op == "CONCATENATION":
        return node.option("axis", 0) % len(value.shape) != 0
    if op == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return not node.option("time_major", 0)
    if op in BY_SAMPLE or given is None or (stored := given.stored()) is None:
        return op in BY_SAMPLE
    if op in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM"):
        return bool((stored % len(value.shape)).all())
    # Their second input gives the order of the axes, or the padding of each.
    return op in ("MIRROR_PAD", "PAD", "PADV2", "TRANSPOSE") and not np.atleast_1d(stored)[0].any()


def input_codes(value: Value) -> Operand | None:
    quantized = (reader.output for reader in value.readers if reader.op == "QUANTIZE")
    codes = next(quantized, value) if value.is_float else value
    return operands.operand_of(codes) if codes.type in CODES else None


def _window(node: Node, source: Value, kernel: tuple[int, ...], groups: int = 1) -> Window:
    return Window(
        kernel,
        (node.option("stride_h", 0), node.option("stride_w", 0)),
        (node.option("dilation_h", 1), node.option("dilation_w", 1)),
        ((0, 0), (0, 0)) if node.option("padding", 0) else "same_upper",
        source.shape[1:3] if source.shape and len(source.shape) == 4 else (None, None),
        groups,
        transposed=node.op == "TRANSPOSE_CONV",
    )


def _convolution(node: Node) -> Layer:
    form, at_source, at_bias = _CONVOLUTIONS[node.op]
    source, shape = (
        node.input(at_source),
        [size or 0 for size in operands.shape_of(node, 1, rank=4)],
    )
    factors, details = (
        operands.factors_of(source, node.input(1)),
        operands.bias_details(node, source, node.optional(at_bias)),
    )
    depth = source.shape[3] if source.shape and len(source.shape) == 4 else None
    weights, axis, groups = factors[1].codes, 0, max((depth or 0) // max(shape[3], 1), 1)
    if form == "depthwise":
        if shape[0] != 1:
            raise ModelError(f"its filter's first axis has size {shape[0]}, not 1")
        # Kernels take the depth multiplier from the shapes, and not from the option.
        groups = depth or shape[3] // max(node.option("multiplier", 0), 1)
        weights, axis, shape[3] = None if weights is None else weights.swapaxes(0, 3), 3, 1
        details["declared_bits"] = 64 if source.type == "int16" else 32
    terms = count_terms(tuple(size or None for size in shape[1:]))
    window = _window(node, source, tuple(shape[1:3]), groups)
    sizes = node.input(0).stored() if window.transposed else None
    if sizes is not None and sizes.shape == (4,) and sizes.dtype.kind == "i":
        window = replace(window, output_shape=tuple(sizes[1:3].tolist()))
    details |= {"weights": weights, "window": window, "output": operands.output_of(node)}
    layer = product(node.site, form, terms, *factors, axis, **details)
    return operands.with_bias_unit(layer, node.optional(at_bias))


def _dense(node: Node) -> Layer:
    if node.option("weights_format", 0) or "quant_spec" in node.options:
        raise NotUnderstood("its weights are shuffled or follow a quantization spec of their own")
    if (blocks := node.input(1).blocks) and node.input(0).is_float:
        return _dense_in_blocks(node, blocks.size)
    bias, output = node.optional(2), operands.output_of(node)
    layer = operands.dense(node, "dense", node.input(0), 1, bias, output=output)
    return operands.with_bias_unit(layer, bias)


def _dense_in_blocks(node: Node, size: int) -> Layer:
    """No kernel reads a zero point for these weights, so the sums are those of the codes."""
    weights, (_, length) = node.input(1), operands.shape_of(node, 1, rank=2)
    layer = in_blocks(node.site, node.input(0), Operand(weights, weights.type), size)
    if (codes := weights.stored()) is None:
        return layer
    sums = block_sums(codes.__getitem__, (len(codes), length or 0), size, ZERO)
    return replace(layer, block_sums=sums)


def _batch_matmul(node: Node) -> Layer:
    if min(len(operands.shape_of(node, 0)), len(operands.shape_of(node, 1))) < 2:
        raise ModelError("an operand has fewer than 2 axes")
    factors, flips = (
        operands.factors_of(node.input(0), node.input(1)),
        (node.option("adj_x", 0), node.option("adj_y", 0)),
    )
    return either_matmul(node.site, *factors, flips, form="matmul", output=operands.output_of(node))


def _average_pool(node: Node) -> Layer:
    source, kernel = node.input(0), (node.option("filter_h", 0), node.option("filter_w", 0))
    axes = zip(kernel, operands.shape_of(node, 0, rank=4)[1:3], strict=True)
    terms = count_terms(tuple(max(min(taps, size or taps), 0) for taps, size in axes))
    window = _window(node, source, kernel)
    return Layer(
        node.site, "pool", terms, operands.operand_of(source), window=window, centred=False
    )


def _reduce(node: Node) -> Layer:
    shape, axes = operands.shape_of(node, 0), node.input(1).stored()
    if axes is None:
        raise NotUnderstood("its axes are computed at run time")
    if axes.dtype.kind != "i" or not -len(shape) <= axes.min() <= axes.max() < len(shape):
        raise ModelError(f"its axes are not among the {len(shape)} of its input")
    summed = tuple(np.unique(axes % len(shape)).tolist())
    details = length_of(tuple(shape[axis] for axis in summed))
    details |= {"output": operands.output_of(node), "averages": node.op == "MEAN", "axes": summed}
    return Layer(node.site, "reduce", input=operands.operand_of(node.input(0)), **details)


def _softmax(node: Node) -> Layer:
    source, length = node.input(0), length_of(operands.shape_of(node, 0)[-1:])
    # The terms are exponentials of at most 1, in Q0.15 for int16 inputs and otherwise in Q12.19.
    one, bits = (2**15 - 1, 32) if source.type == "int16" else (2**19, None)
    exponentials = Operand(source, "int32", narrowed=Interval(0, one))
    _vet_ends(node, ("int8", "uint8", "int16") if node.op == "SOFTMAX" else ("int8", "uint8"))
    return Layer(node.site, "softmax", input=exponentials, declared_bits=bits, node=node, **length)


def _norm(node: Node) -> Layer:
    source, length = node.input(0), length_of(operands.shape_of(node, 0)[-1:])
    _vet_ends(node, ("int8", "uint8"))
    squares = Interval(0, centred(operands.operand_of(source)).magnitude ** 2)
    terms = Operand(source, "int32", narrowed=squares)
    return Layer(node.site, "norm", input=terms, node=node, **length)


def _vet_ends(node: Node, types: tuple[str, ...]) -> None:
    if node.input(0).type not in types:
        raise NotUnderstood(f"its kernel for {node.input(0).type} is not modelled")
    for value in (node.input(0), node.output):
        scale_of(operands.operand_of(value))


_PLAIN_SUMS = {
    "AVERAGE_POOL_2D": _average_pool,
    "MEAN": _reduce,
    "SUM": _reduce,
    "SOFTMAX": _softmax,
    "LOG_SOFTMAX": _softmax,
    "L2_NORMALIZATION": _norm,
}
READERS: dict[str, Callable[[Node], Layer]] = _PLAIN_SUMS | {
    **dict.fromkeys(_CONVOLUTIONS, _convolution),
    "FULLY_CONNECTED": _dense,
    "BATCH_MATMUL": _batch_matmul,
}
RECURRENT: dict[str, Callable[[Node], Iterator[Layer]]] = {
    "SVDF": recurrent.svdf,
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), recurrent.lstm),
    **dict.fromkeys(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"), recurrent.hybrid),
    **dict.fromkeys(
        ("BIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN"), recurrent.hybrid
    ),
}
