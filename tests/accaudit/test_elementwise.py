"""Both sides of each limit outside the products, with the real kernel as the judge."""

import numpy as np
import pytest

from accaudit.formats.tflite import arithmetic, elementwise, operators, schema
from accaudit.formats.tflite.layers import READERS, RECURRENT
from accaudit.steps import remedies
from modelkit.judge import is_right, judge
from modelkit.onnx import model, node
from modelkit.tflite import Op, Tensor, build, layer, options, stored

ON_X86 = ["litert", "xnnpack", "tflite-micro"]
BUILTIN = ["litert", "litert-arm", "litert-arm-dot"]
EXACT = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "PRELU": lambda a, b: np.where(a < 0, a * b, a),
    "LESS": np.less,
    "QUANTIZE": lambda a: a,
    "RELU": lambda a: a.clip(0),
    "RELU6": lambda a: a.clip(0, 6),
    "LEAKY_RELU": lambda a: np.where(a < 0, 4 * a, a),
    "ELU": lambda a: a,  # of inputs that are not negative, as are those of the roots
    "SQRT": np.sqrt,
    "RSQRT": lambda a: a.clip(1e-30) ** -0.5,
    "ABS": np.abs,
    "HARD_SWISH": lambda a: a * (a + 3).clip(0, 6) / 6,
    "TANH": np.tanh,
    "LOGISTIC": lambda a: (1 + np.tanh(a / 2)) / 2,
    "EXP": np.exp,
    "RESHAPE": lambda a: a,
    "CONCATENATION": lambda a, b: np.concatenate([a, b]),
}
BINARY = ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU", "LESS", "CONCATENATION")


def codes_for(values, type_, scale, zero):
    return np.clip(np.rint(values / scale) + zero, np.iinfo(type_).min, np.iinfo(type_).max)


def case(code, ratio, type_="int8", zero=None, out=0, to=None, scale=1.0, size=64, **fields):
    """A model whose input scale is ``ratio`` times its output's, its inputs and their result."""
    limits, to = np.iinfo(type_), to or type_
    zero = (0 if type_ == "int16" else limits.min) if zero is None else zero
    grid = np.append(np.linspace(limits.max, limits.min + 1, 7).round(), limits.min)
    inputs = [axis.ravel()[:size] for axis in np.meshgrid(grid, grid)][: 1 + (code in BINARY)]
    exact = EXACT[code](*((codes - zero) * scale for codes in inputs))
    step = float(np.float32(scale / ratio))
    output = Tensor(to, (1, len(exact)), None if to == "bool" else step, out)
    settings = {
        "LEAKY_RELU": options("LeakyRelu", alpha=4.0),
        "CONCATENATION": options("Concatenation", axis=1),
        "RESHAPE": options("Reshape", newShape=[1, size]),
        "ADD": options("Add", **{"potScaleInt16": False} | fields),
        "SUB": options("Sub", potScaleInt16=False),
    }
    sources = [Tensor(type_, (1, size), scale, zero) for _ in inputs]
    built = build(Op(code, sources, [output], settings.get(code)))
    return built, inputs, exact if to == "bool" else codes_for(exact, to, step, out)


LIMITS = [
    (["tflite-micro"], "ADD", 2**19 - 1, 2**19, {}),
    ([*ON_X86, "litert-arm"], "SUB", 2**19 - 1, 2**19, {}),
    (ON_X86, "ADD", 2**14 - 1, 2**14, {"type_": "int16"}),
    (BUILTIN, "ADD", 64.24, 64.26, {}),
    (["litert"], "ADD", 64.24, 64.26, {"type_": "uint8"}),
    (["litert"], "ADD", 63.9, 64.1, {"zero": 127, "out": -128}),
    (["xnnpack", "xnnpack-arm"], "ADD", 255, 256, {}),
    (BUILTIN, "MUL", 0.502, 0.503, {"out": 100}),
    (["xnnpack"], "MUL", 255, 256, {"out": 100}),
    (ON_X86, "MUL", 32767, 32768, {}),
    ([*ON_X86, "litert-arm"], "MUL", 0.999, 1, {"type_": "int16"}),
    (["litert"], "SQUARED_DIFFERENCE", 4095, 4096, {}),
    (["tflite-micro"], "SQUARED_DIFFERENCE", 32767, 32768, {}),
    (["tflite-micro"], "SQUARED_DIFFERENCE", 0.24, 0.26, {"type_": "int16"}),
    (ON_X86, "PRELU", 32767, 32768, {"zero": 127}),
    *((ON_X86, code, 2**23 - 1, 2**23, {}) for code in ("QUANTIZE", "RELU", "ABS")),
    (ON_X86, "QUANTIZE", 2**16 - 1, 2**16, {"type_": "int16", "to": "int8"}),
    (ON_X86, "LEAKY_RELU", 2**21 - 1, 2**21, {"zero": 127}),
    (ON_X86, "HARD_SWISH", 127, 128, {}),
    (["litert"], "HARD_SWISH", 127, 127.9, {"type_": "uint8", "out": 255}),
    (["litert"], "CONCATENATION", 8.42e6, 8.43e6, {"type_": "uint8"}),
    (["tflite-micro"], "ELU", 8.42e6, 8.43e6, {}),
    (["litert"], "SQRT", 1.34e8, 1.35e8, {}),
    (ON_X86, "RSQRT", 2**30 * 0.99, 2**30 * 1.01, {}),
]


@pytest.mark.parametrize(
    ("target", "code", "last", "first", "details"),
    [(target, *rest) for targets, *rest in LIMITS for target in targets],
    ids=str,
)
def test_a_rescale_and_its_remedy(audit, target, code, last, first, details):
    finding = judge(audit, target, case(code, last, **details), case(code, first, **details))
    assert finding.kind == "requantization"
    mended = case(code, first / finding.factor, **details)
    assert (audit(mended[0], target).verdict, is_right(target, *mended)) == ("safe", True)


def test_a_reciprocal_root_whose_multiplier_is_too_small(audit):
    cases = case("RSQRT", 2**-12), case("RSQRT", 2**-13)
    assert judge(audit, "litert", *cases).repair == remedies.LeaveInFloat()


@pytest.mark.parametrize(("code", "details"), [("ADD", {}), ("MUL", {"out": 100})])
def test_fewer_elements_than_a_vector_are_not_narrowed(audit, code, details):
    judge(audit, "litert", *(case(code, 100, size=size, **details) for size in (15, 16)))


def test_one_remedy_serves_every_target(audit):
    (finding,) = audit(case("ADD", 1e6)[0]).findings
    assert finding.targets == audit(case("ADD", 1e6)[0]).targets
    assert audit(case("ADD", 1e6 / finding.factor)[0]).verdict == "safe"


def test_a_stored_operand_counts_by_its_own_codes(audit):
    def times(factor):
        inputs = [Tensor("int16", (1, 8), 1.0), stored([[factor] * 8], "int16", 1.0)]
        built = build(Op("MUL", inputs, [Tensor("int16", (1, 8), 1 / 3)]))
        return built, [np.full(8, 32767)], 32767

    judge(audit, "litert", times(16384), times(16385))


def fraction(code, type_="int8", scale=0.1, steps=None, out=None):
    usual = (128, 0) if code == "TANH" else (256, -128)
    usual = (32768, 0) if type_ == "int16" else usual
    steps, out = steps or usual[0], usual[1] if out is None else out
    return case(code, scale * steps, type_, 0, out, scale=scale)


@pytest.mark.parametrize(
    ("targets", "sound", "faulty", "remedy"),
    [
        (ON_X86, case("RESHAPE", 1.001, out=-128), case("RESHAPE", 1.1), "MatchQuantization"),
        (ON_X86, *(case("CONCATENATION", r, out=-128) for r in (1, 1.001)), "MatchQuantization"),
        (ON_X86, *(case("CONCATENATION", r, "int16") for r in (1, 2)), "MatchQuantization"),
        (["tflite-micro"], case("RELU6", 1, out=-128), case("RELU6", 9), "MatchQuantization"),
        (["litert"], *(case("MUL", 1e-5, "int16", zero) for zero in (0, 9)), "ZeroPointOfZero"),
        (
            ["litert"],
            *(case("ADD", r, "int16", potScaleInt16=True) for r in (1, 0.5)),
            "LeaveInFloat",
        ),
        (ON_X86, *(case("LESS", 1, to="bool", scale=s) for s in (0.99, 1)), "LeaveInFloat"),
        (ON_X86, *(fraction("TANH", "int16", s) for s in (5.3, 5.4)), "LeaveInFloat"),
        (["tflite-micro"], *(fraction("TANH", scale=2.0**p) for p in (-28, -29)), "LeaveInFloat"),
        (["tflite-micro"], fraction("TANH"), fraction("TANH", steps=64), "FixOutput"),
        (ON_X86[::2], fraction("LOGISTIC"), fraction("LOGISTIC", steps=128), "FixOutput"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_quantization_that_a_kernel_refuses_or_ignores(audit, targets, sound, faulty, remedy):
    for target in targets:
        finding = judge(audit, target, sound, faulty)
        assert (finding.kind, type(finding.repair)) == ("unsupported", getattr(remedies, remedy))


@pytest.mark.parametrize("target", ["litert", "litert-arm"])
def test_litert_makes_its_tables_for_any_output_and_clamps_them(audit, target):
    for sound in (fraction("TANH", steps=64), case("EXP", 1e3), case("ELU", 1e9)):
        assert (audit(sound[0], target).verdict, is_right(target, *sound)) == ("safe", True)


def along_a_row(code, terms, type_="int8", scale=0.01, beta=1.0, output=None):
    """Equal inputs, each as far from the zero point as it can be."""
    usual, exact = {
        "SOFTMAX": ((2.0**-15, 0) if type_ == "int16" else (1 / 256, -128), 1 / terms),
        "LOG_SOFTMAX": ((1 / 16, 127), -np.log(terms)),
        "L2_NORMALIZATION": ((1 / 128, 0), terms**-0.5),
    }[code]
    output, zero = output or usual, -128 * (type_ == "int8")
    settings = options("Softmax", beta=beta) if code == "SOFTMAX" else options("L2Norm")
    ends = [Tensor(type_, (1, terms), scale, zero)], [Tensor(type_, (1, terms), *output)]
    built = build(Op(code, *ends, None if code == "LOG_SOFTMAX" else settings))
    return built, [np.full(terms, 127)], codes_for(exact, type_, *output), 0


@pytest.mark.parametrize(
    ("target", "code", "first"),
    [
        ("tflite-micro", "SOFTMAX", 512),
        ("tflite-micro", "LOG_SOFTMAX", 4096),
        *((target, "L2_NORMALIZATION", 33_026) for target in ON_X86),
    ],
)
def test_a_sum_along_a_row(audit, target, code, first):
    finding = judge(audit, target, along_a_row(code, first - 1), along_a_row(code, first))
    assert finding.kind == "accumulator"


def test_only_the_fixed_point_softmax_stops_at_511(audit):
    many = along_a_row("SOFTMAX", 1000)
    assert audit(many[0]).affected == ["tflite-micro", "cmsis-nn"]
    assert is_right("litert", *many)
    assert is_right("xnnpack", *many)


def test_softmax_on_arm_adds_16_bit_entries(audit):
    sound, negative, faulty = (along_a_row("SOFTMAX", n) for n in (32_768, 32_769, 65_538))
    judge(audit, "litert-arm", sound, faulty)
    assert [f.changes_output for f in audit(negative[0], "litert-arm").findings] == [False]
    assert is_right("litert-arm", *negative)
    assert (audit(faulty[0], "litert").verdict, is_right("litert", *faulty)) == ("safe", True)


def test_an_int16_softmax(audit):
    reports = [audit(along_a_row("SOFTMAX", n, "int16")[0]) for n in (65_538, 65_539)]
    assert [report.affected for report in reports] == [[], reports[1].targets]


@pytest.mark.parametrize(
    ("targets", "details"),
    [
        (["tflite-micro"], {"beta": 0.0}),
        (["tflite-micro"], {"scale": 2.0**-26}),
        (["litert", "tflite-micro"], {"output": (1 / 128, -128)}),
    ],
)
def test_a_softmax_outside_what_its_kernel_takes(audit, targets, details):
    for target in targets:
        faulty = along_a_row("SOFTMAX", 4, **details)
        assert judge(audit, target, along_a_row("SOFTMAX", 4), faulty).kind == "unsupported"


def test_an_average_pool_does_not_rescale(audit):
    def pool(scale):
        window = options("Pool2D", padding=1, strideW=1, strideH=1, filterWidth=2, filterHeight=2)
        ends = [Tensor("int8", (1, 2, 2, 1), 1.0)], [Tensor("int8", (1, 1, 1, 1), scale)]
        return build(Op("AVERAGE_POOL_2D", *ends, window)), [np.full(4, 100)], 100 / scale

    assert judge(audit, "litert", pool(1.0), pool(2.0)).repair == remedies.MatchQuantization()


def test_a_quantized_division_is_unchecked_since_small_quotients_go_wrong(audit):
    sources = [Tensor("int8", (1, 1), 1.0, -128) for _ in range(2)]
    built = build(Op("DIV", sources, [Tensor("int8", (1, 1), 1.0)], options("Div")))
    assert audit(built).verdict == "incomplete"
    assert not is_right("tflite-micro", built, [[-127], [72]], 0)


def test_an_operator_without_a_sum_is_a_layer_only_at_fault_or_alone(audit):
    def after_a_product(scale):
        first = layer("FULLY_CONNECTED", [[1]], multiplier=1)
        return build([first, Op("ADD", first.outputs * 2, [Tensor("int8", (1, 1), scale)])])

    sound, faulty = audit(after_a_product(2.0)), audit(after_a_product(1e-6))
    assert [len(report.layers) for report in (sound, faulty)] == [1, 2]
    assert [item["op"] for item in sound.to_dict()["elementwise"]] == ["ADD"]
    assert audit(case("ADD", 0.5)[0]).verdict == "safe"
    # It takes no accumulator, whatever the width of the user's.
    assert audit(after_a_product(2.0), "tosa", bits=10).verdict == "safe"


def widened(type_):
    return Op("CAST", [Tensor("int16", (1,), 1.0)], [Tensor(type_, (1,))])


@pytest.mark.parametrize(
    ("code", "last", "code_in"), [("ADD", 2**31 - 32768, 32767), ("MUL", 65536, -32768)]
)
def test_plain_arithmetic_on_widened_codes(audit, code, last, code_in):
    def plain(constant, type_="int32"):
        cast = widened(type_)
        second = Op(code, [*cast.outputs, stored([constant], type_)], [Tensor(type_, (1,))])
        return build([cast, second]), [[code_in]], EXACT[code](code_in, constant), 0

    assert judge(audit, "litert", plain(last), plain(last + 1)).repair == remedies.WidenArithmetic()
    mended = plain(last + 1, "int64")
    assert (audit(mended[0]).verdict, is_right("litert", *mended)) == ("safe", True)


@pytest.mark.parametrize("code", ["ADD", "CAST", "FLOOR_DIV", "REDUCE_PROD", "WHILE"])
@pytest.mark.parametrize(("maker", "verdict"), [("SHAPE", "safe"), ("TILE", "incomplete")])
def test_arithmetic_on_sizes_is_left_alone_and_on_unknown_codes_unchecked(
    audit, code, maker, verdict
):
    first, cast = layer("FULLY_CONNECTED", [[1]]), widened("int32")
    given = Op(maker, cast.outputs, [Tensor("int32", (1,))])
    last = Op(code, given.outputs * 2, [Tensor("int32" if code != "CAST" else "uint32", (1,))])
    assert audit(build([first, cast, given, last])).verdict == verdict


def test_every_operator_is_in_exactly_one_table():
    read = {*READERS, *RECURRENT, *elementwise.READERS, *arithmetic.OPERATIONS}
    tables = [
        read,
        operators.CANNOT_OVERFLOW,
        operators.OTHER_SUMS,
        operators.NOT_MODELLED,
        operators.OPAQUE,
    ]
    assert sorted(name for table in tables for name in table) == sorted(schema.OPERATORS)


@pytest.mark.parametrize("type_", ["int8", "int32"])
def test_an_operator_that_is_not_modelled_is_unchecked(audit, type_):
    names = sorted(operators.NOT_MODELLED | operators.OTHER_SUMS | {"NEG", "SQUARE"})
    ops = [Op(name, [Tensor(type_, (1,), 1.0)] * 2, [Tensor(type_, (1,), 1.0)]) for name in names]
    assert [item.site.op for item in audit(build(ops)).unchecked] == names


def in_onnx(op, ratio, qdq, exact, shape=(1, 16, 2, 2), **attributes):
    """Every input is 255 steps above its zero point."""
    operands = ["x"] * (2 if op in ("Add", "Mul") else 1)
    if qdq:
        nodes = [
            node("DequantizeLinear", "x s z", "d"),
            node(op, " ".join("d" * len(operands)), "o", **attributes),
            node("QuantizeLinear", "o t z"),
        ]
    else:
        inputs = " ".join(f"{name} s z" for name in operands) + " t z"
        nodes = [node(f"QLinear{op}", inputs, domain="com.microsoft", **attributes)]
    scales = {"s": np.float32(1), "t": np.float32(1 / ratio), "z": np.uint8(0)}
    built = model(nodes, ("uint8", shape), "uint8", **scales).SerializeToString()
    return built, [np.full(shape, 255, np.uint8)], min(round(exact * ratio), 255)


@pytest.mark.parametrize("qdq", [False, True])
@pytest.mark.parametrize(
    ("op", "last", "first", "exact", "attributes", "on_arm"),
    [
        ("Add", 4.21e6, 4.22e6, 510, {}, False),
        ("Mul", 33_025, 33_026, 65_025, {}, False),
        ("AveragePool", 8.42e6, 8.43e6, 255, {"kernel_shape": [1, 2]}, False),
        ("AveragePool", 1023, 1024, 255, {"kernel_shape": [2, 2]}, True),
        ("GlobalAveragePool", 1023, 1024, 255, {}, True),
        ("GlobalAveragePool", 2.0**-30, 2.0**-30 * 0.999, 255, {}, True),
    ],
)
def test_onnx_runtime(audit, qdq, op, last, first, exact, attributes, on_arm):
    sound, faulty = (in_onnx(op, ratio, qdq, exact, **attributes) for ratio in (last, first))
    if factor := judge(audit, "onnxruntime", sound, faulty).factor:
        mended = in_onnx(op, first / factor, qdq, exact, **attributes)
        assert (audit(mended[0]).verdict, is_right("onnxruntime", *mended)) == ("safe", True)
    assert ("onnxruntime-arm" in audit(faulty[0]).affected) == on_arm
    assert is_right("onnxruntime-arm", *faulty) != on_arm


@pytest.mark.parametrize(
    ("op", "exact", "attributes"),
    [("Softmax", 1 / 70_000, {"opset": 13}), ("LeakyRelu", 255, {}), ("Sigmoid", 1, {})],
)
@pytest.mark.parametrize("ratio", [256, 2.0**30])
def test_what_onnx_runtime_clamps_in_floating_point(audit, op, exact, attributes, ratio):
    built, *rest = in_onnx(op, ratio, False, exact, (1, 70_000), **attributes)
    assert (audit(built).findings, audit(built).unchecked) == ([], [])
    assert is_right("onnxruntime", built, *rest)
