"""Compare everything that accaudit says of one random layer with what the runtimes return."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import accaudit
from accaudit.evidence.runtimes import runtimes_for
from accaudit.formats import read_model
from accaudit.graph import by_channel, columns, unrounded_outputs
from accaudit.steps.simulation import Simulator
from accaudit.targets.target import plan
from modelkit.random_layers import Draw, random_case


def compare(seed: int) -> tuple[Counter[str], list[str]]:
    """Counts of what was compared, and a line for each disagreement."""
    case, counts, problems = random_case(seed), Counter(layers=1), []
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(case.model)
        for problem in _disagreements(path, case, Draw(seed), counts):
            problems.append(f"seed {seed}, {case.name}: {problem}")
    return counts, problems


def _disagreements(path, case, draw, counts):
    report, model = accaudit.check(path), read_model(path)
    (layer,) = model.layers()
    inputs = [
        draw.codes(layer.input.type, case.shape),
        *_extremes(Simulator(layer), case.shape, draw),
    ]
    for runtime in runtimes_for(report.format):
        plans = (plan(model.format, node, [runtime.target]) for node in model.graph.nodes)
        ((layer, (kernel,)),) = (path for each in plans for path in each.kernels.items())
        simulator = Simulator(layer)
        findings = [
            finding for finding in report.findings if runtime.target.name in finding.targets
        ]
        visible = [channel for finding in findings for channel in finding.output_channels]
        slack = 0 if case.raw else kernel.tolerance(simulator.bounds)
        counts["runs called safe" if not findings else "runs with a finding"] += 1
        for codes in inputs:
            returned, given = _run(runtime, case.model, layer, codes), columns(layer, codes)
            exact = (sums := simulator.sums(given)).values
            predicted, right = kernel.run(sums).outputs(), unrounded_outputs(layer, exact)
            counts["raw sums" if case.raw else "requantized outputs"] += returned.size
            if (misses := np.abs(returned - predicted) > slack).any():
                yield f"{runtime.name} returns {returned[misses][0]}, not {predicted[misses][0]}"
            wrong = np.abs(returned - right) > slack
            counts["wrong outputs, as predicted"] += int(wrong.sum())
            if np.delete(wrong, visible, axis=0).any():
                yield f"{runtime.name} goes wrong in a channel where check says it cannot"
            if (simulator.bounds.final.lo > exact.T).any() or (
                simulator.bounds.final.hi < exact.T
            ).any():
                yield "a sum is outside its proved interval"
    for trial in accaudit.confirm(path).trials:
        counts[f"{trial.kind}: {trial.outcome}"] += 1
        if trial.outcome in ("prediction wrong", "not run"):
            yield f"{trial.kind} on {trial.runtime}: {trial.outcome}: {trial.note}"
    for finding in report.findings:
        try:
            changes = accaudit.witness(path, finding.site.index, finding.kind).changes_output
        except accaudit.NoWitness:
            continue
        # Check may overstate where the total can wrap as well, or the weights have a zero point.
        alone = "accumulator" not in {other.kind for other in report.findings if other != finding}
        alone &= finding.kind != "pair-saturation" or layer.weight.zero_points == (0, 0)
        if changes != finding.changes_output and (changes or alone):
            yield f"{finding.kind}: check says {finding.changes_output} of the output changing"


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


def _run(runtime, model, layer, codes):
    """Output codes by channel. A QDQ model takes and gives floats."""
    if layer.site.op not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return by_channel(layer, runtime.run(model, codes))
    source, output = layer.input, layer.output
    real = runtime.run(model, (codes.astype(np.float32) - source.zero_points.lo) * source.scale)
    return by_channel(layer, np.rint(real / output.scale) + output.zero_points.lo)
