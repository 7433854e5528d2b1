"""The user's .npy and .npz files or arrays, one run of the model at a time."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from accaudit.errors import InputError
from accaudit.evidence.array_files import GivenArray, StoredArray, arrays_in
from accaudit.graph import CODES, Array, Operand, Shape, Value

Input = str | os.PathLike[str] | Array | Mapping[str, ArrayLike]
Inputs = Input | Iterable[Input]
_AnyArray = StoredArray | GivenArray
_MUCH_CLIPPED = 0.1  # calibration clips a few values, and missing preprocessing clips many


class Feed(NamedTuple):
    """One input of a model."""

    name: str
    type: np.dtype[Any]
    shape: Shape | None
    codes: Operand | None = None  # its quantization, or that of the operator that first takes it
    may_be_cut: bool = True  # whether an array is sure to be a batch if it has the same axes

    @classmethod
    def of(cls, value: Value, codes: Operand | None, is_batch: bool) -> Feed:
        if value.type not in np.sctypeDict:
            raise InputError(f"the input '{value.name}' has a type that NumPy files cannot hold")
        fixed = (
            codes
            and codes.zero_point is not None
            and codes.scale is not None
            and len(codes.scale) == 1
        )
        return cls(
            value.name,
            np.dtype(value.type),
            value.shape,
            codes if fixed else None,
            is_batch or (value.shape or (0,))[0] is not None,
        )

    def accepts(self, type_: np.dtype[Any]) -> bool:
        if type_.kind == "f":
            return self.type.kind == "f" or self.codes is not None
        if self.codes is not None:
            return type_.name == self.codes.type
        return type_.name == self.type.name or (self.type.kind in "iu" and type_.kind in "iu")

    def count_clipped(self, values: Array) -> int:
        """How many values lie beyond what the codes can stand for."""
        if self.codes is None or values.dtype.kind != "f":
            return 0
        lo, hi = self.reach
        return int(np.count_nonzero(values < lo) + np.count_nonzero(values > hi))

    @property
    def reach(self) -> Array:
        """The least and greatest value that rounds to a code."""
        assert self.codes is not None
        return self.codes.dequantize(np.add(CODES[self.codes.type], [-0.5, 0.5]))

    def convert(self, values: Array) -> Array:
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError("it holds NaN or infinity")
        if self.codes is not None and (values.dtype.kind == "f") != (self.type.kind == "f"):
            values = (self.codes.quantize if values.dtype.kind == "f" else self.codes.dequantize)(
                values
            )
        result = np.asarray(values, self.type, order="C")
        if values.dtype.kind in "iu" and not np.array_equal(result, values):
            raise InputError(f"it holds values outside {self.type}")
        return result

    def __str__(self) -> str:
        sizes = ", ".join(str(size or "any") for size in self.shape or ())
        types = self.type.name
        if self.codes is not None:
            types = f"float values or {self.codes.type} codes"
        return f"'{self.name}' takes {types}" + f" of shape ({sizes})" * (self.shape is not None)


class _Source(NamedTuple):
    """An array that suits its feed."""

    array: _AnyArray
    feed: Feed
    runs: int
    shape: tuple[int, ...]  # of one run

    def read(self, clipped: Counter[str]) -> Iterator[Array]:
        for values in self.array.pieces(self.runs):
            clipped[self.feed.name] += self.feed.count_clipped(values)
            try:
                converted = self.feed.convert(values.reshape(self.shape))
            except InputError as cause:
                raise InputError(f"{self.array}: {cause}") from None
            yield converted


@dataclass(eq=False)
class Group:
    """An array for each input, with the same number of runs."""

    stem: str  # of their file
    name: str  # among the groups of that file
    sources: list[_Source]

    @property
    def runs(self) -> int:
        return self.sources[0].runs

    @property
    def is_stack(self) -> bool:
        """Whether the arrays have an axis of runs before those of the model."""
        return len(self.sources[0].array.shape) > len(self.sources[0].shape)

    @property
    def rows(self) -> int | None:
        """How much of the first axis one run takes."""
        return next(iter(self.sources[0].shape), None)


class Samples:
    """Every header is checked before the first sample is read."""

    def __init__(self, inputs: Inputs, feeds: list[Feed]) -> None:
        self._feeds, self._clipped = feeds, Counter[str]()
        self._left_out: list[str] = []
        self.groups: list[Group] = []
        self.stems: list[str] = []
        self.files: list[Path] = []
        alone = isinstance(inputs, str | os.PathLike | np.ndarray | Mapping)
        for number, given in enumerate(cast(Iterable[Input], [inputs] if alone else inputs)):
            if isinstance(given, str | os.PathLike):
                self.files.append(path := Path(given))
                stem, label, arrays = path.stem, str(path), list[_AnyArray](arrays_in(path))
            else:
                stem, label = str(number), f"input {number}"
                named = given.items() if isinstance(given, Mapping) else [("", given)]
                arrays = [GivenArray(label, name, np.asarray(values)) for name, values in named]
            self.stems.append(stem)
            for place, sources in enumerate(_groups(label, arrays, feeds, self._left_out)):
                self.groups.append(Group(stem, sources[0].array.name or str(place), sources))
        if not len(self):
            raise InputError("the input files hold no sample")

    def __len__(self) -> int:
        return sum(group.runs for group in self.groups)

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        for group in self.groups:
            yield from zip(*(source.read(self._clipped) for source in group.sources), strict=True)

    def notes(self) -> list[str]:
        """After one pass, the ways in which the samples may not be what the user meant."""
        notes = [f"Left out {reason}." for reason in self._left_out]
        by_feed = zip(*(group.sources for group in self.groups), strict=True)
        for feed, sources in zip(self._feeds, by_feed, strict=True):
            values = sum(source.runs * math.prod(source.shape) for source in sources)
            if (share := self._clipped[feed.name] / max(values, 1)) > _MUCH_CLIPPED:
                lo, hi = feed.reach
                notes.append(
                    f"{share:.0%} of the values for '{feed.name}' lie outside [{lo:.3g}, {hi:.3g}] "
                    "and were clipped. Are they preprocessed as the model expects?"
                )
        return notes


def _groups(
    path: str, arrays: list[_AnyArray], feeds: list[Feed], left_out: list[str]
) -> list[list[_Source]]:
    """With one input, each array that fits holds samples. With more, each has its input's name."""
    if len(feeds) == 1:
        misfits = [cause for array in arrays if (cause := _misfit(array, feeds[0]))]
        fitting = [array for array in arrays if not _misfit(array, feeds[0])]
        if misfits and not fitting:
            raise InputError(misfits[0])
        if len(fitting) > 1:  # a few labels can have the shape of one sample
            misfits += [f"{array}: it holds labels" for array in fitting if array.name == "labels"]
            fitting = [array for array in fitting if array.name != "labels"]
        left_out += misfits  # labels are often saved beside their samples
        return [[_source(array, feeds[0])] for array in fitting]
    group = []
    for feed in feeds:
        if len(named := [array for array in arrays if array.name == feed.name]) != 1:
            count, wanted = "more than one" if named else "no", "; ".join(map(str, feeds))
            raise InputError(
                f"{path} has {count} array named '{feed.name}': the model needs a .npz file or "
                f"a dict with one array for each input, where {wanted}"
            )
        group.append(_source(named[0], feed))
    if len({source.runs for source in group}) > 1:
        counts = ", ".join(f"{source.runs:,} in '{source.feed.name}'" for source in group)
        raise InputError(f"{path}: its arrays differ in their number of samples: {counts}")
    return [group]


def _misfit(array: _AnyArray, feed: Feed) -> str:
    """Why the array does not suit the input, if it does not."""
    split = _split(array.shape, feed.shape)
    if array.type.hasobject:
        return (
            f"{array}: it is object, as a list of sequences of differing lengths becomes. "
            "Give each length an array or a file of its own"
        )
    if split and feed.accepts(array.type):
        return ""
    batch, hint = (
        ", or a batch of them" * (feed.shape is not None),
        "" if split else _layout_hint(array.shape, feed),
    )
    return f"{array}: it is {array.type} of shape {array.shape}, but the input {feed}{batch}{hint}"


def _source(array: _AnyArray, feed: Feed) -> _Source:
    if (cause := _misfit(array, feed)) or not (split := _split(array.shape, feed.shape)):
        raise InputError(cause)
    if split[0] > 1 and len(split[1]) == len(array.shape) and not feed.may_be_cut:
        raise InputError(
            f"{array}: its shape {array.shape} is ambiguous, since the open first axis of "
            f"'{feed.name}' may be a batch or part of one sample, such as its time. Save x[None] "
            f"if this is one sample, or x[:, None] if it is {split[0]:,}"
        )
    return _Source(array, feed, *split)


def _layout_hint(shape: tuple[int, ...], feed: Feed) -> str:
    """Images are saved with their channels either first or last."""
    if len(shape) >= 3:
        *batch, a, b, c = shape
        for moved, axes in (((c, a, b), "-1, -3"), ((b, c, a), "-3, -1")):
            if _split((*batch, *moved), feed.shape):
                return f"; numpy.moveaxis(x, {axes}) would move its channels there"
    return ""


def _split(shape: tuple[int, ...], wanted: Shape | None) -> tuple[int, tuple[int, ...]] | None:
    """How many runs an array makes and the shape of each, or None if it does not fit."""
    if wanted is None or shape == wanted:
        return 1, shape
    options = [(shape[0], shape[1:])] if shape else []  # a stack of whole inputs
    if wanted:
        rows = wanted[0] or 1
        options.append((1, (1, *shape)))  # one sample without its batch axis
        if len(wanted) == 1:
            options.append((1, shape))
        if shape and shape[0] % rows == 0:
            options.append((shape[0] // rows, (rows, *shape[1:])))
    for runs, each in options:
        sizes = zip(each, wanted, strict=False)
        if len(each) == len(wanted) and all(size and n in (size, None) for size, n in sizes):
            return runs, each
    return None
