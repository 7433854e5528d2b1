"""TFLite Micro with CMSIS-NN."""

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, rescales
from accaudit.steps.partial_sums import HEAD_TERMS, Correction, Head, Products, RawProducts
from accaudit.targets import tflite_micro
from accaudit.targets.target import Source, Target

SOURCE = Source(
    "ARM-software/CMSIS-NN",
    "99f736a63036",
    (
        "Include/arm_nnsupportfunctions.h",
        "Source/NNSupportFunctions/arm_nn_{mat_mult_nt_t_s8,vec_mat_mult_t_s16*}.c",
        "Source/ConvolutionFunctions/arm_{nn_mat_mult_kernel,depthwise_conv_fast}_s16.c",
        "Source/FullyConnectedFunctions/arm_vector_sum_s8.c",
    ),
)


def kernel(layer: Layer) -> Kernel | None:
    portable = tflite_micro.kernel(layer)
    if portable is None or layer.form in ("pool", "reduce", "softmax"):
        return portable
    if layer.input.bits == 8:
        return portable._replace(before=(Products(), RawProducts(), Correction()))
    if layer.declared_bits == 32 or layer.form == "transposed":
        return portable
    short = layer.form == "depthwise" and layer.terms < HEAD_TERMS
    fast = short or layer.form in ("conv", "dense")
    return Kernel(Register(64), (Head(),) * fast, rescales.WideCmsis())


TARGET = Target(
    "cmsis-nn",
    "TFLite Micro with CMSIS-NN",
    "Cortex-M",
    "read",
    "TFLite Micro with CMSIS-NN on Cortex-M. 8-bit kernels may form the raw products and "
    "the zero-point correction apart. 16x8 kernels add their first 512 products in 32 "
    "bits. Other operators are as on tflite-micro.",
    ("tflite",),
    {"cortex-m": kernel},
    (SOURCE, tflite_micro.SOURCE),
)
