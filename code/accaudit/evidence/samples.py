"""The user's .npy and .npz files, one run of the model at a time."""

import math
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from accaudit.errors import InputError
from accaudit.graph import CODES, Array, Operand, Shape, Value

_MUCH_CLIPPED = 0.1  # calibration clips a few values, and missing preprocessing clips many


class Feed(NamedTuple):
    """One input of a model."""

    name: str
    type: np.dtype[Any]
    shape: Shape | None
    codes: Operand | None = None  # its quantization, or that of the operator that first takes it

    @classmethod
    def of(cls, value: Value, codes: Operand | None) -> "Feed":
        if value.type not in np.sctypeDict:
            raise InputError(f"the input '{value.name}' has a type that NumPy files cannot hold")
        fixed = (
            codes
            and codes.zero_point is not None
            and codes.scale is not None
            and len(codes.scale) == 1
        )
        return cls(value.name, np.dtype(value.type), value.shape, codes if fixed else None)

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
    """An array whose header suits its feed, and whose data is not read yet."""

    path: Path
    member: str | None
    feed: Feed
    runs: int
    shape: tuple[int, ...]  # of one run

    def read(self, clipped: Counter[str]) -> Iterator[Array]:
        with _open(self.path, self.member) as file, ExitStack() as stack:
            shape, fortran, type_ = _header(file)
            if fortran:  # a sample's values are then scattered over the whole array
                copy = stack.enter_context(TemporaryFile())
                shutil.copyfileobj(file, copy)
                copy.flush()
                flat = np.memmap(copy, type_, "r", shape=shape, order="F").flat
            count = math.prod(self.shape)
            for run in range(self.runs):
                if fortran:
                    values = flat[run * count : (run + 1) * count]
                elif len(data := file.read(count * type_.itemsize)) == count * type_.itemsize:
                    values = np.frombuffer(data, type_)
                else:
                    raise InputError("the file is truncated")
                clipped[self.feed.name] += self.feed.count_clipped(values)
                yield self.feed.convert(values.reshape(self.shape))


class Samples:
    """Every header is checked before the first sample is read."""

    def __init__(self, paths: Sequence[Path], feeds: list[Feed]) -> None:
        self._feeds, self._clipped = feeds, Counter[str]()
        self._left_out: list[str] = []
        self._groups = [group for path in paths for group in _groups(path, feeds, self._left_out)]
        if not len(self):
            raise InputError("the input files hold no sample")

    def __len__(self) -> int:
        return sum(group[0].runs for group in self._groups)

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        for group in self._groups:
            yield from zip(*(source.read(self._clipped) for source in group), strict=True)

    def notes(self) -> list[str]:
        """After one pass, the ways in which the samples may not be what the user meant."""
        notes = [f"Left out {reason}." for reason in self._left_out]
        for feed, sources in zip(self._feeds, zip(*self._groups, strict=True), strict=True):
            values = sum(source.runs * math.prod(source.shape) for source in sources)
            if (share := self._clipped[feed.name] / max(values, 1)) > _MUCH_CLIPPED:
                lo, hi = feed.reach
                notes.append(
                    f"{share:.0%} of the values for '{feed.name}' lie outside [{lo:.3g}, {hi:.3g}] "
                    "and were clipped. Are they preprocessed as the model expects?"
                )
        return notes


def _groups(path: Path, feeds: list[Feed], left_out: list[str]) -> list[list[_Source]]:
    """With one input, each array that fits holds samples. With more, each has its input's name."""
    members: Sequence[str | None] = [None]
    with _open(path, None) as file:
        if file.read(2) == b"PK":
            members = zipfile.ZipFile(file).namelist()
    if len(feeds) == 1:
        groups, misfits = [], []
        for member in members:
            try:
                groups.append([_source(path, member, feeds[0])])
            except InputError as cause:  # labels are often saved beside their samples
                misfits.append(str(cause))
        if misfits and not groups:
            raise InputError(misfits[0])
        left_out += misfits
        return groups
    if missing := [feed.name for feed in feeds if f"{feed.name}.npy" not in members]:
        raise InputError(
            f"{path} has no array named '{missing[0]}': the model needs a .npz file with one "
            f"array for each input, where {'; '.join(map(str, feeds))}"
        )
    group = [_source(path, f"{feed.name}.npy", feed) for feed in feeds]
    if len({source.runs for source in group}) > 1:
        counts = ", ".join(f"{source.runs:,} in '{source.feed.name}'" for source in group)
        raise InputError(f"{path}: its arrays differ in their number of samples: {counts}")
    return [group]


def _source(path: Path, member: str | None, feed: Feed) -> _Source:
    with _open(path, member) as file:
        shape, _, type_ = _header(file)
        split = _split(shape, feed.shape)
        if split is None or not feed.accepts(type_):
            batch = ", or a batch of them" * (feed.shape is not None)
            hint = _layout_hint(shape, feed) if split is None else ""
            raise InputError(f"it is {type_} of shape {shape}, but the input {feed}{batch}{hint}")
        return _Source(path, member, feed, *split)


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


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        old = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    except ValueError:
        raise InputError("it is not a NumPy array: write it with numpy.save or savez") from None


def _label(path: Path, member: str | None) -> str:
    return f"{path}, array '{member.removesuffix('.npy')}'" if member else str(path)


@contextmanager
def _open(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    """Whatever goes wrong while the file is open is reported with its name."""
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            yield stack.enter_context(zipfile.ZipFile(file).open(member)) if member else file
    except OSError as cause:
        raise InputError(f"{_label(path, member)}: cannot read it: {cause.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as cause:
        raise InputError(f"{_label(path, member)}: {cause}") from None
