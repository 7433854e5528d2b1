"""The kernels for everything but plain 8-bit products, which each runtime's own file has.

Each function returns None for a layer that it leaves to that file. ``cpu`` is a kind of processor,
as in `Target.variants`, or "x86" for any x86.
"""

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, rescales
from accaudit.steps.partial_sums import Correction, RawProducts
from accaudit.targets import tflite_micro


def is_plain(layer: Layer) -> bool:
    """Whether it is a convolution or a matrix product of bytes, whose input the file quantizes."""
    product = layer.form in ("conv", "depthwise", "transposed", "dense", "matmul")
    return (
        product and layer.input.bits == layer.weight.bits == 8 and not tflite_micro.is_hybrid(layer)
    )


def litert(layer: Layer, cpu: str) -> Kernel | None:
    if is_plain(layer):
        return None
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


def xnnpack(layer: Layer, cpu: str) -> Kernel | None:
    if layer.form in ("conv", "depthwise", "dense", "transposed") and layer.input.bits == 8:
        return None
    return litert(layer, cpu)


def onnxruntime(layer: Layer, cpu: str) -> Kernel | None:
    if layer.form in ("pool", "blocks"):
        return Kernel(Register(32) if max(layer.input.bits, layer.weight.bits) <= 8 else None)
    return None
