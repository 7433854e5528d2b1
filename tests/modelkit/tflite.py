"""Build TFLite files with LiteRT's own schema classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from accaudit.formats.tflite.writer import buffer, pack


@dataclass(eq=False)
class Tensor:
    type: str
    shape: tuple[int, ...]
    scale: ArrayLike | None = None
    zero_point: ArrayLike = 0
    data: bytes = b""
    axis: int = 0
    name: str = ""
    variable: bool = False
    signature: tuple[int, ...] | None = None
    is_input: bool = False  # although it has data
    blocks: tuple[Tensor, Tensor | None, int] | None = None  # scales, zero points, block size


@dataclass
class Op:
    code: str | int
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Any = None
    intermediates: tuple[Tensor, ...] = ()


def stored(values: ArrayLike, type_: str, scale: ArrayLike | None = None, **more: Any) -> Tensor:
    array = np.asarray(values)
    if type_ in ("int2", "int4"):
        codes = array.reshape(-1, 1).astype(np.uint8)
        bits = np.unpackbits(codes, axis=1, count=int(type_[3]), bitorder="little")
        data = np.packbits(bits, bitorder="little").tobytes()
    else:
        data = array.astype(type_).tobytes()
    return Tensor(type_, array.shape, scale, data=data, **more)


def options(name: str, **fields: Any) -> Any:
    return getattr(schema, f"{name}OptionsT")(**fields)


def _tensor(tensor: Tensor, buffers: list[Any], numbers: dict[Tensor, int]) -> Any:
    built = schema.TensorT(
        shape=list(tensor.shape),
        type=getattr(schema.TensorType, tensor.type.upper()),
        name=tensor.name,
        isVariable=tensor.variable,
        shapeSignature=tensor.signature,
    )
    if tensor.data:
        built.buffer = len(buffers)
        buffers.append(buffer(tensor.data))
    if tensor.scale is not None:
        scale = np.atleast_1d(tensor.scale).astype(np.float32)
        zero_point = np.broadcast_to(tensor.zero_point, scale.shape).astype(np.int64)
        built.quantization = schema.QuantizationParametersT(
            scale=scale, zeroPoint=zero_point, quantizedDimension=tensor.axis
        )
    if tensor.blocks:
        scales, zero_points, size = tensor.blocks
        details = schema.BlockwiseQuantizationT(numbers[scales], numbers.get(zero_points, -1), size)
        built.quantization = schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
        )
    return built


def _subgraph(ops: list[Op], model: Any) -> Any:
    used = [t for op in ops for t in (*op.inputs, *op.outputs, *op.intermediates) if t]
    used += [part for t in used if t.blocks for part in t.blocks[:2] if part]
    numbers = {tensor: number for number, tensor in enumerate(dict.fromkeys(used))}
    made = {tensor for op in ops for tensor in (*op.outputs, *op.intermediates)}
    operators = []
    for op in ops:
        code = getattr(schema.BuiltinOperator, op.code) if isinstance(op.code, str) else op.code
        model.operatorCodes.append(
            schema.OperatorCodeT(
                min(code, 127), "mystery" if op.code == "CUSTOM" else None, 1, code
            )
        )
        kind = type(op.options).__name__[:-1] if op.options else "NONE"
        operators.append(
            schema.OperatorT(
                opcodeIndex=len(model.operatorCodes) - 1,
                inputs=[numbers.get(tensor, -1) for tensor in op.inputs],
                outputs=[numbers[tensor] for tensor in op.outputs],
                intermediates=[numbers[tensor] for tensor in op.intermediates],
                builtinOptionsType=getattr(schema.BuiltinOptions, kind),
                builtinOptions=op.options,
            )
        )
    return schema.SubGraphT(
        tensors=[_tensor(tensor, model.buffers, numbers) for tensor in numbers],
        inputs=[
            n for t, n in numbers.items() if t.is_input or not (t.data or t.variable or t in made)
        ],
        outputs=[numbers[ops[-1].outputs[0]]],
        operators=operators,
    )


def build(*subgraphs: Op | list[Op], buffers_after: bool = False) -> bytes:
    model = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()])
    model.subgraphs = [_subgraph([g] if isinstance(g, Op) else g, model) for g in subgraphs]
    if not buffers_after:
        return pack(model)
    contents = [entry.data.tobytes() for entry in model.buffers[1:]]
    model.buffers[1:] = [schema.BufferT(offset=2, size=len(data)) for data in contents]
    offset, tail = len(pack(model)), b""
    for entry, data in zip(model.buffers[1:], contents, strict=True):
        tail += bytes(-(offset + len(tail)) % 16)
        entry.offset = offset + len(tail)
        tail += data
    return pack(model) + tail


def layer(
    code: str,
    weights: ArrayLike,
    *,
    input_shape: tuple[int, ...] | None = None,
    input_type: str = "int8",
    zero_point: int = -128,
    weight_type: str = "int8",
    weight_scale: ArrayLike = 1.0,
    weight_zero_point: int = 0,
    bias: ArrayLike | None = None,
    bias_type: str = "int32",
    multiplier: float = 2.0**-25,
    output_zero_point: int = 0,
    name: str = "out",
    **fields: Any,
) -> Op:
    """A dense layer, or a convolution whose input defaults to the size of its filter."""
    shape, depthwise = np.shape(weights), code == "DEPTHWISE_CONV_2D"
    axis = 3 * depthwise
    filters = stored(weights, weight_type, weight_scale, zero_point=weight_zero_point, axis=axis)
    quantized = input_type != "float32"
    source = Tensor(
        input_type, input_shape or (1, *shape[1:]), 1.0 if quantized else None, zero_point
    )
    size = (1,) * (len(shape) - 1)
    scale = 1 / multiplier if quantized else None
    output = Tensor(input_type, (*size, shape[axis]), scale, output_zero_point, name=name)
    offsets = None if bias is None else stored(bias, bias_type, weight_scale)
    if code == "FULLY_CONNECTED":
        return Op(code, [source, filters, offsets], [output], options("FullyConnected", **fields))
    fields = {"padding": schema.Padding.VALID, "strideW": 1, "strideH": 1} | fields
    if code == "TRANSPOSE_CONV":
        strides = (fields["strideH"], fields["strideW"])
        axes = zip(source.shape[1:3], strides, shape[1:3], strict=True)
        output.shape = (1, *((n - 1) * stride + taps for n, stride, taps in axes), shape[0])
        inputs = [stored(output.shape, "int32"), filters, source, offsets]
        return Op(code, inputs[: 3 + bool(offsets)], [output], options("TransposeConv", **fields))
    kind = "DepthwiseConv2D" if depthwise else "Conv2D"
    return Op(code, [source, filters, offsets], [output], options(kind, **fields))


def dense(weights: ArrayLike, **details: Any) -> bytes:
    return build(layer("FULLY_CONNECTED", weights, **details))


def in_blocks(
    weights: ArrayLike,
    size: int,
    type_: str = "int4",
    scale_type: str = "float16",
    zero: Any = None,
) -> Tensor:
    """Weights with a scale of 1/4 for each block of a row."""
    shape = len(weights), -(-np.shape(weights)[1] // size)
    zero_points = stored(np.full(shape, zero), "int32") if zero is not None else None
    return stored(
        weights, type_, blocks=(stored(np.full(shape, 0.25), scale_type), zero_points, size)
    )
