"""The data behind one figure or table.

It is stored in the notebook as CSV, the same in both editions, and everything that readers see
or download is made from that text. So the download is exactly what was plotted.
"""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from accbook.words import Words, number

Row = dict[str, Any]
SPREADSHEET_DIGITS = 15
_MOST_ALIGNED_PLACES = 3  # beyond which a column holds numbers of many sizes


def _stored(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float | Fraction):
        return f"{float(value):.6g}"  # few enough digits to be the same on every machine
    text = "" if value is None else str(value)
    parsed = _parsed(text)
    if isinstance(parsed, int) and abs(parsed) >= 10**SPREADSHEET_DIGITS:
        raise ValueError(f"a spreadsheet would round {text}: keep to {SPREADSHEET_DIGITS} digits")
    if isinstance(parsed, str) and text.startswith(("=", "+", "-", "@")):
        raise ValueError(f"a spreadsheet would run {text!r} as a formula: start it differently")
    return text


def _parsed(text: str) -> Any:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", text) else text


def _aligned(column: Sequence[Any]) -> list[str]:
    """Numbers get the same few decimal places, so that their points line up."""
    decimals = (number(v).partition(".")[2] for v in column if not isinstance(v, str))
    most = max(map(len, decimals), default=0)
    places = most if most <= _MOST_ALIGNED_PLACES else None
    return [v if isinstance(v, str) else number(v, places) for v in column]


def _csv(rows: Iterable[Iterable[Any]], newline: str) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator=newline).writerows(rows)
    return text.getvalue()


@dataclass(frozen=True)
class Dataset:
    text: str

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, Any]]) -> Self:
        listed = list(rows)
        names = list(dict.fromkeys(name for row in listed for name in row))
        cells = ([_stored(row.get(name)) for name in names] for row in listed)
        return cls(_csv([names, *cells], "\n"))

    @cached_property
    def rows(self) -> list[Row]:
        reader = csv.DictReader(io.StringIO(self.text))
        return [{name: _parsed(cell) for name, cell in row.items()} for row in reader]

    def __getitem__(self, column: str) -> list[Any]:
        return [row[column] for row in self.rows]

    def where(self, **wanted: Any) -> Self:
        return self.of(row for row in self.rows if wanted.items() <= row.items())

    def groups(self, column: str) -> dict[Any, Self]:
        return {value: self.where(**{column: value}) for value in dict.fromkeys(self[column])}

    @property
    def digest(self) -> str:
        """The short hash that a citation carries."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:8]

    def translated(self, t: Words) -> list[list[Any]]:
        """The headings, then the rows."""
        headings = [t(name if "$" in name else name.replace("_", " ")) for name in self.rows[0]]
        cells = [[t(v) if isinstance(v, str) else v for v in row.values()] for row in self.rows]
        return [headings, *cells]

    def markdown(self, t: Words) -> str:
        headings, *rows = self.translated(t)
        columns = list(zip(*rows, strict=True))
        rule = [":--" if all(isinstance(v, str) for v in column) else "--:" for column in columns]
        shown = zip(*map(_aligned, columns), strict=True)
        return "\n".join(f"| {' | '.join(line)} |" for line in [headings, rule, *shown])

    def spreadsheet(self, t: Words) -> bytes:
        """CSV with the byte-order mark that tells Excel it is UTF-8."""
        plain = ([re.sub("[`$]", "", str(v)) for v in row] for row in self.translated(t))
        return _csv(plain, "\r\n").encode("utf-8-sig")
