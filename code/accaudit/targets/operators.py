"""The kernels for everything but plain 8-bit products, which each runtime's own file has.

None stands for a layer that is left to that file. ``cpu`` is a kind of processor, as in
`Target.variants`, or "x86" for any x86.
"""

from accaudit.graph import FLOAT, Layer
from accaudit.steps import Kernel, Register, Step, pair_orders, remedies, rescales
from accaudit.steps.elementwise import CastFromFloat
from accaudit.steps.pairs import WrappingPairs
from accaudit.steps.partial_sums import Correction, Products, RawProducts, Sixteenfold
from accaudit.steps.softmax import TableSum
from accaudit.steps.support import MultiplierRange, Unsupported
from accaudit.targets import elementwise, hybrid, support, tflite_micro
from accaudit.targets.target import WITHOUT_DOT_PRODUCTS

_X86 = ("x86", "avx2", "vnni")
_PRODUCTS = ("conv", "depthwise", "transposed", "dense", "matmul")
_WHOLE_IMAGE = MultiplierRange(2.0**-32, 256, "the kernel refuses to run")


def is_plain(layer: Layer) -> bool:
    """Whether it is a convolution or a matrix product of bytes, whose input the file quantizes."""
    bytes_ = layer.input.bits == layer.weight.bits == 8
    return layer.form in _PRODUCTS and bytes_ and not tflite_micro.is_hybrid(layer)


def litert(layer: Layer, cpu: str) -> Kernel:
    if is_plain(layer) and not support.on_litert(layer):
        return layer.once(litert, lambda: tflite_micro.narrow(layer))
    return support.with_conditions(_builtin(layer, cpu), support.on_litert(layer))


def _builtin(layer: Layer, cpu: str) -> Kernel:
    if not layer.is_sum:
        return elementwise.builtin(layer, cpu in _X86)
    if layer.form == "blocks":
        return Kernel(Register(32))
    if layer.form == "softmax" and layer.declared_bits is None:
        return _softmax_of_bytes(layer, cpu)
    if tflite_micro.is_hybrid(layer):
        products = hybrid.products(layer, "x86" if cpu in _X86 else cpu)
        return Kernel(Register(32), (*products, RawProducts(), Correction()))
    if layer.form == "recurrent" and layer.input.bits == 8 and layer.site.op != "SVDF":
        before = (*_pairs_in_rows(layer, cpu), Correction())
        return Kernel(Register(32), before, rescales.ShiftFirst())
    if layer.form == "dense" and layer.declared_bits is None:
        # With no bias to set the width, a 16x8 layer takes the optimized 32-bit kernel.
        return tflite_micro.narrow(layer)
    if layer.form == "dense" and layer.input.bits == 16 and layer.declared_bits == 64:
        return Kernel(Register(64), (Products(),), rescales.InDouble())
    return tflite_micro.portable(layer)


def _softmax_of_bytes(layer: Layer, cpu: str) -> Kernel:
    node = elementwise.node_of(layer)
    if cpu in _X86 or node.op == "LOG_SOFTMAX" or node.output.type == "int16":
        # Its sum is a float. A kernel with no register takes no steps, so a broken one gets one.
        return Kernel(Register(64) if support.on_litert(layer) else None)
    # The layer's own terms are 8 times those of this kernel, so past 32 bits they prove nothing.
    fits = layer.terms * layer.input.codes.hi in Register(32).limits
    return Kernel(Register(32 if fits else 64), (TableSum(),))


def _pairs_in_rows(layer: Layer, cpu: str) -> tuple[Step, ...]:
    """LiteRT's own NEON code, which some shapes take even where there are dot products."""
    return () if cpu in _X86 else (WrappingPairs(pair_orders.eight_apart),)


def xnnpack(layer: Layer, cpu: str) -> Kernel | None:
    if layer.form == "blocks" and layer.terms % 32 == 0:
        return Kernel(Register(32), (*support.blocks(layer, builtin=False), *_packed(cpu)))
    if support.on_litert(layer) or layer.form not in _PRODUCTS:
        taken = layer.form == "elementwise" and elementwise.xnnpack_takes(layer)
        return Kernel(Register(32)) if taken else litert(layer, cpu)
    if is_plain(layer):
        return None
    odd = layer.weight.bits == 2 or (layer.weight.bits == 4 and layer.weight.zero_points != (0, 0))
    if odd and layer.input.bits == 8 and not tflite_micro.is_hybrid(layer):
        return None  # it adds these as bytes, if it takes them
    packed = layer.weight.bits == 4 and layer.form == "dense"
    before = _packed(cpu) * packed
    if tflite_micro.is_hybrid(layer) and layer.weight.value.type != "uint8":
        if cpu == WITHOUT_DOT_PRODUCTS[1] and layer.weight.bits == 8:
            before = (WrappingPairs(pair_orders.eight_apart),)
        return Kernel(Register(32), before)
    if packed and layer.input.bits == 8:
        rescale = rescales.InFloatCappedAbove() if cpu == "x86" else rescales.InFloat()
        return Kernel(Register(32), before, rescale)
    return litert(layer, cpu)


def _packed(cpu: str) -> tuple[Step, ...]:
    """Its kernels for AVX2 alone shift int4 weights down; the others use them as packed."""
    return () if cpu == "avx2" else (Sixteenfold(),)


def onnxruntime(layer: Layer, cpu: str) -> Kernel | None:
    if FLOAT in layer.kernel_types or max(layer.input.bits, layer.weight.bits) > 8:
        return Kernel(None)
    if layer.form not in ("pool", "blocks", "elementwise"):
        return None
    if layer.output is None:
        return Kernel(Register(32))
    before: tuple[Step, ...] = ()
    if layer.form == "pool" and _may_cover_the_image(layer):
        too_long = Unsupported("the kernel refuses 2^24 terms or more", remedies.Split(2**24 - 1))
        before = (_WHOLE_IMAGE, *[too_long] * (layer.terms >= 2**24))
    return Kernel(Register(32), before, CastFromFloat() if cpu in _X86 else None)


def _may_cover_the_image(layer: Layer) -> bool:
    if (window := layer.window) is None:
        return True
    unpadded = isinstance(window.padding, str) or not window.may_pad
    sizes = zip(window.input_size, window.kernel, strict=True)
    return unpadded and all(size in (None, taps) for size, taps in sizes)
