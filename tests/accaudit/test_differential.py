"""Random layers on the real runtimes, here and on emulated processors.

ACCAUDIT_LAYERS=20000 runs the whole test, and -s shows its counts.
"""

import os
from collections import Counter

import pytest

from accaudit.evidence.runtimes import this_machine
from accaudit.evidence.runtimes.emulation import ARM_CORES
from accaudit.steps import Kernel, accumulator, pair_orders, pairs
from modelkit.differential import compare
from modelkit.emulator import machine

ALL = int(os.environ.get("ACCAUDIT_LAYERS", 0))
KINDS = ["avx2", *ARM_CORES]


def assert_agreement(seeds, where, *covered):
    results = [compare(seed, where) for seed in seeds]
    counts = sum((counts for counts, _ in results), Counter())
    print(where.processor, dict(sorted(counts.items())))
    assert [problem for _, problems in results for problem in problems] == []
    assert {"raw sums", "runs called safe", "accumulator: reproduced", *covered} <= counts.keys()
    assert counts["layers with computed weights"]
    assert counts["findings overstated"] <= 1 + len(seeds) / 100


def test_on_this_processor():
    assert_agreement(range(60), this_machine())


@pytest.mark.parametrize("kind", KINDS)
def test_on_each_kind_of_processor(kind):
    """Each has layers of its own: half of them go to x86, and half to Arm."""
    first = 100_000 * (1 + KINDS.index(kind))
    has_pairs = kind in ("avx2", "cortex-a53", "cortex-a72")
    seeds = range(first, first + (ALL // (2 if kind == "avx2" else 2 * len(ARM_CORES)) or 40))
    assert_agreement(seeds, machine(kind), *["pair-saturation: reproduced"] * has_pairs)


@pytest.mark.parametrize(
    ("kind", "owner", "name", "broken", "complaint"),
    [
        (None, accumulator, "wrapped", lambda sums, _: sums.clip(-(2**31), 2**31 - 1), "returns"),
        (None, Kernel, "faults", lambda *_: [], "where check says it cannot"),
        ("cortex-a72", pairs.WrappingPairs, "fault", lambda *_: None, "where check says it cannot"),
        ("cortex-a72", pair_orders, "eight_apart_across_taps", pair_orders.tap_fastest, "returns"),
    ],
)  # fmt: skip
def test_a_wrong_prediction_or_a_missed_fault_is_caught(
    monkeypatch, kind, owner, name, broken, complaint
):
    where = kind and machine(kind)
    monkeypatch.setattr(owner, name, broken)
    assert any(complaint in problem for seed in range(80) for problem in compare(seed, where)[1])
