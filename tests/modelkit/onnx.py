"""Build ONNX files with the onnx package."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import ModelProto, NodeProto

from accaudit.formats.onnx import writer

_MICROSOFT = ("QGemm", "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "QLinearGlobalAveragePool",
              "QLinearAveragePool", "MatMulNBits", "DynamicQuantizeLSTM", "QAttention")  # fmt: skip


def node(op: str, inputs: str, outputs: str = "y", **attributes: Any) -> NodeProto:
    attributes.setdefault("domain", "com.microsoft" if op in _MICROSOFT else None)
    return writer.node(op, inputs, outputs, **attributes)


def model(
    nodes: list[NodeProto], x: tuple[str, tuple[int | str, ...]], y: str, **stored: Any
) -> ModelProto:
    """A model from the input ``x``, of this type and shape, to the output ``y``."""
    return writer.model_of(writer.graph(nodes, {"x": x}, {"y": (y, None)}, **stored))


def matmul_integer(weights: NDArray[Any], zero_point: np.integer[Any]) -> ModelProto:
    """``weights`` is (K, channels). The zero point's type is that of the input."""
    x = (zero_point.dtype.name, (2, len(weights)))
    return model([node("MatMulInteger", "x w z")], x, "int32", w=weights, z=zero_point)


def qlinear_conv(
    weights: NDArray[Any],
    zero_point: np.integer[Any],
    *,
    bias: ArrayLike | None = None,
    multiplier: float = 2.0**-25,
    output_zero_point: int = 0,
    **attributes: Any,
) -> ModelProto:
    """One output position, from an input of the size of the filter."""
    depth, type_ = weights.shape[1] * attributes.get("group", 1), zero_point.dtype
    return model(
        [node("QLinearConv", "x one z w one zw scale zy b", **attributes)],
        (type_.name, (1, depth, *weights.shape[2:])),
        type_.name,
        w=weights,
        b=np.asarray(np.zeros(len(weights)) if bias is None else bias, np.int32),
        z=zero_point,
        zw=weights.dtype.type(0),
        zy=type_.type(output_zero_point),
        one=np.float32(1),
        scale=np.float32(1 / multiplier),
    )


def qdq(
    op: str,
    weights: NDArray[Any],
    shape: tuple[int, ...],
    zero_point: np.integer[Any],
    *,
    bias: NDArray[Any] | None = None,
    multiplier: float = 2.0**-25,
    weight_scale: ArrayLike = 1,
    axis: int = 0,
    **attributes: Any,
) -> ModelProto:
    """Q, DQ, the operator at index 3, Q and DQ. The output is its code less the zero point."""
    scale = np.asarray(weight_scale, np.float32)
    nodes = [
        node("QuantizeLinear", "x one z", "q"),
        node("DequantizeLinear", "q one z", "d"),
        node("DequantizeLinear", "w sw zw", "e", axis=axis),
        node(op, "d e" + " b" * (bias is not None), "o", **attributes),
        node("QuantizeLinear", "o scale z", "p"),
        node("DequantizeLinear", "p one z"),
    ]
    stored = {"w": weights, "sw": scale, "zw": np.zeros(scale.shape, weights.dtype)}
    if bias is not None and bias.dtype == np.int32:
        nodes.append(node("DequantizeLinear", "codes sw", "b", axis=0))
        stored["codes"] = bias
    elif bias is not None:
        stored["b"] = bias
    scales = {"one": np.float32(1), "scale": np.float32(1 / multiplier)}
    return model(nodes, ("float32", shape), "float32", z=zero_point, **scales, **stored)
