"""LiteRT's builtin kernels."""

from accaudit.graph import Layer
from accaudit.steps import Kernel
from accaudit.targets import operators, tflite_micro
from accaudit.targets.target import Source, Target, on_arm

SOURCE = Source(
    "google-ai-edge/LiteRT",
    "f67457790c9c",
    (
        "tflite/kernels/{conv,fully_connected,transpose_conv,batch_matmul}.cc",
        "tflite/kernels/{lstm,reduce,activations}.cc",
        "tflite/kernels/internal/reference/portable_tensor_utils.cc",
    ),
)


def kernel(layer: Layer, cpu: str = "x86") -> Kernel:
    return operators.litert(layer, cpu) or tflite_micro.narrow(layer)


X86 = Target(
    "litert",
    "LiteRT, builtin kernels",
    "x86",
    "measured",
    "LiteRT's own kernels. Sums are 32-bit with the bias added last, or 64-bit in 16x8 "
    "layers that ask for it. A multiplier of 1 or more shifts the sum left in 32 bits. "
    "The default 8-bit softmax adds in floating point.",
    ("tflite",),
    {"x86": kernel},
    (SOURCE, tflite_micro.SOURCE),
)
TARGETS = [X86, *on_arm(X86, kernel, ("", ""))]
