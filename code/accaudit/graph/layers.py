"""The integer sums that a node holds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.graph.nodes import Array, Node, Shape, Site
from accaudit.graph.operands import CODES, ONES, Operand
from accaudit.graph.reductions import Intervals
from accaudit.graph.windows import Window

Form = Literal[
    "conv",
    "depthwise",  # one input channel for each group
    "transposed",
    "dense",
    "matmul",
    "recurrent",  # one product inside an SVDF, RNN or LSTM
    "pool",
    "reduce",
    "softmax",
    "norm",  # a sum of squares
    "elementwise",  # one small value for each element, which `addend` bounds
    "copy",  # codes that are copied to an output of another scale or zero point
    "blocks",  # one block of a product whose blocks are added in floating point
    "arithmetic",  # a node that adds or multiplies integers, all of which `addend` bounds
]
OPEN_LENGTH = "the length of its sum is not fixed in the file"


@dataclass(frozen=True, eq=False)
class Layer:
    """One sum for each channel: ``sum((q - z) * (w - zw)) + b``, rescaled to an output code."""

    site: Site
    form: Form
    terms: int
    input: Operand
    weight: Operand = ONES
    # Raw codes as (channels, *taps, input channels), or None if known only by their type.
    weights: Array | None = None
    bias: Array | None = None
    stray_bias: bool = False  # whether the file gives the bias a unit other than the sum's
    cast_bias: bool = False  # whether it is the runtime that makes the bias an integer
    addend: Intervals | None = None  # a further term, known only by its range
    output: Operand | None = None  # None if the sum leaves as an integer or a float
    window: Window | None = None
    part: str = ""  # which product, in an operator that has several
    gain: float = 1.0  # a further factor of the rescale
    averages: bool = False  # whether the rescale also divides by the number of terms
    is_open: bool = False  # whether each run chooses the length, of which `terms` is the least
    centred: bool = True  # False if the operator adds its codes as they are
    declared_bits: int | None = None  # the register that the file asks for
    declared_type: str = ""  # that of the result, if the file fixes it on every target
    swapped: bool = False  # True if the weights are the left matrix of a product
    axes: tuple[int, ...] = (-1,)  # the input's summed axes; with a window, its channel axis
    weight_axis: int = -1  # the summed axis of a matrix of weights, as the file holds it
    node: Node | None = None  # the operator, where a kernel depends on more of it than its sum
    # Blocks have no `weights`, but `signed_sums` of their centred codes, as (channels, blocks).
    block_sums: tuple[Array, Array] | None = None
    _kept: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.terms < 1 or (self.weights is not None and self.weights.size == 0):
            raise NotUnderstood("its sum has no terms")
        if self.terms not in CODES["uint64"]:
            raise ModelError("its sum has more terms than a tensor can hold")
        if self.weight.bits > 32 or (max(self.input.bits, self.weight.bits) > 16 and not self.node):
            raise NotUnderstood(f"it sums {self.input.type} by {self.weight.type} values")
        if self.bias is not None and self.bias.dtype.kind != "i":
            raise ModelError(f"its bias is {self.bias.dtype}, but its sum is an integer")
        for what, values in self._per_channel().items():
            if len(values) not in (1, self.channels):
                raise ModelError(f"it has {len(values)} {what} for {self.channels} channels")
        if self.window and self.weights is not None and self.channels % self.window.groups:
            raise ModelError(f"{self.window.groups} groups do not divide its channels")

    def _per_channel(self) -> dict[str, Array]:
        given = {
            "biases": self.bias,
            "weight scales": self.weight.scale,
            "weight zero points": self.weight.zero_point,
        }
        return {what: values for what, values in given.items() if values is not None}

    def once[T](self, key: object, compute: Callable[[], T]) -> T:
        """What follows from the layer alone, kept since many targets ask for it."""
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]  # type: ignore[no-any-return]

    def at(self, terms: int) -> Layer:
        """A layer of open length, as it is when its sum has so many terms."""
        addend = self.addend
        if addend and self.form == "arithmetic":
            addend = Intervals(*(end // self.terms * terms for end in addend))
        return replace(self, terms=terms, addend=addend, is_open=False)

    def on_input(self, shape: tuple[int, ...]) -> Layer:
        """The layer in a run that gives its input this shape."""
        if not self.is_open:
            return self
        if not self.axes:
            raise NotUnderstood("the axes of its sum are not fixed in the file")
        return self.at(math.prod(shape[axis if len(shape) > 1 else 0] for axis in self.axes))

    @property
    def divisor(self) -> int:
        return self.terms if self.averages else 1

    @cached_property
    def channels(self) -> int:
        """How many distinct sums there are. Channels that the file cannot tell apart are one."""
        if self.weights is not None:
            return len(self.weights)
        if self.block_sums is not None:
            return len(self.block_sums[0])
        return max([1, *map(len, self._per_channel().values())])

    @property
    def positions(self) -> int | None:
        """How many sums each channel has in one run, if the file fixes that."""
        shape, window = self.input.value.shape, self.window
        if shape is None or None in shape:
            return None
        if window is None:
            return count_terms(shape) // self.terms
        sizes = enumerate(window.input_size)
        return math.prod((size and window.output_size(axis, size)) or 0 for axis, size in sizes) * (
            shape[0] or 0
        )

    @property
    def is_sum(self) -> bool:
        """Whether it takes an accumulator, and is more than a rescale."""
        return self.form not in ("elementwise", "copy")

    @cached_property
    def kernel_types(self) -> tuple[str, str]:
        return self.input.kernel_type, self.weight.kernel_type

    @property
    def one_filter_a_group(self) -> bool:
        """Whether this is a depthwise convolution whose depth multiplier is 1."""
        groups = self.window.groups if self.window else 0
        return self.form == "depthwise" and groups == self.filters

    @property
    def filters(self) -> int:
        """How many channels the kernel computes, even if the file cannot tell them apart."""
        shape = self.weight.value.shape
        known = self.weights is None and shape and None not in shape
        return count_terms(shape or ()) // self.terms if known else self.channels

    @cached_property
    def multiplier(self) -> Array | None:
        """Output codes per unit of the sum, before ``divisor``. None if it is not fixed."""
        if self.output is None or self.output.zero_point is None or self.weight.scale is None:
            return None
        before, after = self.input.scale, self.output.scale
        if before is None or after is None or len(before) != 1 or len(after) != 1:
            return None
        with np.errstate(all="ignore"):
            ratio: Array = self.gain * before.astype(np.float64) * self.weight.scale / after
        return np.broadcast_to(ratio, self.channels) if np.isfinite(ratio).all() else None


@dataclass(frozen=True)
class Unchecked:
    """An operator that may hold an integer sum for which there is no proof."""

    site: Site
    reason: str


def count_terms(sizes: Shape | None) -> int:
    """The number of elements along the summed axes."""
    if sizes is None or None in sizes:
        raise NotUnderstood(OPEN_LENGTH)
    return math.prod(size for size in sizes if size is not None)


def length_of(sizes: Shape | None) -> dict[str, Any]:
    """The `terms` and `is_open` of a layer whose summed axes have these sizes."""
    terms = math.prod(size for size in sizes or () if size is not None)
    return {"terms": terms, "is_open": sizes is None or None in sizes}
