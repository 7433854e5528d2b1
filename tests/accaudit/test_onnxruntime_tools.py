"""Models as ONNX Runtime's own quantizer and optimizer write them."""

import numpy as np
import onnxruntime
import pytest
from onnxruntime.quantization import QuantFormat, QuantType

import accaudit
from accaudit.evidence.runtimes import run_onnxruntime
from modelkit.quantizer import filled_accumulator, network, normal, quantized
from modelkit.reports import found


def optimized(path):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(path, settings)
    return settings.optimized_model_filepath


@pytest.mark.parametrize(
    ("settings", "terms"),
    [
        ({"quant_format": QuantFormat.QDQ}, [4, 8, 8, 9, 36]),
        (
            {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
            [4, 8, 8, 9, 36],
        ),
        ({}, [8, 8, 36]),
    ],
    ids=["QDQ", "QOperator", "dynamic"],
)
@pytest.mark.parametrize("reduce_range", [False, True])
def test_every_sum_is_found_and_reduce_range_clears_the_pairs(
    tmp_path, settings, terms, reduce_range
):
    samples = normal(4, 1, 4, 8, 8) if settings else None
    path = quantized(tmp_path, network(), samples, reduce_range=reduce_range, **settings)
    for report in map(accaudit.check, (path, optimized(path))):
        assert (sorted(layer.terms for layer in report.layers), report.unchecked) == (terms, [])
        assert {f.kind for f in report.findings} == (set() if reduce_range else {"pair-saturation"})


@pytest.mark.parametrize(("weight", "kinds"), [(1e-5, {"accumulator": [0]}), (1e-2, {})])
def test_the_quantizers_bias_guard_leaves_no_room_for_the_sum(tmp_path, weight, kinds):
    path, shape = filled_accumulator(tmp_path, weight, reduce_range=True), (1, 64, 3, 3)
    report = accaudit.check(path)
    assert found(report) == kinds
    assert all(finding.changes_output for finding in report.findings)
    output = run_onnxruntime(path.read_bytes(), np.ones(shape, np.float32)).flat[0]
    assert (output < 1) if kinds else (output > 5)
