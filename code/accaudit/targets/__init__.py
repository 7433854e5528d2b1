"""What each runtime fuses, which steps its kernels take, and the source that says so."""

from collections.abc import Iterable

from accaudit.graph import Layer
from accaudit.steps import Kernel, Register
from accaudit.steps.partial_sums import FromBias
from accaudit.targets import cmsis_nn, litert, onnxruntime, tflite_micro, tosa, xnnpack
from accaudit.targets.target import Target

WIDTHS = range(2, 129)
_ALL = (
    *litert.TARGETS,
    *xnnpack.TARGETS,
    tflite_micro.TARGET,
    cmsis_nn.TARGET,
    *onnxruntime.TARGETS,
    tosa.TARGET,
)
TARGETS = {target.name: target for target in _ALL}
# This name stands for XNNPACK on every processor, so that no finding on Arm goes unseen.
_COVERS = {"xnnpack": [target.name for target in xnnpack.TARGETS]}


def register(bits: int) -> Target:
    """The user's own hardware: one signed register for every sum."""
    if bits not in WIDTHS:
        raise ValueError(f"the width must be {WIDTHS[0]} to {WIDTHS[-1]} bits, not {bits}")
    summary = (
        f"A signed {bits}-bit register that wraps, or that saturates and starts from the bias. "
        "A softmax keeps its own 32 bits."
    )

    def kernels(layer: Layer) -> list[Kernel]:
        if not layer.is_sum:
            return [Kernel(None)]
        if layer.form == "softmax":  # its sum of exponentials has a register of its own
            return [Kernel(Register(32))]
        one_sided = any(zero not in layer.input.codes for zero in layer.input.zero_points)
        return [Kernel(Register(bits), (FromBias(),) * one_sided)]

    return Target(
        f"{bits}-bit",
        "Your own kernel",
        f"a {bits}-bit accumulator",
        "defined",
        summary,
        ("tflite", "onnx"),
        {"any": kernels},
    )


def choose(names: Iterable[str] = (), bits: int | None = None) -> list[Target]:
    """The named targets and the register, or all the default targets if neither is given."""
    chosen = []
    for name in dict.fromkeys(each for given in names for each in _COVERS.get(given, [given])):
        if name not in TARGETS:
            raise ValueError(f"unknown target '{name}': choose from {', '.join(TARGETS)}")
        chosen.append(TARGETS[name])
    if bits is not None:
        chosen.append(register(bits))
    return chosen or [target for target in TARGETS.values() if target.default]
