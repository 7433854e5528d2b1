"""TFLite Micro, whose portable kernels LiteRT shares."""

from collections.abc import Callable

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, rescales
from accaudit.steps.partial_sums import Products, RawProducts, Rounding
from accaudit.steps.softmax import ShiftBySum
from accaudit.steps.support import VanishingMultiplier
from accaudit.targets import elementwise, support
from accaudit.targets.target import Source, Target

SOURCE = Source(
    "tensorflow/tflite-micro",
    "90b983c2b3f1",
    (
        "tensorflow/lite/kernels/internal/{common,quantization_util}.cc",
        "tensorflow/lite/kernels/internal/reference/integer_ops/{conv,pooling}.h",
        "tensorflow/lite/kernels/internal/reference/integer_ops/depthwise_conv.h",
        "tensorflow/lite/kernels/internal/reference/integer_ops/transpose_conv.h",
        "tensorflow/lite/kernels/internal/reference/integer_ops/fully_connected.h",
        "tensorflow/lite/kernels/internal/reference/{batch_matmul,reduce,softmax}.h",
        "tensorflow/lite/micro/kernels/{conv,fully_connected,svdf_common,lstm_eval}.cc",
        "tensorflow/lite/micro/kernels/{activations,add,sub,lstm_eval}_common.cc",
        "tensorflow/lite/micro/kernels/squared_difference.cc",
    ),
)

_FLOAT_ONLY = ("EXP", "GELU", "LOG", "RELU_0_TO_1", "RELU_N1_TO_1", "SQRT")


def is_hybrid(layer: Layer) -> bool:
    return layer.input.zero_point is None


def narrow(layer: Layer) -> Kernel:
    """The 32-bit product, with the bias added last."""
    sixteen_by_eight = layer.input.bits == 16 and layer.weight.bits <= 8
    twin = sixteen_by_eight and layer.form != "recurrent" and layer.weights is not None
    return Kernel(Register(32, has_wide_twin=twin), (Products(),), rescales.ShiftFirst())


def portable(layer: Layer) -> Kernel:
    if not layer.is_sum:
        return elementwise.portable(layer)
    if layer.form in ("softmax", "norm"):
        node = elementwise.node_of(layer)
        to_bytes = node.op == "SOFTMAX" and node.output.type != "int16"
        return Kernel(Register(32), (ShiftBySum(),) * to_bytes)
    if layer.form == "pool":
        return Kernel(Register(32), (Rounding(),))
    if layer.form == "reduce":
        return Kernel(Register(32), (RawProducts(),), rescales.ShiftFirst())
    if layer.input.bits == 16 and layer.declared_bits != 32:
        return Kernel(Register(64), (Products(), VanishingMultiplier()), rescales.Wide())
    return narrow(layer)


def runs(layer: Layer) -> bool:
    """Whether it has a kernel for the layer's types."""
    source, weight = layer.input, layer.weight
    if layer.site.op in _FLOAT_ONLY or (layer.form == "matmul" and source.bits != weight.bits):
        return False
    if weight.bits < 8 and layer.form == "dense" and source.bits == 8 and weight.scale is not None:
        return len(weight.scale) == 1 and not is_hybrid(layer)
    if layer.site.op == "QUANTIZE" and layer.output and layer.output.type == "int8":
        return True
    return not is_hybrid(layer) and "uint8" not in (layer.input.type, layer.input.value.type)


def kernels(layer: Layer, choose: Callable[[Layer], Kernel] = portable) -> list[Kernel]:
    if not runs(layer):
        return []
    return [support.with_conditions(choose(layer), support.on_micro(layer))]


TARGET = Target(
    "tflite-micro",
    "TFLite Micro",
    "any processor, with its portable kernels",
    "measured",
    "TFLite Micro's reference kernels: as litert, with a fixed-point softmax that aborts "
    "from 512 classes, and with elementwise results that stay in 32 bits. It runs neither uint8 "
    "nor hybrid layers.",
    ("tflite",),
    {"any": kernels},
    (SOURCE,),
)
