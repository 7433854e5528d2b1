"""Run a model on the user's samples, and recompute each layer's sums from its real input."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accaudit.errors import NotUnderstood
from accaudit.evidence.batches import is_batch
from accaudit.evidence.runtimes import Backend, Processor, Runtime, runtimes_for
from accaudit.evidence.runtimes.runtime import Probe, refusals
from accaudit.evidence.samples import Feed, Samples
from accaudit.evidence.tallies import LayerObservation, MovedOutputs, Tally
from accaudit.formats import Model
from accaudit.graph import Array, Layer, Site, Unchecked, Value
from accaudit.proof.audit import audit, load
from accaudit.proof.report import SCHEMA, Report
from accaudit.steps import Kernel
from accaudit.targets.target import plan

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_OBSERVED = ("conv", "depthwise", "transposed", "dense", "matmul", "pool", "reduce")


@dataclass(frozen=True)
class Observation:
    report: Report  # what `check` proves of the same model and targets
    runtime: str
    library: str
    processor: Processor
    samples: int
    layers: list[LayerObservation]
    unobserved: list[Unchecked]
    notes: list[str]  # on arrays that were left out, and on inputs that were much clipped

    @property
    def verdict(self) -> str:
        """``clear`` speaks of these samples only, and leaves out no layer that is in doubt."""
        if any(layer.faulty for layer in self.layers):
            return "faults"
        doubted = {item.site for item in self.report.findings}
        doubted |= {item.site for item in self.report.unchecked}
        missed = any(item.site in doubted for item in self.unobserved)
        return "incomplete" if missed or not self.layers else "clear"

    def to_dict(self) -> dict[str, Any]:
        """The object that ``--json`` prints."""
        return {
            "schema": SCHEMA,
            "model": self.report.model,
            "format": self.report.format,
            "verdict": self.verdict,
            "targets": self.report.targets,
            "runtime": self.runtime,
            "library": self.library,
            "processor": self.processor.to_dict(),
            "samples": self.samples,
            "notes": self.notes,
            "layers": list(map(_layer, self.layers)),
            "unobserved": [
                item.site._asdict() | {"reason": item.reason} for item in self.unobserved
            ],
        }


def _moves(moves: MovedOutputs) -> dict[str, int]:
    return {"moved": moves.count, "largest_move": moves.largest}


def _layer(layer: LayerObservation) -> dict[str, Any]:
    names = ("sums", "bits_used", "bits_proved", "register", "overflowed", "saturated")
    faults = [
        {"kind": item.kind, "targets": item.targets, "sums": item.sums} | _moves(item.moves)
        for item in layer.faults
    ]
    return (
        layer.site._asdict()
        | (layer.interval._asdict() if layer.interval else {})
        | {name: getattr(layer, name) for name in names}
        | _moves(layer.moves)
        | {"faults": faults, "measured": layer.measured and _moves(layer.measured)}
    )


def observe(
    path: str | os.PathLike[str],
    inputs: Files,
    targets: Iterable[str] = (),
    *,
    bits: int | None = None,
    backend: Backend = "xnnpack",
    progress: Callable[[Samples], Iterable[tuple[Array, ...]]] = iter,
) -> Observation:
    """``inputs`` names .npy or .npz files, and ``backend`` runs a TFLite model.

    The targets are chosen as in `check`. It raises `ModelError`, `InputError` or `RuntimeRefusal`.
    """
    model, chosen = load(path, targets, bits)
    report, (runtime,) = audit(model, chosen), runtimes_for(model.format.NAME, backend)
    library, files = runtime.library, [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    reasons = {item.site: item.reason for item in report.unchecked}
    plans = {node.site: plan(model.format, node, chosen).kernels for node in model.graph.nodes}
    layers = [next(iter(plans[proof.site])) for proof in report.layers]
    reasons |= {layer.site: why for layer in layers if (why := _obstacle(layer))}
    layers = [layer for layer in layers if layer.site not in reasons]
    feeds = [_feed(model, value, {layer.site for layer in layers}) for value in model.graph.inputs]
    samples, tallies = Samples([Path(file) for file in files], feeds), []
    with ExitStack() as stack:
        with refusals(runtime):
            probe = stack.enter_context(runtime.probe(model, layers))
        for proof in report.layers:
            if probed := probe.layers.get(proof.site):
                result = LayerObservation(proof.site, proof.reachable_bits, proof.register)
                local = [*runtime.target.kernels(probed.layer), Kernel(None)][0]
                tallies.append(Tally(result, probed, plans[proof.site], local))
            else:
                reasons.setdefault(
                    proof.site, "the runtime removes it or merges it into another operator"
                )
        _run(probe, progress(samples), tallies, runtime)
    results = [tally.finish() for tally in tallies]
    gaps = [Unchecked(site, reasons[site]) for site in sorted(reasons)]
    where = runtime.name, library, runtime.machine.processor
    return Observation(report, *where, len(samples), results, gaps, samples.notes())


def _feed(model: Model, value: Value, observed: set[Site]) -> Feed:
    codes = None
    with suppress(NotUnderstood):
        codes = model.format.input_codes(value)
    return Feed.of(value, codes, is_batch(model, value, observed))


def _run(
    probe: Probe, samples: Iterable[tuple[Array, ...]], tallies: list[Tally], runtime: Runtime
) -> None:
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    # Waking BLAS's threads for each small product costs more than the product.
    with threadpool_limits(1, "blas"):
        for arrays in samples:
            with refusals(runtime):
                tensors = probe.run(arrays)
            for tally in tallies:
                tally.add(tensors)


def _obstacle(layer: Layer) -> str | None:
    """Why the runtime's tensors do not tell this layer's sums."""
    source = layer.input
    if layer.site.subgraph:
        return "it is inside a loop, a branch or another subgraph"
    if layer.form not in _OBSERVED or (layer.weight.value.quantization and source.value.is_float):
        return "the codes that it adds exist only inside its kernel"
    if layer.addend:
        return "it adds a value that is computed at run time"
    if source.bits < 8 or source.zero_point is not None and len(source.zero_point) > 1:
        return "its input has codes narrower than a byte, or more than one zero point"
    if layer.form not in ("matmul", "pool", "reduce") and (
        layer.weights is None or layer.weight.zero_point is None
    ):
        return "its filter is computed at run time"
    return None
