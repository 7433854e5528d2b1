"""Protobuf messages as lists of fields, which keep whatever this package does not know."""

from collections.abc import Iterable
from typing import NamedTuple

from accaudit.formats.editing import Chunks
from accaudit.formats.onnx.protobuf import FIXED_SIZES, varint

_NUMBER, _BYTES = 0, 2  # wire types


class Field(NamedTuple):
    number: int
    value: int | Chunks
    wire: int = _BYTES

    @property
    def data(self) -> memoryview:
        if isinstance(self.value, int):
            return memoryview(b"")
        return memoryview(self.value[0] if len(self.value) == 1 else b"".join(self.value))

    @property
    def text(self) -> str:
        return str(self.data, "utf-8", "replace")


def field(number: int, value: int | str | bytes | memoryview | list[Field]) -> Field:
    if isinstance(value, int):
        return Field(number, value, _NUMBER)
    if isinstance(value, list):
        return Field(number, encode(value))
    return Field(number, [value.encode() if isinstance(value, str) else value])


def decode(data: memoryview) -> list[Field]:
    """The fields of a message that the reader has accepted."""
    fields, at = [], 0
    while at < len(data):
        key, at = varint(data, at)
        wire = key & 7
        value, at = (FIXED_SIZES[wire], at) if wire in FIXED_SIZES else varint(data, at)
        if wire == _NUMBER:
            fields.append(Field(key >> 3, value, wire))
        else:
            fields.append(Field(key >> 3, [data[at : at + value]], wire))
            at += value
    return fields


def encode(fields: Iterable[Field]) -> Chunks:
    chunks: list[bytes | memoryview] = []
    for number, value, wire in fields:
        key = _encoded(number << 3 | wire)
        if isinstance(value, int):
            chunks.append(key + _encoded(value))
        else:
            chunks += [key + _encoded(sum(map(len, value))) if wire == _BYTES else key, *value]
    return chunks


def having(fields: Iterable[Field], *numbers: int) -> list[Field]:
    return [item for item in fields if item.number in numbers]


def without(fields: Iterable[Field], *numbers: int) -> list[Field]:
    return [item for item in fields if item.number not in numbers]


def nested(fields: Iterable[Field], number: int) -> list[Field]:
    """The fields of an inner message, which may be given in parts."""
    return [inner for item in having(fields, number) for inner in decode(item.data)]


def text_of(fields: Iterable[Field], number: int) -> str:
    return ["", *(item.text for item in having(fields, number))][-1]


def _encoded(number: int) -> bytes:
    number %= 2**64
    digits = bytearray()
    while number >= 0x80:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])
