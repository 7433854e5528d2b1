"""Graphs that are not what the runtime runs, each with its right value and the runtime's."""

import numpy as np
import onnx
import pytest
from onnx import helper

import accaudit
from accaudit.evidence.runtimes import run_onnxruntime
from accaudit.formats.onnx.writer import graph, model_of
from modelkit.emulator import on_avx2
from modelkit.onnx import model, node
from modelkit.quantizer import quantized
from modelkit.reports import bounds, confirmation_of, found

FLOAT = onnx.TensorProto.FLOAT
COMMON = {"one": np.float32(1), "u": np.uint8(0), "z": np.int8(0), "step": np.float32(1000)}
IDLE = {
    "Identity": lambda x, y: node("Identity", x, y),
    "Cast": lambda x, y: node("Cast", x, y, to=FLOAT),
    "Dropout": lambda x, y: node("Dropout", x, y),
    "Mul": lambda x, y: node("Mul", f"{x} one", y),
    "Expand": lambda x, y: node("Expand", f"{x} unit", y),
    "Pad": lambda x, y: node("Pad", f"{x} pads", y),
}


def padded_conv(op, edge):
    """Two weights of 127, and an idle node on one edge. Inputs of 255 give 65 steps."""
    d, e, o = (f"{name}2" if name == edge else name for name in "deo")
    nodes = [
        node("QuantizeLinear", "x one u", "q"),
        node("DequantizeLinear", "q one u", "d"),
        node("DequantizeLinear", "w one z", "e"),
        IDLE[op](edge, f"{edge}2"),
        node("Conv", f"{d} {e}", "o"),
        node("QuantizeLinear", f"{o} step u"),
    ]
    stored = {"w": np.full((2, 2, 1, 1), 127, np.int8), "unit": [1], "pads": [0] * 8}
    return model(nodes, ("float32", (1, 2, 1, 1)), "uint8", **stored, **COMMON)


def test_an_idle_node_hides_no_kernel(audit):
    cases = [(op, edge) for op in IDLE for edge in "deo"]
    cases.remove(("Pad", "e"))  # which the runtime fails to load
    built = [padded_conv(*case) for case in cases]
    runs = [(each.SerializeToString(), np.full((1, 2, 1, 1), 255, "f")) for each in built]
    returned = [int(output.flat[0]) for output in on_avx2(run_onnxruntime, runs)]
    assert returned == [65 if op == "Pad" and edge != "d" else 33 for op, edge in cases]
    assert [audit(each).verdict for each in built] == [
        "unsafe" if n == 33 else "safe" for n in returned
    ]


def test_a_view_after_the_stock_quantizer(tmp_path):
    nodes = [
        node("Conv", "x w", "c"),
        node("Shape", "c", "size", end=1),
        node("Concat", "size rest", "shape", axis=0),
        node("Reshape", "c shape"),
    ]
    built = model(
        nodes, ("float32", (1, 2, 1, 1)), "float32", w=np.ones((2, 2, 1, 1), "f"), rest=[-1]
    )
    ones = np.ones((1, 2, 1, 1), np.float32)
    path = quantized(tmp_path, built, [ones])
    assert on_avx2(run_onnxruntime, [(path, ones)])[0].flat[0] == pytest.approx(
        1, abs=0.02
    )  # not 2
    assert found(accaudit.check(path)) == {"pair-saturation": [0, 1]}
    assert on_avx2(confirmation_of, [(path,)]) == [{("pair-saturation", "reproduced"): 1}]


def matmul_then_add(weights, bias):
    stored = weights.dtype != np.float32
    nodes = [
        node("DequantizeLinear", "x one u", "d"),
        *[node("DequantizeLinear", "w one z", "e")] * stored,
        node("MatMul", f"d {'e' if stored else 'w'}", "m"),
        node("Add", "m b", "a"),
        node("QuantizeLinear", "a large middle"),
    ]
    more = {"large": np.float32(2**25), "middle": np.uint8(128), "b": np.float32([bias])}
    return model(nodes, ("uint8", (1, len(weights))), "uint8", w=weights, **more, **COMMON)


@pytest.mark.parametrize(("room", "code"), [(256, 192), (128, 64)])
def test_a_later_add_becomes_the_bias_of_the_sum(save, room, code):
    path = save(matmul_then_add(np.int8([[1]]), 2**31 - room))
    assert run_onnxruntime(path, np.uint8([[255]])).item() == code
    for report in (accaudit.check(path), accaudit.check(path, bits=32)):
        assert bounds(report) == (1, 2**31 - room, 2**31 - room + 255)
        assert (report.verdict == "safe") == (code == 192)
        assert [use[:3] for use in report.layers[0].kernels] == [("uint8", "int8", True)]
    assert confirmation_of(path) == ({} if code == 192 else {("accumulator", "reproduced"): 1})


@pytest.mark.parametrize(("terms", "kinds"), [(33_025, []), (33_026, ["accumulator"])])
def test_the_runtime_quantizes_float_weights(audit, terms, kinds):
    # Weights of 255 become 127 at a zero point of -128.
    built = matmul_then_add(np.full((terms, 1), 255, np.float32), 0)
    report = audit(built, "onnxruntime")
    assert (bounds(report), list(found(report))) == ((terms, 0, terms * 255 * 255), kinds)
    # An input of 127 leaves no pair to saturate, and shows the scale that it chose.
    assert run_onnxruntime(built.SerializeToString(), np.full((1, terms), 127, "u1")).item() == 160


def test_float_weights_that_it_may_first_fold_are_unchecked(audit):
    nodes = [
        node("DequantizeLinear", "x one u", "d"),
        node("Conv", "d w", "c"),
        node("Mul", "c step", "m"),
        node("QuantizeLinear", "m step u"),
    ]
    built = model(nodes, ("uint8", (1, 2, 1, 1)), "uint8", w=np.ones((2, 2, 1, 1), "f"), **COMMON)
    assert "fold the next nodes" in audit(built).unchecked[0].reason


def dense(*middle, **stored):
    """``middle`` makes the codes ``q`` and ``v`` from the input ``x`` and the weights ``w``."""
    nodes = [
        *middle,
        node("DequantizeLinear", "q one u", "d"),
        node("DequantizeLinear", "v one z", "e"),
    ]
    shape = (1, len(stored["w"]))
    return model([*nodes, node("MatMul", "d e")], ("uint8", shape), "float32", **stored, **COMMON)


@pytest.mark.parametrize(("top", "returned"), [(127, 32_767), (64, 32_640)])
def test_a_clip_on_stored_codes_is_folded(audit, top, returned):
    built = dense(
        node("Identity", "x", "q"),
        node("Clip", "w z top", "v"),
        w=np.full((2, 1), 127, "i1"),
        top=np.int8(top),
    )
    report = audit(built)
    assert (bounds(report), report.verdict == "safe") == ((2, 0, 2 * 255 * top), top == 64)
    assert (
        on_avx2(run_onnxruntime, [(built.SerializeToString(), np.uint8([[255, 255]]))])[0]
        == returned
    )


@pytest.mark.parametrize("after", ["Relu", "Neg"])
def test_a_sum_that_the_runtime_leaves_in_float_is_no_finding(audit, after):
    built = dense(
        node("Identity", "x", "q"), node("Identity", "w", "v"), w=np.full((2, 1), 127, "i1")
    )
    built.graph.node[-1].output[0] = "m"
    built.graph.node.extend([node(after, "m", "r"), node("Cast", "r", to=FLOAT)])
    (returned,) = on_avx2(run_onnxruntime, [(built.SerializeToString(), np.uint8([[255, 255]]))])
    report, exact = audit(built), after == "Relu"
    assert (abs(returned.item()) == 64_770, report.verdict == "safe") == (exact, exact)
    assert (report.layers[0].register is None) == exact
    assert audit(built, bits=16).verdict == "unsafe"


def test_two_pairs_in_a_row_become_one_with_another_zero_point(audit):
    nodes = [
        node("QuantizeLinear", "x one u", "p"),
        node("DequantizeLinear", "p one u", "r"),
        node("QuantizeLinear", "r one middle", "q"),
        node("DequantizeLinear", "q one middle", "d"),
        node("DequantizeLinear", "w one z", "e"),
        node("MatMul", "d e"),
    ]
    built = model(
        nodes, ("float32", (1, 1)), "float32", w=np.int8([[1]]), middle=np.uint8(128), **COMMON
    )
    assert (bounds(audit(built)), bounds(audit(built, bits=32))) == ((1, -128, 255), (1, -128, 127))


def test_float_products_are_listed(audit):
    nodes = [
        node("MatMulInteger", "x w", "p"),
        node("Cast", "p", "f", to=FLOAT),
        node("MatMul", "f f"),
    ]
    report = audit(model(nodes, ("uint8", (1, 1)), "float32", w=np.int8([[1]])))
    assert (report.verdict, [site["index"] for site in report.to_dict()["in_float"]]) == (
        "safe",
        [2],
    )


def test_weights_alone_are_summed_in_blocks_that_do_not_saturate(audit):
    nodes = [node("DequantizeLinear", "w one z", "e"), node("MatMul", "x e")]
    built = model(nodes, ("float32", (1, 64)), "float32", w=np.full((64, 4), 127, "i1"), **COMMON)
    (returned,) = on_avx2(run_onnxruntime, [(built.SerializeToString(), np.ones((1, 64), "f"))])
    assert returned.flat[0] == pytest.approx(64 * 127)
    assert (audit(built).verdict, audit(built).layers[0].terms) == ("safe", 32)


def with_functions(calls, *functions):
    built = model(calls, ("uint8", (1, 2)), "int32", w=np.int8([[127], [127]]))
    built.opset_import.add(domain="local", version=1)
    for name, body in functions:
        built.functions.append(
            helper.make_function("local", name, ["a", "b"], ["c"], body, built.opset_import)
        )
    return built


def test_each_call_of_a_function_is_checked(audit):
    flip = node("Transpose", "b", "t")
    flip.attribute.append(helper.make_attribute_ref("perm", onnx.AttributeProto.INTS))
    built = with_functions(
        [node("outer", "x w", domain="local")],
        ("outer", [node("inner", "a b", "c", domain="local", perm=[0, 1])]),
        ("inner", [flip, node("MatMulInteger", "a t", "c")]),
    )
    report = audit(built)
    assert (bounds(report), report.findings[0].site[:2]) == ((2, 0, 64_770), (2, 1))


def test_functions_that_never_end_are_refused(audit):
    def calls(name):
        return [
            node(name, "a b", "m", domain="local"),
            *(node(name, "m b", f"n{i}", domain="local") for i in range(9)),
            node("Neg", "m", "c"),
        ]

    start = [node("f0", "x w", domain="local")]
    with pytest.raises(accaudit.ModelError, match="nested"):
        audit(with_functions(start, ("f0", [node("f0", "a b", "c", domain="local")])))
    with pytest.raises(accaudit.ModelError, match="expand"):
        audit(with_functions(start, *((f"f{n}", calls(f"f{n + 1}")) for n in range(12))))


def test_a_constant_condition_lets_values_out_of_a_branch(audit):
    def branch():
        return graph([node("DequantizeLinear", "x one u", "b")], {}, {"b": ("float32", None)})

    nodes = [
        node("If", "c", "d", then_branch=branch(), else_branch=branch()),
        node("DequantizeLinear", "w one z", "e"),
        node("MatMul", "d e"),
    ]
    stored, x = {"w": np.int8([[127], [127]])} | COMMON, {"x": ("uint8", (1, 2))}
    fixed = model_of(graph(nodes, x, {"y": ("float32", None)}, c=True, **stored))
    free = model_of(graph(nodes, x | {"c": ("bool", ())}, {"y": ("float32", None)}, **stored))
    assert (audit(fixed).verdict, audit(free).verdict) == ("unsafe", "safe")
    assert (
        on_avx2(run_onnxruntime, [(fixed.SerializeToString(), np.uint8([[255, 255]]))])[0] == 32_767
    )
