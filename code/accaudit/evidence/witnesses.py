"""The input that triggers a finding, with the output that exact arithmetic gives for it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from accaudit.errors import NoWitness
from accaudit.evidence.triggers import find_trigger, one_channel, retry
from accaudit.evidence.witness_tensors import Aim, Tensors, positions, tensors
from accaudit.formats import Model, ModelSource
from accaudit.formats.files import is_among
from accaudit.graph import Array, Bounds, Layer, Node
from accaudit.proof.audit import load, plan_node
from accaudit.proof.report import SCHEMA
from accaudit.proof.witnessable import obstacle
from accaudit.steps import Fault, Kernel, Kind, Simulator, Step
from accaudit.steps.rescales import Rescale
from accaudit.targets.target import Target
from accmath import Interval

_CLEAR = 2  # codes; no runtime's rounding is as large
_SECOND_LOOKS = 8  # further channels to try when one moves the output by less


@dataclass(frozen=True, eq=False)
class Witness:
    """``input``, ``expected`` and ``predicted`` are whole tensors of the one-layer model."""

    source: Model
    layer: Layer
    kind: Kind
    target: str
    input: Array
    expected: Array  # from exact arithmetic
    predicted: Array  # from the target's
    channel: int
    position: int  # among the channel's outputs
    at: tuple[int, ...]  # the same output, as an index into ``expected``
    exact_sum: int
    predicted_sum: int
    changes_output: bool  # through this kind of fault
    # Only for a worst input, which triggers no finding: the proved range of the layer's sums, and
    # the kinds of finding that the layer has besides.
    bound: Interval | None = None
    other_kinds: tuple[Kind, ...] = ()

    def model(self) -> bytes:
        """The layer alone, as a file of its format. This needs that format's library."""
        return self.source.format.cut(self.source.graph, self.layer, self.input, self.expected)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the model, ``input.npy``, ``expected.npy`` and ``witness.h``."""
        from accaudit.evidence.header import header

        names = (f"layer.{self.source.format.NAME}", "input.npy", "expected.npy", "witness.h")
        paths = [Path(folder, name) for name in names]
        for path in paths:
            if is_among(path, self.source.graph.files):
                raise FileExistsError(f"{path} is part of the model: choose another folder")
            if os.path.lexists(path) and not overwrite:
                raise FileExistsError(f"{path} exists: choose another folder, or pass --force")
        model, text = self.model(), header(self, names[0])
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths[0].write_bytes(model)
        np.save(paths[1], self.input)
        np.save(paths[2], self.expected)
        paths[3].write_text(text, encoding="ascii")
        return paths

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "target", "channel", "exact_sum", "predicted_sum", "changes_output")
        return (
            {"schema": SCHEMA, "model": self.source.name, **self.layer.site._asdict()}
            | {name: getattr(self, name) for name in names}
            | {"at": list(self.at), "exact": int(self.expected[self.at])}
            | {"predicted": int(self.predicted[self.at]), "worst_input": bool(self.bound)}
        )


def witness(
    path: ModelSource,
    index: int,
    kind: Kind | None = None,
    targets: Iterable[str] = (),
    *,
    bits: int | None = None,
    subgraph: int = 0,
) -> Witness:
    """The witness of one finding of `check`, or `NoWitness` with the reason. No runtime runs.

    Without a ``kind`` it is for the finding that shows best. Where there is none, and for the
    accumulator where that holds, it is the worst input: the one that gives the widest sum.
    """
    model, chosen = load(path, targets, bits)
    for node in model.graph.nodes:
        if node.site[:2] == (subgraph, index):
            search = Search(model, node, chosen)
            kinds = search.kinds()
            if kind is None and (found := list(search.each(kinds))):
                return max(found, key=lambda each: each.changes_output)
            if kind in (None, "accumulator") and "accumulator" not in kinds:
                return search.worst()
            return search.find(kind or "accumulator")
    raise NoWitness(f"subgraph {subgraph} has no operator {index}")


class _Case(NamedTuple):
    aim: Aim
    merit: tuple[float, ...]  # by how many codes the output moves, and then how clearly


class Search:
    """The witnesses of one operator. What was found for one kernel is first tried on the next."""

    def __init__(self, model: Model, node: Node, targets: list[Target]) -> None:
        self._model, self._site, self._targets = model, node.site, targets
        planned, what = plan_node(model, node, targets, None), f"this {node.site.op}"
        if not planned.kernels:
            reasons = "; ".join(planned.reasons)
            raise NoWitness(
                f"{what} is unchecked: {reasons}" if reasons else f"{what} has no integer sum"
            )
        if reason := obstacle(planned.kernels, what):
            raise NoWitness(reason)
        self._kernels = planned.kernels
        self._variants = {layer: list(map(Bounds, _fixed(layer))) for layer in planned.kernels}
        self._cases: dict[tuple[Bounds, Kernel, Step], _Case | None] = {}
        self._built: dict[int, Tensors] = {}  # by the identity of a case that was searched

    def kinds(self) -> list[Kind]:
        """Those of its findings."""
        paths = self._paths(self._targets)
        found = {step.kind for bounds, kernel, _ in paths for step, _ in kernel.faults(bounds)}
        return [kind for kind in get_args(Kind) if kind in found]

    def each(self, kinds: list[Kind]) -> Iterator[Witness]:
        for kind in kinds:
            with suppress(NoWitness):
                yield self.find(kind)

    def find(self, kind: Kind, order: list[Target] | None = None) -> Witness:
        """It is for the first target on which the output changes.

        ``order`` lists some of the targets, each whole or reduced to one of its processors.
        """
        if kind == "bias-clipped":
            raise NoWitness("no input triggers a clipped bias: its true value is not in the file")
        if kind == "unsupported" and kind in self.kinds():
            raise NoWitness("it takes no special input: the fault is in how the file is quantized")
        best, target, refused = None, "", False
        for bounds, kernel, name in self._paths(order or self._targets):
            if best and best.merit[0] and best.aim.kernel != kernel:
                continue
            for step, fault in (each for each in kernel.faults(bounds) if each[0].kind == kind):
                refused |= isinstance(step, Rescale) and step.refuses(bounds.layer)
                if (path := (bounds, kernel, step)) not in self._cases:
                    self._cases[path] = self._reused(*path, fault) or _search(*path, fault)
                if (case := self._cases[path]) and not (best and best.merit >= case.merit):
                    best, target = case, name
        if best:
            if (key := id(best)) not in self._built:
                self._built[key] = tensors(best.aim)
            return self._witness(kind, target, best.aim, self._built[key], bool(best.merit[0]))
        if refused:
            raise NoWitness("no input triggers it: XNNPACK refuses the layer as it loads")
        if kind in (kinds := self.kinds()):
            raise NoWitness(f"no input was found that reaches the {kind} bound")
        others = f", but has {' and '.join(kinds)}" if kinds else ""
        raise NoWitness(f"operator {self._site.index} has no {kind} finding{others}")

    def worst(self) -> Witness:
        """The input that leaves the least room in any target's register."""
        room: dict[tuple[Bounds, Kernel, str], tuple[int, int]] = {}
        for bounds, kernel, name in self._paths(self._targets):
            if kernel.register:
                room[bounds, kernel, name] = kernel.register.bits, -bounds.final.hull().magnitude
        if not room:
            raise NoWitness(f"every chosen target adds this {self._site.op} in floating point")
        bounds, kernel, name = min(room, key=room.__getitem__)
        aim = _widest(bounds, kernel)
        found = self._witness("accumulator", name, aim, tensors(aim), False)
        return replace(found, bound=bounds.final.hull(), other_kinds=tuple(self.kinds()))

    def _reused(self, bounds: Bounds, kernel: Kernel, step: Step, fault: Fault) -> _Case | None:
        """An earlier case on which this kernel fails as clearly as a search would ask."""
        for (same, _, other), case in self._cases.items():
            if case and same is bounds and other.kind == step.kind:
                layer, _, channel, _, codes = case.aim
                if trigger := retry(layer, channel, codes, kernel, step.kind):
                    as_clear = trigger.moved and trigger[1:] >= min(case.merit, (_CLEAR, 0))
                    if as_clear or not fault.visible.any():
                        return _Case(case.aim._replace(kernel=kernel), trigger[1:])
        return None

    def _paths(self, order: list[Target]) -> Iterator[tuple[Bounds, Kernel, str]]:
        """Each way in which the operator can run, under the first target that takes it."""
        seen = set()
        for target, (layer, kernels) in product(order, self._kernels.items()):
            forms_it = any(target.name in names for names in kernels.values())
            for kernel in target.kernels(layer) if forms_it else ():
                if (layer, kernel) not in seen:
                    seen.add((layer, kernel))
                    yield from ((bounds, kernel, target.name) for bounds in self._variants[layer])

    def _witness(self, kind: Kind, target: str, aim: Aim, built: Tensors, moved: bool) -> Witness:
        rest: dict[str, Any] = built._asdict() | {"channel": aim.channel, "position": aim.position}
        return Witness(self._model, kind=kind, target=target, changes_output=moved, **rest)


def _fixed(layer: Layer) -> Iterator[Layer]:
    """A zero point that varies is fixed at each of its ends, where sums are largest."""
    for zero in dict.fromkeys(layer.input.zero_points):
        source = replace(layer.input, zero_point=np.array([zero]))
        yield replace(
            layer, input=source, output=None if layer.multiplier is None else layer.output
        )


def _search(bounds: Bounds, kernel: Kernel, step: Step, fault: Fault) -> _Case | None:
    layer, visible, best = bounds.layer, fault.visible.any(), None
    places = positions(layer)
    channels = np.flatnonzero(fault.visible if visible else fault.channels).tolist()
    for tried, channel in enumerate(channels):
        for position, taps in places:
            usable = taps.repeat(layer.terms // len(taps))
            if trigger := find_trigger(layer, channel, usable, kernel, step):
                if not (best and best.merit >= trigger[1:]):
                    best = _Case(Aim(layer, kernel, channel, position, trigger.codes), trigger[1:])
                if trigger.moved or not visible:
                    break
        if best and (not visible or best.merit[0] >= (_CLEAR if tried < _SECOND_LOOKS else 1)):
            break
    return best


def _widest(bounds: Bounds, kernel: Kernel) -> Aim:
    """Each code sits at the end of its range that pushes the sum further the same way."""
    layer, (lo, hi) = bounds.layer, bounds.final
    # A register holds one more value below zero than above it.
    end, channel = divmod(int(np.concatenate([hi, -1 - lo]).argmax()), layer.channels)
    alone = Simulator(one_channel(layer, channel))
    weights, source = alone.centred_weights[0].astype(np.int64) * (-1 if end else 1), layer.input
    codes = np.select([weights > 0, weights < 0], source.codes[::-1], source.quietest)
    places = positions(layer)
    pushes = (weights * (codes - source.zero_points.lo)).reshape(len(places[0][1]), -1).sum(1)
    position, _ = max(places, key=lambda place: pushes[place[1]].sum())
    return Aim(layer, kernel, channel, position, codes)
