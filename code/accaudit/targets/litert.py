"""LiteRT's builtin kernels."""

from accaudit.graph import CODES, Layer
from accaudit.steps import Kernel, Step, pair_orders, rescales
from accaudit.steps.filler import Filler
from accaudit.steps.pairs import WrappingPairs, WrappingPairsOfInputs
from accaudit.targets import operators, tflite_micro
from accaudit.targets.target import WITHOUT_DOT_PRODUCTS, Source, Target, on_arm

SOURCE = Source(
    "google-ai-edge/LiteRT",
    "f67457790c9c",
    (
        "tflite/kernels/{conv,fully_connected,transpose_conv,batch_matmul}.cc",
        "tflite/kernels/{lstm,reduce,activations}.cc",
        "tflite/kernels/{add,sub,mul,squared_difference,comparisons,elementwise}.cc",
        "tflite/kernels/internal/optimized/integer_ops/{add,mul}.h",
        "tflite/kernels/internal/optimized/{sse,neon}_tensor_utils.cc",
        "tflite/kernels/internal/reference/portable_tensor_utils.cc",
    ),
)


_RUY = Source("google/ruy", "2af88863614a", ("ruy/kernel_arm64.cc",))
_GEMV = Source(
    SOURCE.repository, SOURCE.revision, ("tflite/kernels/cpu_backend_gemm_custom_gemv.h",)
)


def reference_kernels(layer: Layer, cpu: str) -> list[Kernel]:
    found = operators.litert(layer, cpu)
    if layer.form != "dense" or found.rescale is None:
        return [found]
    if layer.input.bits == 16 and layer.declared_bits is None:
        found = tflite_micro.portable(layer)
    return [_in_double(found, cpu)]


def kernels(layer: Layer, cpu: str = "x86") -> list[Kernel]:
    found = operators.litert(layer, cpu)
    if layer.form == "dense" and found.register and found.register.bits > 32 and found.rescale:
        return [_in_double(found, cpu)]
    if cpu == "x86":
        return [found]
    if layer.once(takes_ruy, lambda: takes_ruy(layer)):
        return [_by_ruy(layer, found, cpu)]
    # Arm's assembly for 3 by 3 depthwise filters takes only some shapes, and saturates.
    square = layer.window and layer.window.kernel == (3, 3)
    if square and layer.one_filter_a_group and layer.input.type == "int8":
        return [found, found._replace(rescale=None, shifts_last=True)]
    return [found]


def _in_double(found: Kernel, cpu: str) -> Kernel:
    return found._replace(rescale=rescales.InDouble() if cpu == "x86" else rescales.InDoubleOnArm())


def _by_ruy(layer: Layer, found: Kernel, cpu: str) -> Kernel:
    if cpu in WITHOUT_DOT_PRODUCTS and layer.input.bits == layer.weight.bits == 8:
        found = found._replace(before=(*_pairs(layer), *found.before))
    # A transposed convolution takes ruy's raw sums, and rescales them itself.
    if layer.form == "transposed" or found.rescale != rescales.ShiftFirst():
        return found
    if layer.input.bits == 16:  # for which it has no assembly
        return found._replace(rescale=rescales.InOneRounding())
    return found._replace(rescale=rescales.ShiftOneMore(), batched=True)


def _pairs(layer: Layer) -> list[Step]:
    pairs = WrappingPairs(pair_orders.eight_apart_across_taps)
    if transposed := layer.form == "transposed":
        pairs = WrappingPairsOfInputs(pair_orders.eight_apart)
    lowest = all(CODES[side.type].lo in side.zero_points for side in (layer.input, layer.weight))
    return [pairs, *[Filler(pairs, transposed)] * lowest]


def takes_ruy(layer: Layer) -> bool:
    """Whether a layer goes to that library's matrix product, as on Arm most do."""
    if layer.weight.bits > 8 or tflite_micro.is_hybrid(layer):
        return False
    if layer.form == "transposed":
        return layer.input.bits == 8
    if layer.form not in ("conv", "dense") or (layer.window and layer.window.groups > 1):
        return False
    # LiteRT has a kernel of its own for a matrix times one vector.
    one_vector = layer.positions == 1 and layer.terms >= 8 and layer.filters >= 4
    return not (one_vector and layer.input.bits == 8)


X86 = Target(
    "litert",
    "LiteRT, builtin kernels",
    "x86",
    "measured",
    "Sums are 32-bit with the bias added last, or 64-bit in 16x8 "
    "layers that ask for it. A multiplier of 1 or more shifts the sum left in 32 bits. "
    "The default 8-bit softmax adds in floating point. 8-bit ADD and MUL wrap at 16 bits, and "
    "hybrid kernels give a weight of -128 the wrong sign.",
    ("tflite",),
    {"x86": kernels},
    (SOURCE, tflite_micro.SOURCE),
)
_SHIFT = (
    "Convolutions and dense layers go to ruy, which shifts the sum left in 32 bits from a "
    "multiplier of 0.5. The 8-bit softmax adds in 32 bits, and the rest is as on litert."
)
_PAIRS = "Two products of -128 by -128 can wrap a 16-bit pair, as can the codes 0 of uint8. "
TARGETS = [X86, *on_arm(X86._replace(sources=(_RUY, _GEMV)), kernels, (_PAIRS + _SHIFT, _SHIFT))]
