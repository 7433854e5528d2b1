"""Hold a report against the graph that ONNX Runtime really runs."""

import re
from collections import Counter
from typing import NamedTuple

import onnx
from onnx import helper

import accaudit
from accaudit.errors import RuntimeAbort
from accaudit.evidence.runtimes import this_machine
from accaudit.evidence.runtimes.onnxruntime import save_optimized

TARGET = "onnxruntime-avx2"
# The positions of each kernel's two zero points, which show its types, and of its integer bias.
_KERNELS = {
    "QLinearConv": (2, 5, 8),
    "QLinearMatMul": (2, 5, None),
    "QGemm": (2, 5, 6),
    "ConvInteger": (2, 3, None),
    "MatMulInteger": (2, 3, None),
    "MatMulIntegerToFloat": (4, 5, None),
    "DynamicQuantizeMatMul": (None, 3, None),
}
_FLOAT_PRODUCTS = (
    "Conv",
    "ConvTranspose",
    "FusedConv",
    "Gemm",
    "FusedGemm",
    "MatMul",
    "FusedMatMul",
)
_TAG = re.compile(r"product\d*\.")


class Kernel(NamedTuple):
    tag: str | None  # of the product that it was made from, if its name still tells
    types: list[str]  # of its two operands, in alphabetical order
    bias: bool


def _nodes(graph):
    """Each node at any depth, with the graph that holds it."""
    for node in graph.node:
        yield graph, node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)


def _tag(name):
    return found[0] if (found := _TAG.search(name)) else None


def _kernels(model):
    """It reads the file with the onnx package, so that it shares no mistake with our reader."""
    graphs = [model.graph, *(graph for graph, _ in _nodes(model.graph))]
    stored = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
    types = {
        v.name: v.type.tensor_type.elem_type
        for g in graphs
        for v in (*g.input, *g.value_info, *g.output)
    }
    types |= {name: tensor.data_type for name, tensor in stored.items()}
    for _, node in _nodes(model.graph):
        if node.op_type in _KERNELS:
            *zeros, bias = (dict(enumerate(node.input)).get(at) for at in _KERNELS[node.op_type])
            # Without a zero point the codes tell. Those that are computed are then uint8.
            given = (
                types.get(zero or codes, onnx.TensorProto.UINT8)
                for zero, codes in zip(zeros, node.input, strict=False)
            )
            names = [helper.tensor_dtype_to_np_dtype(type_).name for type_ in given]
            if node.op_type == "DynamicQuantizeMatMul":
                names[0] = "uint8"
            yield Kernel(_tag(node.name), sorted(names), bool(bias))


def judge(path, machine=None, target=TARGET) -> tuple[Counter[str], list[str]]:
    """Counts of what was compared, and a line for each disagreement."""
    saved = path.with_name("optimized.onnx")
    try:
        (machine or this_machine()).call(save_optimized, path, saved)
    except RuntimeError, RuntimeAbort:
        return Counter(refused=1), []
    report, final = accaudit.check(path, [target]), onnx.load(saved)
    # A model whose sums are all in float has nothing to prove, which is no gap in the proof.
    counts = Counter(graphs=1, incomplete=bool(report.unchecked) and not report.findings)
    problems, kernels = [], list(_kernels(final))
    unchecked = {_tag(item.site.name) for item in report.unchecked}
    for kernel in kernels:
        counts["integer kernels"] += 1
        if kernel.tag in unchecked or (unchecked and kernel.tag is None):
            continue
        if not any(_covers(layer, kernel) for layer in report.layers):
            problems.append(f"{kernel} is not in the report")
    problems += _uncovered(report, accaudit.check(saved, [target]), unchecked)
    floats = {_tag(node.name) for _, node in _nodes(final.graph) if node.op_type in _FLOAT_PRODUCTS}
    for tag in floats - {None} - {kernel.tag for kernel in kernels}:
        counts["left in float"] += 1
        counts["blamed"] += any(
            _tag(f.site.name) == tag and f.kind != "bias-clipped" for f in report.findings
        )
    return counts, problems


def _covers(layer, kernel):
    if kernel.tag not in (None, _tag(layer.site.name)):
        return False
    # An Add after ConvInteger or MatMulInteger is that layer's bias for us, and no kernel's.
    any_bias = "Integer" in layer.site.op
    return any(
        sorted([use.input, use.weights]) == kernel.types and (any_bias or use.bias == kernel.bias)
        for use in layer.kernels
    )


def _uncovered(report, final, unchecked):
    """The optimized graph has integer operators alone, so reading it takes no guess at fusion."""
    for layer in final.layers:
        tag = _tag(layer.site.name)
        if tag and tag not in unchecked and layer.site.op in _KERNELS:
            ours = [item.interval for item in report.layers if _tag(item.site.name) == tag]
            if not any(all(end in interval for end in layer.interval) for interval in ours):
                yield f"{layer.site.op} sums to {layer.interval}, outside {ours}"
    missed = {f.kind for f in final.findings if f.site.op in _KERNELS} - {
        f.kind for f in report.findings
    }
    if missed and not report.unchecked:
        yield f"the verdict is {report.verdict}, without {missed}"
