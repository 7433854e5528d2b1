import json
import subprocess
import sys
import tracemalloc
from copy import deepcopy

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import accaudit
from accaudit.evidence.runtimes import run_litert, run_onnxruntime
from accaudit.formats import read_model
from accaudit.graph import Bounds
from modelkit.onnx import matmul_integer, model, node, qdq, qlinear_conv
from modelkit.reports import HOSTILE
from modelkit.tflite import build, dense, layer

NEAR = 2**31 - 20_000
WEIGHTS = np.random.default_rng(0).integers(-127, 128, (4, 3, 2, 4))
STEPS = {"padding": 0, "strideH": 2, "strideW": 3, "bias": [0, 0, NEAR, 0]}
FORWARD = STEPS | {"dilationHFactor": 2, "input_shape": (1, 6, 5, 4)}
TFLITE = {
    "grouped": layer("CONV_2D", WEIGHTS, **FORWARD | {"input_shape": (1, 6, 5, 8)}),
    "mostly padding": layer("CONV_2D", WEIGHTS, **FORWARD | {"input_shape": (1, 2, 1, 4)}),
    "depthwise": layer("DEPTHWISE_CONV_2D", WEIGHTS[:1], depthMultiplier=1, **FORWARD),
    "transposed": layer("TRANSPOSE_CONV", WEIGHTS, **STEPS | {"padding": 1}),
    "dense": layer("FULLY_CONNECTED", WEIGHTS.reshape(4, -1), bias=STEPS["bias"], name=HOSTILE),
}
FAULTY = build(TFLITE["dense"])
ACCUMULATOR = ("--index", 0, "--kind", "accumulator")


def loaded(folder):
    return np.load(folder / "input.npy"), np.load(folder / "expected.npy").astype(int)


@pytest.mark.parametrize("buffers_after", [False, True])
@pytest.mark.parametrize("name", TFLITE)
def test_a_tflite_layer_fails_alone_as_it_does_in_its_model(
    run, save, tmp_path, name, buffers_after
):
    healthy = layer("FULLY_CONNECTED", [[1]])
    path = save(build([healthy], [healthy, TFLITE[name]], buffers_after=buffers_after))
    where = ("--subgraph", 1, "--index", 1, "--kind", "accumulator")
    status, out, _ = run("witness", path, *where, "--out", tmp_path / "w", "--json")
    found, (source, expected) = json.loads(out), loaded(tmp_path / "w")
    returned = run_litert(tmp_path / "w/layer.tflite", source, backend="reference")
    assert (status, found["channel"], found["changes_output"]) == (0, 2, True)
    assert (found["exact"], returned[*found["at"]], found["predicted"]) == (64, -64, -64)
    assert np.abs(np.delete(returned - expected, 2, axis=-1)).max() <= 1
    assert (returned == run_litert(build(TFLITE[name]), source, backend="reference")).all()


@pytest.mark.parametrize(
    "geometry",
    [{}, {"pads": [2, 0, 1, 1], "strides": [2, 1], "dilations": [1, 2], "group": 2}],
)
def test_the_expected_output_is_that_of_onnxs_reference(save, geometry):
    weights = np.moveaxis(WEIGHTS, -1, 1).astype(np.int8)
    built = qlinear_conv(weights, np.uint8(9), multiplier=1e-3, output_zero_point=128, **geometry)
    found = accaudit.witness(save(built), 0, "pair-saturation")
    cut = onnx.load_from_string(found.model())
    onnx.checker.check_model(cut, full_check=True)
    for each in (built, cut):
        assert (ReferenceEvaluator(each).run(None, {"x": found.input})[0] == found.expected).all()
    assert found.expected[found.at] != found.predicted[found.at]


def test_an_error_smaller_than_a_code_is_steered_to_a_step_of_the_output(save):
    weights = np.int8([64, 65, 127, -127, 50, -3, 1]).reshape(1, -1, 1, 1)
    path = save(qlinear_conv(weights, np.uint8(0), multiplier=1e-4, output_zero_point=128))
    found = accaudit.witness(path, 0, "pair-saturation")
    assert found.exact_sum - found.predicted_sum == 128
    assert int(found.expected[found.at]) - int(found.predicted[found.at]) == 1


def test_it_picks_the_channel_whose_output_changes(save):
    built = dense([[127], [127]], bias=[NEAR, NEAR], weight_scale=[2.0**-20, 1])
    assert accaudit.witness(save(built), 0, "accumulator").channel == 1
    hidden = accaudit.witness(save(dense([[127]], bias=[NEAR], multiplier=1e-12)), 0, "accumulator")
    assert (hidden.changes_output, hidden.predicted_sum < 0 < hidden.exact_sum) == (False, True)


@pytest.mark.parametrize(
    ("built", "kind", "settings", "exact", "predicted"),
    [
        (dense(np.full((1, 519), 127), multiplier=64), "requantization", {}, 127, -128),
        (
            dense(np.full((1, 16), -128), zero_point=0, multiplier=2**-12),
            "pair-saturation", {}, 64, -64,
        ),
        (
            dense(np.full((1, 512), -128), input_type="int16", zero_point=0, bias=[0],
                  bias_type="int64"),
            "intermediate", {}, 64, -64,
        ),
        (dense([[127, 127]], zero_point=0, multiplier=2**-8), "accumulator", {"bits": 15}, 126, -2),
    ],
)  # fmt: skip
def test_each_kind(save, built, kind, settings, exact, predicted):
    found = accaudit.witness(save(built), 0, kind, **settings)
    assert found.changes_output
    assert abs(exact - predicted) <= abs(
        int(found.expected[found.at]) - int(found.predicted[found.at])
    )


def test_a_zero_point_chosen_at_run_time_is_fixed(save):
    nodes = [node("DynamicQuantizeLinear", "x", "q s z"), node("MatMulInteger", "q w z")]
    built = model(nodes, ("float32", ("n", 66_312)), "int32", w=np.full((66_312, 1), 127, "u1"))
    found = accaudit.witness(save(built), 1, "accumulator")
    returned = run_onnxruntime(found.model(), found.input).item()
    assert returned == found.predicted_sum == found.exact_sum - 2**32


def test_an_int8_qdq_witness_keeps_its_conversion_to_uint8(save):
    built = qdq("MatMul", np.int8([[127], [127]]), (1, 2), np.int8(-128), multiplier=1e-3)
    found = accaudit.witness(save(built), 3, "pair-saturation")
    (again,) = accaudit.check(save(found.model())).findings
    assert (found.input.dtype, again.kind) == (np.int8, "pair-saturation")


def test_the_header_compiles_and_holds_the_case(run, tmp_path):
    run("witness", FAULTY, *ACCUMULATOR, "--out", tmp_path)
    (tmp_path / "main.c").write_text(r"""
        #include <stdio.h>
        #include "witness.h"
        int main(void) {
          for (int i = 0; i < WITNESS_INPUT_SIZE; i++) printf("%d ", witness_input[i]);
          for (int i = 0; i < WITNESS_EXPECTED_SIZE; i++) printf("%d ", witness_expected[i]);
          printf("%d %d|%s", WITNESS_AT, WITNESS_PREDICTED, WITNESS_LAYER);
        }
    """)
    compiler = ["gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", "main.c", "-o", "main"]
    subprocess.run(compiler, cwd=tmp_path, check=True)
    numbers, name = subprocess.check_output(tmp_path / "main").decode().split("|")
    source, expected = loaded(tmp_path)
    assert list(map(int, numbers.split())) == [*source.flat, *expected.flat, 2, -64]
    assert name == HOSTILE


@pytest.mark.parametrize("name", ["layer.tflite", "input.npy", "expected.npy", "witness.h"])
def test_nothing_is_overwritten_unasked(run, tmp_path, name):
    (folder := tmp_path / "w").mkdir()
    (folder / name).write_text("mine")
    status, _, err = run("witness", FAULTY, *ACCUMULATOR, "--out", folder)
    assert (status, "--force" in err) == (2, True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]
    status, out, _ = run("witness", FAULTY, *ACCUMULATOR, "--out", folder, "--force")
    assert (status, out.replace("\n", "").isprintable()) == (0, True)
    assert (folder / name).read_bytes() != b"mine"


def test_the_model_itself_is_never_overwritten(run, tmp_path):
    (path := tmp_path / "layer.tflite").write_bytes(FAULTY)
    assert run("witness", path, *ACCUMULATOR, "--out", tmp_path, "--force")[0] == 2
    assert path.read_bytes() == FAULTY


@pytest.mark.parametrize(
    ("built", "index", "kind", "cause"),
    [
        (FAULTY, 7, "accumulator", "no operator 7"),
        (FAULTY, 0, "requantization", "no requantization finding, but has accumulator"),
        (FAULTY, 0, "overflow", "invalid choice"),
        (dense([[0]], bias=[2**31 - 1]), 0, "bias-clipped", "no input triggers"),
        (dense([[1]], multiplier=256), 0, "requantization", "XNNPACK refuses"),
        (dense([[1]], input_type="float32"), 0, "accumulator", "no fixed input"),
        (build(layer("CONV_2D", WEIGHTS, **FORWARD | {"input_shape": (1, 9**5, 9**5, 4)})), 0,
         "accumulator", "more than"),
        (b"", 0, "accumulator", "empty"),
    ],
)  # fmt: skip
def test_a_refusal_names_its_cause_and_writes_nothing(run, tmp_path, built, index, kind, cause):
    status, _, err = run(
        "witness", built, "--index", index, "--kind", kind, "--out", tmp_path / "w"
    )
    assert (status, err.count("\n"), (tmp_path / "w").exists()) == (2, 1, False)
    assert cause in err


@pytest.mark.parametrize("package", ["ai-edge-litert", "onnxruntime"])
def test_without_the_runtimes_a_witness_exists_and_commands_say_what_to_install(
    save, tmp_path, package
):
    pairs = matmul_integer(np.int8([[127], [127]]), np.uint8(0))
    built, kind = (
        (pairs, "pair-saturation") if package == "onnxruntime" else (FAULTY, "accumulator")
    )
    for name in ("onnx", "onnxruntime", "ai_edge_litert", "flatbuffers"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    script = """
import os, sys
sys.path.insert(0, os.getcwd())
import accaudit.cli
path, kind = sys.argv[1:]
assert accaudit.witness(path, 0, kind).changes_output
cut = ["witness", "--index", "0", "--kind", kind, "--out", "w"]
for words in (cut, ["confirm"], ["observe", "--inputs", "x.npy", "--"]):
    assert accaudit.cli.main([*words, path]) == 2
"""
    command = [sys.executable, "-c", script, save(built), kind]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count(f"pip install {package}")) == (0, 3), done.stderr


@pytest.mark.parametrize("kind", [(), ("--kind", "accumulator")])
@pytest.mark.parametrize("name", TFLITE)
def test_a_safe_layers_worst_input_reaches_its_bound(run, save, tmp_path, name, kind):
    op = deepcopy(TFLITE[name])
    op.inputs[-1].data, op.outputs[0].scale = np.int32([5, -70_000, 9, 0]).tobytes(), 2.0**12
    path = save(build(op))
    status, out, _ = run("witness", path, "--index", 0, *kind, "--out", tmp_path / "w", "--json")
    found, (source, expected) = json.loads(out), loaded(tmp_path / "w")
    (proved,) = read_model(path).layers()
    assert (status, found["worst_input"], found["changes_output"]) == (0, True, False)
    assert abs(found["exact_sum"]) == Bounds(proved).final.hull().magnitude
    assert found["exact"] == found["predicted"] == round(found["exact_sum"] / 2**12)
    returned = run_litert(tmp_path / "w/layer.tflite", source, backend="reference")
    assert np.abs(returned - expected).max() <= 1
    assert "widest sum" in (tmp_path / "w/witness.h").read_text()


def test_without_a_kind_a_finding_comes_before_the_worst_input(run, tmp_path):
    pairs = matmul_integer(np.int8([[127], [127], [-3]]), np.uint8(0)).SerializeToString()
    assert accaudit.witness(pairs, 0).kind == "pair-saturation"
    assert accaudit.witness(FAULTY, 0).bound is None
    worst = accaudit.witness(pairs, 0, targets=["onnxruntime-arm-dot"])
    assert (worst.input.tolist(), worst.exact_sum) == ([[255, 255, 0]], 64_770)
    out = run("witness", pairs, *ACCUMULATOR, "--out", tmp_path)[1]
    assert out.startswith("Worst input") and "another kind: pair-saturation" in " ".join(
        out.split()
    )


@pytest.mark.parametrize("format_", ["tflite", "onnx"])
def test_the_weights_are_copied_twice_at_most(save, tmp_path, format_):
    weights = np.random.default_rng(2).integers(-127, 128, (3000, 3000), np.int8)
    path = save(dense(weights) if format_ == "tflite" else matmul_integer(weights, np.uint8(0)))
    tracemalloc.start()
    accaudit.witness(path, 0).save(tmp_path / "w")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * weights.nbytes


def test_unsupported_quantization_needs_no_witness():
    faulty = dense([[3, 5], [1, 2]], weight_scale=[1.0, 2.0], weight_zero_point=7)
    with pytest.raises(accaudit.NoWitness, match="takes no special input"):
        accaudit.witness(faulty, 0, "unsupported")
