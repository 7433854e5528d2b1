"""How badly each operator stands in a report, in a form that tells whether an edit helped."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from accaudit.formats.editing import Position
from accaudit.graph import FLOAT, Site
from accaudit.proof.report import Report

# A fault can hide those after it, which then come to light when it is repaired.
_KINDS = (
    "unsupported", "bias-clipped", "accumulator", "intermediate", "pair-saturation",
    "requantization",
)  # fmt: skip
_NOT_CODES = (FLOAT, "int32", "int64", "uint32", "uint64")


class Standing(NamedTuple):
    faults: Counter[tuple[str, str]]  # channels and parts, for each target and kind
    unchecked: set[str]  # the targets on which it is
    on_codes: set[str]  # those on which a kernel takes its codes
    lost: set[int]  # the channels whose bias is clipped

    def take_pairs_of(self, other: Standing) -> None:
        for key in [key for key in self.faults if key[1] == "pair-saturation"]:
            self.faults[key] = other.faults[key]

    def compared(self, before: Standing, may_take_floats: bool) -> set[str]:
        """Whether it is "better" for some target, "worse" for some, or both or neither."""
        unfused = not may_take_floats and before.on_codes - self.on_codes - self.unchecked
        found = {"worse"} if unfused or self.unchecked - before.unchecked else set()
        for target in {target for target, _ in self.faults + before.faults}:
            old, new = ([each.faults[target, kind] for kind in _KINDS] for each in (before, self))
            if old != new:
                found.add("better" if new < old else "worse")
        return found


def standings(report: Report, origin: Callable[[Site], Position]) -> dict[Position, Standing]:
    found = defaultdict[Position, Standing](lambda: Standing(Counter(), set(), set(), set()))
    for finding in report.findings:
        standing = found[origin(finding.site)]
        for target in finding.targets:
            standing.faults[target, finding.kind] += len(finding.channels) + len(finding.parts)
        standing.lost.update(finding.channels * (finding.kind == "bias-clipped"))
    for site, targets in report.unchecked_on.items():
        found[origin(site)].unchecked.update(targets)
    for layer in report.layers + report.elementwise:
        for use in layer.kernels:
            found[origin(layer.site)].on_codes.update(use.targets * (use.input not in _NOT_CODES))
    return found
