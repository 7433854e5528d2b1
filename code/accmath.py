"""The arithmetic of one quantized dot product, in exact integers.

One output channel computes ``A = sum((q - z) * w) + b`` from activation codes ``q``, their
zero point ``z``, weight codes ``w`` and a bias ``b``. This module bounds ``A`` and models the
registers that hold it. Integer arguments become Python integers on the way in, so nothing
here can itself overflow. Each part names the chapter that derives it.
"""

import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import accumulate
from typing import Any, NamedTuple, Self, SupportsIndex

Int = SupportsIndex  # Python's integers and NumPy's, but no float
Ints = Iterable[Int]
Real = float | Fraction  # taken at its exact value
Range = tuple[Int, Int]
Inputs = Range | Iterable[Range] | None  # one range for all terms, or one per term
Overflow = Callable[[int, int], int]  # wrap or saturate


def _integer(value: Int, name: str, least: int | None = None) -> int:
    try:
        exact = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__} {value}") from None
    if least is not None and exact < least:
        raise ValueError(f"{name} must be at least {least}, not {exact}")
    return exact


def _codes(values: Ints, name: str, allowed: Range) -> list[int]:
    codes, (lo, hi) = [_integer(value, name) for value in values], Interval(*allowed)
    for code in codes:
        if not lo <= code <= hi:
            raise ValueError(f"{name} {code} is outside its range [{lo}, {hi}]")
    return codes


def _zero_point(value: Int, allowed: Range) -> int:
    return _codes([value], "zero point", allowed)[0]


# Ranges and registers (chapters 1, 3 and 4)


class Interval(NamedTuple("Interval", [("lo", int), ("hi", int)])):
    """The integers from ``lo`` to ``hi``, both included: ``5 in Interval(0, 9)``."""

    __slots__ = ()

    def __new__(cls, lo: Int, hi: Int) -> Self:
        lo, hi = _integer(lo, "an interval's lo"), _integer(hi, "an interval's hi")
        if lo > hi:
            raise ValueError(f"the interval [{lo}, {hi}] is empty")
        return super().__new__(cls, lo, hi)

    def __contains__(self, value: Any) -> bool:
        return self.lo <= _integer(value, "value") <= self.hi

    @property
    def magnitude(self) -> int:
        """The greatest distance from zero."""
        return max(-self.lo, self.hi)


def signed_range(bits: Int) -> Interval:
    """What a two's complement register holds.

    >>> signed_range(8), signed_range(1)
    (Interval(lo=-128, hi=127), Interval(lo=-1, hi=0))
    """
    half = 1 << (_integer(bits, "the width in bits", least=1) - 1)
    return Interval(-half, half - 1)


INT8, INT32 = signed_range(8), signed_range(32)
UINT8, WEIGHTS = Interval(0, 255), Interval(-127, 127)


def span(values: Ints) -> Interval:
    """The smallest interval that holds all the values."""
    exact = [_integer(value, "value") for value in values]
    if not exact:
        raise ValueError("the span of no values is empty")
    return Interval(min(exact), max(exact))


def bits_needed(interval: Range) -> int:
    """The narrowest two's complement register that holds the interval.

    >>> bits_needed((-128, 127)), bits_needed((0, 128)), bits_needed((0, 0))
    (8, 9, 1)
    """
    lo, hi = Interval(*interval)
    # A negative n needs as many bits as -n - 1 does, and one more bit holds the sign.
    return max(hi, -lo - 1).bit_length() + 1


def fits(interval: Range, bits: Int = 32) -> bool:
    """Whether a signed register of this width holds the whole interval."""
    return bits_needed(interval) <= _integer(bits, "the width in bits", least=1)


def wrap(value: Int, bits: Int = 32) -> int:
    """Keep the low bits, and read them as two's complement.

    >>> wrap(128, 8), wrap(-129, 8), wrap(256, 8)
    (-128, 127, 0)
    """
    lo, hi = signed_range(bits)
    return (_integer(value, "value") - lo) % (hi - lo + 1) + lo


def saturate(value: Int, bits: Int = 32) -> int:
    """Stop at the nearer limit.

    >>> saturate(128, 8), saturate(-129, 8)
    (127, -128)
    """
    lo, hi = signed_range(bits)
    return max(lo, min(hi, _integer(value, "value")))


def running_sums(terms: Ints, overflow: Overflow | None = None, bits: Int = 32) -> list[int]:
    """The register after each term: exact, or with ``overflow`` applied to every addition.

    >>> running_sums([100, 100, -100], saturate, bits=8)
    [100, 127, 27]
    """
    width = _integer(bits, "the width in bits", least=1)
    exact = (_integer(term, "term") for term in terms)
    if overflow is None:
        return list(accumulate(exact))
    return list(accumulate(exact, lambda sum_, term: overflow(sum_ + term, width), initial=0))[1:]


def total(terms: Ints, overflow: Overflow | None = None, bits: Int = 32) -> int:
    """The register after the last term."""
    return [0, *running_sums(terms, overflow, bits)][-1]


# Codes and the values they stand for (chapter 2)


def _real(value: Any, name: str, positive: bool = False) -> Fraction:
    if not math.isfinite(value) or (positive and value <= 0):
        raise ValueError(f"{name} must be finite{' and positive' * positive}, not {value}")
    ratio = (int(value), 1) if isinstance(value, SupportsIndex) else value.as_integer_ratio()
    return Fraction(*ratio)


def quantize(real: Real, *, scale: Real, zero_point: Int, codes: Range = INT8) -> int:
    """The code nearest to a real value, clipped to the range. Ties go to the even step.

    >>> [quantize(real, scale=0.5, zero_point=-128) for real in (-1, 0.25, 0.75, 1000)]
    [-128, -128, -126, 127]
    """
    lo, hi = Interval(*codes)
    steps = round(_real(real, "real") / _real(scale, "scale", positive=True))
    return max(lo, min(hi, steps + _zero_point(zero_point, codes)))


def dequantize(code: Int, *, scale: Real, zero_point: Int, codes: Range = INT8) -> Fraction:
    """The real value that a code stands for, exactly."""
    (q,) = _codes([code], "code", codes)
    return _real(scale, "scale", positive=True) * (q - _zero_point(zero_point, codes))


# Bounds from the types alone (chapter 3)


def centred_range(zero_point: Int, activations: Range = INT8) -> Interval:
    """The range of ``q - z``."""
    (lo, hi), z = Interval(*activations), _zero_point(zero_point, activations)
    return Interval(lo - z, hi - z)


def max_product(*, zero_point: Int, activations: Range = INT8, weights: Range = WEIGHTS) -> int:
    """The largest magnitude of one product ``(q - z) * w``."""
    return centred_range(zero_point, activations).magnitude * Interval(*weights).magnitude


def global_bound(terms: Int, *, zero_point: Int, bias: Int = 0, **ranges: Range) -> int:
    """A bound on ``|A|`` and every partial sum. ``ranges`` are those of `max_product`."""
    product = max_product(zero_point=zero_point, **ranges)
    return _integer(terms, "the number of terms", least=0) * product + abs(_integer(bias, "bias"))


def headroom(bias: Int = 0, bits: Int = 32) -> int:
    """How far products may move the sum, either way, once the bias is in the register."""
    limit, b = signed_range(bits).hi, _integer(bias, "bias")
    if abs(b) > limit:
        raise ValueError(f"bias {b} leaves no headroom in {bits} bits: its size exceeds {limit}")
    return limit - abs(b)


def max_safe_terms(
    *,
    zero_point: Int,
    bias: Int = 0,
    bits: Int = 32,
    activations: Range = INT8,
    weights: Range = WEIGHTS,
) -> int:
    """The most products that the global bound allows: sufficient, not necessary.

    >>> max_safe_terms(zero_point=-128), max_safe_terms(zero_point=-128, bias=2**31 - 1)
    (66311, 0)
    """
    product = max_product(zero_point=zero_point, activations=activations, weights=weights)
    if product == 0:
        raise ValueError("every product is zero in these ranges, so any number of terms fits")
    return headroom(bias, bits) // product


# Bounds from the actual weights (chapter 5)


def endpoints(positive: Any, negative: Any, lo: Any, hi: Any) -> tuple[Any, Any]:
    """The least and greatest ``sum(x * w)`` for each ``x`` in ``[lo, hi]``.

    It takes the sum of the positive weights and the sum of the negative ones. Arrays of such
    sums pass through, one channel an element, in a type that the caller makes wide enough.
    """
    given: Any = (positive, negative, lo, hi)
    p, n, a, b = (x if getattr(x, "ndim", 0) else _integer(x, "each argument") for x in given)
    # A positive weight keeps the order of the two ends, and a negative weight swaps it.
    return p * a + n * b, p * b + n * a


def _terms(
    weights: Ints, activations: Range = INT8, inputs: Inputs = None, weight_range: Range = INT8
) -> list[tuple[int, Interval]]:
    """Each weight, with the range of the code that it multiplies."""
    ws = _codes(weights, "weight", weight_range)
    given: list[Any] = list(activations if inputs is None else inputs)
    if given and not isinstance(given[0], Iterable):
        shared = Interval(*_codes(given, "input code", activations))
        return [(w, shared) for w in ws]
    if len(given) != len(ws):
        raise ValueError(f"{len(given)} input ranges do not match {len(ws)} weights")
    ranges = [Interval(*_codes(ends, "input code", activations)) for ends in given]
    return list(zip(ws, ranges, strict=True))


def term_intervals(weights: Ints, *, zero_point: Int, **ranges: Any) -> list[Interval]:
    """The range of each product ``(q - z) * w``. Three optional ``ranges`` describe the codes.

    ``activations`` and ``weight_range`` are those of the two types, both INT8 by default.
    ``inputs`` narrows the activations, with one range for all terms or one per term.
    """
    z, terms = _zero_point(zero_point, ranges.get("activations", INT8)), _terms(weights, **ranges)
    return [Interval(*endpoints(max(w, 0), min(w, 0), q.lo - z, q.hi - z)) for w, q in terms]


def dot_interval(weights: Ints, *, zero_point: Int, bias: Int = 0, **ranges: Any) -> Interval:
    """The least and greatest ``A`` over all inputs. ``ranges`` are those of `term_intervals`.

    >>> dot_interval([127, -127, 64, -64], zero_point=-128)
    Interval(lo=-48705, hi=48705)
    >>> dot_interval([2, -3], zero_point=0, bias=1, inputs=[(10, 20), (0, 1)])
    Interval(lo=18, hi=41)
    """
    terms, b = term_intervals(weights, zero_point=zero_point, **ranges), _integer(bias, "bias")
    return Interval(b + sum(term.lo for term in terms), b + sum(term.hi for term in terms))


def extreme_inputs(weights: Ints, **ranges: Any) -> tuple[list[int], list[int]]:
    """The codes that make ``A`` least, and those that make it greatest, at any zero point.

    >>> extreme_inputs([5, -5])
    ([-128, 127], [127, -128])
    """
    pairs = _terms(weights, **ranges)
    return [q.hi if w < 0 else q.lo for w, q in pairs], [q.lo if w < 0 else q.hi for w, q in pairs]


# On the way to the sum (chapter 6)


def partial_sum_interval(
    weights: Ints, *, zero_point: Int, bias: Int = 0, bias_first: bool = True, **ranges: Any
) -> Interval:
    """The range of the centred path's register, over all inputs and all orders of products."""
    terms, b = term_intervals(weights, zero_point=zero_point, **ranges), _integer(bias, "bias")
    # The worst order adds every term that pushes one way before any that pushes back.
    lo, hi = sum(min(term.lo, 0) for term in terms), sum(max(term.hi, 0) for term in terms)
    if bias_first:
        return Interval(b + lo, b + hi)
    return span([lo, hi, b + sum(term.lo for term in terms), b + sum(term.hi for term in terms)])


class Path(NamedTuple):
    """One way to compute ``A``, with every intermediate value."""

    prepared: dict[str, list[int]]  # computed outside the accumulator
    addends: list[int]  # what the accumulator adds, in order

    @property
    def sums(self) -> list[int]:
        """The exact accumulator after each addend. The last one is ``A``."""
        return running_sums(self.addends)


def _operands(
    q: Ints, w: Ints, z: Int, activations: Range = INT8, weight_range: Range = INT8
) -> tuple[list[int], list[int], int]:
    qs, ws = _codes(q, "input code", activations), _codes(w, "weight", weight_range)
    if len(qs) != len(ws):
        raise ValueError(f"{len(qs)} inputs do not match {len(ws)} weights")
    return qs, ws, _zero_point(z, activations)


def centred_path(
    q: Ints, w: Ints, *, zero_point: Int, bias: Int = 0, bias_first: bool = True, **ranges: Range
) -> Path:
    """Subtract the zero point, multiply, add. ``ranges`` are ``activations`` and ``weight_range``.

    >>> centred_path([127, 0], [2, -1], zero_point=-128, bias=7).sums
    [7, 517, 389]
    """
    qs, ws, z = _operands(q, w, zero_point, **ranges)
    differences, b = [code - z for code in qs], _integer(bias, "bias")
    products = list(map(operator.mul, differences, ws, strict=True))
    return Path({"differences": differences}, [b, *products] if bias_first else [*products, b])


def expanded_path(
    q: Ints, w: Ints, *, zero_point: Int, bias: Int = 0, folded: bool = False, **ranges: Range
) -> Path:
    """Add raw products, then ``-z * sum(w)``, then the bias; or fold those two in first.

    >>> expanded_path([127, 0], [2, -1], zero_point=-128, bias=7).sums
    [254, 254, 382, 389]
    """
    qs, ws, z = _operands(q, w, zero_point, **ranges)
    products = list(map(operator.mul, qs, ws, strict=True))
    correction, b = -z * sum(ws), _integer(bias, "bias")
    prepared = {"weight_sums": running_sums(ws), "correction": [correction]}
    return Path(prepared, [b + correction, *products] if folded else [*products, correction, b])


def dot(q: Ints, w: Ints, *, zero_point: Int, bias: Int = 0, **ranges: Any) -> int:
    """The exact ``A`` for one input."""
    return sum(centred_path(q, w, zero_point=zero_point, bias=bias, **ranges).addends)


# Remedies (chapter 7)


def block_sums(terms: Ints, size: Int) -> list[int]:
    """The exact sum of each run of ``size`` terms. The last run may be shorter."""
    exact, n = [_integer(term, "term") for term in terms], _integer(size, "block size", least=1)
    return [sum(exact[start : start + n]) for start in range(0, len(exact), n)]


def rescale(value: Int, shift: Int) -> int:
    """Divide by ``2**shift`` and round to nearest, with halves going up.

    >>> [rescale(value, 2) for value in (-6, -2, 2, 5)]
    [-1, 0, 1, 1]
    """
    step = 1 << _integer(shift, "shift", least=0)
    return (_integer(value, "value") + step // 2) // step


def rescale_error_bound(blocks: Int, shift: Int) -> int:
    """The most that rescaling each block's sum can move the total, in the original units."""
    half_step = (1 << _integer(shift, "shift", least=0)) // 2
    return _integer(blocks, "the number of blocks", least=0) * half_step


# Attention (chapter 15)


def softmax_total(terms: Int, steps: Int = 256) -> int:
    """The most that a row of probabilities can total, once each is rounded to ``1 / steps``.

    >>> softmax_total(2), softmax_total(512), softmax_total(10**6)
    (257, 512, 512)
    """
    count, n = _integer(terms, "the number of terms", least=1), _integer(steps, "steps", least=1)
    return n + min(count // 2, n)


def attention_interval(
    terms: Int, *, zero_point: Int, steps: Int = 256, activations: Range = INT8
) -> Interval:
    """A range for every partial sum of such a row times codes with this zero point.

    >>> attention_interval(10**6, zero_point=-128)
    Interval(lo=0, hi=130560)
    """
    lo, hi = centred_range(zero_point, activations)
    return Interval(*endpoints(softmax_total(terms, steps), 0, lo, hi))
