"""LiteRT with the XNNPACK delegate."""

from functools import partial

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, Step, pair_orders, rescales
from accaudit.steps.pairs import WrappingPairs, WrappingPairsInPhase
from accaudit.targets import litert, operators, tflite_micro
from accaudit.targets.target import Source, Target, on_arm

SOURCE = Source(
    "google/XNNPACK",
    "75db3c093b6d",
    (
        "src/reference/packing.cc",
        "src/qs8-gemm/{scalar,c8-neon-mull,c2-neon-mull-shuffle}.c.in",
        "src/qs8-gemm/MRx16c8-{avx512skx,avx512vnni}.c.in",
        "src/qs8-dwconv/unipass-neon-mul8.c.in",
        "src/operators/{convolution-nhwc,fully-connected-nc}.c",
        "src/configs/{gemm,dwconv}-config.c",
    ),
)
_DELEGATE = litert.SOURCE._replace(files=("tflite/delegates/xnnpack/xnnpack_delegate.cc",))


def kernels(layer: Layer, cpu: str = "x86") -> list[Kernel]:
    """``cpu`` may also be "avx2", for x86 with neither AVX-512 nor VNNI."""
    builtin = partial(litert.kernels, layer, "x86" if cpu == "avx2" else cpu)
    if _is_left_out(layer):
        return builtin()
    if other := operators.xnnpack(layer, cpu):
        hybrid_transposed = layer.form == "transposed" and tflite_micro.is_hybrid(layer)
        return [other, *(builtin() if hybrid_transposed and _may_be_left_out(layer) else ())]
    return [_product(layer, cpu), *(builtin() if _may_be_left_out(layer) else ())]


def _product(layer: Layer, cpu: str) -> Kernel:
    depthwise = layer.one_filter_a_group and layer.terms <= 25
    if cpu in ("x86", "avx2"):
        # Some matrix kernels cap the result only from above before they add the zero point.
        capped = cpu == "x86" and not depthwise
        return Kernel(
            Register(32), (), rescales.InFloatCappedAbove() if capped else rescales.InFloat()
        )
    if layer.input.type == "uint8" and cpu == "cortex-a53" and not depthwise:
        return Kernel(Register(32), (), rescales.InSixteenBits())
    pairs: tuple[Step, ...] = ()
    if layer.kernel_types == ("int8", "int8") and depthwise:
        pairs = (WrappingPairs(pair_orders.column_major),)
    elif layer.kernel_types == ("int8", "int8") and cpu == "cortex-a72":  # the A53's widen first
        step = WrappingPairsInPhase if _is_split(layer) else WrappingPairs
        pairs = (step(pair_orders.eight_apart),)
    return Kernel(Register(32), pairs, rescales.InFloat())


def _is_left_out(layer: Layer) -> bool:
    """Whether the delegate leaves a product to LiteRT's own kernels."""
    if layer.form == "matmul":
        return layer.input.bits > 8 or layer.weight.zero_points != (0, 0)
    if layer.form not in ("conv", "depthwise", "transposed", "dense"):
        return False
    if layer.weight.bits < 8 and layer.form != "dense":
        return True
    return layer.weights is None or layer.addend is not None or layer.input.bits > 8


def _may_be_left_out(layer: Layer) -> bool:
    """Off the int8 specification, it takes a layer or not by details such as an unused axis."""
    if layer.kernel_types != ("int8", "int8") or layer.weight.zero_points != (0, 0):
        return True
    if window := layer.window:
        gaps = any(
            stride > taps for stride, taps in zip(window.strides, window.kernel, strict=True)
        )
        return gaps if window.transposed else layer.bias is None
    return False


def _is_split(layer: Layer) -> bool:
    if layer.window is None or not layer.window.transposed:
        return False
    strides = zip(layer.window.strides, layer.window.kernel, strict=True)
    return max(layer.window.strides) > 1 and all(stride <= taps for stride, taps in strides)


_SHARED = (
    "8-bit sums are 32-bit and start from a folded bias, and the rescale refuses a multiplier of "
    "256 or more. INT4 dense layers, and each block of block-wise ones, are summed times 16. "
    "What it does not take runs on LiteRT's own kernels. "
)
_DEPTHWISE = "Two products of -128 by -128 can wrap a 16-bit pair in depthwise convolutions"
X86 = Target(
    "xnnpack",
    "LiteRT with XNNPACK",
    "x86",
    "measured",
    _SHARED + "With AVX-512 or VNNI, the rescale wraps if a negative output zero point takes its "
    "result below the least 32-bit integer.",
    ("tflite",),
    {"x86": kernels},
    (SOURCE, _DELEGATE),
)
_ON_ARM = (
    f"{_SHARED}{_DEPTHWISE}, and on the A72 in all products.",
    f"{_SHARED}{_DEPTHWISE}.",
)
TARGETS = [X86, *on_arm(X86, kernels, _ON_ARM)]
