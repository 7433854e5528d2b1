"""The protobuf wire format, read in place.

The onnx package would copy every weight into memory, and takes longer to import than a check.
"""

from typing import Self

import numpy as np

from accaudit.errors import ModelError
from accaudit.formats.files import section
from accaudit.graph import Array

Fields = dict[str, int]
FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_CORRUPT = "the file is corrupt, or not an ONNX model"


def varint(data: memoryview, at: int) -> tuple[int, int]:
    if at < len(data) and (value := data[at]) < 0x80:
        return value, at + 1
    value = 0
    for place, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return (value + 2**63) % 2**64 - 2**63, at + place + 1
    raise ModelError("the file is truncated or corrupt: a number does not end")


def _varints(data: memoryview) -> Array:
    raw = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(raw < 0x80)
    lengths = np.diff(ends, prepend=-1)
    if lengths.sum() != len(raw) or lengths.max(initial=0) > _LONGEST_VARINT:
        raise ModelError(f"{_CORRUPT}: a packed number does not end")
    values = np.zeros(len(ends), np.int64)
    for back in range(lengths.max(initial=0)):  # from the most significant byte down
        longer = lengths > back
        values[longer] = values[longer] << 7 | raw[ends[longer] - back] & 0x7F
    return values


class Message:
    """``fields`` gives the number of each field that is read."""

    __slots__ = ("_blobs", "_fields", "_numbers")

    def __init__(self, data: memoryview, fields: Fields) -> None:
        numbers: dict[int, list[int]] = {}
        blobs: dict[int, list[memoryview]] = {}
        self._fields, self._numbers, self._blobs = fields, numbers, blobs
        at, end = 0, len(data)
        while at < end:
            # Nearly every key and length is one byte, which is worth a short cut.
            key, at = (key, at + 1) if (key := data[at]) < 0x80 else varint(data, at)
            field, wire = key >> 3, key & 7
            if field < 1 or wire not in (2, 0, 1, 5):
                raise ModelError(f"{_CORRUPT}: it has an impossible field")
            if wire in FIXED_SIZES:
                value = FIXED_SIZES[wire]
            elif at < end and (value := data[at]) < 0x80:
                at += 1
            else:
                value, at = varint(data, at)
            if wire == 0:
                numbers.setdefault(field, []).append(value)
            elif 0 <= value <= end - at:
                blobs.setdefault(field, []).append(data[at : (at := at + value)])
            else:
                section(data, at, value)  # which says what is wrong

    def _all(self, name: str) -> list[memoryview]:
        return self._blobs.get(self._fields[name], [])

    def count(self, name: str) -> int:
        return len(self._all(name))

    def has(self, name: str) -> bool:
        return self._fields[name] in self._blobs or self._fields[name] in self._numbers

    def integer(self, name: str) -> int:
        return self._numbers.get(self._fields[name], [0])[-1]

    def integers(self, name: str) -> tuple[int, ...]:
        loose = self._numbers.get(self._fields[name], ())
        return tuple(self.integer_array(name).tolist() if self._all(name) else loose)

    def integer_array(self, name: str) -> Array:
        """A repeated integer field, packed or not."""
        loose = np.array(self._numbers.get(self._fields[name], ()), np.int64)
        if len(loose) and self._all(name):
            raise ModelError(f"{_CORRUPT}: its {name} are partly packed and partly not")
        return loose if len(loose) else _varints(self.joined(name))

    def floats(self, name: str) -> Array:
        data = self.joined(name)
        return np.frombuffer(data, "<f4", len(data) // 4)

    def joined(self, name: str) -> memoryview:
        """The bytes of a repeated field of fixed width, or of a message given in parts."""
        blobs = self._all(name)
        return blobs[0] if len(blobs) == 1 else memoryview(b"".join(blobs))

    def text(self, name: str) -> str:
        blobs = self._blobs.get(self._fields[name])
        return str(blobs[-1], "utf-8", "replace") if blobs else ""

    def last(self, name: str) -> memoryview:
        """A field of bytes. If it is given twice, the last one counts."""
        return blobs[-1] if (blobs := self._all(name)) else memoryview(b"")

    def texts(self, name: str) -> list[str]:
        return [str(blob, "utf-8", "replace") for blob in self._all(name)]

    def message(self, name: str, fields: Fields) -> Self:
        """A nested message, empty if it is absent."""
        return type(self)(self.joined(name), fields)

    def messages(self, name: str, fields: Fields) -> list[Self]:
        return [type(self)(blob, fields) for blob in self._all(name)]
