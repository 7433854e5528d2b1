"""ONNX Runtime fuses no value that is an output, so outputs are added after it has fused."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime  # type: ignore[import-untyped]

from accaudit.evidence.runtimes.onnxruntime import onnxruntime_session
from accaudit.evidence.runtimes.runtime import Probe, ProbedLayer, Tensors
from accaudit.formats import Model, read_model
from accaudit.graph import Array, Layer, Site

_TAG = re.compile(r"<operator (\d+)>")
_FLOAT_FUSIONS = ("ConvActivationFusion", "GemmActivationFusion")
_INTEGER_RESULTS = ("QLinearConv", "QLinearMatMul", "QGemm", "ConvInteger", "MatMulInteger")


def probe(model: Model, layers: list[Layer], folder: Path, **options: Any) -> Probe:
    fused = read_model(_fuse(Path(model.name), folder))
    results = {node.site: node.output for node in fused.graph.nodes if node.op in _INTEGER_RESULTS}
    matched = _match(layers, list(fused.layers())).items()
    probed = {site: ProbedLayer(layer, results.get(layer.site)) for site, layer in matched}
    values = list({value for item in probed.values() for value in item.values()})
    exposed = onnx.load(fused.name, load_external_data=False)
    exposed.graph.output.extend(onnx.ValueInfoProto(name=v.name) for v in values if not v.is_output)
    onnx.save(exposed, folder / "exposed.onnx")
    session = onnxruntime_session(folder / "exposed.onnx", **options)

    def run(arrays: Sequence[Array]) -> Tensors:
        given = {value.name: array for value, array in zip(model.graph.inputs, arrays, strict=True)}
        return dict(zip(values, session.run([value.name for value in values], given), strict=False))

    return Probe(probed, run)


def _fuse(path: Path, folder: Path) -> Path:
    """Apply every optimization but the change of layout, which outputs do not hinder."""
    model = onnx.load(path, format="protobuf")
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.name}<operator {index}>"
    onnx.save(model, folder / "tagged.onnx", save_as_external_data=True, location="tagged.data")
    onnxruntime_session(
        folder / "tagged.onnx",
        {
            "session.optimized_model_external_initializers_file_name": "fused.data",
            # These two hide float products from the reader. The second session applies them.
            "optimization.disable_specified_optimizers": ";".join(_FLOAT_FUSIONS),
        },
        graph_optimization_level=onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
        optimized_model_filepath=str(folder / "fused.onnx"),
    )
    return folder / "fused.onnx"


def _match(layers: list[Layer], fused: list[Layer]) -> dict[Site, Layer]:
    """A fused operator keeps the name of the product in it, or else that of its weights."""
    waiting, found, rest = {layer.site.index: layer for layer in layers}, {}, []
    for layer in fused:
        if layer.site.subgraph:
            continue
        tags = [int(tag) for tag in _TAG.findall(layer.site.name) if int(tag) in waiting]
        if tags:
            found[waiting.pop(tags[-1]).site] = layer
        elif layer.weight.value.name:
            rest.append(layer)
    by_weights: dict[str, list[Layer]] = {}
    for layer in waiting.values():
        by_weights.setdefault(layer.weight.value.name, []).append(layer)
    for layer in rest:
        alike = by_weights.get(layer.weight.value.name, [])
        if len(alike) > 1:  # layers that share their weights are told apart by their inputs
            alike = [other for other in alike if other.input.value.name == layer.input.value.name]
        if len(alike) == 1:
            found[alike[0].site] = layer
    return found
