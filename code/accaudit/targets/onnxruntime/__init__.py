"""ONNX Runtime, and its kernels for x86."""

from collections.abc import Callable, Iterator

from accaudit.formats import Format
from accaudit.graph import Layer, Node
from accaudit.steps import Kernel, Register, pair_orders
from accaudit.steps.first_block import SAFE_TERMS, FirstBlock
from accaudit.steps.pairs import SaturatingPairs
from accaudit.steps.partial_sums import Correction, SaturatingRawProducts
from accaudit.targets import operators
from accaudit.targets.onnxruntime import arm
from accaudit.targets.target import Source, Target, on_arm

SOURCES = tuple(
    Source("microsoft/onnxruntime", revision, (f"onnxruntime/core/{file}",))
    for revision, file in (
        ("04c3d924bb04", "mlas/lib/x86_64/QgemmU8X8KernelAvx2.S"),
        ("25baa3e0408f", "mlas/lib/x86_64/ConvSymKernelAvx2.S"),
        ("4176776229b5", "mlas/lib/convsym.cpp"),
        ("090a79c91f81", "mlas/lib/qgemm.h"),
        ("008eeb96a1e2", "mlas/lib/qgemm_kernel_avx2.cpp"),
        ("bc2b1b5e37c5", "mlas/lib/sqnbitgemm_kernel_avx2_int8_blklen64.h"),
        ("050413d97368", "mlas/lib/qlgavgpool.cpp"),
        ("009855cfa44f", "providers/cpu/quantization/qlinearconv.cc"),
        ("07be093d9427", "optimizer/qdq_transformer/qdq_s8_to_u8.cc"),
    )
)


def _rewrites(makes_unsigned: bool) -> dict[str, Callable[[Node], Iterator[Layer]]]:
    def layers(node: Node) -> Iterator[Layer]:
        from accaudit.targets.onnxruntime import fusion  # only a model that needs it loads it

        return fusion.layers(node, makes_unsigned)

    return dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul"), layers)


_ON_X86 = _rewrites(makes_unsigned=True)


def with_vnni(layer: Layer) -> list[Kernel]:
    if other := operators.onnxruntime(layer, "vnni"):
        return [other]
    if _is_symmetric_conv(layer):
        return [Kernel(Register(32), (SaturatingRawProducts(), Correction()))]
    return [Kernel(Register(32), (FirstBlock(),) * _is_packed_product(layer))]


def with_avx2(layer: Layer) -> list[Kernel]:
    if other := operators.onnxruntime(layer, "avx2"):
        return [other]
    # The left matrix is the unsigned side, and ConvInteger puts its filter there.
    if layer.swapped or layer.site.op == "ConvInteger":
        paired, order = layer.kernel_types == ("int8", "uint8"), pair_orders.tap_fastest
    else:
        paired = layer.kernel_types == ("uint8", "int8") and not layer.one_filter_a_group
        order = pair_orders.channel_fastest
    pairs = (SaturatingPairs(order),) * paired
    return [Kernel(Register(32), pairs + (Correction(),) * _is_symmetric_conv(layer))]


def _is_symmetric_conv(layer: Layer) -> bool:
    """Whether a layer can take the kernel that keeps one register over the whole filter."""
    return (
        layer.form == "conv"
        and layer.site.op != "ConvInteger"
        and layer.kernel_types == ("uint8", "int8")
        and layer.weight.zero_points == (0, 0)
        and layer.weights is not None
        and layer.weights.shape[-1] % 4 == 0
        and layer.channels >= 16
        and layer.window is not None
        and layer.window.groups == 1
    )


def _is_packed_product(layer: Layer) -> bool:
    """Whether a layer can take the uint8 by int8 matrix kernel, with its weights added up ahead."""
    return (
        layer.terms > SAFE_TERMS  # a shorter row is not worth a pass over its weights
        and layer.kernel_types == ("uint8", "int8")
        and layer.weights is not None
        and layer.weight.zero_point is not None
        and not (layer.swapped or layer.site.op == "ConvInteger" or layer.one_filter_a_group)
    )


AVX2 = Target(
    "onnxruntime-avx2",
    "ONNX Runtime",
    "x86 with AVX2 and no VNNI",
    "measured",
    "ONNX Runtime on x86 with AVX2 and no VNNI. Each pair of uint8 by int8 products "
    "saturates at 16 bits, also in int8 QDQ graphs, which it turns into uint8. The 32-bit "
    "total wraps.",
    ("onnx",),
    {"avx2": with_avx2},
    SOURCES,
    _ON_X86,
)
VNNI = Target(
    "onnxruntime",
    "ONNX Runtime",
    "x86 with VNNI",
    "measured",
    "ONNX Runtime with a full 32-bit path, as on x86 with VNNI. The total wraps, but two sums "
    "saturate: that of the symmetric convolution's raw products, and that of a matrix product's "
    "wrapped correction and first 384 products. 16-bit QDQ operators run in floating "
    "point. MatMulNBits adds each block in 32 bits at accuracy level 4, and otherwise in floating "
    "point. The kernels for AMX and AVX-VNNI-INT8 were not read, and MatMulNBits was run only on "
    "AVX2 and emulated Arm.",
    ("onnx",),
    {"vnni": with_vnni},
    SOURCES,
    _ON_X86,
)
_ARM = VNNI._replace(sources=arm.SOURCES, rewrites=_rewrites(makes_unsigned=False))
TARGETS = [AVX2, VNNI, *on_arm(_ARM, arm.kernels, arm.SUMMARIES)]
