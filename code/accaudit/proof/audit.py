"""Run every check on every operator of a model."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from accaudit.errors import ModelError
from accaudit.formats import Model, ModelSource, read_model
from accaudit.graph import FLOAT, OPEN_LENGTH, Array, Bounds, Node, Site, Unchecked
from accaudit.proof.repairable import advised, with_setting_vetted
from accaudit.proof.report import Finding, KernelUse, LayerResult, OpenSum, Platform, Report
from accaudit.proof.witnessable import needs_an_input, obstacle
from accaudit.steps import Fault, Kernel, Kind
from accaudit.targets import choose
from accaudit.targets.lengths import ANY_LENGTH, proved_lengths
from accaudit.targets.target import Plan, Target, plan
from accmath import bits_needed, span

if TYPE_CHECKING:
    from accaudit.proof.earlier import Earlier

Progress = Callable[[list[Node]], Iterable[Node]]
_SHORTEST = 2  # terms: without a promise, only what fails in a sum this short is a finding


class _Located(NamedTuple):
    kind: Kind
    fault: Fault
    part: str
    targets: list[str]
    triggered: bool  # by an input


def check(
    path: ModelSource,
    targets: Iterable[str] = (),
    *,
    bits: int | None = None,
    max_terms: int | None = None,
    accept: "Earlier | None" = None,  # noqa: UP037, since inspect.signature would evaluate it
    progress: Progress = iter,
) -> Report:
    """Check a model against the named targets and a register of ``bits`` bits.

    With neither, the targets are the runtimes that commonly run the file's format.
    ``max_terms`` promises that no sum of open length is longer. ``accept`` is an earlier report,
    a file of them or a list: what they found is marked, and does not count in ``outcome``.
    ``progress`` wraps the list of operators, as ``tqdm`` does.
    """
    report = audit(*load(path, targets, bits), progress, max_terms)
    if accept is None:
        return report
    from accaudit.proof.acceptance import decide
    from accaudit.proof.earlier import records

    return replace(report, acceptance=decide(report, records(accept)))


def audit(
    model: Model, targets: list[Target], progress: Progress = iter, max_terms: int | None = None
) -> Report:
    names = [target.name for target in targets]
    report = Report(model.name, model.format.NAME, names, max_terms=promised(max_terms))
    report.files.update(model.graph.files)
    report.platforms.update({t.name: Platform(t.runtime, t.processor, t.evidence) for t in targets})
    for node in progress(model.graph.nodes):
        planned = plan_node(model, node, targets, report.max_terms)
        if planned.kernels or planned.reasons:
            doubted = _doubted(model, node, targets, planned, report) if planned.reasons else set()
            _check_node(node, planned, doubted, report)
        elif model.format.adds_floats(node):
            report.in_float.append(node.site)
            if model.format.has_quantized_weights(node):
                report.weight_only.append(node.site)
    if not report.layers and not report.open_sums:  # they are then all that there is to prove
        report.layers.extend(report.elementwise)
    report.findings[:] = with_setting_vetted(report.findings, model.graph.nodes)
    return report


def promised(max_terms: int | None) -> int | None:
    if max_terms is not None and not 1 <= (max_terms := operator.index(max_terms)) <= ANY_LENGTH:
        raise ValueError(f"the most terms must be 1 to 2^63 - 1, not {max_terms}")
    return max_terms


def plan_node(model: Model, node: Node, targets: list[Target], max_terms: int | None) -> Plan:
    """The plan in which `check` looks for findings."""
    planned = plan(model.format, node, targets, max_terms or _SHORTEST)
    if planned.reasons and (advice := model.hidden(node)):
        return planned._replace(reasons=[advice])
    return planned


def load(path: ModelSource, targets: Iterable[str], bits: int | None) -> tuple[Model, list[Target]]:
    """A model, and those of the chosen targets that run its format."""
    wanted = choose([targets] if isinstance(targets, str) else targets, bits)
    model = read_model(path)
    chosen = [target for target in wanted if model.format.NAME in target.formats]
    if not chosen:
        names = ", ".join(target.name for target in wanted)
        raise ModelError(f"no chosen target ({names}) runs {model.format.NAME} files")
    return model, chosen


def _doubted(
    model: Model, node: Node, targets: list[Target], planned: Plan, report: Report
) -> set[str]:
    """The targets for which a plan with reasons is not whole, told by planning each alone."""

    def uses(plan_: Plan, name: str) -> int:
        return sum(names.count(name) for each in plan_.kernels.values() for names in each.values())

    alone = {target.name: plan_node(model, node, [target], report.max_terms) for target in targets}
    return {
        name for name, own in alone.items() if own.reasons or uses(own, name) != uses(planned, name)
    } or set(alone)


def _check_node(node: Node, planned: Plan, doubted: set[str], report: Report) -> None:
    site, results, found, reasons = node.site, [], list[_Located](), []
    report.cannot_run.update(planned.cannot_run)
    for layer, kernels in planned.kernels.items():
        bounds = Bounds(layer)
        own = [
            _Located(
                step.kind,
                advised(fault, bounds, node, report.format),
                layer.part,
                names,
                needs_an_input(step, layer),
            )
            for kernel, names in kernels.items()
            for step, fault in kernel.faults(bounds)
        ]
        results.append(_result(bounds, kernels, own))
        found += own
        if not kernels:
            reasons.append("no chosen target has a kernel for its types")
            doubted |= planned.cannot_run
        elif (
            layer.output and any(kernel.rescale for kernel in kernels) and layer.multiplier is None
        ):
            reasons.append("its scales give no fixed, finite multiplier")
            doubted |= {name for kernel in kernels if kernel.rescale for name in kernels[kernel]}
    if unproved := _open_sum(site, planned, report):
        reasons.append(OPEN_LENGTH)
        doubted |= unproved
    # An operator without a sum takes no accumulator, so it is a layer only where it is at fault.
    if sums := [row for row, layer in zip(results, planned.kernels, strict=True) if layer.is_sum]:
        if found or not unproved:
            report.layers.append(replace(_merge_results(sums), is_open=bool(planned.open)))
    elif results:
        (report.layers if found else report.elementwise).append(_merge_results(results))
    for kind in get_args(Kind) if found else ():
        if alike := [item for item in found if item.kind == kind]:
            can_be_cut = not obstacle(planned.kernels, site.op)
            report.findings.append(_merge_faults(site, alike, report.targets, can_be_cut))
    if reasons := reasons + planned.reasons:
        report.unchecked.append(Unchecked(site, "; ".join(dict.fromkeys(reasons))))
        report.unchecked_on[site] = [name for name in report.targets if name in doubted]


def _open_sum(site: Site, planned: Plan, report: Report) -> set[str]:
    """Note how long the node's sums may grow. Returns the targets on which they may be longer."""
    if not planned.open:
        return set()
    lengths = proved_lengths(planned)
    names = [name for name in report.targets if name in lengths]
    proved = {name: None if lengths[name] == ANY_LENGTH else lengths[name] for name in names}
    report.open_sums.append(OpenSum(site, proved))
    return set() if report.max_terms else {name for name in names if proved[name] is not None}


def _result(bounds: Bounds, kernels: dict[Kernel, list[str]], found: list[_Located]) -> LayerResult:
    widths = [kernel.register.bits for kernel in kernels if kernel.register]
    # A kernel that fails on fewer bits than its register has, as a softmax can, has none to spare.
    widths += [
        item.fault.bits[1] for item in found if item.kind == "accumulator" and item.fault.bits
    ]
    register = min(widths, default=None)
    layer, reachable = bounds.layer, bits_needed(bounds.final.hull())
    types = (layer.declared_type,) * 2 if layer.declared_type else layer.kernel_types
    biased = layer.bias is not None or (layer.addend is not None and not layer.declared_type)
    uses = [
        KernelUse(
            *(types if kernel.register else (FLOAT, FLOAT)), biased and bool(kernel.register), names
        )
        for kernel, names in kernels.items()
    ]
    return LayerResult(layer.site, layer.terms, bounds.every_tap.hull(), reachable, register, uses)


def _merge_results(parts: list[LayerResult]) -> LayerResult:
    tightest = min(parts, key=lambda part: np.inf if part.headroom is None else part.headroom)
    terms = max(part.terms for part in parts)
    interval = span(end for part in parts for end in part.interval)
    uses: dict[tuple[str, str, bool], list[str]] = {}
    for use in (use for part in parts for use in part.kernels):
        uses.setdefault(use[:3], []).extend(use.targets)
    kernels = [KernelUse(*form, list(dict.fromkeys(names))) for form, names in uses.items()]
    return replace(tightest, terms=terms, interval=interval, kernels=kernels)


def _merge_faults(site: Site, alike: list[_Located], order: list[str], can_be_cut: bool) -> Finding:
    def targets(items: Iterable[_Located]) -> list[str]:
        names = {name for item in items for name in item.targets}
        return [name for name in order if name in names]

    faults = (item.fault for item in alike)
    worst = max(faults, key=lambda fault: (fault.remedy.factor or 0, bool(fault.visible.any())))
    return Finding(
        site,
        alike[0].kind,
        channels=_union(item.fault.channels for item in alike),
        output_channels=_union(item.fault.visible for item in alike),
        targets=targets(alike),
        parts=list(dict.fromkeys(item.part for item in alike if item.part)),
        detail=worst.detail,
        repair=worst.remedy,
        # A negative sum leaves an unsigned register of any width.
        bits=worst.bits if worst.bits and worst.bits[0] > worst.bits[1] else None,
        output_targets=targets(item for item in alike if item.fault.visible.any()),
        witness_targets=targets(item for item in alike if item.triggered and can_be_cut),
    )


def _union(masks: Iterable[Array]) -> list[int]:
    return sorted({channel for mask in masks for channel in np.flatnonzero(mask).tolist()})
