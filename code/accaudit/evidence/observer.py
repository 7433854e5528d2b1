"""The part of `observe` that works in the runtime's process, next to the tensors."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from accaudit.evidence.batch_sums import Piece
from accaudit.evidence.courses import EXACT, Course
from accaudit.evidence.outcomes import Outcome, Scorer, are_same
from accaudit.evidence.schedule import Schedule, Task
from accaudit.evidence.stages import Lane, Walk
from accaudit.evidence.tallies import LayerObservation, Tally
from accaudit.graph import Array, Site
from accaudit.steps import Kernel
from accaudit.targets.target import plan

Outputs = dict[str, Array]


class Observer:
    def __init__(self, task: Task) -> None:
        self._task, self._samples, self._schedule = task, 0, Schedule(task)
        outcomes, home = self._schedule.outcomes, self._schedule.home
        self._scorers = {
            course: Scorer(outcomes[course], walk.program.outputs)
            for walk, courses in self._schedule.walks.items()
            for course in courses
        }
        self._alike = {course for course in outcomes if course.is_second_core}  # to the first
        unsafe: dict[Site, set[str]] = {site: set() for site in home.layers}
        for finding in task.findings:
            unsafe.get(finding.site, set()).update(finding.targets)
        self._tallies = {site: self._tally(site, names) for site, names in unsafe.items()}

    def add(self, samples: list[Sequence[Array]]) -> tuple[list[dict[str, Outputs]], int]:
        """Each sample's outputs by course, if they are kept, and the largest tensor so far."""
        kept: list[dict[str, Outputs]] = [{} for _ in samples]
        for walk, courses in self._schedule.walks.items():
            with self._schedule.attempt(walk.program, courses):
                named = self._follow(walk, courses, samples)
                for at, sample in enumerate(kept if self._task.keeps_outputs else ()):
                    sample |= {name: each[at] for name, each in named.items()}
        self._samples += len(samples)
        return kept, max(walk.largest for walk in self._schedule.walks)

    def finish(self) -> tuple[list[LayerObservation], list[Outcome], list[Site]]:
        """With the operators whose faults are in the outputs of every course."""
        for scorer in self._scorers.values():
            scorer.finish(self._samples)
        schedule, layers = (
            self._schedule,
            [self._tallies[s].finish() for s in sorted(self._tallies)],
        )
        outcomes = [item for course, item in schedule.outcomes.items() if course not in self._alike]
        everywhere = {item.site for item in self._task.findings if schedule.is_in_the_file(item)}
        everywhere |= {site for site, tally in self._tallies.items() if tally.leaves_its_type}
        return layers, outcomes, sorted(everywhere)

    def _follow(
        self, walk: Walk, courses: list[Course], samples: list[Sequence[Array]]
    ) -> dict[str, list[Outputs]]:
        """Run and score these courses, each beside itself without faults."""
        at_home = walk.program is self._schedule.home
        twins = [course.only() for course in courses if self._schedule.at_risk(course)]
        every = dict.fromkeys([*[Course(EXACT)] * at_home, *twins, *courses])
        outputs = self._run(walk, every, samples, self._watch if at_home else None)
        named = {course.name: outputs[course] for course in courses}
        for course in courses:
            rights, labels = outputs.get(course.only(), outputs[course]), self._task.labels
            runs = zip(samples, rights, outputs[course], strict=True)
            for at, (sample, right, given) in enumerate(runs, self._samples):
                if self._scorers[course].add(right, given, None if labels is None else labels[at]):
                    self._blame(walk, course, sample, right, given)
            if course.target and course in self._alike:
                first = named[course.target.name]
                if not all(map(are_same, first, outputs[course], strict=True)):
                    self._alike.remove(course)
        return named

    def _run(
        self,
        walk: Walk,
        courses: Iterable[Course],
        samples: list[Sequence[Array]],
        watch: Callable[[Site, list[Piece]], None] | None = None,
    ) -> dict[Course, list[Outputs]]:
        inputs = walk.program.inputs
        lanes = [Lane(c, dict(zip(inputs, s, strict=True))) for c in courses for s in samples]
        outputs = iter(walk.run(lanes, watch) if lanes else ())
        return {course: [next(outputs) for _ in samples] for course in courses}

    def _tally(self, site: Site, unsafe: set[str]) -> Tally:
        schedule, home = self._schedule, self._schedule.home
        targets, held = schedule.targets if site in schedule.suspects else [], home.layers[site]
        planned, local = plan(schedule.model.format, schedule.nodes[site], targets), Kernel(None)
        if held.result == "codes":
            local = home.kernel(held, held.layer.at(held.layer.terms), home.runtime.target)
        return Tally(site, held, planned, unsafe, local)

    def _watch(self, site: Site, pieces: list[Piece]) -> None:
        for piece in pieces:
            self._tallies[site].add(piece)

    def _blame(
        self, walk: Walk, course: Course, sample: Sequence[Array], right: Outputs, given: Outputs
    ) -> None:
        """Let each layer go wrong alone, in few enough samples to cost about one more course."""
        sites = self._schedule.at_risk(course) & walk.program.layers.keys()
        scorer = self._scorers[course]
        if len(sites) == 1:
            scorer.add_trial(min(sites), right, given)
        elif (scorer.outcome.changed - 1) % (len(sites) // 2) == 0:
            trials = {course.only(site): site for site in sorted(sites)}
            for trial, (alone,) in self._run(walk, trials, [sample]).items():
                scorer.add_trial(trials[trial], right, alone)


def serve(task: Task) -> Callable[[Callable[[Observer], Any]], Any]:
    """A function that applies its argument to a new observer."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    observer, pools = Observer(task), ThreadpoolController()

    def apply(request: Callable[[Observer], Any]) -> Any:
        # Waking BLAS's threads for each small product costs more than the product.
        with pools.limit(limits=1, user_api="blas"):
            return request(observer)

    return apply
