"""Each remedy, applied as its data says, clears its fault."""

import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType

import accaudit
from accaudit.evidence.runtimes import run_litert, run_onnxruntime
from accaudit.evidence.runtimes.onnxruntime import save_optimized
from accaudit.steps import remedies
from modelkit.emulator import machine, on_avx2
from modelkit.judge import is_right
from modelkit.onnx import model, node, qdq
from modelkit.quantizer import filled_accumulator, network, normal, quantized
from modelkit.random_layers import random_case
from modelkit.tflite import Op, Tensor, build, dense, layer, options, stored

SIXTEEN = {"input_type": "int16", "zero_point": 0}


def remedy(report, kind):
    return next(finding.repair for finding in report.findings if type(finding.repair) is kind)


def test_no_remedy_is_left_out():
    source = Path(__file__).read_text()
    assert [
        r for r in remedies.Remedy.__subclasses__() if f"remedies.{r.__name__}" not in source
    ] == []


def test_an_int64_bias(audit):
    weights, top = np.full((1, 517), 127), np.full(517, 32767)
    faulty, mended = (dense(weights, bias=[0], bias_type=t, **SIXTEEN) for t in ("int32", "int64"))
    remedy(audit(faulty), remedies.WidenBias)
    assert audit(mended).verdict == "safe"
    assert [run_litert(built, top).item() for built in (faulty, mended)] == [-64, 64]


@pytest.mark.parametrize("types", [{}, {"bias": [0], "bias_type": "int64", **SIXTEEN}])
def test_weights_without_minus_128(audit, types):
    weights = np.full((1, 600), -128)
    remedy(audit(dense(weights, **types)), remedies.SymmetricWeights)
    assert audit(dense(weights.clip(-127, 127), **types)).verdict == "safe"


@pytest.mark.parametrize("bits", [12, 20, 32])
def test_a_larger_weight_scale(audit, bits):
    weights, bias = np.random.default_rng(0).integers(1, 128, (2, 500)), np.array([0, 2**31 - 9])
    factor = remedy(audit(dense(weights, bias=bias), bits=bits), remedies.ScaleWeights).factor
    mended = dense(np.rint(weights / factor), bias=np.rint(bias / factor))
    assert audit(mended, bits=bits).verdict == "safe"


def test_a_larger_weight_scale_undoes_the_quantizers_sign_flip(tmp_path, audit):
    built = onnx.load(filled_accumulator(tmp_path, reduce_range=True))
    (finding,), ones = audit(built).findings, np.ones((1, 64, 3, 3), np.float32)
    assert run_onnxruntime(built.SerializeToString(), ones).flat[0] < 1
    for tensor in built.graph.initializer:
        values = numpy_helper.to_array(tensor).copy()
        if tensor.name[0] in "wb" and "zero_point" not in tensor.name:
            part, factor = values[finding.channels], finding.factor
            scaled = part * factor if "scale" in tensor.name else np.rint(part / factor)
            values[finding.channels] = scaled
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    assert audit(built).verdict == "safe"
    assert run_onnxruntime(built.SerializeToString(), ones).flat[0] == pytest.approx(5, abs=0.05)


def test_a_floor_on_the_weight_scale(audit):
    def with_scale(scale):
        weights = np.full((4, 1), round(1e-10 / scale), np.int8)
        bias = np.float32([-1]) / np.float32(scale)
        codes = bias.astype(np.float64).clip(-(2**31), None).astype(np.int32)
        return qdq(
            "Gemm", weights, (1, 4), np.uint8(128), bias=codes, weight_scale=scale, multiplier=100
        )

    faulty = with_scale(2e-11)
    power = remedy(audit(faulty), remedies.RestoreBias).amount
    mended, zeros = with_scale(1 / 2**power), np.zeros((1, 4), np.float32)
    assert audit(mended).verdict == "safe"
    outputs = [run_onnxruntime(m.SerializeToString(), zeros).item() for m in (faulty, mended)]
    assert outputs == [-4, -100]


def summed(terms):
    inputs = [Tensor("uint8", (1, terms), 1.0), stored([1], "int32")]
    return build(Op("SUM", inputs, [Tensor("uint8", (1,), 1e3)], options("Reducer")))


def test_a_shorter_sum(audit):
    most = remedy(audit(summed(999), bits=17), remedies.Split).amount
    assert [audit(summed(n), bits=17).verdict for n in (most, most + 1)] == ["safe", "unsafe"]


@pytest.mark.parametrize(("type_", "verdict"), [("int32", "unsafe"), ("int64", "safe")])
def test_wider_arithmetic(audit, type_, verdict):
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(type_))
    nodes = [node("MatMulInteger", "x w", "p"), node("Cast", "p", "c", to=to), node("Add", "c b")]
    stored = {"w": np.uint8([[1]]), "b": np.array(2**31 - 2, type_)}
    built = model(nodes, ("uint8", (1, 1)), type_, **stored)
    assert (report := audit(built)).verdict == verdict
    assert all(finding.repair == remedies.WidenArithmetic() for finding in report.findings)
    right = run_onnxruntime(built.SerializeToString(), np.uint8([[9]])).item() == 2**31 + 7
    assert right == (verdict == "safe")


def test_a_wider_register(audit):
    assert remedy(audit(summed(1), bits=8), remedies.WidenRegister).amount == 8
    assert audit(summed(1), bits=9).verdict == "safe"


@pytest.mark.parametrize(
    ("type_", "zero_point"), [("int8", 0), ("int8", -128), ("int8", 127), ("uint8", 128)]
)
@pytest.mark.parametrize("op", ["SUM", "BATCH_MATMUL"])
def test_no_term_fits_only_if_one_does_not(audit, op, type_, zero_point):
    def verdict_and_remedy(terms, bits):
        source, other = (
            Tensor(type_, (1, terms), 1.0, zero_point),
            Tensor(type_, (terms, 1), 1.0, zero_point),
        )
        inputs = [source, stored([1], "int32") if op == "SUM" else other]
        report = audit(build(Op(op, inputs, [Tensor(type_, (1, 1), 1e3)])), bits=bits)
        return report.verdict, report.findings and report.findings[0].repair

    for bits in range(7, 19):
        _, advice = verdict_and_remedy(5000, bits)
        most = advice.amount * isinstance(advice, remedies.Split)
        assert verdict_and_remedy(most + 1, bits)[0] == "unsafe"
        assert not most or verdict_and_remedy(most, bits)[0] == "safe"


@pytest.mark.parametrize("backend", ["builtin", "xnnpack"])
def test_a_larger_output_scale(audit, backend):
    details = {"bias": [-(2**30)], "output_zero_point": -5}
    target = {"builtin": "litert"}.get(backend, backend)
    factor = remedy(
        audit(dense([[1]], multiplier=4, **details), target), remedies.ScaleOutput
    ).factor
    mended = dense([[1]], multiplier=4 / factor, **details)
    assert audit(mended, target).verdict == "safe"
    assert run_litert(mended, [0], backend=backend).item() == -128


def test_seven_bit_weights_and_unsigned_operands_on_avx2(tmp_path, save):
    samples, unsigned = normal(4, 1, 4, 8, 8), QuantType.QUInt8
    np.save(tmp_path / "x.npy", 3 * samples)
    paths = [
        save(quantized(tmp_path, network(), samples, **settings).read_bytes())
        for settings in (
            {},
            {"reduce_range": True},
            {"activation_type": unsigned, "weight_type": unsigned},
        )
    ]
    remedy(accaudit.check(paths[0]), remedies.ReduceRange)
    for type_, code in (("int8", -128), ("uint8", 0)):  # the same values
        weights = np.full((1, 2), 255, np.uint8)
        nodes = [node("MatMulInteger", "w x - z")]
        zero = np.dtype(type_).type(code + 128)
        paths.append(save(model(nodes, (type_, (2, 1)), "int32", w=weights, z=zero)))
    remedy(accaudit.check(paths[3]), remedies.UnsignedOperands)
    np.save(tmp_path / "int8.npy", np.full((2, 1), -128, np.int8))
    np.save(tmp_path / "uint8.npy", np.zeros((2, 1), np.uint8))
    files = [tmp_path / f"{name}.npy" for name in ("x", "x", "x", "int8", "uint8")]
    results = on_avx2(accaudit.observe, list(zip(paths, files, strict=True)))
    measured = [[layer.measured for layer in result.layers if layer.measured] for result in results]
    moved = [sum(moves.count for moves in each) for each in measured]
    assert [count > 0 for count in moved] == [True, False, False, True, False]
    assert [result.report.verdict == "safe" for result in results] == [not n for n in moved]
    # What this processor does is what was computed for it.
    assert moved[0] == sum(f.moves.count for layer in results[0].layers for f in layer.faults)


def test_an_operand_kept_off_its_lowest_code(audit):
    def product(lowest):
        left, right = Tensor("int8", (1, 4, 16), 1.0), Tensor("int8", (1, 16, 8), 1.0)
        clip = Op(
            "MAXIMUM", [left, stored([lowest], "int8", 1.0)], [Tensor("int8", left.shape, 1.0)]
        )
        output = Tensor("int8", (1, 4, 8), 2.0**12)
        built = build(
            [clip, Op("BATCH_MATMUL", [*clip.outputs, right], [output], options("BatchMatMul"))]
        )
        return built, [np.full(64, -128), np.full(128, -128)], 64

    remedy(audit(product(-128)[0]), remedies.AvoidLowestCode)
    assert audit(product(-127)[0]).verdict == "safe"
    assert [is_right("xnnpack-arm", *product(code)) for code in (-128, -127)] == [False, True]


def test_a_softmax_in_floating_point(audit):
    def classifier(in_float):
        first = layer("FULLY_CONNECTED", np.ones((512, 1)))
        output, beta = Tensor("int8", (1, 512), 1 / 256, -128), options("Softmax", beta=1.0)
        before, after = (Tensor("float32", (1, 512)) for _ in range(2))
        rest = [Op("SOFTMAX", first.outputs, [output], beta)]
        if in_float:
            rest = [
                Op("DEQUANTIZE", first.outputs, [before]),
                Op("SOFTMAX", [before], [after], beta),
                Op("QUANTIZE", [after], [output]),
            ]
        return build([first, *rest]), [[0]], -128

    remedy(audit(classifier(False)[0]), remedies.LeaveInFloat)
    assert audit(classifier(True)[0]).verdict == "safe"
    assert [is_right("tflite-micro", *classifier(each)) for each in (False, True)] == [False, True]


def test_a_zero_point_of_zero(audit):
    faulty = dense([[70], [10]], weight_scale=[1.0, 1.0], weight_zero_point=60, multiplier=1)
    remedy(audit(faulty), remedies.ZeroPointOfZero)
    mended = dense([[10], [-50]], weight_scale=[1.0, 1.0], multiplier=1)
    assert audit(mended).verdict == "safe"
    assert [is_right("litert", m, [[-127]], [10, -50]) for m in (faulty, mended)] == [False, True]


def test_one_weight_scale(audit):
    def with_scales(weights, scale):
        types = {"input_type": "uint8", "weight_type": "uint8", "zero_point": 1, "multiplier": 1}
        return dense(weights, weight_scale=scale, **types)

    faulty, mended = with_scales([[50], [50]], [1.0, 2.0]), with_scales([[25], [50]], 2.0)
    remedy(audit(faulty), remedies.OneWeightScale)
    assert audit(mended).verdict == "safe"
    assert [is_right("litert", m, [[2]], [50, 100]) for m in (faulty, mended)] == [False, True]


def test_a_quantize_operator_that_does_the_rescale(audit):
    source, moved, output = (Tensor("int8", (1,), scale) for scale in (1.0, 1.0, 2.0))
    flat = options("Reshape", newShape=[1])
    faulty = build(Op("RESHAPE", [source], [output], flat))
    mended = build([Op("RESHAPE", [source], [moved], flat), Op("QUANTIZE", [moved], [output])])
    remedy(audit(faulty), remedies.MatchQuantization)
    assert audit(mended).verdict == "safe"
    assert [is_right("litert", m, [[100]], 50) for m in (faulty, mended)] == [False, True]


def test_the_output_scale_that_a_kernel_fixes(audit):
    def tanh(steps, zero_point):
        output = Tensor("int8", (1,), 1 / steps, zero_point)
        built = build(Op("TANH", [Tensor("int8", (1,), 0.01)], [output]))
        return built, [[100]], np.tanh(1) * steps + zero_point

    repair = remedy(audit(tanh(64, 9)[0]), remedies.FixOutput)
    mended = tanh(repair.amount, repair.zero_point)
    assert audit(mended[0]).verdict == "safe"
    assert [is_right("tflite-micro", *case) for case in (tanh(64, 9), mended)] == [False, True]


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflite-micro"])
def test_a_bias_in_the_unit_of_its_sum(audit, target):
    def with_bias(code, scale):
        op = layer("CONV_2D", np.zeros((1, 1, 1, 1)), bias=[code], multiplier=0.01)
        op.inputs[2].scale = scale
        return build(op)

    faulty, mended = with_bias(5000, 2.0), with_bias(10_000, 1.0)
    remedy(audit(faulty, target), remedies.MatchBias)
    assert audit(mended).verdict == "safe"
    assert [is_right(target, m, [[0]], 100) for m in (faulty, mended)] == [False, True]


def test_fix_leads_only_where_it_repairs():
    promised = 0
    for seed in range(240):
        repair = accaudit.fix(random_case(seed).model, bits=[None, None, 22][seed % 3])
        for finding in (each for each in repair.before.findings if "accaudit fix" in each.remedy):
            assert finding.remedy.startswith("Run `accaudit fix`")
            assert finding.kind not in [left.finding.kind for left in repair.left], seed
            if "changes no correct output" in finding.remedy and len(repair.before.findings) == 1:
                assert repair.exact, seed
            promised += 1
    assert promised > 60


def helps_and_is_named(path):
    run, findings = path.with_name("run.onnx"), accaudit.check(path, "onnxruntime-avx2").findings
    (named,) = {"session.x64quantprecision=1" in finding.remedy for finding in findings}
    try:
        machine("avx2").call(save_optimized, path, run, {"session.x64quantprecision": "1"})
    except RuntimeError:
        return False, named
    return not accaudit.check(run, "onnxruntime-avx2").findings, named


@pytest.mark.parametrize(
    ("settings", "helps"),
    [
        ({}, True),
        ({"activation_type": QuantType.QUInt8}, True),
        ({"activation_type": QuantType.QUInt8, "quant_format": QuantFormat.QOperator}, False),
        (None, True),
    ],
)
def test_the_session_setting_is_named_where_it_helps(tmp_path, settings, helps):
    samples = None if settings is None else normal(4, 1, 4, 8, 8)
    path = quantized(tmp_path, network(), samples, **settings or {})
    assert helps_and_is_named(path) == (helps, helps)


@pytest.mark.parametrize(("zero_point", "helps"), [("own", True), ("z", False)])
def test_the_session_setting_fails_on_a_shared_zero_point(save, zero_point, helps):
    nodes = [
        node("MatMulInteger", "x w - z", "a"),
        node("MatMulInteger", f"x v - {zero_point}", "b"),
    ]
    weights, zero = np.full((2, 2), 127, np.int8), np.int8(0)
    stored = {"w": weights, "v": -weights, "z": zero, "own": zero}
    built = model([*nodes, node("Max", "a b")], ("uint8", (2, 2)), "int32", **stored)
    assert helps_and_is_named(save(built)) == (helps, helps)


def test_the_options_for_onnx_are_the_quantizers_own():
    source = inspect.getsource(importlib.import_module("onnxruntime.quantization.quantize"))
    texts = [kind(format="onnx").by_hand for kind in remedies.Remedy.__subclasses__()]
    named = set(re.findall(r"\b(?:[a-z]+_\w+|[A-Z]\w*[a-z][A-Z]\w+|QUInt8)", " ".join(texts)))
    assert len(named) >= 7
    assert [name for name in named if not re.search(rf"\b{name}\b", source)] == []
