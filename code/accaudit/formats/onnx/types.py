"""The element type of each ONNX value that the file leaves undeclared."""

from accaudit.formats.onnx.schema import COMPARISONS, INDICES
from accaudit.formats.onnx.tensors import type_name
from accaudit.graph import Node, Value

_FIXED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(COMPARISONS, ("bool",)),
    **dict.fromkeys(INDICES, ("int64",)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger", "MatMulInteger16"), ("int32",)),
    **dict.fromkeys(("DequantizeLinear", "MatMulIntegerToFloat", "QAttention"), ("float32",)),
    **dict.fromkeys(("EmbedLayerNormalization", "QEmbedLayerNormalization"), ("float32", "int32")),
    "GatherBlockQuantized": ("float32",),
    "DynamicQuantizeLinear": ("uint8", "float32", "uint8"),
}
# The input whose type the result takes, where that is not the first.
_LIKE_INPUT = {
    **{"CastLike": 1, "Where": 1, "QLinearWhere": 1, "QLinearConcat": 1, "OneHot": 2},
    **{"QuantizeLinear": 2, "QLinearConv": 7, "QLinearMatMul": 7, "QGemm": 8},
}
_WITHOUT_ZERO_POINT = {"QuantizeLinear": "uint8", "QGemm": "float32"}


def infer_types(nodes: list[Node]) -> None:
    for node in nodes:
        for value, type_ in zip(node.outputs, _result_types(node), strict=False):
            value.type = value.type or type_


def _result_types(node: Node) -> tuple[str, ...]:
    op = node.op
    if not op and node.options["domain"] != "com.microsoft.nchwc":
        return ()
    if op in _FIXED:
        return _FIXED[op]
    if results := node.options.get("body", node.options.get("then_branch")):
        # A loop's body returns its condition first.
        return tuple(value.type for value in results[op == "Loop" :])
    if op == "ConstantOfShape":
        return (node.option("value", Value("", "float32")).type,)
    for attribute in ("to", "dtype", "output_dtype"):
        if code := node.option(attribute, 0):
            return (type_name(code),)
    like = node.optional(_LIKE_INPUT.get(op, 0))
    type_ = like.type if like else _WITHOUT_ZERO_POINT.get(op, "")
    if op in ("TopK", "MaxPool", "Unique"):
        return (type_, "int64", "int64", "int64")
    return (type_,) * len(node.outputs)
