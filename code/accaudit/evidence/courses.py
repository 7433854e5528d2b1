"""A course is the arithmetic that one run of the whole model follows."""

from collections.abc import Iterator
from typing import NamedTuple

from accaudit.evidence.runtimes.emulation import ARM_CORES
from accaudit.graph import Site
from accaudit.targets.target import Target

EXACT = "exact"
# Where a target has two cores, its name goes to the one whose kernels have the most faults.
_LESSER_CORES = ("cortex-a53", "neoverse-v1")


class Course(NamedTuple):
    name: str
    target: Target | None = None  # of one processor; None is this machine, without any fault
    saturates: bool = False
    faults: frozenset[Site] | None = None  # the layers that may go wrong; None is all

    def __hash__(self) -> int:
        return hash((self.name, self.faults))

    @property
    def is_on_arm(self) -> bool:
        return bool(self.target and self.target.variants.keys() & ARM_CORES.keys())

    @property
    def is_second_core(self) -> bool:
        return bool(self.target and self.name != self.target.name and not self.saturates)

    def only(self, *sites: Site) -> Course:
        """With the faults of these layers alone."""
        return self._replace(faults=frozenset(sites))


def courses_of(target: Target) -> Iterator[Course]:
    for cpu in sorted(target.variants, key=lambda cpu: cpu in _LESSER_CORES):
        name = f"{target.name}-{cpu}" if cpu in _LESSER_CORES else target.name
        yield Course(name, target._replace(variants={cpu: target.variants[cpu]}))
    if target.evidence == "defined":
        yield Course(f"{target.name}-saturating", target, saturates=True)
