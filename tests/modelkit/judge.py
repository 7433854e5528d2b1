"""Ask a target's real kernel whether it computes a model rightly."""

from functools import partial

import numpy as np

from accaudit.errors import RuntimeAbort
from accaudit.evidence.runtimes import run_litert, run_onnxruntime
from accaudit.evidence.runtimes.machine import this_machine
from modelkit.emulator import machine
from modelkit.micro import run_micro

_RUNTIMES = {
    "litert": partial(run_litert, backend="builtin"),
    "xnnpack": partial(run_litert, backend="xnnpack"),
    "onnxruntime": run_onnxruntime,
}
# How to run each target, and on which kind of processor if not on this one.
KERNELS = {
    name + suffix: (run, kind)
    for name, run in _RUNTIMES.items()
    for suffix, kind in (("", None), ("-arm", "cortex-a72"), ("-arm-dot", "cortex-a76"))
} | {"tflite-micro": (run_micro, None), "onnxruntime-avx2": (run_onnxruntime, "avx2")}


def is_right(target, model, inputs, exact, tolerance=2):
    """False also if the kernel aborts or refuses."""
    run, kind = KERNELS[target]
    worker = machine(kind) if kind else this_machine()
    try:
        output = worker.call(run, model, *inputs)
    except RuntimeAbort, RuntimeError, ValueError:
        return False
    slack = 0 if output.dtype == bool else tolerance
    return bool(np.abs(output.ravel().astype(float) - np.ravel(exact)).max() <= slack)


def judge(audit, target, sound, faulty):
    """The one finding in the faulty case, once the proof and the kernel agree on both.

    A case is a model, its inputs and its right output.
    """
    report = audit(sound[0], target)
    assert (report.findings, report.unchecked, report.cannot_run) == ([], [], set()), target
    assert is_right(target, *sound), target
    (finding,) = audit(faulty[0], target).findings
    assert finding.changes_output
    assert not is_right(target, *faulty), target
    return finding
