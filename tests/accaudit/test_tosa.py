"""The `tosa` target against the reference model, on both sides of each limit."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

from accbook.paths import ROOT
from accmath import INT8, INT32, saturate, wrap
from modelkit.reports import found
from modelkit.tflite import Op, Tensor, build, layer, options

pytest.importorskip("tosa_tools", reason="tosa-tools has no wheel for this system or processor")

from modelkit.tosa import average, convolve  # noqa: E402

WIDE = {"input_type": "int16", "zero_point": 0}


@pytest.fixture
def kinds(audit):
    def check(weights, bias, output=None, **details):
        bias_type = "int64" if details.get("input_type") == "int16" else "int32"
        filters = np.reshape(weights, (1, 1, 1, -1))
        op = layer("CONV_2D", filters, bias=[bias], bias_type=bias_type, **details)
        op.outputs[0].type = output or op.outputs[0].type
        report = audit(build(op), "tosa")
        assert not report.unchecked
        return set(found(report)) - {"bias-clipped"}

    return check


def fixed_point(multiplier, bits):
    fraction, exponent = math.frexp(multiplier)
    return round(fraction * 2**bits), bits - exponent


@pytest.mark.parametrize(
    ("terms", "weight", "bias", "fits"),
    [
        (66_311, 127, 0, True),
        (66_312, 127, 0, False),
        (1, 1, INT32.hi - 255, True),
        (1, 1, INT32.hi - 254, False),
        (1, -1, INT32.lo + 255, True),
        (1, -1, INT32.lo + 254, False),
    ],
)
def test_a_32_bit_sum_wraps(kinds, terms, weight, bias, fits):
    exact, weights = 255 * weight * terms + bias, [weight] * terms
    returned = convolve([127] * terms, weights, zero_point=-128, bias=bias).run()
    assert (returned, returned == exact) == (wrap(exact), fits)
    assert kinds(weights, bias) == (set() if fits else {"accumulator"})


@pytest.mark.parametrize(("terms", "expected"), [(66_311, set()), (66_312, {"intermediate"})])
def test_only_the_specification_limits_a_partial_sum(kinds, terms, expected):
    weights, bias = [127] * terms, -(2**30)
    returned = convolve([127] * terms, weights, zero_point=-128, bias=bias).run()
    assert returned == 255 * 127 * terms + bias
    assert kinds(weights, bias) == expected


@pytest.mark.parametrize(("code", "last"), [(32_767, 2**47 - 1), (-32_768, -(2**47))])
@pytest.mark.parametrize("beyond", [0, 1])
def test_only_the_specification_limits_a_48_bit_sum(kinds, code, last, beyond):
    total = last + beyond * np.sign(last).item()
    chain = convolve([code], [1], bias=total - code, **WIDE).rescale(1, 24, "int32")
    assert chain.run() == round(total / 2**24)  # a wrap would change the sign
    assert kinds([1], total - code, **WIDE) == ({"accumulator"} if beyond else set())


@pytest.mark.parametrize(("terms", "mean"), [(65_536, -32_768), (65_537, 32_767)])
def test_a_pool_adds_16_bit_codes_in_32_bits(audit, terms, mean):
    sides = [Tensor("int16", (1, 1, width, 1), 1.0) for width in (terms, 1)]
    window = options("Pool2D", padding=1, strideW=1, strideH=1, filterWidth=terms, filterHeight=1)
    report = audit(build(Op("AVERAGE_POOL_2D", sides[:1], sides[1:], window)), "tosa")
    assert average([-32_768] * terms).run() == mean
    assert report.verdict == ("safe" if mean < 0 else "unsafe")


def rescaled(kinds, total, multiplier, zero_point, source, output):
    """Whether the reference model rescales this sum, once `check` has been held to the same."""
    given = {"input_type": source, "zero_point": 0}
    scale = fixed_point(multiplier, 15 if source == "int16" else 31)
    code = convolve([0], [0], bias=total, **given).rescale(*scale, output, zero_point).run()
    predicted = kinds(
        [0], total, output, multiplier=multiplier, output_zero_point=zero_point, **given
    )
    assert predicted == ({"requantization"} if code is None else set())
    if code is not None:
        assert code == saturate(math.floor(total * multiplier + 0.5) + zero_point, int(output[3:]))
    return code is not None


@pytest.mark.parametrize(
    ("multiplier", "zero_point", "source", "output", "least", "greatest"),
    [
        (0.5, 0, "int8", "int8", -(2**30), 2**30 - 1),
        (1, 127, "int8", "int8", -(2**29), 2**29 - 1),
        (64, -128, "int8", "int8", -(2**23), 2**23 - 1),
        (2**28, 0, "int8", "int8", -2, 1),
        (64, 0, "int16", "int16", -(2**25), 2**25 - 1),
        (2**-10, 0, "int16", "int16", -(2**41) - 512, 2**41 - 513),
        (2**12, 0, "int16", "int16", -(2**19), 2**19 - 1),
        # The zero point is added in 32 bits too.
        (1, 100, "int16", "int8", INT32.lo, INT32.hi - 100),
        (1, -100, "int16", "int8", INT32.lo + 100, INT32.hi),
    ],
)
def test_the_sums_that_a_rescale_takes(
    kinds, multiplier, zero_point, source, output, least, greatest
):
    totals = least - 1, least, greatest, greatest + 1
    taken = [rescaled(kinds, total, multiplier, zero_point, source, output) for total in totals]
    assert taken == [False, True, True, False]


@pytest.mark.parametrize(("type_", "largest"), [("int8", 2**28), ("int16", 2**12)])
def test_the_largest_multiplier(kinds, type_, largest):
    taken = [rescaled(kinds, 0, factor * largest, 0, type_, type_) for factor in (1, 2)]
    assert taken == [True, False]


def test_a_multiplier_below_a_half_takes_every_32_bit_sum(kinds):
    assert all(rescaled(kinds, total, 0.25, INT8.hi, "int8", "int8") for total in INT32)


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 1)])
def test_16_bit_codes_take_no_zero_point(audit, before, after):
    given = {"input_type": "int16", "zero_point": before}
    # After an error the reference model looks for a debugger and crashes, so it runs apart.
    chain = f"convolve([0], [1], **{given}).rescale(2**14, 15, 'int16', {after})"
    command = [sys.executable, "-c", f"from modelkit.tosa import convolve; {chain}.run()"]
    done = subprocess.run(
        command, cwd=ROOT / "tests", env={"PATH": ""}, capture_output=True, text=True
    )
    assert done.returncode
    assert re.search(
        "(?i)ERROR_IF.*(zeropoint|zero point|zp)", done.stdout + done.stderr, re.DOTALL
    )
    op = layer("CONV_2D", [[[[1]]]], output_zero_point=after, **given)
    assert audit(build(op), "tosa").verdicts[0].verdict in ("cannot run", "incomplete")


@pytest.mark.parametrize(("terms", "on_micro"), [(511, "safe"), (512, "unsafe")])
def test_a_softmax_is_the_converters_and_so_is_unchecked(audit, terms, on_micro):
    sides = Tensor("int8", (1, terms), 0.1), Tensor("int8", (1, terms), 1 / 256, -128)
    model = build(Op("SOFTMAX", [sides[0]], [sides[1]], options("Softmax", beta=1.0)))
    verdicts = audit(model, "tosa", "tflite-micro").verdicts
    assert [item.verdict for item in verdicts] == ["incomplete", on_micro]
