"""Generated graphs, judged by ONNX Runtime's optimizer.

ACCAUDIT_GRAPHS=10000 runs the whole test, and -s shows its counts.
"""

import logging
import os
from collections import Counter

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from accaudit.formats.onnx import routes
from accaudit.targets.onnxruntime import fusion, operands
from modelkit.emulator import machine
from modelkit.graphs import float_graphs, quantized_graphs
from modelkit.optimized import judge
from modelkit.quantizer import Samples

ALL = int(os.environ.get("ACCAUDIT_GRAPHS", 0))
TYPES = st.sampled_from([QuantType.QInt8, QuantType.QUInt8])
EXTRA = [
    "ActivationSymmetric",
    "AddQDQPairToWeight",
    "DedicatedQDQPair",
    "QDQKeepRemovableActivations",
    "UseQDQContribOps",
    "ForceQuantizeNoInputCheck",
]
OPTIONS = st.fixed_dictionaries(
    {"per_channel": st.booleans()},
    optional={"reduce_range": st.booleans(), "weight_type": TYPES},
)
STATIC = st.fixed_dictionaries(
    {},
    optional={
        "activation_type": TYPES,
        "quant_format": st.sampled_from([QuantFormat.QDQ, QuantFormat.QDQ, QuantFormat.QOperator]),
        "op_types_to_quantize": st.sampled_from([["Conv", "Gemm", "MatMul"], ["Conv"], ["MatMul"]]),
        "extra_options": st.dictionaries(
            st.sampled_from([*EXTRA, "QuantizeBias", "WeightSymmetric"]), st.booleans(), max_size=2
        ),
    },
)


def judged(strategy, write, count, folder, *where):
    """The counts and the disagreements over ``count`` examples. ``write`` may give up on one."""
    counts, problems = Counter(), []

    @settings(max_examples=count, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(strategy)
    def each(example):
        if write(example, path := folder / "model.onnx") is not False:
            seen, found = judge(path, *where)
            counts.update(seen)
            problems.extend(f"{line}\n{onnx.printer.to_text(onnx.load(path))}" for line in found)

    each()
    print(dict(counts))
    return counts, problems


def assert_sound_and_useful(counts, problems, count):
    assert problems[:1] == []
    assert counts["graphs"] >= 0.7 * count and counts["integer kernels"] >= 0.3 * count
    assert counts["incomplete"] <= counts["graphs"] / 10
    assert counts["blamed"] <= counts["left in float"] / 5


def test_graphs_with_anything_on_each_edge(tmp_path):
    count = ALL * 11 // 10 or 400  # the runtime refuses some
    assert_sound_and_useful(*judged(quantized_graphs(), onnx.save, count, tmp_path), count)


def test_the_same_on_arm(tmp_path):
    count, where = ALL // 10 or 60, (machine("cortex-a72"), "onnxruntime-arm")
    counts, problems = judged(quantized_graphs(), onnx.save, count, tmp_path, *where)
    assert (problems[:1], counts["integer kernels"] > 0) == ([], True)


def quantize(example, path):
    built, options, static = example
    onnx.save(built, source := path.with_name("float.onnx"))
    sizes = [
        [axis.dim_value or 2 for axis in v.type.tensor_type.shape.dim] for v in built.graph.input
    ]
    random = np.random.default_rng(0)
    feeds = {
        v.name: random.normal(size=shape).astype("f") if shape else np.array(True)
        for v, shape in zip(built.graph.input, sizes, strict=True)
    }
    try:
        if static is None:
            quantization.quantize_dynamic(source, path, **options)
        else:
            quantization.quantize_static(source, path, Samples([feeds]), **options, **static)
    except Exception:  # it has gaps of its own, such as functions
        return False


def test_float_models_through_the_stock_quantizer(tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    examples, count = (
        st.tuples(float_graphs(), OPTIONS, st.one_of(STATIC, STATIC, STATIC, st.none())),
        ALL // 4 or 100,
    )
    assert_sound_and_useful(*judged(examples, quantize, count, tmp_path), count)


@pytest.mark.parametrize(
    ("module", "name", "broken"),
    [
        (routes, "_NEUTRAL", {}),
        (operands, "_KEPT", {"Identity"}),
        (operands, "_is_shared", lambda _: True),
        (fusion, "quantized_weights", lambda *_: []),
        (fusion.qdq, "additions", lambda _: []),
    ],
)
def test_a_rewrite_that_is_overlooked_is_caught(monkeypatch, tmp_path, module, name, broken):
    def stop_at_the_first(example, path):
        onnx.save(example, path)
        assert not judge(path)[1], "caught"
        return False

    monkeypatch.setattr(module, name, broken)
    with pytest.raises(AssertionError, match="caught"):
        judged(quantized_graphs(), stop_at_the_first, 5000, tmp_path)
