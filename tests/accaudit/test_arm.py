"""Faults that only Arm has, each held against the real runtime on emulated processors."""

import numpy as np
import pytest

import accaudit
from accaudit.evidence.runtimes import emulation, run_litert, run_onnxruntime
from accaudit.evidence.runtimes.emulation import ARM_CORES
from accaudit.targets.target import WITHOUT_DOT_PRODUCTS
from modelkit import onnx
from modelkit.emulator import machine
from modelkit.tflite import Op, Tensor, build, dense, layer, options


def affected(path):
    return {name for finding in accaudit.check(path).findings for name in finding.targets}


def wrong_on(path, inputs, right, backend=None):
    """The cores on which some output is not the right one."""
    run, how = (run_litert, {"backend": backend}) if backend else (run_onnxruntime, {})
    return {
        core for core in ARM_CORES if (machine(core).call(run, path, *inputs, **how) != right).any()
    }


def depthwise(save, weights):
    """A 3 by 3 convolution in ONNX, and its input of the lowest code."""
    node = onnx.node("QLinearConv", "x one z w one z s z", group=len(weights))
    stored = {"one": np.float32(1), "z": np.int8(0), "s": np.float32(2**11)}
    lowest = np.full((1, len(weights), 3, 3), -128, np.int8)
    built = onnx.model(
        [node], ("int8", lowest.shape), "int8", w=weights.reshape(-1, 1, 3, 3), **stored
    )
    return save(built), lowest


@pytest.mark.parametrize(("multiplier", "first"), [(64, 260), (1, 16_578), (0.5, 33_156)])
def test_ruy_shifts_one_bit_more(save, multiplier, first):
    for terms, cores in ((first - 1, set()), (first, set(ARM_CORES))):
        path = save(dense(np.full((1, terms), 127), multiplier=multiplier))
        assert wrong_on(path, [np.full(terms, 127)], 127, "builtin") == cores
        assert affected(path) == ({"litert-arm", "litert-arm-dot"} if cores else set())


def test_below_one_half_it_does_not_shift(save):
    path = save(dense(np.full((1, 66_311), 127), multiplier=0.49))
    assert wrong_on(path, [np.full(66_311, 127)], 127, "builtin") == affected(path) == set()


def test_the_depthwise_assembly_shifts_last_which_is_coarse_and_no_overflow(save):
    weights = np.zeros((1, 3, 3, 8))
    weights[0, 0, 0] = 1
    details = {"zero_point": 0, "bias": [0] * 8, "depthMultiplier": 1, "input_shape": (1, 4, 4, 8)}
    path = save(build(layer("DEPTHWISE_CONV_2D", weights, multiplier=8, **details)))
    assert wrong_on(path, [np.full(128, 3)], 32, "builtin") == affected(path) == set()  # not 24


def test_a_product_of_two_activations_in_litert(save):
    sides = [Tensor("int8", (2, 16), 1.0), Tensor("int8", (16, 2), 1.0)]
    result = Tensor("int8", (2, 2), 2.0**12)
    path = save(build(Op("BATCH_MATMUL", sides, [result], options("BatchMatMul"))))
    assert wrong_on(path, [np.full(32, -128)] * 2, 64, "xnnpack") == {"cortex-a72"}
    assert wrong_on(path, [np.full(32, -128), np.full(32, -127)], 64, "xnnpack") == set()
    assert affected(path) == {"xnnpack-arm"}


@pytest.mark.parametrize(("second", "cores"), [(8, WITHOUT_DOT_PRODUCTS), (7, ())])
def test_ruy_pairs_weights_in_different_taps(save, second, cores):
    weights = np.zeros(16, np.int8)
    weights[[0, second]] = -128
    op = layer("CONV_2D", weights.reshape(1, 2, 2, 4), zero_point=0, bias=[0], multiplier=2**-9)
    path = save(build(op))
    assert wrong_on(path, [np.full(16, -128)], 64, "builtin") == set(cores)
    assert affected(path) == ({"litert-arm"} if cores else set())


@pytest.mark.parametrize(("terms", "cores"), [(16, ()), (17, WITHOUT_DOT_PRODUCTS), (24, ())])
def test_ruy_pairs_the_zero_points_that_fill_a_sum(save, terms, cores):
    types = {"input_type": "uint8", "weight_type": "uint8", "zero_point": 0}
    path = save(dense(np.full((1, terms), 8), **types, multiplier=1 / terms))
    assert wrong_on(path, [np.full(terms, 10)], 80, "builtin") == set(cores)
    assert ("litert-arm" in affected(path)) == bool(cores)


@pytest.mark.parametrize(
    ("channels", "weight", "cores"),
    [(16, -128, ARM_CORES), (8, -128, ARM_CORES), (12, -128, ()), (16, -127, ())],
)
def test_onnx_runtimes_depthwise_kernel_pairs_on_every_core(save, channels, weight, cores):
    path, lowest = depthwise(save, np.full((channels, 9), weight, np.int8))
    assert wrong_on(path, [lowest], round(9 * -128 * weight / 2**11)) == set(cores)
    assert affected(path) == ({"onnxruntime-arm", "onnxruntime-arm-dot"} if cores else set())


@pytest.mark.parametrize(("type_", "cores"), [("int8", WITHOUT_DOT_PRODUCTS), ("uint8", ())])
def test_a_product_of_two_activations_in_onnx_runtime(save, type_, cores):
    nodes = [
        onnx.node("QuantizeLinear", "x one z", "q"),
        onnx.node("DequantizeLinear", "q one z", "d"),
        onnx.node("MatMul", "d d", "o"),
        onnx.node("QuantizeLinear", "o s z", "p"),
        onnx.node("DequantizeLinear", "p s z"),
    ]
    zero = np.dtype(type_).type(np.iinfo(type_).min + 128)
    stored = {"one": np.float32(1), "z": zero, "s": np.float32(2**12)}
    path = save(onnx.model(nodes, ("float32", (16, 16)), "float32", **stored))
    assert wrong_on(path, [np.full((16, 16), -128, np.float32)], 16 * 128**2) == set(cores)
    assert ("onnxruntime-arm" in affected(path)) == bool(cores)


@pytest.mark.parametrize(("channels", "partner"), [(16, 2), (8, 1)])
@pytest.mark.parametrize("second", [1, 2])
def test_its_pairs_depend_on_the_number_of_channels(save, channels, partner, second):
    weights = np.zeros((channels, 9), np.int8)
    weights[:, [0, second]] = -128
    path, lowest = depthwise(save, weights)
    assert bool(wrong_on(path, [lowest], 16)) == bool(affected(path)) == (second == partner)


PAIRS = dense(np.full((1, 16), -128), zero_point=0, multiplier=2**-12)


def test_confirm_runs_a_named_target_on_its_processors(save, run):
    machine("cortex-a53")
    trials = accaudit.confirm(save(PAIRS), ["litert-arm"]).trials
    builtin = [trial for trial in trials if trial.runtime == "litert builtin"]
    assert [(trial.outcome, trial.processor.split()[0]) for trial in builtin] == [
        ("reproduced", "Cortex-A53"),
        ("reproduced", "Cortex-A72"),
    ]
    status, out, _ = run("confirm", PAIRS, "--target", "litert-arm")
    assert (status, "emulated" in out) == (1, machine("cortex-a53").emulated)


def test_without_the_emulation_confirm_says_how_to_set_it_up(save, monkeypatch, tmp_path):
    monkeypatch.setenv("ACCAUDIT_ARM", str(tmp_path))
    monkeypatch.setattr(emulation, "emulated", emulation.emulated.__wrapped__)
    (trial,) = accaudit.confirm(save(PAIRS), ["litert-arm"]).trials
    assert (trial.outcome, "make arm" in trial.note) == ("not run", True)


def test_naming_xnnpack_covers_it_on_arm(save):
    (finding,) = accaudit.check(save(PAIRS), ["xnnpack"]).findings
    assert list(finding.targets) == ["xnnpack-arm"]
