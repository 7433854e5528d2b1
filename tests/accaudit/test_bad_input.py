import io
import pickle
import random
import struct
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest

import accaudit
from accaudit import ModelError
from accaudit.cli import main
from accaudit.formats.onnx.writer import graph
from accaudit.views import page, terminal
from modelkit import tflite
from modelkit.onnx import matmul_integer, model, node, qdq, qlinear_conv

U0, W = np.uint8(0), np.arange(48, dtype=np.int8).reshape(2, 2, 3, 4)


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return content.getvalue()


def samples():
    codes, pooled = (tflite.Tensor("int8", (1, 2, 3, 4), 1.0) for _ in range(2))
    window = tflite.options("Pool2D", strideW=1, strideH=1, filterWidth=2, filterHeight=2)
    state = tflite.Tensor("int16", (2, 2), 1.0, variable=True)
    matrices = [tflite.stored(W[0, :, 0, :2], type_, 1.0) for type_ in ("int8", "int16")]
    others = [
        tflite.Op("AVERAGE_POOL_2D", [codes], [pooled], window),
        tflite.Op("MEAN", [codes, tflite.stored([1, 2], "int32")], [pooled]),
        tflite.Op("BATCH_MATMUL", [codes, tflite.stored(W[0, 0].T, "int8", 1.0)], [pooled]),
        tflite.Op(
            "SVDF", [codes, *matrices, None, state], [pooled], tflite.options("SVDF", rank=1)
        ),
        tflite.Op("SOFTMAX", [codes], [pooled]),
    ]
    yield tflite.build(others)
    yield tflite.build(tflite.layer("CONV_2D", W, bias=[1, 2], weight_scale=[1, 2], padding=0))
    yield tflite.build(tflite.layer("DEPTHWISE_CONV_2D", W[:1], fusedActivationFunction=3))
    yield tflite.build(tflite.layer("TRANSPOSE_CONV", W, strideW=2), buffers_after=True)
    yield tflite.dense(W[0, 0] % 8, weight_type="int4", bias=[1, 2, 3])
    pool = [
        node("Reshape", "x shape", "r"),
        node("Split", "r", "a b", axis=1, num_outputs=2),
        node("MaxPool", "a", "p", kernel_shape=[2, 2], ceil_mode=1),
        node("QLinearGlobalAveragePool", "p s z s z"),
    ]
    stored = {"shape": np.array([0, 2, -1, 4]), "s": np.float32(1), "z": U0}
    for built in (
        matmul_integer(W[0, 0] * 9, U0),
        qlinear_conv(W * 2, U0, bias=[1, 2], pads=[1, 1, 1, 1], strides=[2, 1], group=2),
        qdq("ConvTranspose", W, (1, 2, 3, 3), U0, weight_scale=[1, 2], axis=1, strides=[2, 2]),
        qdq("Gemm", W[0, 0], (1, 4), np.int8(0), bias=np.int32([1, 2, 3]), transB=1),
        model(pool, ("uint8", (1, 32)), "uint8", **stored),
    ):
        yield built.SerializeToString()


SAMPLES = list(samples())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html><title>model.onnx</title>", "web page"),
        (zipped(), "PyTorch checkpoint"),
        (pickle.dumps({}, protocol=2), "PyTorch checkpoint"),
        (struct.pack("<Q", 9) + b'{"a": {}}', "safetensors"),
        (b"some notes about a model", "neither a TFLite nor an ONNX"),
        (SAMPLES[1][:200], "truncated"),
        (SAMPLES[-1][:100], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_status_2_and_one_line_with_the_cause(save, capsys, content, cause):
    assert main(["check", str(save(content))]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err.rpartition("model0")[2]


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(ModelError, match="No such file"):
        accaudit.check(tmp_path / "absent")
    with pytest.raises(ModelError, match="folder"):
        accaudit.check(tmp_path)


def with_external_data(folder, **entries):
    built = matmul_integer(W[0, 0], U0)
    weights = built.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(built.SerializeToString())
    return folder / "model.onnx"


def test_external_data_must_be_whole_and_inside_the_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for path in (tmp_path / "outside", folder / "inside"):
        path.write_bytes(bytes(12))
    (folder / "link").symlink_to(tmp_path / "outside")
    assert accaudit.check(with_external_data(folder, location="inside")).verdict == "safe"
    for entries, cause in [
        ({"location": "absent"}, "'absent': the file is missing"),
        ({"location": "../outside"}, "outside the model's folder"),
        ({"location": tmp_path / "outside"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "inside", "length": 2**40}, "truncated"),
        ({"location": "inside", "offset": 1}, "declares 12 bytes where 11 remain"),
        ({"location": "inside", "length": 11}, "declares 12 bytes, but has 11"),
        ({"location": "inside", "offset": "soon"}, "soon"),
    ]:
        with pytest.raises(ModelError, match=cause):
            accaudit.check(with_external_data(folder, **entries))


def test_declared_sizes_are_checked_against_the_bytes(audit):
    op, built = tflite.layer("FULLY_CONNECTED", [[1]]), matmul_integer(W[0, 0], U0)
    op.inputs[1].shape = (2**30, 2**30)
    built.graph.initializer[0].dims[0] = 2**50
    for oversized in (tflite.build(op), built):
        with pytest.raises(ModelError, match="declares"):
            audit(oversized)


def test_impossible_graphs(audit):
    def nested(depth):
        inner = nested(depth - 1) if depth else [node("Identity", "x")]
        return [node("Loop", "- -", body=graph(inner, {}, {"y": ("uint8", None)}))]

    for nodes, cause in [
        ([node("Neg", "a"), node("Neg", "y", "a")], "cycle"),
        ([node("Neg", "nothing")], "nothing defines"),
        (nested(16), "nested"),
    ]:
        with pytest.raises(ModelError, match=cause):
            audit(model(nodes, ("uint8", (1,)), "uint8"))


def test_a_zero_point_outside_its_type(audit):
    with pytest.raises(ModelError, match=r"operator 0 \(FULLY_CONNECTED\).*outside int8"):
        audit(tflite.dense([[1]], zero_point=128))


@pytest.mark.parametrize("number", range(len(SAMPLES)))
def test_a_truncated_model_is_refused(audit, number):
    whole = SAMPLES[number]
    assert audit(whole).layers
    # The last bytes can go unnoticed: padding, or a whole entry of the list of opsets.
    for length in range(0, len(whole) - 20, 7):
        with pytest.raises(ModelError):
            audit(whole[:length])


def corrupted(content, chance):
    data = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        extreme = struct.pack("<i", chance.choice([-1, 0, 2**31 - 1, -(2**31), 2**24]))
        patch = chance.choice([chance.randbytes(1), bytes([chance.randrange(8)]), extreme])
        data[at : at + len(patch)] = patch
    return bytes(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", range(len(SAMPLES)))
def test_corruption_gives_a_report_or_a_clear_error(audit, number):
    chance, outcomes = random.Random(number), set()
    tracemalloc.start()
    for _ in range(150):
        try:
            report = audit(corrupted(SAMPLES[number], chance), *chance.choice([(), ("tosa",)]))
        except ModelError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert report.verdict in terminal.render(report).lower()
            assert report.verdict in page.render([report])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcomes == {"refused", "read"}
    assert peak < 10 * 2**20
