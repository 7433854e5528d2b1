"""What ``accaudit observe`` prints, and the page that it writes."""

from typing import get_args

from accaudit.evidence.observation import Observation
from accaudit.evidence.tallies import LayerObservation, MovedOutputs, ObservedFault
from accaudit.steps.step import Kind
from accaudit.views import markup
from accaudit.views.terminal import gaps, paragraphs, table, wrap
from accaudit.views.wording import counted, position, printable

SCOPE = (
    "This holds for these samples only. Each layer is judged on the input that this runtime gave "
    "it; faults are computed for each target from that input."
)
_COLUMNS = ["sums", "used", "proved", "overflowed", "saturated", "moved", "by", "here"]
_KEY = (
    "Used and proved are bits. Overflowed and saturated count sums on the worst target. Moved "
    "counts output codes, by is the largest move, and here counts those that this runtime moved. "
    "A dash is a count that could not be made."
)


def render(observation: Observation) -> str:
    title = f"{observation.verdict.upper()}  {printable(observation.report.model)}"
    head = [title, *(line for text in _summary(observation) for line in wrap(text))]
    rows = [
        [position(layer.site), layer.site.op[:21], *_cells(layer)] for layer in observation.layers
    ]
    titles, sides = ["index", "operator", *_COLUMNS], "><" + ">" * len(_COLUMNS)
    body = [*table([titles, *rows], sides), *wrap(_KEY)] if rows else []
    return paragraphs([head, body, gaps("Not observed", observation.unobserved), wrap(SCOPE)])


def render_page(observation: Observation) -> str:
    model, layers = observation.report.model, observation.layers
    parts = markup.heading(observation.verdict, model, _summary(observation))
    parts.append(f'<p class="note">{SCOPE}</p>')
    if layers:
        bars = [
            markup.Bar(row.site, row.bits_used, row.register, row.faulty, row.bits_proved)
            for row in layers
        ]
        caption = (
            'Each bar is the width that a layer\'s sums used: <b class="unsafe">with a fault</b> '
            'on these samples, or <b class="safe">without</b>. Behind it, in grey, is the width '
            "proved for any input."
        )
        parts += ["<h2>Bits per layer</h2>", markup.chart(bars, "Bits used and proved", caption)]
    faults = [
        (row.site, [f.kind, ", ".join(f.targets), f.sums, f.moves.count, f.moves.largest])
        for row in layers
        for f in row.faults
    ]
    if faults:
        numbers = dict.fromkeys(("Sums", "Outputs moved", "Largest move"), "number")
        parts += ["<h2>Faults</h2>", markup.table({"Kind": "", "Targets": ""} | numbers, faults)]
    if layers:
        columns = {name.capitalize(): "number" for name in _COLUMNS}
        parts += ["<h2>All layers</h2>", f'<p class="note">{_KEY}</p>']
        parts.append(markup.table(columns, [(row.site, _cells(row)) for row in layers]))
    if reasons := [(item.site, [item.reason]) for item in observation.unobserved]:
        parts += ["<h2>Not observed</h2>", markup.table({"Reason": ""}, reasons)]
    return markup.document(model, [parts])


def _cells(layer: LayerObservation) -> list[object]:
    counts = layer.overflowed, layer.saturated, layer.moves.count, layer.moves.largest
    here = layer.measured and layer.measured.count
    cells = layer.sums, layer.bits_used, layer.bits_proved, *counts, here
    return ["-" if cell is None else cell for cell in cells]


def _summary(observation: Observation) -> list[str]:
    layers = observation.layers
    lines = [
        f"{counted(sum(layer.sums for layer in layers), 'sum')} in {counted(len(layers), 'layer')}"
        f", from {counted(observation.samples, 'sample')}."
    ]
    for kind in get_args(Kind):
        alike = [[item for item in layer.faults if item.kind == kind] for layer in layers]
        if worst := [max(items, key=_harm) for items in alike if items]:
            hit = {name for items in alike for item in items for name in item.targets}
            targets = ", ".join(name for name in observation.report.targets if name in hit)
            sums = counted(sum(item.sums for item in worst), "sum")
            effect = _effect([item.moves for item in worst])
            lines.append(
                f"{kind} on {targets}: {sums} in {counted(len(worst), 'layer')}; {effect}."
            )
    if layers and len(lines) == 1:
        lines.append(f"No sum overflowed or saturated on {', '.join(observation.report.targets)}.")
    backend = observation.runtime.partition(" ")[2]
    backend = backend and f" ({backend})"
    where = f"{observation.library}{backend} on {observation.processor}"
    if measured := [layer.measured for layer in layers if layer.measured]:
        lines.append(f"Measured here, with {where}: {_effect(measured)}.")
    else:
        lines.append(f"Run with {where}.")
    if odd := [position(layer.site) for layer in layers if layer.faulty and not layer.faults]:
        lines.append(f"No fault of the chosen targets explains what moved at {', '.join(odd)}.")
    return lines + observation.notes


def _harm(fault: ObservedFault) -> tuple[int, int]:
    return fault.moves.count, fault.sums


def _effect(moves: list[MovedOutputs]) -> str:
    if not (count := sum(item.count for item in moves)):
        return "no output moved"
    return f"{counted(count, 'output')} moved, by up to {max(item.largest for item in moves):,}"
