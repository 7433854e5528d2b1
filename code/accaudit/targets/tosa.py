"""The TOSA specification."""

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register, rescales
from accaudit.steps.partial_sums import Products
from accaudit.targets.target import Source, Target

SOURCE = Source(
    "arm/tosa-specification",
    "cd5acdd00c41",
    (
        "pseudocode/operators/{CONV2D,MATMUL,AVG_POOL2D}.tosac",
        "pseudocode/library/{arithmetic,scale}_helpers.tosac",
    ),
)


def kernel(layer: Layer) -> Kernel:
    if layer.input.bits == 16 and layer.form not in ("pool", "reduce", "softmax"):
        return Kernel(Register(48, strict=True), (Products(),), rescales.Tosa16())
    return Kernel(Register(32, strict=True), (Products(),), rescales.Tosa32())


TARGET = Target(
    "tosa",
    "TOSA",
    "any conforming device",
    "read",
    "The TOSA specification: 32-bit sums, or 48-bit for 16-bit inputs, with the bias "
    "last. Every partial sum must fit, and the rescale limits its input.",
    ("tflite", "onnx"),
    {"any": kernel},
    (SOURCE,),
    default=False,
)
