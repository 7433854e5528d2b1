"""LiteRT with the XNNPACK delegate."""

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, Step, pair_orders, rescales
from accaudit.steps.pairs import WrappingPairs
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
    ),
)


def kernel(layer: Layer, cpu: str = "x86") -> Kernel:
    if other := operators.xnnpack(layer, cpu):
        return other
    if layer.form == "matmul":
        return litert.kernel(layer, cpu)
    depthwise, pairs = layer.one_filter_a_group and layer.terms <= 25, tuple[Step, ...]()
    if layer.weights is not None and layer.kernel_types == ("int8", "int8"):
        if layer.form in ("conv", "dense"):
            pairs = (WrappingPairs(pair_orders.eight_apart),)
        elif depthwise and not tflite_micro.is_hybrid(layer):
            pairs = (WrappingPairs(pair_orders.column_major),)
    # Its matrix kernels cap the result only from above before they add the zero point.
    return Kernel(
        Register(32), pairs, rescales.InFloat() if depthwise else rescales.InFloatCappedAbove()
    )


X86 = Target(
    "xnnpack",
    "LiteRT with XNNPACK",
    "x86",
    "measured",
    "LiteRT with XNNPACK. 8-bit sums are 32-bit and start from a folded bias; the rescale "
    "refuses a multiplier of 256 or more, and with AVX-512 or VNNI wraps a result below "
    "32 bits if the zero point is negative. On NEON without dot products, two "
    "stored weights of -128 can wrap a 16-bit pair. Other operators are as on litert.",
    ("tflite",),
    {"x86": kernel},
    (SOURCE,),
)
TARGETS = [X86, *on_arm(X86, kernel, ("", ""))]
