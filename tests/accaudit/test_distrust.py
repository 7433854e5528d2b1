"""Files that say one thing twice, or that say what the runtime does not hold them to."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from accaudit import ModelError
from accaudit.evidence.runtimes import onnxruntime_session, run_onnxruntime
from modelkit import tflite
from modelkit.onnx import matmul_integer, model, node
from modelkit.reports import bounds

LONG = 33_026
SMALL, LARGE = (np.full((LONG, 1), code, np.uint8) for code in (1, 255))
TOP = np.full((2, LONG), 255, np.uint8)


@pytest.mark.parametrize(
    ("size", "verdict"), [("n", "incomplete"), (LONG, "incomplete"), (4, "safe")]
)
def test_a_declared_shape_that_is_stale(audit, size, verdict):
    nodes = [node("Identity", "x", "a"), node("Transpose", "a", "t"), node("MatMulInteger", "a t")]
    built = model(nodes, ("uint8", (2, size)), "int32")
    for name, shape in (("a", (2, 4)), ("t", (4, 2))):
        built.graph.value_info.append(helper.make_tensor_value_info(name, TensorProto.UINT8, shape))
    assert audit(built).verdict == verdict
    assert size != "n" or run_onnxruntime(built.SerializeToString(), TOP).max() < 0


def test_a_length_follows_from_constants_beside_open_sizes(audit):
    nodes = [
        node("Shape", "x", "outer", end=2),
        node("Concat", "outer heads", "shape", axis=0),
        node("Reshape", "x shape", "a"),
        node("Transpose", "a", "t", perm=[0, 1, 3, 2]),
        node("MatMulInteger", "a t"),
    ]
    built = model(nodes, ("uint8", ("batch", "length", 12)), "int32", heads=[3, 4])
    assert bounds(audit(built)) == (4, 0, 4 * 255 * 255)


@pytest.mark.parametrize("order", [1, -1])
def test_two_initializers_of_one_name(audit, order):
    first, second = (SMALL, LARGE)[::order]
    built = matmul_integer(first, np.uint8(0))
    built.graph.initializer.append(numpy_helper.from_array(first, "w"))
    assert audit(built).verdict == ("safe" if first is SMALL else "unsafe")
    built.graph.initializer.append(numpy_helper.from_array(second, "w"))
    with pytest.raises(ModelError, match="two different initializers are named 'w'"):
        audit(built)


def test_anything_else_that_is_given_twice(audit):
    def twice(change):
        change((built := matmul_integer(SMALL, np.uint8(0))).graph)
        return built

    flip = helper.make_attribute("transB", 1)
    for built in (
        twice(
            lambda graph: graph.node.append(
                node("Constant", "", "w", value=numpy_helper.from_array(LARGE))
            )
        ),
        twice(lambda graph: graph.node.append(node("Neg", "x"))),
        twice(lambda graph: graph.input.append(graph.input[0])),
        twice(lambda graph: graph.node[0].attribute.extend([flip, flip])),
    ):
        with pytest.raises(ModelError, match="twice"):
            audit(built)


@pytest.mark.parametrize(("version", "verdict"), [(3, "safe"), (4, "incomplete")])
def test_weights_that_are_also_an_input(audit, version, verdict):
    built = matmul_integer(SMALL, np.uint8(0))
    built.graph.input.append(helper.make_tensor_value_info("w", TensorProto.UINT8, SMALL.shape))
    built.graph.input.append(helper.make_tensor_value_info("z", TensorProto.UINT8, ()))
    built.ir_version = version
    report, session = audit(built), onnxruntime_session(built.SerializeToString())
    assert report.verdict == verdict
    if version == 4:
        assert "a caller can replace its weights" in report.unchecked[0].reason
        assert session.run(None, {"x": TOP, "w": LARGE})[0].max() < 0
    else:
        with pytest.raises(Exception, match="Invalid input name"):
            session.run(None, {"x": TOP, "w": LARGE})


def test_tflite_weights_that_are_also_an_input(audit):
    op = tflite.layer("FULLY_CONNECTED", np.ones((1, 66_312)))
    assert audit(tflite.build(op)).verdict == "safe"
    op.inputs[1].is_input = True
    assert audit(tflite.build(op)).verdict == "unsafe"


def test_of_two_raw_data_fields_the_last_counts(audit):
    def field(number, content):
        size = len(content)
        return (
            bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content
        )

    built = matmul_integer(SMALL, np.uint8(0))
    weights = built.graph.initializer.pop(0).SerializeToString() + field(9, LARGE.tobytes())
    content = built.SerializeToString() + field(7, field(5, weights))
    assert run_onnxruntime(content, TOP).max() < 0
    assert bounds(audit(content)) == (LONG, 0, LONG * 255 * 255)


def test_data_that_is_longer_than_its_shape(audit):
    built, op = matmul_integer(SMALL, np.uint8(0)), tflite.layer("FULLY_CONNECTED", [[1]])
    built.graph.initializer[0].raw_data += b"\xff"
    op.inputs[1].data += b"\xff"
    for longer in (built, tflite.build(op)):
        with pytest.raises(ModelError, match="declares .* but has"):
            audit(longer)


def test_the_options_of_another_operator_are_ignored(audit):
    op = tflite.layer(
        "FULLY_CONNECTED",
        np.full((1, 517), 127),
        input_type="int16",
        zero_point=0,
        quantizedBiasType=4,
    )
    assert audit(tflite.build(op)).verdict == "safe"
    op.options = tflite.options("Conv2D", dilationWFactor=4)  # in the same slot
    assert audit(tflite.build(op)).verdict == "unsafe"


def test_a_constant_that_would_fill_the_memory_is_not_made(audit):
    nodes = [node("Tile", "w times", "v"), node("MatMulInteger", "x v")]
    report = audit(
        model(nodes, ("uint8", (1, "k")), "int32", w=np.uint8([[1]]), times=[2**20, 2**20])
    )
    assert "not modelled" in report.unchecked[0].reason
