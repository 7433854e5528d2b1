"""Which courses `observe` follows, where each program is cut for them, and which it cannot."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from accaudit.errors import NotUnderstood, RuntimeRefusal
from accaudit.evidence.courses import EXACT, Course, courses_of
from accaudit.evidence.outcomes import Outcome
from accaudit.evidence.runtimes import Backend
from accaudit.evidence.runtimes.program import Program
from accaudit.evidence.runtimes.programs import Programs
from accaudit.evidence.stages import Walk
from accaudit.evidence.treatments import Arithmetic
from accaudit.formats import ModelSource
from accaudit.graph import Array, Site
from accaudit.proof.audit import audit, load
from accaudit.proof.report import Finding


class Task(NamedTuple):
    model: ModelSource
    targets: list[str]
    bits: int | None
    backend: Backend
    sites: set[Site]  # of the layers to observe
    findings: list[Finding]
    open_sums: set[Site]
    cannot_run: set[str]
    labels: Array | None  # a row for each sample
    keeps_outputs: bool
    folder: Path


class Schedule:
    def __init__(self, task: Task) -> None:
        self._task = task
        self.model, self.targets = load(task.model, task.targets, task.bits)
        self.nodes = {node.site: node for node in self.model.graph.nodes}
        self.suspects = {finding.site for finding in task.findings} | task.open_sums
        self._at_risk = {target.name: set(task.open_sums) for target in self.targets}
        for finding in task.findings:
            for name in finding.targets if finding.kind != "bias-clipped" else ():
                self._at_risk[name].add(finding.site)
        every = [Course(EXACT), *(course for each in self.targets for course in courses_of(each))]
        self.outcomes = {course: _outcome(course) for course in every}
        programs = Programs(self.model, task.backend, task.sites, task.folder)
        self.home = programs.of(None)  # this machine's, in which the layers are watched
        by_program: dict[Program, list[Course]] = {self.home: []}
        for course, outcome in self.outcomes.items():
            if outcome.target in task.cannot_run:
                outcome.obstacle = "it has no kernel for some layer"
            elif self._is_needed(course):
                outcome.obstacle = self._not_simulated(task.findings, outcome.target, self.home)
                with self.attempt(None, [course]):
                    if not outcome.obstacle:
                        by_program.setdefault(programs.of(course.target), []).append(course)
        self._likes: dict[Hashable, Array] = {}
        self.walks: dict[Walk, list[Course]] = {}
        for program, courses in by_program.items():
            with self.attempt(program, courses):
                self._prepare(program, courses)

    def at_risk(self, course: Course) -> set[Site]:
        return self._at_risk[course.target.name] if course.target else set()

    def is_in_the_file(self, finding: Finding) -> bool:
        """A lost bias, or arithmetic in a type that the file fixes, is the same on any machine."""
        with suppress(NotUnderstood):
            if any(
                item.declared_type for item in self.model.format.layers(self.nodes[finding.site])
            ):
                return True
        return finding.kind == "bias-clipped"

    @contextmanager
    def attempt(self, program: Program | None, courses: list[Course]) -> Iterator[None]:
        """Another back end or graph may be refused where this machine's own is not."""
        try:
            yield
        except RuntimeRefusal as cause:
            if program is self.home:
                raise
            while courses:
                self.outcomes[courses.pop()].obstacle = str(cause)

    def _is_needed(self, course: Course) -> bool:
        """A target that is proved free of faults changes no output, so that takes no run."""
        return (
            self._task.keeps_outputs or self._task.labels is not None or bool(self.at_risk(course))
        )

    def _not_simulated(self, findings: list[Finding], target: str, program: Program) -> str:
        """Which of a target's faults that can change an output cannot be carried on, if any."""
        for finding in findings:
            held, site = program.layers.get(finding.site), finding.site
            carried = held and held.result != "hidden" and finding.kind != "unsupported"
            if target in finding.output_targets and not (carried or self.is_in_the_file(finding)):
                return f"operator {site.index} ({site.op}) has a fault that is not simulated"
        return ""

    def _prepare(self, program: Program, courses: list[Course]) -> None:
        # Where this machine's own kernels can fail, they are simulated too.
        local = program.runtime.target
        covered = local.name in self._at_risk and program.runtime.is_a_target
        own = self._task.findings if covered else audit(self.model, [local]).findings
        arithmetic = Arithmetic(program, self.suspects | {finding.site for finding in own})
        if obstacle := self._not_simulated(own, local.name, program):
            for course in courses:
                self.outcomes[course].obstacle = f"on this machine {obstacle}"
        cuts = {
            site
            for site, held in program.layers.items()
            if held.result != "hidden" and arithmetic.differs(site, courses)
        }
        if program.keeps_state:
            for course in courses:
                if any(arithmetic.differs(site, [course]) for site in cuts):
                    self.outcomes[course].obstacle = "the model keeps a state from run to run"
            cuts = set()
        courses = [course for course in courses if not self.outcomes[course].obstacle]
        has_arm = any(course.is_on_arm for course in courses) and not program.keeps_state
        sites = set(program.layers) if program is self.home else set()
        self.walks[Walk(program, arithmetic, cuts, sites, has_arm, self._likes)] = courses


def _outcome(course: Course) -> Outcome:
    if course.target is None:
        return Outcome(course.name, course.name, "any")
    return Outcome(course.name, course.target.name, min(course.target.variants))
