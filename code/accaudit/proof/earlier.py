"""Read what ``check --json`` printed, by any version and however it was saved since."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from accaudit.errors import InputError
from accaudit.graph import Site
from accaudit.proof.report import SCHEMA, Report

Numbers = tuple[int, ...]  # a layer's terms and the ends of its sum
_SPACE = re.compile(r"\s*")


class Fault(NamedTuple):
    """A finding, as far as it can grow."""

    channels: list[int]
    output_channels: list[int]
    targets: list[str]
    output_targets: list[str]
    parts: list[str]
    detail: str
    factor: int


class Gap(NamedTuple):
    reason: str
    targets: list[str]
    proved: dict[str, int]  # for a sum of open length, the terms on each target that has a limit


class Record(NamedTuple):
    """One model's report."""

    model: str
    format: str
    version: str  # empty before reports had one
    targets: list[str]
    layers: dict[Site, Numbers]
    findings: dict[tuple[Site, str], Fault]
    unchecked: dict[Site, Gap]


Earlier = str | os.PathLike[str] | Report | Record | Mapping[str, Any] | Sequence["Earlier"]


def records(given: Earlier) -> list[Record]:
    """The reports in a file, in a `Report` or its dict, or in a list of those."""
    if isinstance(given, str | os.PathLike):
        try:
            return _in_file(Path(given))
        except (InputError, OSError) as cause:
            why = cause.strerror if isinstance(cause, OSError) else cause
            raise InputError(f"cannot accept {os.fspath(given)}: {why}") from None
    if isinstance(given, Record):
        return [given]
    if isinstance(given, Report | Mapping):
        return list(_records_of(given.to_dict() if isinstance(given, Report) else dict(given)))
    return [record for item in given for record in records(item)]


def _in_file(path: Path) -> list[Record]:
    data = path.read_bytes()
    try:
        values = list(_values(data.decode(json.detect_encoding(data))))
    except json.JSONDecodeError as cause:
        raise InputError(f"line {cause.lineno} is not the JSON that check --json prints") from None
    except ValueError, OverflowError, RecursionError:
        raise InputError("it is not the JSON that check --json prints") from None
    if not values:
        raise InputError("it is empty (a shell empties a file as soon as `>` names it)")
    each = (item for value in values for item in (value if isinstance(value, list) else [value]))
    if found := [record for item in each for record in _records_of(item)]:
        return found
    raise InputError("it holds no report of a model that could be read")


def _values(text: str) -> Iterator[Any]:
    """JSON values that follow each other, on a line each or spread over many."""
    decoder, at = json.JSONDecoder(parse_float=_whole, parse_constant=_whole), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = decoder.raw_decode(text, at)
        yield value


def _whole(digits: str) -> int:
    """Every number of a report is an integer, which some tools write as a float."""
    return round(float(digits))


def _records_of(report: Any) -> Iterator[Record]:
    if not isinstance(report, dict) or "schema" not in report:
        raise InputError("it holds JSON that is no report of check")
    if report["schema"] != SCHEMA:
        raise InputError(f"its schema is {report['schema']!r}, and this version reads {SCHEMA}")
    if report.get("verdict") == "error":
        return
    if not {"format", "findings", "unchecked"} <= report.keys():
        raise InputError("it holds a report of another command than check")
    targets = _list(report, "targets", str)
    proved = {
        _site(row): _lengths(_field(row, "proved_terms", dict))
        for row in _list(report, "open_sums", dict, [])
    }
    yield Record(
        _field(report, "model", str),
        _field(report, "format", str),
        _field(report, "version", str, ""),
        targets,
        {
            _site(row): tuple(_field(row, key, int) for key in ("terms", "lo", "hi"))
            for row in _list(report, "layers", dict, [])
        },
        {
            (_site(row), _field(row, "kind", str)): _fault(row)
            for row in _list(report, "findings", dict)
        },
        {
            _site(row): Gap(
                _field(row, "reason", str),
                _list(row, "targets", str, targets),
                proved.get(_site(row), {}),
            )
            for row in _list(report, "unchecked", dict)
        },
    )


def _site(row: dict[str, Any]) -> Site:
    return Site(*map(_field, [row] * 4, Site._fields, (int, int, str, str), strict=True))


def _fault(row: dict[str, Any]) -> Fault:
    targets, visible = _list(row, "targets", str), _list(row, "output_channels", int)
    changes = _field(row, "changes_output", bool)
    return Fault(
        _list(row, "channels", int),
        visible if changes else [],
        targets,
        _list(row, "output_targets", str, targets) if changes else [],
        _list(row, "parts", str),
        _field(row, "detail", str),
        _field(row, "factor", int, 0),
    )


def _lengths(terms: dict[str, Any]) -> dict[str, int]:
    return {name: _field(terms, name, int) for name in terms if terms[name] is not None}


def _field(row: dict[str, Any], key: str, type_: Any, default: Any = None) -> Any:
    if not isinstance(value := default if row.get(key) is None else row[key], type_):
        raise _altered(key)
    return value


def _list(row: dict[str, Any], key: str, type_: type, default: Any = None) -> list[Any]:
    items: list[Any] = _field(row, key, list, default)
    if not all(isinstance(item, type_) for item in items):
        raise _altered(key)
    return items


def _altered(key: str) -> InputError:
    hint = "PowerShell's ConvertTo-Json needs -Depth 10"
    return InputError(f"the key '{key}' is missing, or not as check wrote it ({hint})")
