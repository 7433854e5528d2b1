"""Random layers on the real runtimes. ACCAUDIT_LAYERS=2000 runs the whole test; -s shows counts."""

import os
from collections import Counter

import numpy as np
import pytest

from accaudit.steps import Kernel, accumulator
from modelkit.differential import compare
from modelkit.emulator import on_avx2

ALL = int(os.environ.get("ACCAUDIT_LAYERS", 0))


def summed(results):
    counts = sum((counts for counts, _ in results), Counter())
    return counts, [problem for _, problems in results for problem in problems]


def assert_agreement(results, *covered):
    counts, problems = summed(results)
    print(dict(sorted(counts.items())))
    assert problems == []
    assert {"raw sums", "runs called safe", "accumulator: reproduced", *covered} <= counts.keys()


def test_on_this_processor():
    assert_agreement([compare(seed) for seed in range(ALL or 120)])


def test_on_avx2_without_vnni():
    results = on_avx2(compare, [(seed,) for seed in range(ALL or 30)])
    assert_agreement(results, "pair-saturation: reproduced")


@pytest.mark.parametrize(
    ("module", "name", "broken", "complaint"),
    [
        (accumulator, "wrapped", lambda sums, _: np.clip(sums, -(2**31), 2**31 - 1), "returns"),
        (Kernel, "faults", lambda *_: [], "where check says it cannot"),
    ],
)
def test_a_wrong_prediction_or_a_missed_fault_is_caught(
    monkeypatch, module, name, broken, complaint
):
    monkeypatch.setattr(module, name, broken)
    assert any(complaint in problem for seed in range(40) for problem in compare(seed)[1])
