"""Compare everything that accaudit says of one random layer with what the runtimes return."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

import accaudit
from accaudit.evidence import confirmation
from accaudit.evidence.runtimes import runtimes_for
from accaudit.formats import read_model
from accaudit.graph import by_channel, columns, unrounded_outputs
from accaudit.steps.simulation import Simulator
from accaudit.targets.target import plan
from modelkit.random_layers import Draw, random_case


def compare(seed: int, machine=None) -> tuple[Counter[str], list[str]]:
    """Counts of what was compared, and a line for each disagreement."""
    case, counts, problems = random_case(seed), Counter(layers=1), []
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(case.model)
        for problem in _disagreements(path, case, Draw(seed), counts, machine):
            problems.append(f"seed {seed}, {case.name}: {problem}")
    return counts, problems


def _disagreements(path, case, draw, counts, machine):
    report, model = accaudit.check(path), read_model(path)
    weights, stored = case.computed or (None, case.model)
    (twin := path.with_name("stored")).write_bytes(stored)
    (layer,) = read_model(twin).layers()
    counts["layers with computed weights"] += weights is not None
    filters, runtimes = layer.weights, runtimes_for(report.format, None, machine)
    inputs = [
        draw.codes(layer.input.type, case.shape),
        draw.extreme(layer.input.type, case.shape),
        *_extremes(Simulator(layer), case.shape, draw),
    ]
    for runtime in runtimes:
        plans = (plan(model.format, node, [runtime.target]) for node in model.graph.nodes)
        ((layer, kernels),) = (path for each in plans for path in each.kernels.items())
        simulator = Simulator(layer := replace(layer, weights=filters))
        findings = [item for item in report.findings if runtime.target.name in item.targets]
        visible = [channel for finding in findings for channel in finding.output_channels]
        if visible and weights is not None:  # the file cannot tell such channels apart
            visible = list(range(layer.channels))
        counts["runs called safe" if not findings else "runs with a finding"] += 1
        runs = [(simulator.sums(columns(layer, x)), _run(runtime, case, layer, x)) for x in inputs]
        # Where the file leaves open which kernel runs, one of them must explain every output.
        verdicts = [_held_against(kernel, runs, visible, case.raw) for kernel in kernels]
        seen, problems = min(verdicts, key=lambda verdict: len(verdict[1]))
        counts.update(seen)
        yield from (f"{runtime.name} {problem}" for problem in problems)
    if weights is not None or layer.form == "matmul":  # these have no witness
        return
    with mock.patch.object(confirmation, "runtimes_for", lambda _: runtimes):
        trials = accaudit.confirm(path).trials
    for trial in trials:
        counts[f"{trial.kind}: {trial.outcome}"] += 1
        if "no input was found" in trial.note:
            counts["findings overstated"] = 1
        elif "takes no special input" in trial.note:
            continue
        elif trial.outcome in ("prediction wrong", "not run"):
            yield f"{trial.kind} on {trial.runtime}: {trial.outcome}: {trial.note}"
    for finding in report.findings:
        try:
            changes = accaudit.witness(path, finding.site.index, finding.kind).changes_output
        except accaudit.NoWitness:
            continue
        # Check may overstate where the total can wrap as well, or the weights have a zero point.
        alone = "accumulator" not in {other.kind for other in report.findings if other != finding}
        alone &= finding.kind != "pair-saturation" or layer.weight.zero_points == (0, 0)
        if changes and not finding.changes_output:
            yield f"{finding.kind}: check says that the output cannot change"
        if finding.changes_output and alone and not changes:
            counts["findings overstated"] = 1


def _held_against(kernel, runs, visible, raw):
    counts, problems = Counter(), []
    for sums, returned in runs:
        bounds, exact = sums.simulator.bounds, sums.values
        slack = 0 if raw and not kernel.shifts_last else kernel.tolerance(bounds)
        predicted, right = kernel.run(sums).outputs(), unrounded_outputs(sums.layer, exact)
        counts["raw sums" if raw else "requantized outputs"] += returned.size
        if (misses := np.abs(returned - predicted) > slack).any():
            problems.append(f"returns {returned[misses][0]}, not {predicted[misses][0]}")
        wrong = np.abs(returned - right) > slack
        counts["wrong outputs, as predicted"] += int(wrong.sum())
        if np.delete(wrong, visible, axis=0).any():
            problems.append("goes wrong in a channel where check says it cannot")
        if (bounds.final.lo > exact.T).any() or (bounds.final.hi < exact.T).any():
            problems.append("has a sum outside its proved interval")
    return counts, problems


def _extremes(simulator, shape, draw):
    """Inputs that drive one channel to each end of its interval, where most taps are in use."""
    layer, (lo, hi) = simulator.layer, simulator.layer.input.codes
    channel = draw.random.integers(layer.channels)
    # Sending each element's own number through the layer shows which weight it meets.
    numbers = np.arange(np.prod(shape)).reshape(shape) + 2**20
    given = columns(layer, numbers)
    taken = given[channel // (layer.channels // len(given))] - 2**20
    taken = taken[:, (taken >= 0).sum(axis=0).argmax()]
    rising = simulator.centred_weights[channel][taken >= 0] > 0
    for ends in ((hi, lo), (lo, hi)):
        codes = np.full(shape, ends[0], layer.input.type)
        codes.flat[taken[taken >= 0]] = np.where(rising, *ends)
        yield codes


def _run(runtime, case, layer, codes):
    """Output codes by channel. A QDQ model takes and gives floats."""
    model, weights = case.model, case.computed[:1] if case.computed else ()
    if layer.site.op not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return by_channel(layer, runtime.run(model, codes, *weights))
    source, output = layer.input, layer.output
    real = runtime.run(
        model, (codes.astype(np.float32) - source.zero_points.lo) * source.scale, *weights
    )
    return by_channel(layer, np.rint(real / output.scale) + output.zero_points.lo)
