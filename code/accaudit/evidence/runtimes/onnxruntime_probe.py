"""ONNX Runtime fuses no value that is an output, so outputs are added after it has fused."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

from accaudit.evidence.runtimes.machine import Machine
from accaudit.evidence.runtimes.onnxruntime import reader, save_optimized
from accaudit.evidence.runtimes.runtime import Probe, ProbedLayer, Tensors
from accaudit.formats import Model, read_model
from accaudit.graph import Array, Layer, Site, Value

_TAG = re.compile(r"<operator (\d+)>")
_FLOAT_FUSIONS = ("ConvActivationFusion", "GemmActivationFusion")
_INTEGER_RESULTS = ("QLinearConv", "QLinearMatMul", "QGemm", "ConvInteger", "MatMulInteger")


@contextmanager
def probe(machine: Machine, model: Model, layers: list[Layer], **options: Any) -> Iterator[Probe]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        probed, values = _expose(read_model(_fuse(machine, Path(model.name), Path(folder))), layers)
        inputs, outputs = ([value.name for value in each] for each in (model.graph.inputs, values))
        with machine.serving(reader, Path(folder, "exposed.onnx"), outputs, **options) as read:

            def run(arrays: Sequence[Array]) -> Tensors:
                return dict(zip(values, read(dict(zip(inputs, arrays, strict=True))), strict=False))

            yield Probe(probed, run)


def _expose(fused: Model, layers: list[Layer]) -> tuple[dict[Site, ProbedLayer], list[Value]]:
    """Write exposed.onnx beside the fused model, with each layer's values as outputs."""
    results = {node.site: node.output for node in fused.graph.nodes if node.op in _INTEGER_RESULTS}
    matched = _match(layers, list(fused.layers())).items()
    probed = {site: ProbedLayer(layer, results.get(layer.site)) for site, layer in matched}
    values = list({value for item in probed.values() for value in item.values()})
    exposed = onnx.load(fused.name, load_external_data=False)
    exposed.graph.output.extend(onnx.ValueInfoProto(name=v.name) for v in values if not v.is_output)
    onnx.save(exposed, Path(fused.name).with_name("exposed.onnx"))
    return probed, values


def _fuse(machine: Machine, path: Path, folder: Path) -> Path:
    """Apply every optimization but the change of layout, which outputs do not hinder."""
    model = onnx.load(path, format="protobuf")
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.name}<operator {index}>"
    onnx.save(model, folder / "tagged.onnx", save_as_external_data=True, location="tagged.data")
    config = {
        "session.optimized_model_external_initializers_file_name": "fused.data",
        # These two hide float products from the reader. The second session applies them.
        "optimization.disable_specified_optimizers": ";".join(_FLOAT_FUSIONS),
    }
    machine.call(save_optimized, folder / "tagged.onnx", folder / "fused.onnx", config, "EXTENDED")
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
