"""Each repair of a TFLite file, judged by the kernels that run its result."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import accaudit
from accaudit.evidence.runtimes import run_litert
from accaudit.formats import read_model
from accaudit.formats.tflite.writer import buffer, pack
from modelkit.judge import is_right
from modelkit.micro import run_micro
from modelkit.repairs import repaired
from modelkit.tflite import Op, Tensor, build, dense, layer, options

HERE = ("litert", "xnnpack", "tflite-micro")
SIXTEEN = {"input_type": "int16", "zero_point": 0}
FULL = 2**31 - 9


def holds(faulty, action, inputs, right, broken, sound=HERE, **settings):
    """The target ``broken`` is wrong before the repair, and all are within its bound after it."""
    repair = repaired(faulty, action, **settings)
    assert not is_right(broken, faulty, inputs, right)
    slack = 1 + sum(change.bound for change in repair.changes)
    assert slack < 10
    for target in {broken, *sound}:
        assert is_right(target, repair.data, inputs, right, slack), target
    return repair


def unpacked(data):
    return schema.ModelT.InitFromPackedBuf(data)


def layers(data):
    return list(read_model(data).layers())


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("scale", [1.0, [1.0, 1.0]])
def test_a_coarser_scale_for_one_channel_with_its_bias(scale, after):
    op = layer("FULLY_CONNECTED", np.full((2, 8000), 100), bias=[FULL, 5], weight_scale=scale)
    faulty, right = build(op, buffers_after=after), np.array([FULL, 5]) / 2**25 + 6.08
    sound = HERE[: 2 if after else 3]  # TFLite Micro reads no buffer after the FlatBuffer
    repair = holds(faulty, "coarser-weights", [np.full(8000, 127)], right, "litert", sound)
    (change,), (new,) = repair.changes, layers(repair.data)
    assert change.channels == [0] and not change.exact
    assert (new.weights[1] == 100).all() and (new.bias[1], new.weight.scale[1]) == (5, 1)
    assert new.weight.scale[0] == pytest.approx((FULL + 8000 * 25_500) / 2**31, rel=0.003)
    assert len(repair.data) < len(faulty) + 1000  # the old weights are overwritten


def test_unsigned_weights_take_one_scale_for_all_channels():
    types = {"input_type": "uint8", "weight_type": "uint8", "zero_point": 0, "weight_zero_point": 9}
    faulty = dense([[109] * 900] * 2, bias=[FULL, 5], **types)
    repair = holds(faulty, "coarser-weights", [[255] * 900], [65, 1], "litert", HERE[:2])
    assert repair.changes[0].channels == [0, 1]


@pytest.mark.parametrize("bits", [16, 19])
@pytest.mark.parametrize("type_", ["int8", "int4"])
def test_room_in_a_register_is_no_more_than_it_needs(bits, type_):
    top, random = {"int8": 127, "int4": 7}[type_], np.random.default_rng(0)
    weights = np.clip(random.normal(0, top / 3, (1, 1, 1, 30_000 // top)), -top, top).round()
    faulty = build(layer("CONV_2D", weights, weight_type=type_, bias=[7], multiplier=2.0**-14))
    (row,) = repaired(faulty, "coarser-weights", bits=bits).report.layers
    assert row.reachable_bits == bits or type_ == "int4"
    assert row.interval.magnitude > 0.9 * 2 ** (bits - 1) or type_ == "int4"
    repair, (old,) = accaudit.fix(faulty, bits=bits), layers(faulty)
    (new,), (change,) = layers(repair.data), repair.changes
    moved = new.weights * new.weight.scale.astype(float) - old.weights
    assert new.weight.type == type_ and np.abs(moved).max() == pytest.approx(change.weight_bound)
    # The bound is attained, by the input that meets every error on one side.
    outputs = [
        [run_litert(data, np.where(side * moved > 0, 127, -128)).item() for side in (1, -1)]
        for data in (faulty, repair.data)
    ]
    assert np.abs(np.subtract(*outputs)).max() == pytest.approx(change.bound, abs=1)


def test_a_register_too_narrow_for_any_weight_is_named():
    faulty = dense(np.full((1, 100), 90), multiplier=2.0**-14)
    repair = accaudit.fix(faulty, bits=12)
    assert (repair.verdict, repair.changes, repair.data) == ("unsafe", [], faulty)
    assert "would round to zero" in repair.left[0].reason
    mixed = dense([[90] * 100, [1] + [0] * 99], multiplier=2.0**-14)
    (change,) = repaired(mixed, "coarser-weights", bits=12).changes
    assert "in 1 of its channels every weight rounds to zero" in change.detail


def test_a_bias_that_only_holds_the_output_at_its_limit():
    faulty = dense([[100], [100]], bias=[FULL, -(2**30)], multiplier=4)
    repair = holds(faulty, "trimmed-bias", [[127]], [127, -128], "litert")
    assert repair.exact and (layers(repair.data)[0].weights == 100).all()
    assert run_litert(repair.data, [-128]).tolist() == [[127, -128]]


def test_a_lost_bias_is_left_and_the_next_channel_repaired():
    faulty = dense([[100]] * 3, bias=[2**31 - 1, FULL, 0], weight_scale=[1.0] * 3)
    repair = accaudit.fix(faulty)
    assert [change.channels for change in repair.changes] == [[1]]
    left = {(f.kind, *f.channels, reason) for f, reason in repair.left}
    lost = "the true bias is not in the file"
    assert left == {("accumulator", 0, lost), ("bias-clipped", 0, lost)}
    assert accaudit.fix(repair.data).data == repair.data


@pytest.mark.parametrize("given", [{"bias": [0]}, {}, {"bias": [0], "quantizedBiasType": 2}])
def test_an_int64_bias(given):
    faulty = dense(np.full((1, 517), 127), **SIXTEEN, **given)
    holds(faulty, "wider-bias", [[32767] * 517], 64, "litert")


def test_keep_speed_keeps_the_32_bit_kernel():
    faulty = dense(np.full((1, 517), 127), bias=[0], **SIXTEEN)
    repair = holds(faulty, "coarser-weights", [[32767] * 517], 64, "litert", keep_speed=True)
    assert layers(repair.data)[0].bias.dtype == np.int32


def test_a_channel_scale_with_sixteen_bit_inputs_on_every_kernel():
    faulty = dense(np.full((2, 9), [[127], [1]]), bias=[5, 5], bias_type="int64", **SIXTEEN,
                   multiplier=2.0**-14)  # fmt: skip
    repair = repaired(faulty, "coarser-weights", bits=26, targets=HERE)
    for target in HERE:
        assert is_right(target, repair.data, [[32767] * 9], [2286, 18], 1 + repair.changes[0].bound)


def test_minus_128_in_a_hybrid_layer():
    faulty = dense([[-128] + [0] * 15, [5] + [0] * 15], input_type="float32")
    repair = repaired(faulty, "lowest-code")
    assert (repair.changes[0].channels, repair.changes[0].weight_bound) == ([0], 1)
    outputs = [run_litert(data, [-1] + [0] * 15)[0] for data in (faulty, repair.data)]
    assert np.round(outputs).tolist() == [[-128, -5], [127, -5]]


def test_minus_128_on_arm():
    weights = np.zeros((8, 3, 1, 8))
    weights[:, :2, 0, 0] = -128
    faulty = build(layer("CONV_2D", weights, input_shape=(2, 3, 1, 8), bias=[0] * 8, zero_point=0,
                         multiplier=2.0**-9))  # fmt: skip
    holds(faulty, "lowest-code", [[-128] * 48], 64, "litert-arm")


def test_unsigned_weights_move_off_their_lowest_code_exactly():
    types = {"input_type": "uint8", "weight_type": "uint8", "weight_zero_point": 100}
    faulty = dense(np.zeros((2, 16)), zero_point=100, bias=[0, 0], multiplier=2.0**-10, **types)
    assert holds(faulty, "lowest-code", [[0] * 16], 156, "litert-arm", HERE[:2]).exact


def test_the_lowest_code_of_a_second_activation():
    sides = [Tensor("int8", (1, 4, 16), 1.0), Tensor("int8", (1, 16, 8), 1.0)]
    op = Op("BATCH_MATMUL", sides, [Tensor("int8", (1, 4, 8), 2.0**12)], options("BatchMatMul"))
    holds(build(op), "lowest-code", [[-128] * 64, [-128] * 128], 64, "xnnpack-arm")


def test_four_bit_weights_as_bytes():
    faulty = dense([[1] * 64] * 2, weight_type="int4", weight_scale=[1.0, 1.0], bias=[2**27] * 2,
                   multiplier=100 / 2**27)  # fmt: skip
    assert holds(faulty, "wider-weights", [[-128] * 64], 100, "xnnpack-arm-dot").exact


@pytest.mark.parametrize(("low", "exact"), [(10, True), (-120, False)])
def test_a_weight_zero_point(low, exact):
    faulty = dense([[70], [low]], weight_scale=[1.0, 1.0], weight_zero_point=60, multiplier=0.01)
    assert holds(faulty, "conform", [[-78]], [5, (low - 60) / 2], "litert").exact == exact


def test_one_weight_scale():
    types = {"input_type": "uint8", "weight_type": "uint8", "zero_point": 1, "multiplier": 0.02}
    faulty = dense([[50], [50]], weight_scale=[1.0, 2.0], **types)
    holds(faulty, "conform", [[101]], [100, 200], "litert", HERE[:2])


def test_a_bias_in_a_unit_of_its_own():
    op = layer("CONV_2D", np.zeros((1, 1, 1, 1)), bias=[5000], multiplier=0.01)
    op.inputs[2].scale = 2.0
    assert holds(build(op), "conform", [[0]], 100, "litert").exact


def test_a_hybrid_depthwise_filter_with_one_scale():
    faulty = build(layer("DEPTHWISE_CONV_2D", [[[[3, 5]]]], input_type="float32", bias=[0, 0],
                         bias_type="float32", depthMultiplier=1))  # fmt: skip
    assert not holds(faulty, "conform", [[2, 2]], [6, 10], "litert", HERE[:2]).changes[0].bound


def test_a_hybrid_convolution_in_groups_with_one_scale():
    faulty = build(layer("CONV_2D", [[[[3, 1]]], [[[5, 2]]]], input_type="float32", bias=[0, 0],
                         bias_type="float32", input_shape=(1, 1, 1, 4)))  # fmt: skip
    assert accaudit.check(faulty, "xnnpack").verdict == "safe"
    holds(faulty, "conform", [[2, 2, 2, 2]], [8, 14], "litert", HERE[:2])


def test_copies_that_need_a_rescale():
    first, second, output = (Tensor("int8", (1,), scale) for scale in (1.0, 4.0, 2.0))
    flat = build(Op("RESHAPE", [first], [output], options("Reshape", newShape=[1])))
    holds(flat, "rescale", [[100]], 50, "litert")
    both = Op(
        "CONCATENATION", [first, second], [Tensor("int8", (2,), 2.0)], options("Concatenation")
    )
    holds(build(both), "rescale", [[100], [10]], [50, 20], "litert")


def test_the_output_scale_that_a_kernel_fixes():
    op = Op("TANH", [Tensor("int8", (1,), 0.01)], [Tensor("int8", (1,), 1 / 64, 9)])
    holds(build(op), "rescale", [[100]], np.tanh(1) * 64 + 9, "tflite-micro")


def softmax(classes):
    ends = Tensor("int8", (1, classes), 0.1), Tensor("int8", (1, classes), 1 / 256, -128)
    return Op("SOFTMAX", [ends[0]], [ends[1]], options("Softmax", beta=1.0))


def test_a_softmax_stays_in_integers_while_it_can():
    repair = holds(build(softmax(512)), "rescale", [[0] * 512], -128, "tflite-micro")
    peaked = [[127] + [-128] * 511], [127] + [-128] * 511
    assert all(is_right(target, repair.data, *peaked, 1) for target in (*HERE, "litert-arm"))
    first = layer("FULLY_CONNECTED", np.ones((5000, 1)))
    (last := softmax(5000)).inputs = first.outputs
    repair = accaudit.fix(build([first, last]))
    assert (repair.verdict, repair.changes[-1].action) == ("safe", "float")
    assert all(is_right(target, repair.data, [[0]], -128, 0) for target in HERE)


def test_a_coarser_output_that_is_converted_back():
    sides = [Tensor("int16", (2,), 1.0) for _ in range(2)]
    op = Op("MUL", sides, [Tensor("int16", (2,), 1 / 3)], options("Mul"))
    holds(build(op), "coarser-output", [[30_000, 50]] * 2, [32767, 7500], "litert")


def test_a_comparison_in_floating_point():
    first, sides = layer("FULLY_CONNECTED", [[1]], multiplier=0.5), [Tensor("int8", (1, 1), 3.0)]
    built = build([first, Op("LESS", [*first.outputs, *sides], [Tensor("bool", (1, 1))])])
    repair = repaired(built, "float")
    for other in (16, 17):  # 48 and 51, beside 50
        assert is_right("litert", repair.data, [[-78], [other]], other == 17)


def shared(same_tensor):
    """Two layers with the same weights, of which only the first has a large bias."""
    ops = [layer("FULLY_CONNECTED", [[100] * 900], bias=[bias]) for bias in (FULL, 0)]
    ops[1].inputs[: 1 + same_tensor] = ops[0].inputs[: 1 + same_tensor]
    model = unpacked(build(ops))
    graph = model.subgraphs[0]
    first, second = (graph.tensors[op.inputs[1]] for op in graph.operators)
    second.buffer = first.buffer
    return model


@pytest.mark.parametrize("same_tensor", [False, True])
def test_shared_weights_change_for_one_reader(same_tensor):
    repair = repaired(pack(shared(same_tensor)), "coarser-weights")
    first, second = layers(repair.data)
    assert (first.weights == 99).all() and (second.weights == 100).all()
    assert (first.weight.scale > 1, second.weight.scale) == (True, 1)


def test_another_subgraph():
    sound, faulty = (layer("FULLY_CONNECTED", [[100] * 900], bias=[bias]) for bias in (0, FULL))
    repair = repaired(build(sound, faulty), "coarser-weights")
    assert repair.changes[0].site[:2] == (1, 0)


def described(metadata):
    model = unpacked(build(softmax(512)))
    model.description, model.metadata = b"a classifier", []
    for name, contents in metadata.items():
        model.metadata.append(schema.MetadataT(name, len(model.buffers)))
        model.buffers.append(buffer(contents))
    ends = [[schema.TensorMapT(name, number)] for number, name in enumerate([b"in", b"out"])]
    model.signatureDefs = [schema.SignatureDefT(*ends, b"serve", 0)]
    return pack(model)


def test_metadata_signatures_and_packed_files_stay():
    with zipfile.ZipFile(file := io.BytesIO(described({b"note": b"mine"})), "a") as archive:
        archive.writestr("labels.txt", "cat")
    data = repaired(file.getvalue(), "rescale").data
    model, entry = unpacked(data), unpacked(data).metadata[0]
    assert (entry.name, model.buffers[entry.buffer].data.tobytes()) == (b"note", b"mine")
    assert model.description == b"a classifier"
    assert model.signatureDefs[0].outputs[0].tensorIndex == model.subgraphs[0].outputs[0]
    assert zipfile.ZipFile(io.BytesIO(data)).read("labels.txt") == b"cat"


def test_a_memory_plan_covers_the_new_tensors():
    plan = np.int32([1, 0, 2, 0, 512]).tobytes()
    data = repaired(described({b"OfflineMemoryAllocation": plan}), "rescale").data
    assert (run_micro(data, [0] * 512) <= -127).all()


def test_metadata_that_numbers_the_operators_keeps_new_ones_out():
    repair = accaudit.fix(described({b"model_control_dependencies": b"\1"}))
    assert not repair.changes and "refers to operators" in repair.left[0].reason


@pytest.mark.parametrize("name", ["mlperf_kws_ref_model", "tflm_keyword_scrambled"])
def test_public_models_in_a_narrower_register(public, name):
    path, bits = public / f"{name}.tflite", 19 if "kws" in name else None
    repair = repaired(path.read_bytes(), "coarser-weights", bits=bits)
    (source,) = read_model(path).graph.inputs
    codes = np.random.default_rng(0).integers(60, 100, [size or 1 for size in source.shape])
    before, after = (run_micro(data, codes) for data in (path.read_bytes(), repair.data))
    assert before.argmax() == after.argmax()
