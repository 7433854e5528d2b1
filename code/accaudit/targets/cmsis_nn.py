"""TFLite Micro with CMSIS-NN."""

from functools import partial

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, Step, rescales
from accaudit.steps.partial_sums import (
    HEAD_TERMS,
    Correction,
    Head,
    HeadFromBias,
    Products,
    RawProducts,
)
from accaudit.steps.support import VanishingMultiplier
from accaudit.targets import tflite_micro
from accaudit.targets.target import Source, Target

SOURCE = Source(
    "ARM-software/CMSIS-NN",
    "99f736a63036",
    (
        "Include/arm_nnsupportfunctions.h",
        "Source/NNSupportFunctions/arm_nn_{mat_mult_nt_t_s8,vec_mat_mult_t_s16*}.c",
        "Source/NNSupportFunctions/arm_nn_vec_mat_mul_result_acc_s16.c",
        "Source/SoftmaxFunctions/arm_nn_softmax_common_s8.c",
        "Source/ConvolutionFunctions/arm_{nn_mat_mult_kernel,depthwise_conv_fast}_s16.c",
        "Source/FullyConnectedFunctions/arm_vector_sum_s8.c",
    ),
)


def _optimized(layer: Layer) -> Kernel:
    portable = tflite_micro.portable(layer)
    if not layer.is_sum or layer.form in ("pool", "reduce", "softmax", "norm"):
        return portable
    if layer.input.bits == 8:
        # Which of these a layer forms depends on the processor and on its shape.
        return portable._replace(before=(Products(), RawProducts(), Correction()))
    if layer.declared_bits == 32 or layer.form == "transposed":
        return portable
    short = layer.form == "depthwise" and layer.terms < HEAD_TERMS
    before: tuple[Step, ...] = (Head(),) * (short or layer.form in ("conv", "dense", "recurrent"))
    if layer.form == "recurrent" and layer.bias is not None:
        before = (HeadFromBias(), *before)  # with MVE
    return Kernel(Register(64), (*before, VanishingMultiplier()), rescales.WideCmsis())


TARGET = Target(
    "cmsis-nn",
    "TFLite Micro with CMSIS-NN",
    "Cortex-M",
    "read",
    "TFLite Micro with CMSIS-NN on Cortex-M. With DSP instructions, an 8-bit convolution starts "
    "from the bias and the zero-point correction and adds raw products, while a dense layer "
    "centres its input; every such value is checked. 16x8 kernels add their first 512 products "
    "in 32 bits, and with MVE an LSTM starts that sum from its bias. Other operators are as "
    "on tflite-micro.",
    ("tflite",),
    {"cortex-m": partial(tflite_micro.kernels, choose=_optimized)},
    (SOURCE, tflite_micro.SOURCE),
)
