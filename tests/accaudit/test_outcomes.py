"""`observe` carries each target's faults to the model's outputs."""

import json
import os

import numpy as np
import pytest
from onnxruntime.quantization import QuantFormat, QuantType

import accaudit
import accmath as am
from accaudit.evidence.runtimes import run_onnxruntime, this_machine
from accaudit.evidence.runtimes.emulation import ARM_CORES
from accaudit.formats import read_model
from accaudit.formats.onnx.writer import graph, model_of
from modelkit.emulator import machine
from modelkit.micro import run_micro
from modelkit.onnx import model, node
from modelkit.predicted import misses, predicted, returned
from modelkit.quantizer import quantized
from modelkit.random_layers import Draw, random_case
from modelkit.reports import HOSTILE, Elements
from modelkit.tflite import Op, Tensor, build, dense, layer, options, stored

KINDS = ["avx2", *ARM_CORES]
LAYERS = int(os.environ.get("ACCAUDIT_LAYERS", 60))
RANDOM = np.random.default_rng


def residual_onnx(folder, **settings):
    random = RANDOM(0)
    nodes = [
        node("Conv", "x w b", "c", pads=[1, 1, 1, 1]),
        node("Relu", "c", "r"),
        node("Conv", "r v", "d", pads=[1, 1, 1, 1], group=16),
        node("Add", "r d", "a"),
        node("Conv", "a u", "e", strides=[2, 2]),
        node("GlobalAveragePool", "e", "p"),
        node("Flatten", "p", "f"),
        node("Gemm", "f g", transB=1),
    ]
    shapes = {"w": (16, 8, 3, 3), "b": 16, "v": (16, 1, 3, 3), "u": (24, 16, 1, 1), "g": (10, 24)}
    weights = {name: random.uniform(-1, 1, shape).astype("f4") for name, shape in shapes.items()}
    samples = random.random((8, 1, 8, 12, 12), np.float32) ** 0.3
    built = model(nodes, ("float32", (1, 8, 12, 12)), "float32", **weights)
    dynamic = settings.pop("dynamic", False)
    return quantized(folder, built, None if dynamic else samples, **settings).read_bytes(), samples


def residual_tflite(type_="int8"):
    """Its weights and activations are often at their lowest code, where Arm's pairs wrap."""
    draw, lowest = Draw(1), np.iinfo(type_).min

    def tensor(shape, scale, zero=0):
        return Tensor(type_, shape, scale, lowest + zero)

    def weighted(code, source, shape, result, **fields):
        weights, axis = draw.extreme(type_, shape), 3 * (code == "DEPTHWISE_CONV_2D")
        weights[draw.random.random(shape) < 0.5] = lowest + 255
        scales = draw.random.uniform(0.004, 0.008, shape[axis] if type_ == "int8" else 1)
        fields |= {"weight_zero_point": lowest + 128, "bias": draw.sizes(shape[axis], 999)}
        op = layer(code, weights, weight_type=type_, weight_scale=scales, **fields)
        op.inputs[0], op.outputs[0], op.inputs[2].scale = source, result, scales * source.scale
        return op

    x, first = tensor((1, 9, 9, 16), 0.02, 100), tensor((1, 9, 9, 24), 0.11)
    second, both = tensor(first.shape, 0.31, 128), tensor(first.shape, 0.37, 99)
    mean, scores = tensor((1, 24), 0.2, 90), tensor((1, 20), 0.4, 128)
    chances = tensor((1, 20), 1 / 256)
    ops = [
        weighted("CONV_2D", x, (24, 3, 3, 16), first, padding=0, fusedActivationFunction=1),
        weighted("DEPTHWISE_CONV_2D", first, (1, 3, 3, 24), second, padding=0, depthMultiplier=1),
        Op("ADD", [first, second], [both], options("Add")),
        Op("MEAN", [both, stored([1, 2], "int32")], [mean], options("Reducer")),
        weighted("FULLY_CONNECTED", mean, (20, 24), scores),
        Op("SOFTMAX", [scores], [chances], options("Softmax", beta=0.1)),
    ]
    return build(ops), [draw.extreme(type_, x.shape) for _ in range(8)]


def outcome(observation, name):
    (found,) = (item for item in observation.outcomes if item.name == name)
    return found


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation_type": QuantType.QUInt8},
        {"activation_type": QuantType.QUInt8, "quant_format": QuantFormat.QOperator},
    ],
    ids=["QDQ", "QDQ uint8", "QOperator"],
)
def test_an_onnx_network_is_predicted_bit_for_bit(tmp_path, settings, kind):
    built, samples = residual_onnx(tmp_path, **settings)
    assert list(misses(built, list(samples), [machine(kind)]).values()) == [0]
    assert outcome(accaudit.observe(built, samples), "onnxruntime-avx2").changed


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("type_", ["int8", "uint8"])
def test_a_tflite_network_is_predicted_bit_for_bit(type_, kind):
    built, samples = residual_tflite(type_)
    assert list(misses(built, samples, [machine(kind)]).values()) == [0, 0]
    assert outcome(accaudit.observe(built, samples), "litert-arm").changed


def test_tflite_micro_is_predicted_bit_for_bit():
    pytest.importorskip("tflite_micro")
    built, samples = residual_tflite()
    returned = [this_machine().call(run_micro, built, sample) for sample in samples]
    assert np.array_equal(predicted(built, samples, "tflite-micro")[1]["tflite-micro"], returned)


@pytest.mark.parametrize("part", range(4))
def test_random_layers_are_predicted_bit_for_bit(part):
    machines, compared, wrong = list(map(machine, KINDS)), 0, {}
    for seed in range(part * LAYERS // 4, (part + 1) * LAYERS // 4):
        case, draw = random_case(seed), Draw(seed)
        (found,) = read_model(case.computed[1] if case.computed else case.model).layers()
        samples = [pick(found.input.type, case.shape) for pick in (draw.codes, draw.extreme)]
        if found.site.op in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
            samples = list(map(found.input.dequantize, samples))
        if case.computed:
            samples = [(sample, case.computed[0]) for sample in samples]
        counts = misses(case.model, samples, machines)
        compared += len(counts)
        wrong |= {(seed, case.name, *key): count for key, count in counts.items() if count}
    print(f"{compared} predictions compared")
    assert not wrong and compared > LAYERS


@pytest.mark.parametrize("kind", ["avx2", "cortex-a76"])
def test_the_last_codes_of_a_uint8_transposed_convolution_round_in_another_way(kind):
    """Its 27 sums are all ties, 16 of them in a vector."""
    details = {"input_type": "uint8", "zero_point": 9, "weight_type": "uint8", "multiplier": 0.25}
    built = build(layer("TRANSPOSE_CONV", np.full((3, 1, 1, 1), 2), input_shape=(1, 3, 3, 1),
                        output_zero_point=99, **details))  # fmt: skip
    sample = np.full((1, 3, 3, 1), 8, np.uint8)
    assert not any(misses(built, [sample], [machine(kind)]).values())
    assert predicted(built, [sample])[1]["litert"][0].ravel().tolist() == [99] * 16 + [98] * 11


def test_dynamic_quantization_and_sequences_of_differing_lengths(tmp_path):
    random = RANDOM(0)
    nodes = [node("MatMul", "x w", "h"), node("Add", "h b", "a"), node("Relu", "a", "r")]
    weights = {"w": (32, 48), "b": 48, "v": (48, 5)}
    weights = {name: random.uniform(-1, 1, shape).astype("f4") for name, shape in weights.items()}
    source = "float32", (1, "length", 32)
    built = model([*nodes, node("MatMul", "r v")], source, "float32", **weights)
    built = quantized(tmp_path, built, None).read_bytes()
    samples = [random.normal(size=(1, n, 32)).astype("f4") - n % 3 for n in (3, 11, 1, 11, 7)]
    seen, outputs = predicted(built, samples)
    exact = {"config": {"session.x64quantprecision": "1"}}
    for name, there, how in (("onnxruntime-avx2", "avx2", {}), ("exact", "avx2", exact)):
        for sample, ours in zip(samples, outputs[name], strict=True):
            assert np.array_equal(ours, machine(there).call(run_onnxruntime, built, sample, **how))
    assert outcome(seen, "onnxruntime-avx2").changed and seen.layers[0].sums == 33 * 48


def test_a_product_of_open_length_is_observed_at_its_real_lengths():
    given = {"a": ("uint8", (1, 2, "n")), "b": ("int8", (1, "n", 3))}
    built = model_of(graph([node("MatMulInteger", "a b")], given, {"y": ("int32", None)}))
    samples = [(np.full((1, 2, n), 255, "u1"), np.full((1, n, 3), 127, "i1")) for n in (1, 4, 9)]
    seen, outputs = predicted(built, samples)
    assert [y.max() for y in outputs["exact"]] == [32_385, 4 * 32_385, 9 * 32_385]
    assert [y.max() for y in outputs["onnxruntime-avx2"]] == [32_385, 65_534, 131_068 + 32_385]
    assert (seen.layers[0].bits_used, seen.layers[0].bits_proved, seen.unobserved) == (20, 20, [])
    narrow = outcome(
        accaudit.observe(built, dict(zip("ab", samples[2], strict=True)), bits=19), "19-bit"
    )
    assert narrow.changed == 1


def hybrid(code, shape, source, **fields):
    weights = Draw(0).extreme("int8", shape)
    scale = fields.pop("weight_scale", 0.01)
    op = layer(
        code, weights, input_shape=source, input_type="float32", weight_scale=scale, **fields
    )
    channels = op.outputs[0].shape[-1]
    op.inputs[2] = stored(np.linspace(-1, 1, channels), "float32")
    op.outputs[0].shape = (*source[:-1], channels)
    return build(op), floats(source)


def floats(shape):
    """Many are at their least, and so take the lowest code."""
    return [RANDOM(n).normal(n, 2, shape).clip(-1).astype("f4") for n in range(3)]


@pytest.mark.parametrize("kind", ["avx2", "cortex-a72"])
@pytest.mark.parametrize(
    ("code", "shape", "source", "fields"),
    [
        ("FULLY_CONNECTED", (6, 32), (3, 32), {}),
        ("FULLY_CONNECTED", (6, 32), (3, 32), {"asymmetricQuantizeInputs": True}),
        ("FULLY_CONNECTED", (6, 32), (1, 32), {"fusedActivationFunction": 1}),
        ("CONV_2D", (6, 3, 3, 16), (2, 4, 4, 16), {"padding": 0}),
        (
            "CONV_2D",
            (6, 3, 3, 16),
            (2, 4, 4, 16),
            {"padding": 0, "weight_scale": np.arange(1, 7) / 99},
        ),
    ],
)
def test_dynamic_range_tflite_layers_are_observed_and_carried(code, shape, source, fields, kind):
    assert_carried(*hybrid(code, shape, source, **fields), kind)


@pytest.mark.parametrize("kind", ["avx2", "cortex-a72"])
@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize(
    ("source", "shape"),
    [
        ((2, 3, 32), (2, 32, 6)),
        ((2, 3, 32), (32, 6)),
        ((2, 1, 32), (32, 6)),
        ((1, 4, 32), (2, 32, 8)),
        ((2, 1, 3, 32), (3, 32, 8)),
    ],
)
def test_each_row_of_a_dynamic_range_stack_has_its_own_zero_point(source, shape, asymmetric, kind):
    """The A72's pairs wrap on the codes as they are, before that zero point is taken off."""
    sides = [Tensor("float32", source), stored(Draw(0).extreme("int8", shape), "int8", 0.01)]
    result = Tensor("float32", (np.zeros(source) @ np.zeros(shape)).shape)
    settings = options("BatchMatMul", asymmetricQuantizeInputs=asymmetric)
    assert_carried(build(Op("BATCH_MATMUL", sides, [result], settings)), floats(source), kind)


@pytest.mark.parametrize("taps", [1, 2])
def test_xnnpack_leaves_out_a_dynamic_range_filter_that_is_shorter_than_its_stride(taps):
    x, shape = Tensor("float32", (1, 3, 3, 16)), (1, 6, 6, 4)
    inputs = [stored(shape, "int32"), stored(np.full((4, taps, taps, 16), -128), "int8", 0.01), x]
    settings = options("TransposeConv", padding=0, strideW=2, strideH=2)
    built = build(Op("TRANSPOSE_CONV", inputs, [Tensor("float32", shape)], settings))
    assert not far_from_the_runtime(built, floats(x.shape), "cortex-a72")


def random_dynamic_range_layer(draw):
    """Its shape decides which of LiteRT's several kernels it takes."""
    channels, batch = draw.pick(3, 4, 6, 8, 12, 130), draw.pick(1, 2, 4, 8, 16, 20)
    fields = {"weight_scale": draw.pick(0.01, np.arange(1, channels + 1) / 999)}
    if draw.pick(True, False):
        terms = draw.pick(3, 7, 16, 27, 32, 45, 128)
        fields["asymmetricQuantizeInputs"] = draw.pick(True, True, False)
        return hybrid("FULLY_CONNECTED", (channels, terms), (batch, terms), **fields)
    taps, depth, stride = draw.pick(1, 3), draw.pick(3, 5, 16, 27), draw.pick(1, 1, 2)
    groups = draw.pick(1, 1, 1, 2 - channels % 2)
    if groups > 1:
        fields["weight_scale"] = np.resize(fields["weight_scale"], channels)
    source = (draw.pick(1, 2), *draw.sizes(2, 4), depth * groups)
    fields |= {"padding": 0, "strideW": stride, "strideH": stride}
    return hybrid("CONV_2D", (channels, taps, taps, depth), source, **fields)


@pytest.mark.parametrize("kind", KINDS)
def test_random_dynamic_range_layers(kind):
    for seed in range(LAYERS):
        assert not far_from_the_runtime(*random_dynamic_range_layer(Draw(seed)), kind), seed


def far_from_the_runtime(built, samples, kind):
    """The outcomes whose outputs differ from the runtime's by more than float32 explains."""
    (seen, outputs), far = predicted(built, samples), []
    assert (seen.layers[0].sums, seen.unobserved) == (3 * outputs["exact"][0].size, [])
    for target, run in returned(built, samples, machine(kind)).items():
        ours = outputs.get(f"{target}-{kind}", outputs[target])
        if np.abs(np.subtract(ours, run())).max() > 1e-6 * np.abs(ours).max() + 1e-5:
            far.append(target)
    return far


def assert_carried(built, samples, kind):
    assert not far_from_the_runtime(built, samples, kind)
    assert any(item.changed for item in predicted(built, samples)[0].outcomes)


@pytest.mark.parametrize("bits", [9, 14, 17])
def test_a_register_wraps_or_saturates_after_each_addition(bits):
    random = RANDOM(bits)
    weights, samples = (
        random.integers(-127, 128, (70, 4), "i1"),
        random.integers(0, 99, (5, 70), "u1"),
    )
    nodes = [node("MatMulInteger", "x w z", "s"), node("Add", "s b")]
    bias = np.int32([0, 300, -40_000, 7])
    built = model(nodes, ("uint8", (1, 70)), "int32", w=weights, z=np.uint8(40), b=bias)
    outputs = predicted(built, list(samples), bits=bits)[1]
    for name, rule in ((f"{bits}-bit", am.wrap), (f"{bits}-bit-saturating", am.saturate)):
        for sample, given in zip(samples, outputs[name], strict=True):
            terms = np.c_[bias, weights.T.astype(int) * (sample.astype(int) - 40)].tolist()
            assert given[0].tolist() == [am.total(row, rule, bits) for row in terms]
    assert not np.array_equal(outputs[f"{bits}-bit"], outputs[f"{bits}-bit-saturating"])


def test_a_pool_in_a_narrow_register():
    x, y = (Tensor("int8", shape, 1.0, 0) for shape in ((1, 2, 4, 2), (1, 1, 2, 2)))
    window = options("Pool2D", padding=1, strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    sample = np.broadcast_to(np.int8([[100, 1], [100, 1], [2, -90], [2, -90]]), x.shape)
    outputs = predicted(build(Op("AVERAGE_POOL_2D", [x], [y], window)), [sample], bits=9)[1]
    assert outputs["exact"][0].ravel().tolist() == [100, 1, 2, -90]
    assert outputs["9-bit"][0].ravel().tolist() == [-28, 1, 2, 38]
    assert outputs["9-bit-saturating"][0].ravel().tolist() == [64, 1, 2, -64]


def two_faults():
    """Both layers saturate on AVX2, and a clamp hides the first. Class 0 loses to class 1."""
    nodes = [
        node("MatMulInteger", "x w", "hidden", name="masked"),
        node("Min", "hidden top", "low"),
        node("MatMulInteger", "x v", "scores", name=HOSTILE),
        node("Add", "low scores"),
    ]
    weights = {"w": np.int8([[127] * 2] * 2), "v": np.int8([[127, 127], [127, 0]])}
    weights["v"] = np.r_[weights["v"], np.int8([[0, 60]])]
    weights["w"] = np.r_[weights["w"], np.int8([[0, 0]])]
    built = model(nodes, ("uint8", ("batch", 3)), "int32", top=np.int32(5), **weights)
    return built, np.uint8([[255, 255, 255], [9, 9, 0], [0, 0, 9]]), [0, 0, 1]


def test_moves_classes_accuracy_and_the_layer_that_does_the_damage():
    built, samples, labels = two_faults()
    seen = accaudit.observe(built, samples, labels=labels)
    harmed = outcome(seen, "onnxruntime-avx2")
    assert [bool(item.saturated) for item in seen.layers] == [True, True]
    assert (harmed.changed, harmed.classes, harmed.classes_changed, harmed.correct) == (1, 3, 1, 2)
    assert harmed.distances["y"].largest == 64_770 - 32_767
    assert [site.name for site in harmed.damage] == [HOSTILE]
    assert {(o.changed, o.correct) for o in seen.outcomes if o is not harmed} == {(0, 3)}


def test_the_command_prints_and_writes_them(run, tmp_path):
    built, samples, labels = two_faults()
    np.savez(data := tmp_path / "digits.npz", images=samples, labels=labels)
    given = "--inputs", data, "--labels", data, "--outputs", tmp_path / "out"
    status, out, _ = run(
        "observe", built.SerializeToString(), *given, "--html", tmp_path / "page.html"
    )
    assert status == 1 and "leaves 2 right, against 3 without faults" in " ".join(out.split())
    page = Elements((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "Damage on onnxruntime-avx2" in page.text and "script" not in page.tags
    written = {path.parent.name: np.load(path)["y"] for path in tmp_path.glob("out/*/digits.npz")}
    assert written.keys() == {"exact", *accaudit.check(built).targets}
    assert written["exact"].tolist() == [[64_775, 47_690], [2_291, 1_148], [0, 540]]
    assert (written["onnxruntime-avx2"] != written["exact"]).sum() == 1
    outcomes = json.loads(run("observe", built.SerializeToString(), *given, "--json")[1])[
        "outcomes"
    ]
    assert [(item["name"], item["correct"]) for item in outcomes[:2]] == [
        ("exact", 3),
        ("onnxruntime-avx2", 2),
    ]


def test_outputs_are_batched_as_the_inputs_were(tmp_path):
    built, x = dense([[1, 2]] * 3, multiplier=0.25), np.int8([[-128, -120], [-100, -128]])
    np.save(tmp_path / "batch.npy", x)
    np.save(tmp_path / "stack.npy", x[:, None])
    np.savez(tmp_path / "two.npz", a=x, b=x[:1])
    accaudit.observe(built, sorted(tmp_path.iterdir()), "litert", outputs=tmp_path / "out")
    files = {path.stem: dict(np.load(path)) for path in (tmp_path / "out/litert").iterdir()}
    shapes = {stem: {k: v.shape for k, v in arrays.items()} for stem, arrays in files.items()}
    two = {"a/out": (2, 3), "b/out": (1, 3)}
    assert shapes == {"batch": {"out": (2, 3)}, "stack": {"out": (2, 1, 3)}, "two": two}
    assert files["batch"]["out"][:, 0].tolist() == [4, 7]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["exact", "litert"]


def test_outputs_replace_no_input_and_a_failed_run_changes_none(tmp_path):
    built, x = dense([[1, 2]]), np.float32([[1, 2]])
    for folder in ("exact", "other"):
        (tmp_path / folder).mkdir()
        np.savez(tmp_path / folder / "x.npz", x=x)
    before = (tmp_path / "exact/x.npz").read_bytes()
    np.savez(tmp_path / "x.npz", x=np.r_[x, x * np.nan])
    for inputs, cause in (
        (["exact/x.npz"], "would overwrite"),
        (["other/x.npz", "x.npz"], "two input files are named 'x'"),
        (["x.npz"], "NaN"),
    ):
        with pytest.raises(accaudit.InputError, match=cause):
            accaudit.observe(built, [tmp_path / name for name in inputs], outputs=tmp_path)
    assert (tmp_path / "exact/x.npz").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["exact", "other", "x.npz"]


@pytest.mark.parametrize("labels", [[[0], [0], [1]], [0.0, 0.0, 1.0], [[1, 0], [1, 0], [0, 1]]])
def test_labels_as_a_column_as_floats_or_one_hot(labels):
    assert accaudit.observe(*two_faults()[:2], labels=labels).outcomes[0].correct == 3


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "2 labels for 3 samples"),
        ([1, 1, 2], "classes 0 to 1"),
        (["a", "b", "c"], "the number of a class"),
        ([0.5, 0, 0], "the number of a class"),
        ([[0, 0, 0]] * 3, "each sample has 3 labels"),
    ],
)
def test_bad_labels(labels, cause):
    with pytest.raises(accaudit.InputError, match=cause):
        accaudit.observe(*two_faults()[:2], labels=labels)


def test_a_fault_that_is_not_simulated_gives_no_outputs_for_its_targets():
    first = layer("FULLY_CONNECTED", np.ones((512, 2)))
    result = Tensor("int8", (1, 512), 1 / 256, -128)
    built = build([first, Op("SOFTMAX", first.outputs, [result], options("Softmax", beta=1))])
    seen, outputs = predicted(built, [np.int8([1, 2])])
    assert "operator 1 (SOFTMAX)" in outcome(seen, "tflite-micro").obstacle
    assert "tflite-micro" not in outputs and "litert" in outputs


@pytest.mark.parametrize("late", [False, True])
def test_a_sum_that_the_files_own_type_cannot_hold_is_in_every_outcome(run, tmp_path, late):
    nodes = [node("MatMulInteger", "x w", "s"), node("Neg" if late else "Identity", "s", "t")]
    nodes = [*nodes, node("Sub", "b t")] if late else [nodes[0], node("Add", "s b")]
    built = model(nodes, ("uint8", (1, 1)), "int32", w=np.uint8([[2]]), b=np.int32([2**31 - 9]))
    seen, outputs = predicted(built, [np.uint8([[5]])])
    assert outputs["onnxruntime"][0].item() == outputs["exact"][0].item() == -(2**31) + 1
    assert [site.index for site in seen.in_every_outcome] == [2 * late]
    np.save(tmp_path / "x.npy", np.uint8([[5]]))
    out = " ".join(
        run("observe", built.SerializeToString(), "--inputs", tmp_path / "x.npy")[1].split()
    )
    assert "its harm is not measured" in out and "change no output" not in out


def test_weights_that_the_runtime_quantizes_as_it_loads():
    nodes = [node("DequantizeLinear", "x one z", "d"), node("Gemm", "d w", "g", transB=1)]
    stored = {"one": np.float32(1), "z": np.uint8(0), "big": np.float32(512)}
    nodes.append(node("QuantizeLinear", "g big z"))
    built = model(nodes, ("uint8", (1, 2)), "uint8", w=np.float32([[127, 127]]), **stored)
    assert list(
        misses(built.SerializeToString(), [np.uint8([[255, 255]])], [machine("avx2")]).values()
    ) == [0]


@pytest.mark.parametrize("type_", ["int8", "uint8"])
def test_operators_that_round_otherwise_on_arm(type_):
    draw, lowest = Draw(0), np.iinfo(type_).min
    x, ends = (
        Tensor(type_, (999, 21), 0.037, lowest + 77),
        Tensor(type_, (999, 21), 1 / 256, lowest),
    )
    every = np.indices((256, 256)) + lowest
    scales = {"s": np.float32(0.0371), "t": np.float32(0.0519), "u": np.float32(0.0742)}
    add = [node("QLinearAdd", "x s z c t z u z", domain="com.microsoft")]
    zero = np.dtype(type_).type(lowest + 99)
    cases = [
        (build(Op("SOFTMAX", [x], [ends], options("Softmax", beta=1))), draw.codes(type_, x.shape)),
        (build(Op("DEQUANTIZE", [x], [Tensor("float32", x.shape)])), draw.codes(type_, x.shape)),
        (
            model(
                add, (type_, (256, 256)), type_, c=every[1].astype(type_), z=zero, **scales
            ).SerializeToString(),
            every[0].astype(type_),
        ),
    ]
    for built, sample in cases:
        assert set(misses(built, [sample], [machine("cortex-a72")]).values()) == {0}
        outputs = predicted(
            built, [sample], "litert", "litert-arm", "onnxruntime", "onnxruntime-arm"
        )[1]
        x86, arm = (outputs[name] for name in sorted(outputs) if name != "exact")
        assert not np.array_equal(x86, arm)
