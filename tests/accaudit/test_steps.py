"""Every step's simulation against its own bound, and against accmath."""

import inspect
from dataclasses import replace

import numpy as np
import pytest

import accmath as am
from accaudit.graph import (
    CODES,
    ONES,
    Bounds,
    Layer,
    Operand,
    Site,
    Value,
    Window,
    unrounded_outputs,
)
from accaudit.steps import (
    Kernel,
    Register,
    Simulator,
    Step,
    elementwise,
    pair_orders,
    pairs,
    rescales,
    softmax,
    support,
)
from accaudit.steps import partial_sums as partial
from accaudit.steps.accumulator import Accumulator, ClippedBias
from accaudit.steps.filler import Filler
from accaudit.steps.first_block import FirstBlock
from accaudit.steps.negation import NegatedWeights

SITE = Site(0, 0, "", "")


def operand(type_, zero=0, narrowed=None, scale=1.0):
    return Operand(
        Value(""), type_, np.array([scale]), np.array([zero]), narrowed and am.Interval(*narrowed)
    )


def dense(weights, source, bias=0, multiplier=2.0**-25, output=("int8", 0)):
    weights = np.array(weights, np.int8, ndmin=2)
    result = operand(*output, scale=1 / multiplier)
    biases = np.resize(np.int64(bias), len(weights))
    return Layer(
        SITE, "dense", weights.shape[1], source, operand("int8"), weights, biases, output=result
    )


def run(kernel, layer, *inputs):
    return kernel.run(Simulator(layer).sums(np.array(inputs).T[None]))


def random_layer(random, type_, terms, bits, weights):
    """Its range is narrowed half of the time, often to one that excludes the zero point."""
    lo, hi = CODES[type_]
    ends = np.sort([random.choice([end, random.integers(lo, hi + 1)]) for end in (lo, hi)])
    zero = 0 if type_ == "int16" else random.choice([lo, hi, 0, random.integers(lo, hi + 1)])
    source = operand(type_, zero, tuple(ends) if random.random() < 0.5 else None)
    rows = random.integers(*weights, (3, terms), endpoint=True)
    # Centring the final sum leaves the values on the way to it as the only ones at fault.
    middle = -rows.sum(1) * (sum(source.codes) // 2 - zero)
    bias = middle * random.integers(2) + random.integers(-(2 ** (bits - 2)), 2 ** (bits - 2), 3)
    multiplier = 2 ** random.uniform(*random.choice([(-bits, 8 - bits), (-2, 9)]))
    return dense(rows, source, bias, multiplier, ("int8", random.integers(-128, 128)))


def random_inputs(random, layer):
    lo, hi = layer.input.codes
    extremes = np.where(np.concatenate([layer.weights > 0, layer.weights < 0]), hi, lo)
    return [*extremes, *random.integers(lo, hi + 1, (3, layer.terms))]


# Each step, with a kind of layer in which it can fail: type, terms, register and weights.
ANY = (-128, 127)
RECIPES = [
    (Accumulator(), "int8", 5, 16, ANY),
    (partial.Products(), "uint8", 5, 16, ANY),
    (partial.FromBias(), "uint8", 5, 16, ANY),
    (partial.RawProducts(), "uint8", 5, 16, ANY),
    (partial.Correction(), "uint8", 5, 16, (0, 127)),
    (partial.Rounding(), "uint8", 200, 8, (0, 0)),
    (partial.Head(), "int16", 600, 40, (-128, -128)),
    (partial.HeadFromBias(), "int16", 600, 40, (126, 127)),
    (partial.Sixteenfold(), "int8", 5, 16, (-8, 7)),
    (NegatedWeights(), "int8", 21, 32, (-128, -120)),
    (Filler(pairs.WrappingPairs(pair_orders.eight_apart)), "int8", 12, 32, (-128, -127)),
    (partial.SaturatingRawProducts(), "uint8", 70_000, 32, (125, 127)),
    (FirstBlock(), "uint8", 66_400, 32, (127, 127)),
    (pairs.SaturatingPairs(pair_orders.channel_fastest), "uint8", 7, 32, ANY),
    *(
        (step(pair_orders.eight_apart), "int8", 20, 32, (-128, -127))
        for step in (pairs.WrappingPairs, pairs.WrappingPairsOfInputs, pairs.WrappingPairsInPhase)
    ),
    *(
        (step(), "int8", 5, 32, ANY)
        for step in (
            rescales.InDouble,
            rescales.InDoubleOnArm,
            rescales.InOneRounding,
            rescales.ShiftFirst,
            rescales.ShiftOneMore,
            elementwise.Narrowed,
            elementwise.SaturatedThenOffset,
            elementwise.CastFromFloat,
            rescales.Tosa32,
            rescales.InFloatCappedAbove,
        )
    ),
    *(
        (step(), "int16", 5, 34, ANY)
        for step in (rescales.Tosa16, rescales.Wide, rescales.WideCmsis)
    ),
]


def concrete(step):
    return {step for child in step.__subclasses__() for step in concrete(child)} | (
        set() if inspect.isabstract(step) else {step}
    )


def test_no_step_is_left_out():
    # These have nothing to simulate, so their tests run the real kernels on both sides of a limit.
    of_the_file = {
        ClippedBias,
        rescales.InFloat,
        rescales.InSixteenBits,
        support.Unsupported,
        support.MultiplierRange,
        support.VanishingMultiplier,
    }
    inside_softmax = {softmax.ShiftBySum, softmax.TableSum}
    assert concrete(Step) == {type(step) for step, *_ in RECIPES} | of_the_file | inside_softmax


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: type(recipe[0]).__name__)
def test_simulated_values_stay_within_the_bound(recipe):
    (step, *details), hits = recipe, 0
    kernel = Kernel(Register(details[2]))
    if isinstance(step, rescales.Rescale):
        kernel = kernel._replace(rescale=step)
    elif step != Accumulator():
        kernel = kernel._replace(before=(step,))
    for seed in range(20 if details[1] > 1000 else 150):
        layer = random_layer(random := np.random.default_rng(seed), *details)
        if isinstance(step, elementwise.Narrowed):
            layer = replace(layer, form="elementwise")
        bounds, sums = (
            Bounds(layer),
            Simulator(layer).sums(np.array(random_inputs(random, layer)).T[None]),
        )
        assert np.array_equal(bounds.final, (sums.values.min(1), sums.values.max(1)))
        if isinstance(step, partial.Intermediate):
            (lo, hi), values = step.reach(bounds), step.values(sums).T
            assert ((lo <= values) & (values <= hi)).all()
        trace, faults = kernel.run(sums), [fault for _, fault in kernel.faults(bounds)]
        for effect in trace.effects.values():
            assert all(any(f.channels[channel] for f in faults) for channel in effect.channels)
        moved = np.rint(trace.outputs()) != np.rint(unrounded_outputs(layer, sums.values))
        assert all(any(f.visible[c] for f in faults) for c in np.flatnonzero(moved.any(1)))
        hits += step.kind in trace.effects
    assert hits


@pytest.mark.parametrize("seed", range(40))
def test_the_values_on_the_way_are_those_of_accmath(seed):
    layer = random_layer(random := np.random.default_rng(seed), "uint8", 5, 16, ANY)
    codes, weights = random_inputs(random, layer)[-1], layer.weights[0]
    given = {"zero_point": layer.input.zero_points.lo, "activations": am.UINT8}
    bounds, sums = Bounds(layer), Simulator(layer).sums(codes[None, :, None])
    *raw, correction, _ = am.expanded_path(codes, weights, **given).addends
    steps = partial.RawProducts(), partial.Correction(), partial.Products()
    assert [step.values(sums)[0, 0] for step in steps] == [
        sum(raw),
        correction,
        sum(raw) + correction,
    ]
    for step, bias in ((partial.Products(), 0), (partial.FromBias(), layer.bias[0])):
        expected = am.partial_sum_interval(weights, bias=bias, inputs=layer.input.codes, **given)
        assert tuple(end[0] for end in step.reach(bounds)) == expected


def test_a_range_that_excludes_the_zero_point():
    layer = dense([127, -127], operand("uint8", 0, (250, 255)))
    assert Bounds(layer).final.hull() == (-635, 635)
    assert Bounds(layer).partial().hull() == Bounds(layer).raw().hull() == (-32_385, 32_385)
    # Padding holds the zero point, so beside it one product stands alone.
    window = Window((2,), (1,), (1,), ((1, 1),), (9,))
    padded = replace(layer, form="conv", weights=layer.weights[..., None], window=window)
    assert Bounds(padded).final.hull() == (-32_385, 32_385)


def test_a_plain_sums_raw_codes_overflow_where_its_centred_ones_do_not():
    layer = Layer(SITE, "reduce", 3, operand("uint8", 200), ONES)
    trace = run(Kernel(Register(10), (partial.RawProducts(),)), layer, [200] * 3, [170] * 3)
    assert (trace.held.tolist(), trace.effects["intermediate"].positions.tolist()) == (
        [[0, -90]],
        [0],
    )


@pytest.mark.parametrize(
    ("step", "total", "output"),
    [
        # At a multiplier of 64, each leaves 32 bits by a whole turn and 3, which is 192 codes.
        (rescales.ShiftFirst(), 2**25 + 3, 192),
        (rescales.Tosa32(), 2**25 + 3, 192),
        (rescales.WideCmsis(), 2**25 + 3, 192),
        (rescales.Wide(), 2**26 + 3, 192),
        (rescales.Tosa16(), 2**26 + 3, 192),
        (rescales.InDouble(), 2**26 + 3, -32_768),
        (elementwise.CastFromFloat(), 2**26 + 3, -32_768),
        (elementwise.Narrowed(), 2**10 + 3, 192),  # a whole turn of 16 bits
    ],
)
def test_the_code_that_a_rescale_gives_when_it_overflows(step, total, output):
    layer = dense([0], operand("int8"), total, 64, ("int16", 0))
    layer = replace(layer, form="elementwise") if isinstance(step, elementwise.Narrowed) else layer
    assert run(Kernel(Register(32), (), step), layer, [0]).outputs().item() == output
