import json
import re
import sys
import tracemalloc
from collections import Counter

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantFormat, QuantType

import accaudit
from accaudit import cli
from accaudit.evidence.runtimes import onnxruntime_session, run_litert, run_onnxruntime
from accaudit.evidence.runtimes.programs import Programs
from accaudit.formats import read_model
from accaudit.formats.onnx.writer import graph, model_of
from modelkit.onnx import matmul_integer, model, node, qdq
from modelkit.quantizer import network, normal, quantized
from modelkit.reports import HOSTILE, Elements
from modelkit.tflite import Op, Tensor, build, dense, layer, options, stored

# Its sum is 2^31 - 100 + 127 * (q + 128), which leaves int32 unless q is -128.
OVERFLOW = dense([[127, 0]], bias=[2**31 - 100], name=HOSTILE)
CODES = np.int8([[-128, 0], [-127, 0], [127, 0]])
STYLES = {
    "QDQ": {},
    "QDQ uint8": {"activation_type": QuantType.QUInt8},
    "QOperator": {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
    "dynamic": {},
}


@pytest.fixture
def npy(tmp_path):
    def write(array, name="x"):
        np.save(tmp_path / name, array)
        return tmp_path / f"{name}.npy"

    return write


def styled(folder, style):
    samples = None if style == "dynamic" else normal(4, 1, 4, 8, 8)
    return quantized(folder, network(), samples, **STYLES[style])


@pytest.mark.parametrize("backend", ["xnnpack", "builtin", "reference"])
def test_counts(run, npy, backend):
    status, out, _ = run(
        "observe", OVERFLOW, "--inputs", npy(CODES), "--backend", backend, "--json"
    )
    result = json.loads(out)
    moves = {"moved": 2, "largest_move": 128}
    sums = {"sums": 3, "lo": 2**31 - 100, "hi": 2**31 - 100 + 127 * 255}
    counts = {"bits_used": 33, "bits_proved": 33, "overflowed": 2, "saturated": 0}
    assert (status, result["verdict"], result["samples"]) == (1, "faults", 3)
    assert result["layers"][0].items() >= (sums | counts | moves | {"measured": moves}).items()


def test_harmless_samples_are_clear_but_not_called_safe(run, npy):
    status, out, _ = run("observe", OVERFLOW, "--inputs", npy(CODES[0]))
    assert (status, out.split()[0], "these samples only" in out) == (0, "CLEAR", True)


def test_saturation_is_computed_on_any_processor(save, npy):
    path = save(matmul_integer(np.int8([[127], [127]]), np.uint8(0)))
    (seen,) = accaudit.observe(path, npy(np.uint8([[255, 255], [129, 129]]))).layers
    assert (seen.saturated, seen.overflowed, seen.moves.largest) == (1, 0, 64_770 - 32_767)
    assert seen.faults[0].targets == ["onnxruntime-avx2"]


def test_a_register_of_ones_own(save, npy):
    (seen,) = accaudit.observe(save(dense([[127, 0]])), npy(CODES), bits=15).layers
    assert (seen.overflowed, seen.register, seen.measured.count) == (1, 15, 0)


def test_every_way_to_give_the_same_samples(save, npy, tmp_path):
    np.savez_compressed(tmp_path / "x.npz", first=CODES[0], rest=CODES[1:])
    ways = [
        npy(CODES),
        npy(CODES[:, None], "stacked"),
        npy(np.asfortranarray(CODES), "fortran"),
        npy((CODES + 128.2).astype(">f8"), "float"),
        [npy(row, f"row{number}") for number, row in enumerate(CODES)],
        tmp_path / "x.npz",
    ]
    path = save(OVERFLOW)
    first, *rest = (accaudit.observe(path, way).to_dict() for way in ways)
    assert rest == [first] * len(rest)


def test_labels_beside_the_samples_are_left_out_and_named(run, tmp_path):
    np.savez(tmp_path / "x.npz", labels=np.arange(3), images=CODES)
    status, out, _ = run("observe", OVERFLOW, "--inputs", tmp_path / "x.npz")
    out = " ".join(out.split())
    assert (status, "from 3 samples" in out) == (1, True)
    assert "Left out" in out and "array 'labels'" in out


def test_values_that_lack_their_preprocessing_are_pointed_out(save, npy):
    path = save(OVERFLOW)  # whose codes stand for 0 to 255
    assert accaudit.observe(path, npy(np.float32([-0.4, 255.4]))).notes == []
    (note,) = accaudit.observe(path, npy(np.float32([[-1, 256], [300, 9]]))).notes
    assert note.startswith("75% of the values")


@pytest.mark.parametrize("shape", [(4, 5, 3), (2, 4, 5, 3), (5, 3, 4)])
def test_channels_in_the_wrong_place_get_a_hint_that_works(save, npy, shape):
    path = save(qdq("Conv", np.ones((1, 3, 1, 1), np.int8), (1, 3, 4, 5), np.uint8(0)))
    with pytest.raises(accaudit.InputError, match="moveaxis") as refusal:
        accaudit.observe(path, npy(np.ones(shape)))
    axes = map(int, re.findall(r"-\d", str(refusal.value).partition("moveaxis")[2]))
    assert accaudit.observe(path, npy(np.moveaxis(np.ones(shape), *axes))).verdict == "clear"


def test_codes_are_dequantized_for_a_float_input(save, npy):
    path = save(qdq("MatMul", np.int8([[1], [2]]), (1, 2), np.int8(-3)))
    for given in (np.int8([7, 17]), np.float32([10, 20])):
        assert accaudit.observe(path, npy(given)).layers[0].interval == (50, 50)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (np.zeros((2, 3), np.int8), "takes float values or int8 codes of shape (1, 2)"),
        (np.zeros((1, 2), np.uint8), "it is uint8 of shape (1, 2), but"),
        (np.array([{}, {}]), "it is object"),
        (np.float32([0, np.nan]), "NaN"),
        (np.zeros((0, 2), np.int8), "no sample"),
        (b"0, 1", "not a NumPy array"),
        (b"PK but no archive", "not a zip file"),
        (slice(-1), "truncated"),
        (None, "No such file"),
    ],
)
def test_bad_samples(run, npy, content, cause):
    path = npy(content if isinstance(content, np.ndarray) else CODES)
    if isinstance(content, bytes | slice):
        path.write_bytes(content if isinstance(content, bytes) else path.read_bytes()[content])
    elif content is None:
        path.unlink()
    status, _, err = run("observe", OVERFLOW, "--inputs", path)
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err


def test_two_inputs_and_a_product_of_stacks(save, tmp_path, npy):
    shapes = {"a": ("uint8", (2, 3, 4, 5)), "b": ("uint8", (3, 5, 6))}
    nodes = [node("MatMulInteger", "a b z z")]
    path = save(model_of(graph(nodes, shapes, {"y": ("int32", None)}, z=np.uint8(7))))
    draw = np.random.default_rng(0).integers
    a, b = (draw(0, 256, shape, np.uint8) for _, shape in shapes.values())
    np.savez(tmp_path / "both.npz", a=a, b=b)
    (seen,) = accaudit.observe(path, tmp_path / "both.npz").layers
    sums = (a.astype(int) - 7) @ (b.astype(int) - 7)
    assert (seen.sums, seen.interval, seen.measured.count) == (144, (sums.min(), sums.max()), 0)
    with pytest.raises(accaudit.InputError, match="no array named 'a'"):
        accaudit.observe(path, npy(a))


def test_pools_means_and_stored_stacks_in_tflite(save, npy):
    def tensor(*shape):
        return Tensor("int8", shape, 1.0, 3)

    x, weights = tensor(1, 2, 4, 3), np.arange(12).reshape(2, 2, 3)
    window = options("Pool2D", padding=1, strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    product = [x, stored(weights, "int8", 0.01)], [tensor(1, 2, 4, 2)]
    ops = [
        Op("AVERAGE_POOL_2D", [x], [tensor(1, 1, 2, 3)], window),
        Op("MEAN", [x, stored([1, 2], "int32")], [tensor(1, 3)], options("Reducer")),
        Op("BATCH_MATMUL", *product, options("BatchMatMul", adjY=True)),
    ]
    codes = np.random.default_rng(0).integers(-128, 128, x.shape)
    result = accaudit.observe(save(build(ops)), npy(codes.astype(np.int8)), backend="builtin")
    sums = [
        codes.reshape(2, 2, 2, 3).sum((0, 2)),
        (codes - 3).sum((1, 2)),
        (codes - 3) @ weights.swapaxes(1, 2),
    ]
    assert [seen.interval for seen in result.layers] == [(s.min(), s.max()) for s in sums]
    assert (result.verdict, result.layers[2].measured.count) == ("clear", 0)


def test_a_run_time_zero_point_is_the_one_that_the_runtime_chooses(save, npy):
    weights, x = np.uint8([[3], [200], [9]]), np.float32([[-1, 0.4, 2]])
    built = model(
        [node("DynamicQuantizeMatMul", "x w s")],
        ("float32", (1, 3)),
        "float32",
        w=weights,
        s=np.float32(1),
    )
    exact = round(run_onnxruntime(built.SerializeToString(), x).item() * 255 / 3)
    assert accaudit.observe(save(built), npy(x)).layers[0].interval == (exact, exact)


def test_a_float_layer_behind_a_relu_is_observed(save, npy):
    built = qdq("Conv", np.int8([[[[5]]]]), (1, 1, 1, 1), np.uint8(9))
    built.graph.node[3].output[0] = "unclamped"
    built.graph.node.insert(4, node("Relu", "unclamped", "o"))
    (seen,) = accaudit.observe(save(built), npy(np.float32([[[-4]]]))).layers
    assert (seen.interval, seen.measured) == ((-20, -20), None)


def test_a_layer_in_doubt_that_cannot_be_observed_leaves_it_incomplete(run, npy):
    def with_softmax(terms):
        first = layer("FULLY_CONNECTED", np.ones((terms, 2)))
        result = Tensor("int8", (1, terms), 1 / 256, -128)
        return build([first, Op("SOFTMAX", first.outputs, [result], options("Softmax", beta=1))])

    for terms, status in ((511, 0), (512, 3)):
        result, out, _ = run("observe", with_softmax(terms), "--inputs", npy(CODES))
        assert (result, "Not observed\n  SOFTMAX" in out) == (status, True)


def test_a_lost_bias_is_not_called_clear(run, npy):
    lost = dense([[0, 0]], bias=[-(2**31)])  # its sum never leaves int32
    status, out, _ = run("observe", lost, "--inputs", npy(CODES))
    assert (status, "Clear on" in out, "is in the file itself" in out) == (3, False, True)


def program_of(source, folder, backend="xnnpack"):
    read = read_model(source)
    return Programs(read, backend, {item.site for item in read.layers()}, folder).of(None)


def kernels(path):
    """Each operator that ONNX Runtime runs, with the types of its constants, but for layout."""
    final = onnx.load(path, load_external_data=False).graph
    types = {tensor.name: tensor.data_type for tensor in final.initializer}
    return Counter(
        (op.domain, op.op_type, *map(types.get, op.input))
        for op in final.node
        if op.op_type != "Transpose"
    )


@pytest.mark.parametrize("style", STYLES)
def test_exposing_tensors_keeps_onnxruntimes_kernels(tmp_path, npy, style):
    path, saved = styled(tmp_path, style), str(tmp_path / "final.onnx")
    onnxruntime_session(path, optimized_model_filepath=saved)
    plain, layers = kernels(saved), list(read_model(path).layers())
    program = program_of(path, tmp_path)
    wanted = {
        value for held in program.layers.values() for value in held.values() if value.producer
    }
    program.part(program.nodes, program.inputs, [*wanted, *program.outputs.values()])(
        [normal(1, 4, 8, 8)]
    )
    (part,) = tmp_path.glob("*/part0.onnx")
    onnxruntime_session(part, optimized_model_filepath=saved)
    assert kernels(saved) == plain
    result = accaudit.observe(path, npy(normal(3, 4, 8, 8)))
    assert (len(result.layers), result.unobserved) == (len(layers), [])
    # Adding the same outputs to the file itself does change them.
    if style == "QDQ":
        naive = onnx.load(path)
        naive.graph.output.extend(
            onnx.ValueInfoProto(name=item.input.value.name) for item in layers
        )
        onnxruntime_session(naive.SerializeToString(), optimized_model_filepath=saved)
        assert kernels(saved) != plain


@pytest.mark.parametrize(("backend", "output"), [("xnnpack", 127), ("builtin", -128)])
def test_exposing_tensors_keeps_litert_kernels(tmp_path, backend, output):
    # The two back ends rescale this layer differently, so its output tells which one ran.
    first, last = (
        layer("FULLY_CONNECTED", np.full((1, 519), 127), multiplier=64),
        layer("FULLY_CONNECTED", [[1]], multiplier=1),
    )
    last.inputs[0], last.outputs[0].scale = first.outputs[0], first.outputs[0].scale
    built, top = build([first, last]), np.full((1, 519), 127, np.int8)
    program = program_of(built, tmp_path, backend)
    (inner,) = program.part(program.nodes[:1], program.inputs, program.nodes[0].outputs)([top])
    assert inner.item() == run_litert(built, top, backend=backend).item() == output


@pytest.mark.parametrize("writer", [np.save, np.savez_compressed])
def test_memory_does_not_grow_with_the_samples(save, tmp_path, writer):
    path, peaks = save(dense(np.ones((8, 20_000)))), []
    for count in (2, 100, 500):  # the first run loads the libraries
        with (tmp_path / "x").open("wb") as file:
            writer(file, np.zeros((count, 20_000), np.float32))
        tracemalloc.start()
        assert accaudit.observe(path, tmp_path / "x").samples == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_progress_and_a_page_on_which_names_stay_text(run, npy, tmp_path, monkeypatch):
    monkeypatch.setattr(cli.output, "PROGRESS_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    err = run("observe", OVERFLOW, "--inputs", npy(CODES), "--html", tmp_path / "page.html")[2]
    assert "Observing" in err and "0/3" in err
    page = Elements((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert '<script>alert("x")</script>' in page.text
    assert ("script" in page.tags, page.links, page.tags.count("rect")) == (False, ["data:,"], 2)


def test_the_page_never_replaces_the_samples(run, npy):
    path = npy(CODES)
    assert run("observe", OVERFLOW, "--inputs", path, "--html", path)[0] == 2
    assert (np.load(path) == CODES).all()


def test_a_model_that_the_runtime_refuses(run, npy):
    status, _, err = run("observe", dense([[1, 1]], multiplier=256), "--inputs", npy(CODES))
    assert (status, "litert xnnpack refuses it" in err) == (2, True)


def test_a_refusal_does_not_name_the_copy_that_the_runtime_was_given(run, npy):
    built = model([node("Relu", "x")], ("float32", (1, 2)), "float32")
    built.opset_import[0].version = 999
    status, _, err = run("observe", built.SerializeToString(), "--inputs", npy(CODES.astype("f4")))
    assert (status, "Opset 999" in err, "tagged" in err) == (2, True, False)


def test_a_kernel_that_aborts_takes_only_its_own_process(run, save, tmp_path):
    sides = [Tensor("int8", (1,), 1.0, name=name) for name in "ab"]
    path = save(build(Op("ADD", sides, [Tensor("int8", (1,), 2.0**-20)], options("Add"))))
    np.savez(tmp_path / "x.npz", a=np.int8([1]), b=np.int8([1]))
    with pytest.raises(accaudit.RuntimeRefusal, match="aborts on it"):
        accaudit.observe(path, tmp_path / "x.npz", backend="builtin")
    assert accaudit.confirm(path).report.verdict == "unsafe"
