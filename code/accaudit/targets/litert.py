"""LiteRT's builtin kernels."""

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, rescales
from accaudit.steps.partial_sums import Correction, RawProducts
from accaudit.targets import tflite_micro
from accaudit.targets.target import Source, Target

SOURCE = Source(
    "google-ai-edge/LiteRT",
    "f67457790c9c",
    (
        "tflite/kernels/{conv,fully_connected,transpose_conv,batch_matmul}.cc",
        "tflite/kernels/{lstm,reduce,activations}.cc",
        "tflite/kernels/internal/reference/portable_tensor_utils.cc",
    ),
)


def kernel(layer: Layer) -> Kernel:
    if layer.form == "softmax" and layer.declared_bits is None:
        return Kernel(None)
    if tflite_micro.is_hybrid(layer):
        return Kernel(Register(32), (RawProducts(), Correction()))
    if layer.form == "recurrent" and layer.input.bits == 8 and layer.site.op != "SVDF":
        return Kernel(Register(32), (Correction(),), rescales.ShiftFirst())
    if layer.form == "dense" and layer.declared_bits is None:
        # With no bias to set the width, a 16x8 layer takes the optimized 32-bit kernel.
        return tflite_micro.narrow(layer)
    return tflite_micro.portable(layer)


TARGET = Target(
    "litert",
    "LiteRT's own kernels. Sums are 32-bit with the bias added last, or 64-bit in 16x8 "
    "layers that ask for it. A multiplier of 1 or more shifts the sum left in 32 bits. "
    "The default 8-bit softmax adds in floating point.",
    ("tflite",),
    kernel,
    (SOURCE, tflite_micro.SOURCE),
)
