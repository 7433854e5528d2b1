"""Chapter 10: MUL, ADD and SOFTMAX, on each side of their limits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from accaudit.errors import RuntimeAbort
from accaudit.evidence.runtimes.machine import Machine
from accaudit.graph import Array
from accbook.records import one_layer as run

MUL_MULTIPLIER = 3
Case = tuple[bytes, Array]


def _mul(code: int) -> Case:
    """An INT16 code times itself."""
    x = run.Tensor(np.full((1, 16), code, np.int16))
    result = run.Tensor(x.codes, 1 / MUL_MULTIPLIER)
    return run.tflite_model("MUL", schema.MulOptionsT(), [x, x], result), x.codes


def _add(ratio: int) -> Case:
    """An INT8 code of 127 plus itself, where the input's scale is so many times the output's."""
    x = run.Tensor(np.full((1, 16), 127, np.int8), ratio)
    return run.tflite_model("ADD", schema.AddOptionsT(), [x, x], run.Tensor(x.codes)), x.codes


def _softmax(classes: int) -> Case:
    """Equal INT8 scores. The output's scale and zero point are those that the format requires."""
    x = run.Tensor(np.zeros((1, classes), np.int8), 1 / 16)
    result = run.Tensor(x.codes, 1 / 256, -128)
    return run.tflite_model("SOFTMAX", schema.SoftmaxOptionsT(beta=1), [x], result), x.codes


SWEEPS: dict[str, tuple[Callable[[int], Case], list[int]]] = {
    "MUL": (_mul, [23_170, 23_171]),
    "ADD": (_add, [129, 130, 255, 256, 2**19 - 1, 2**19]),
    "SOFTMAX": (_softmax, [511, 512]),
}


def _outcome(machine: Machine, runtime: str, case: Case) -> int | str:
    try:
        return run.on_tflite(machine, runtime, *case)
    except RuntimeAbort:
        return "aborts"


def other_operators(machine: Machine) -> dict[str, Any]:
    # An emulated core is slow to start again, so it runs only the kernels that are written for it.
    runtimes = [run.BUILTIN, run.XNNPACK] if run.is_arm(machine) else run.tflite_runtimes(machine)
    cases = [
        {
            "operator": operator,
            "at": value,
            "returned": {runtime: _outcome(machine, runtime, build(value)) for runtime in runtimes},
        }
        for operator, (build, values) in SWEEPS.items()
        for value in values
    ]
    return {"mul_multiplier": MUL_MULTIPLIER, "cases": cases}
