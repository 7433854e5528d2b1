"""Change a TFLite file without moving anything in it."""

import struct
from collections.abc import Iterable

from accaudit.formats.tflite import schema
from accaudit.formats.tflite.flatbuffer import Table


def with_outputs(model: bytes | memoryview, numbers: Iterable[int]) -> bytes:
    """The file with these tensors as further outputs. Their list is appended."""
    graph = Table(memoryview(model), 0, schema.MODEL).tables("subgraphs", schema.SUBGRAPH)[0]
    data = bytearray(model)
    for tensor in graph.tables("tensors", schema.TENSOR):
        # Early converters gave a bias its filter's axis, which LiteRT now refuses.
        quantization = tensor.table("quantization", schema.QUANTIZATION)
        if quantization and quantization.has("axis") and len(tensor.integers("shape")) == 1:
            struct.pack_into("<i", data, quantization.position("axis"), 0)
    outputs, pointer = graph.integers("outputs"), graph.position("outputs")
    outputs += tuple(sorted(set(numbers).difference(graph.integers("inputs"), outputs)))
    data += bytes(-len(data) % 4)
    struct.pack_into("<I", data, pointer, len(data) - pointer)
    return bytes(data + struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))
