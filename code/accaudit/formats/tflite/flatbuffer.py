"""FlatBuffers tables, read in place.

The library checks no offset, and the TFLite schema for it comes only with a large runtime.
"""

import struct
from typing import Any, Self

import numpy as np

from accaudit.formats.files import section
from accaudit.graph import Array

Fields = dict[str, int]
_LAYOUTS = {code: struct.Struct(f"<{code}") for code in "bBHiIQf"}


def _read(data: memoryview, code: str, at: int) -> Any:
    layout = _LAYOUTS[code]
    if not 0 <= at <= len(data) - layout.size:
        section(data, at, layout.size)  # which says what is wrong
    return layout.unpack_from(data, at)[0]


class Table:
    """``fields`` gives each field's slot: its position in the schema's table."""

    __slots__ = ("_at", "_data", "_fields", "_offsets")

    def __init__(self, data: memoryview, pointer: int, fields: Fields) -> None:
        self._fields = fields
        self._data, self._at = data, pointer + _read(data, "I", pointer)
        layout = self._at - _read(data, "i", self._at)
        count = _read(data, "H", layout) // 2 - 2
        self._offsets = section(data, layout + 4, 2 * count)

    def position(self, name: str) -> int:
        """Where a field is in the file, or 0 if it is absent."""
        slot = self._fields[name]
        if 2 * slot >= len(self._offsets):
            return 0
        offset = self._offsets[2 * slot] | self._offsets[2 * slot + 1] << 8
        return offset and self._at + offset

    def _vector(self, name: str, width: int) -> tuple[int, memoryview]:
        if not (pointer := self.position(name)):
            return 0, self._data[:0]
        at = pointer + _read(self._data, "I", pointer)
        return at + 4, section(self._data, at + 4, width * _read(self._data, "I", at))

    def has(self, name: str) -> bool:
        return bool(self.position(name))

    def integer(self, name: str, code: str = "i") -> int:
        """A scalar field, in the type that this `struct` code names."""
        at = self.position(name)
        return int(_read(self._data, code, at)) if at else 0

    def real(self, name: str) -> float:
        at = self.position(name)
        return float(_read(self._data, "f", at)) if at else 0.0

    def raw(self, name: str) -> memoryview:
        return self._vector(name, 1)[1]

    def text(self, name: str) -> str:
        return str(self.raw(name), "utf-8", "replace")

    def array(self, name: str, type_: str) -> Array:
        dtype = np.dtype(type_)
        return np.frombuffer(self._vector(name, dtype.itemsize)[1], dtype)

    def integers(self, name: str) -> tuple[int, ...]:
        items = self._vector(name, 4)[1]
        return struct.unpack(f"<{len(items) // 4}i", items)

    def table(self, name: str, fields: Fields) -> Self | None:
        pointer = self.position(name)
        return type(self)(self._data, pointer, fields) if pointer else None

    def tables(self, name: str, fields: Fields) -> list[Self]:
        start, items = self._vector(name, 4)
        return [type(self)(self._data, at, fields) for at in range(start, start + len(items), 4)]
