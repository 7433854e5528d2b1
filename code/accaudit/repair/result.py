"""What `fix` did, what it left, and the model that it made."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from accaudit.formats.editing import Chunks, editor_of
from accaudit.graph import Site
from accaudit.proof.report import SCHEMA, Finding, Report, Verdict, version
from accaudit.repair import saving
from accaudit.repair.cases import Action, Proposal


class Change(NamedTuple):
    """One change. Its bound holds for every input of the operator, before the result is rounded."""

    site: Site  # in the model that was given
    part: str
    action: Action
    detail: str
    channels: list[int]  # those whose values changed; empty if none did, or the whole operator
    exact: bool  # whether a kernel without faults gives the same bits as before
    bound: float  # on the change of a result
    unit: str  # of the bound: "output" for a step of its codes, or else "sum" for a unit of that
    weight_bound: float  # on the change of one weight, in its old steps

    @classmethod
    def of(cls, site: Site, made: Proposal) -> Change:
        (exact, bound, weights), layer = made.effect, made.layer
        is_sum = layer.multiplier is None and layer.form not in ("softmax", "norm", "elementwise")
        unit, what = "sum" if is_sum else "output", (made.action, made.detail, made.channels)
        return cls(site, layer.part, *what, exact, bound, unit, weights)


class Left(NamedTuple):
    finding: Finding  # in the repaired model
    reason: str


@dataclass(frozen=True)
class Repair:
    model: str
    before: Report
    report: Report  # of the repaired model
    changes: list[Change]
    left: list[Left]
    data: bytes = field(repr=False)  # the repaired model as one file, with any external data in it
    sources: set[Path] = field(repr=False)  # the files that it was read from
    external: frozenset[str] | None  # the tensors that were in data files, if it had any
    keep_speed: bool
    adds_operators: bool
    written: list[Path] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def exact(self) -> bool:
        return all(change.exact for change in self.changes)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Repair:
        """Write whole files or none, and return the result with their paths."""
        paths = saving.paths(Path(path), self.external is not None)
        saving.vet(paths, self.sources, overwrite)
        contents: tuple[Chunks, ...] = ([self.data],)
        if self.external is not None:
            contents = editor_of(self.report.format).parted(self.data, self.external, paths[1].name)
        saving.write(dict(zip(paths, contents, strict=True)))
        report = replace(self.report, model=os.fspath(path), files=set(paths))
        return replace(self, report=report, written=paths)

    def to_dict(self) -> dict[str, Any]:
        """The object that ``--json`` prints."""
        return {
            "schema": SCHEMA,
            "version": version(),
            "model": self.model,
            "written": list(map(str, self.written)),
            "verdict": self.verdict,
            "exact": self.exact,
            "keep_speed": self.keep_speed,
            "changes": [
                change.site._asdict() | dict(list(change._asdict().items())[1:])
                for change in self.changes
            ],
            "left": [
                finding.site._asdict()
                | {"kind": finding.kind, "channels": finding.channels, "targets": finding.targets}
                | {"reason": reason, "remedy": finding.remedy}
                for finding, reason in self.left
            ],
            "check": self.report.to_dict(),
        }
