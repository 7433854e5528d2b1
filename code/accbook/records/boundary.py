"""Chapter 8: the worst cases of Part I on real runtimes."""

from typing import Any

import numpy as np

from accaudit.evidence.runtimes.machine import Machine
from accbook.records import one_layer as run

SHIFT = 25  # output codes count the sum in steps of 2**25
LENGTHS = [20_000, 40_000, 60_000, 66_311, 66_312, 80_000, 100_000, 120_000]
DETOUR = 150_000
SIGNED, UNSIGNED = "MatMulInteger s8×s8", "MatMulInteger u8×u8"
MATMUL, CONV = "MatMulInteger u8×s8", "QLinearConv u8×s8"


def _output(machine: Machine, kernel: str, terms: int, steps: int, unsigned_zero: int) -> int:
    """Every weight is 127, and every input is ``steps`` above its zero point."""
    signed = np.full((1, terms), steps - 128, np.int8)
    unsigned = np.full((1, terms), steps + unsigned_zero, np.uint8)
    weights = np.full((1, terms), 127, np.int8)
    if kernel == SIGNED:
        result = run.matmul_integer(machine, signed, weights, -128)
    elif kernel == UNSIGNED:
        shifted = np.full_like(weights, 255, np.uint8)
        result = run.matmul_integer(machine, unsigned, shifted, unsigned_zero, 128)
    elif kernel == MATMUL:
        result = run.matmul_integer(machine, unsigned, weights, unsigned_zero)
    elif kernel == CONV:
        x, filters = unsigned[..., None, None], np.full((16, terms, 1, 1), 127, np.int8)
        result = run.qlinear_conv(machine, x, filters, unsigned_zero, 2.0**-SHIFT)
    else:
        return run.on_tflite(machine, kernel, run.tflite_conv(terms, 2.0**-SHIFT), signed)
    return run.only(result)


def boundary(machine: Machine) -> dict[str, Any]:
    def crossing(kernel: str, terms: int) -> int:
        return _output(machine, kernel, terms, steps=255, unsigned_zero=0)

    def detour(kernel: str, terms: int) -> int:
        return _output(machine, kernel, terms, steps=0, unsigned_zero=128)

    kernels = [*run.tflite_runtimes(machine), SIGNED, UNSIGNED, MATMUL, CONV]
    return {
        "shift": SHIFT,
        "K": LENGTHS,
        "crossing": {kernel: [crossing(kernel, k) for k in LENGTHS] for kernel in kernels},
        "detour_K": DETOUR,
        "detour": {kernel: detour(kernel, DETOUR) for kernel in kernels},
        "nearby": {
            "conv": [[k, crossing(CONV, k)] for k in range(66_312, 66_317)],
            "matmul": [[k, detour(MATMUL, k)] for k in (132_104, 132_105, 132_500)],
        },
    }
