"""Products with packed, hybrid or 16-bit operands, and quantization that kernels do not take."""

import numpy as np
import pytest

from accaudit.steps import remedies
from modelkit.judge import is_right, judge
from modelkit.tflite import Op, Tensor, build, dense, layer, options, stored

SIXTEEN = {"input_type": "int16", "zero_point": 0, "bias_type": "int64"}
SHAPES = {"FULLY_CONNECTED": (64,), "CONV_2D": (1, 1, 64), "TRANSPOSE_CONV": (1, 1, 64)}


def packed(bias, weight=7):
    total = bias + 64 * 255 * weight
    details = {"weight_type": "int4", "weight_scale": [1.0] * 16, "multiplier": 100 / total}
    return dense(np.full((16, 64), weight), bias=[bias] * 16, **details), [np.full(64, 127)], 100


@pytest.mark.parametrize("target", ["xnnpack-arm", "xnnpack-arm-dot"])
def test_xnnpack_adds_int4_weights_times_16(audit, target):
    first = 2**27 - 64 * 255 * 7
    factor = judge(audit, target, packed(first - 1), packed(first)).factor
    assert audit(packed(first)[0]).affected == ["xnnpack", "xnnpack-arm", "xnnpack-arm-dot"]
    mended = packed(first // factor, round(7 / factor))
    assert (audit(mended[0]).verdict, is_right(target, *mended)) == ("safe", True)


@pytest.mark.parametrize("target", ["xnnpack", "xnnpack-arm"])
def test_int2_weights_have_all_32_bits(audit, target):
    def with_bias(bias):
        details = {"weight_type": "int2", "weight_scale": [1.0] * 4}
        return dense(np.ones((4, 64)), bias=[bias] * 4, **details), [np.full(64, 127)], 64

    first = 2**31 - 64 * 255
    judge(audit, target, with_bias(first - 1), with_bias(first))


def hybrid(code, weights, **details):
    """Every input is -1, which becomes the lowest code."""
    filters = weights.reshape(len(weights), *SHAPES[code][:-1], -1)
    op = layer(
        code, filters, input_type="float32", bias=[0] * len(weights), bias_type="float32", **details
    )
    return build(op), [np.full(weights.shape[1], -1)], -weights.sum(1), 9


def test_so_it_does_with_a_float_input(audit):
    details = {"weight_type": "int4", "weight_scale": [1.0] * 4}
    cases = (hybrid("FULLY_CONNECTED", np.full((4, k), 7), **details) for k in (75_168, 75_200))
    judge(audit, "xnnpack-arm", *((built, [-x], -y, 1e3) for built, (x,), y, _ in cases))


@pytest.mark.parametrize(
    ("code", "target"), [("FULLY_CONNECTED", "litert-arm"), ("CONV_2D", "xnnpack-arm")]
)
def test_int4_weights_are_unpacked_for_ruy(audit, code, target):
    def scaled(multiplier):
        shape = (4, *SHAPES[code])
        details = {"weight_type": "int4", "input_shape": shape, "multiplier": multiplier}
        return (
            build(layer(code, np.full(shape, 7), bias=[2**30] * 4, **details)),
            [np.ones(shape)],
            127,
        )

    judge(audit, target, scaled(0.49), scaled(0.5))


def with_lowest(weight, rows=3, places=(0,)):
    weights = np.zeros((rows, 64), int)
    weights[1, list(places)] = weight
    return weights


def rnn(weights):
    rows = len(weights)
    inputs = [
        Tensor("float32", (1, 64)),
        stored(weights, "int8", 1.0),
        stored(np.zeros((rows, rows)), "int8", 1.0),
        stored([0] * rows, "float32"),
        Tensor("float32", (1, rows), variable=True),
    ]
    settings = options("RNN", asymmetricQuantizeInputs=True)
    built = build(Op("RNN", inputs, [Tensor("float32", (1, rows))], settings))
    return built, [np.full(64, -1)], -weights.sum(1), 9


@pytest.mark.parametrize(
    ("target", "code"),
    [("litert", "FULLY_CONNECTED"), ("litert", "CONV_2D"), ("litert", "RNN"), ("xnnpack", "RNN")],
)
def test_one_weight_of_minus_128_is_negated_in_8_bits(audit, target, code):
    cases = (rnn(w) if code == "RNN" else hybrid(code, w) for w in map(with_lowest, (-127, -128)))
    finding = judge(audit, target, *cases)
    assert (finding.channels, finding.repair) == ([1], remedies.SymmetricWeights())


@pytest.mark.parametrize(
    ("target", "code", "rows"),
    [
        ("xnnpack", "FULLY_CONNECTED", 3),
        ("litert-arm", "FULLY_CONNECTED", 3),
        ("litert", "CONV_2D", 4),
        ("litert", "TRANSPOSE_CONV", 3),
    ],
)
def test_hybrid_kernels_that_negate_nothing(audit, target, code, rows):
    case = hybrid(code, with_lowest(-128, rows))
    assert (audit(case[0], target).verdict, is_right(target, *case)) == ("safe", True)


@pytest.mark.parametrize("target", ["litert-arm", "litert-arm-dot", "xnnpack-arm"])
def test_hybrid_pairs_on_arm(audit, target):
    weights = (with_lowest(-128, places=places) for places in ((0, 1), (0, 8)))
    cases = (hybrid("FULLY_CONNECTED", w, asymmetricQuantizeInputs=True) for w in weights)
    assert judge(audit, target, *cases).kind == "pair-saturation"


def offset(code, zero_point, scale, types):
    """The same real weights, whatever their zero point."""
    weights, total = np.full((4, *SHAPES[code]), 40 + zero_point), 64 * 40 * 100
    details = {"zero_point": 0, "weight_scale": scale, "multiplier": 100 / total} | types
    op = layer(code, weights, weight_zero_point=zero_point, bias=[0] * 4, **details)
    return build(op), [np.full(64, 100)], 100


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflite-micro"])
@pytest.mark.parametrize("types", [{}, SIXTEEN], ids=["int8", "int16"])
@pytest.mark.parametrize("code", SHAPES)
def test_weight_zero_points(audit, code, types, target):
    finding = judge(audit, target, *(offset(code, zero, [1.0] * 4, types) for zero in (0, 60)))
    assert (finding.kind, finding.repair) == ("unsupported", remedies.ZeroPointOfZero())


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflite-micro"])
def test_a_dense_layer_reads_one_weight_zero_point(audit, target):
    case = offset("FULLY_CONNECTED", 60, 1.0, {})
    assert (audit(case[0], target).verdict, is_right(target, *case)) == ("safe", True)


@pytest.mark.parametrize(
    ("target", "type_"),
    [("litert", "int16"), ("litert", "int8"), ("xnnpack", "int8"), ("tflite-micro", "int8")],
)
def test_batch_matmul_reads_one_weight_scale(audit, target, type_):
    def product(weights, scale):
        inputs = [Tensor(type_, (1, 1, 4), 1.0), stored([[weights] * 4], "int8", scale, axis=2)]
        op = Op("BATCH_MATMUL", inputs, [Tensor(type_, (1, 1, 2), 4.0)], options("BatchMatMul"))
        return build(op), [np.ones(4)], [50, 100]

    finding = judge(audit, target, product([50, 100], 1.0), product([50, 50], [1.0, 2.0]))
    assert finding.repair == remedies.OneWeightScale()


def biased(bias, multiplier, code="FULLY_CONNECTED"):
    op = layer(code, np.zeros((1, *SHAPES[code])), bias=[bias], multiplier=multiplier, **SIXTEEN)
    return build(op), [np.zeros(64)], bias * multiplier


@pytest.mark.parametrize(
    ("target", "code"), [("tflite-micro", "FULLY_CONNECTED"), ("litert", "CONV_2D")]
)
def test_a_multiplier_that_becomes_zero(audit, target, code):
    sound, faulty = (biased(2**45, multiplier, code) for multiplier in (2.0**-32, 2.0**-33))
    factor = judge(audit, target, sound, faulty).factor
    mended = biased(2**45 // factor, 2.0**-33 * factor, code)
    assert (audit(mended[0]).verdict, is_right(target, *mended)) == ("safe", True)


def test_litert_rescales_a_wide_dense_layer_in_double_precision(audit):
    case = biased(2**45, 2.0**-36)
    assert (audit(case[0], "litert").verdict, is_right("litert", *case)) == ("safe", True)


@pytest.mark.parametrize("steps", [-6078, -3])
def test_the_remedy_for_a_clipped_int64_bias(audit, steps):
    repairs = {finding.repair for finding in audit(biased(-(2**63), 4e-24)[0]).findings}
    assert repairs == {remedies.RestoreBias(30)}
    mended = biased(-(2**30), -steps / 2**30)
    assert audit(mended[0]).verdict == "safe"
    assert all(is_right(target, *mended, 0) for target in ("litert", "tflite-micro"))


def lstm(terms, bias=0, weight=127, cell_scale=2.0**-11, hidden_scale=2.0**-15):
    def weights(columns, code):
        return [stored(np.full((1, columns), code), "int8", 2.0**-16) for _ in range(4)]

    biases = [stored([bias], "int64", 2.0**-25) for _ in range(4)]
    states = [Tensor("int16", (1, 1), scale, variable=True) for scale in (hidden_scale, cell_scale)]
    inputs = [Tensor("int16", (1, 1, terms), 2.0**-9), *weights(terms, weight), *weights(1, 0)]
    inputs += [*[None] * 3, *biases, None, None, *states, *[None] * 4]
    output = Tensor("int16", (1, 1, 1), hidden_scale)
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4)
    return build(Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [output], settings))


@pytest.mark.parametrize("terms", [512, 600])
def test_cmsis_starts_an_lstms_first_512_products_from_the_bias(audit, terms):
    room = 2**31 - 1 - 512 * 127 * 32767
    assert audit(lstm(terms, room), "cmsis-nn").verdict == "safe"
    assert audit(lstm(terms, room + 1), "tflite-micro").verdict == "safe"
    (finding,) = audit(lstm(terms, room + 1), "cmsis-nn").findings
    assert (finding.kind, finding.changes_output, len(finding.parts)) == ("intermediate", True, 4)
    mended = lstm(terms, (room + 1) // finding.factor, round(127 / finding.factor))
    assert audit(mended, "cmsis-nn").verdict == "safe"
    assert audit(lstm(terms, weight=-128), "cmsis-nn").verdict == "unsafe"


def test_the_products_and_the_scale_of_an_lstms_cell(audit):
    def saturated(**scales):
        """Every gate is open, so the cell holds 1 and the output is tanh(1)."""
        exact = min(np.tanh(1) / scales.get("hidden_scale", 2.0**-15), 32767)
        return lstm(1, 2**28, **scales), [[0]], exact, 40

    odd = judge(audit, "tflite-micro", saturated(), saturated(cell_scale=1.3 * 2.0**-11))
    assert odd.kind == "unsupported"
    cases = (saturated(hidden_scale=2.0**power) for power in (-29, -31))
    assert judge(audit, "tflite-micro", *cases).parts == ["output"]
