"""With VNNI, a matrix product saturates if its wrapped correction lands next to a limit."""

import numpy as np
import pytest

import accaudit
from accaudit.evidence.runtimes import OnnxRuntime, processor
from accaudit.formats import read_model
from accaudit.graph import by_channel, columns, unrounded_outputs
from accaudit.steps.first_block import SAFE_TERMS
from accaudit.steps.remedies import Split
from accaudit.steps.simulation import Simulator
from modelkit.onnx import model, node
from modelkit.reports import confirmation_of, found

vnni = pytest.mark.skipif(not processor().has_vnni, reason="needs a processor with VNNI")


def product(op, weights, zero, weight_zero=0):
    """A row of weights, with the bias that centres the interval of its sum."""
    terms, codes = len(weights), np.iinfo(zero.dtype)
    middle = (
        (weights.astype(int) - weight_zero).sum() * (codes.min + codes.max - 2 * int(zero)) // 2
    )
    stored = {"z": zero, "zw": weights.dtype.type(weight_zero), "b": np.int32([-middle])}
    stored |= {"one": np.float32(1), "step": np.float32(2**17), "zy": zero.dtype.type(100)}
    if op == "QGemm":
        shape, stored["w"], inputs = (1, terms), weights[:, None], "x one z w one zw b step zy"
    else:
        shape, stored["w"] = (1, terms, 1, 1), weights.reshape(1, -1, 1, 1)
        inputs = "x one z w one zw step zy b"
    return model([node(op, inputs)], (zero.dtype.name, shape), zero.dtype.name, **stored)


@pytest.mark.parametrize("op", ["QGemm", "QLinearConv"])
@pytest.mark.parametrize(("terms", "affected"), [(262_144, []), (262_145, ["onnxruntime"])])
def test_a_correction_that_wraps_to_just_under_the_limit(audit, op, terms, affected):
    report = audit(product(op, np.full(terms, 64, np.int8), np.uint8(128)))
    assert (report.affected, list(found(report))) == (affected, ["intermediate"] * len(affected))


def test_the_remedy_holds_for_the_worst_weights(audit):
    def worst(terms):
        return audit(
            product("QGemm", np.full(terms, -128, np.int8), np.uint8(255), -128), "onnxruntime"
        )

    assert worst(65_794).findings[0].repair == Split(SAFE_TERMS)
    assert worst(SAFE_TERMS).verdict == "safe"


@vnni
@pytest.mark.parametrize("op", ["QGemm", "QLinearConv"])
@pytest.mark.parametrize("seed", range(24))
def test_the_runtime_fails_as_predicted_and_only_where_found(save, op, seed):
    random = np.random.default_rng(seed)
    types = [("uint8", "int8"), ("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")][seed % 4]
    zero = np.dtype(types[0]).type(random.integers(110, 128))
    # The weights are close to their zero point, so that the final sum fits at any length.
    centre = int(
        random.choice([-1, 1] if types[1] == "int8" else [1, 2]) * random.integers(100, 124)
    )
    terms = (2**31 + int(random.integers(-2, 3)) * 4 * 10**6) // abs(int(zero) * centre)
    weights = (centre + random.integers(-3, 4, terms)).astype(types[1])
    path = save(product(op, weights, zero, centre))
    report, (layer,), runtime = (
        accaudit.check(path, ["onnxruntime"]),
        read_model(path).layers(),
        OnnxRuntime(),
    )
    simulator, (lo, hi) = Simulator(layer), layer.input.codes
    for first in (lo, hi, zero, random.integers(lo, hi + 1, 384)):
        codes = np.full(terms, zero)
        codes[:384] = first
        codes = codes.reshape((1, terms) if op == "QGemm" else (1, terms, 1, 1))
        returned, given = by_channel(layer, runtime.run(path, codes)), columns(layer, codes)
        sums = simulator.sums(given)
        predicted = runtime.target.kernels(layer)[0].run(sums).outputs()
        assert abs(returned - predicted).max() <= 0.501
        assert (
            report.findings or abs(returned - unrounded_outputs(layer, sums.values)).max() <= 0.501
        )


@vnni
@pytest.mark.parametrize("op", ["QGemm", "QLinearConv"])
@pytest.mark.parametrize("weight", [64, -64])
def test_confirm_reproduces_it(save, op, weight):
    path = save(product(op, np.full(262_200, weight, np.int8), np.uint8(128)))
    assert confirmation_of(path) == {("intermediate", "reproduced"): 1}
