"""Which float operators ONNX Runtime turns into integer kernels on x86, and in which types."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from accaudit.formats import Format
from accaudit.formats.onnx import qdq
from accaudit.formats.onnx.schema import MOVERS
from accaudit.graph import FLOAT, Layer, Node, Operand, Value


def layers(format_: Format, node: Node) -> Iterator[Layer]:
    for layer in format_.layers(node):
        yield (
            _fused(node, layer) if node.op in ("Conv", "ConvTranspose", "Gemm", "MatMul") else layer
        )


def _fused(node: Node, layer: Layer) -> Layer:
    source = _converted(layer.input, node.input(layer.swapped))
    weight = layer.weight if layer.weights is not None else _converted(layer.weight, node.input(1))
    bias = qdq.dequantized(node.input(2)) if layer.bias is not None else None
    if layer.output and (found := qdq.quantizer(node)):
        moved = any(step.op in MOVERS for step in found[1])
        unsigned = layer.output.type == "uint8" or moved or _becomes_unsigned(layer.output.value)
        # A kernel's input and output have one type, and it clamps to that type only.
        fuses = unsigned == (source.kernel_type == "uint8") and layer.output.narrowed is None
    else:
        fuses = node.op != "Conv" and (bias is not None or node.optional(2) is None)
    codes = layer.bias
    if (
        bias
        and bias.operand.type == "int32"
        and bias.codes is not None
        and node.option("beta", 1.0) == 1
    ):
        # Its quantizer gives a shared bias the scale of one of its layers. It then leaves a Conv in
        # float unless that scale is close, and otherwise adds the codes whatever their scale.
        scales = bias.operand.scale, source.scale, weight.scale
        own, before, after = (np.asarray(scale, np.float64) for scale in scales)
        fuses &= node.op == "Gemm" or np.allclose(own, before * after, rtol=1e-2, atol=1e-6)
        codes = bias.codes.reshape(-1)
    if fuses and node.op != "ConvTranspose":
        return replace(layer, input=source, weight=weight, bias=codes)
    return replace(layer, input=replace(layer.input, converted=FLOAT))


def _converted(operand: Operand, value: Value) -> Operand:
    found = qdq.dequantizer(value)
    # New pairs are placed around a move, and those are never shared.
    if operand.type == "int8" and found and (found[1] or _becomes_unsigned(found[0].input(0))):
        return replace(operand, converted="uint8")
    return operand


def _becomes_unsigned(codes: Value) -> bool:
    """It turns an int8 Q and DQ pair into uint8, unless the pair is shared."""
    if codes.producer is None or codes.producer.op != "QuantizeLinear" or codes.is_output:
        return False
    if len(codes.readers) != 1 or codes.readers[0].op != "DequantizeLinear":
        return False
    result = codes.readers[0].output
    return len(result.readers) + result.is_output <= 1
