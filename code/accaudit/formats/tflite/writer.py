"""Cut one operator out of a TFLite file, with LiteRT's own schema classes."""

from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from accaudit.formats.files import section
from accaudit.graph import Array, Layer

_ALIGNMENT = 16  # of a buffer's data, as the schema asks
_MOST_BYTES = flatbuffers.Builder.MAX_BUFFER_SIZE


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The generated class ignores the schema's alignment, which a board needs.

    It also makes two copies of the data on the way.
    """

    def Pack(self, builder: Any) -> Any:
        builder.StartVector(1, size := len(self.data), _ALIGNMENT)
        builder.head -= size
        np.frombuffer(builder.Bytes, np.uint8, size, builder.head)[:] = self.data
        data = builder.EndVector()
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def buffer(data: bytes | memoryview) -> Any:
    return _AlignedBuffer(data=np.frombuffer(data, np.uint8))


def pack(model: Any) -> bytes:
    # A builder that has to grow, and its own `Output`, would each copy the weights once more.
    weights = sum(len(each.data) for each in model.buffers if each.data is not None)
    builder = flatbuffers.Builder(min(weights + weights // 8 + 4096, _MOST_BYTES))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(memoryview(builder.Bytes)[builder.Head() :])


def one_layer(data: memoryview, layer: Layer, source: Array, result: Array) -> bytes:
    """The operator with its options and constants, between tensors of these shapes."""
    whole, site = schema.Model.GetRootAs(data), layer.site
    graph = whole.Subgraphs(site.subgraph)
    operator = schema.OperatorT.InitFromObj(graph.Operators(site.index))
    code = schema.OperatorCodeT.InitFromObj(whole.OperatorCodes(operator.opcodeIndex))
    given, made = layer.input.value.number, operator.outputs[0]
    numbers = [number for number in dict.fromkeys([*operator.inputs, made]) if number >= 0]
    tensors, buffers = [], [schema.BufferT()]
    for number in numbers:
        tensor = schema.TensorT.InitFromObj(graph.Tensors(number))
        stored = whole.Buffers(tensor.buffer)
        tensor.buffer, tensor.shapeSignature = 0, None
        if number in (given, made):
            tensor.shape = (source if number == given else result).shape
        else:
            tensor.buffer = len(buffers)
            if site.op == "TRANSPOSE_CONV" and number == operator.inputs[0]:
                buffers.append(buffer(np.array(result.shape, "<i4").tobytes()))
            elif stored.Offset() > 1:
                buffers.append(buffer(section(data, stored.Offset(), stored.Size())))
            else:
                buffers.append(buffer(stored.DataAsNumpy()))
            if tensor.quantization and len(tensor.shape) == 1:
                # Early converters gave a bias its filter's axis, which LiteRT now refuses.
                tensor.quantization.quantizedDimension = 0
        tensors.append(tensor)
    operator.inputs = [numbers.index(number) if number >= 0 else -1 for number in operator.inputs]
    operator.outputs, operator.opcodeIndex = [numbers.index(made)], 0
    operator.intermediates, operator.debugMetadataIndex = None, -1
    cut = schema.SubGraphT(tensors, [numbers.index(given)], operator.outputs, [operator])
    return pack(schema.ModelT(version=3, operatorCodes=[code], subgraphs=[cut], buffers=buffers))
