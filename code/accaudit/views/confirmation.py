"""What ``accaudit confirm`` prints."""

from accaudit.evidence.confirmation import Confirmation, Outcome, Trial
from accaudit.graph import Unchecked
from accaudit.views.terminal import gaps, paragraphs, table, wrap
from accaudit.views.wording import headline, position, printable

_MEANINGS: dict[Outcome, str] = {
    "prediction wrong": "the runtime gives neither what was predicted for it nor for the target. "
    "This is a bug in accaudit: please report it with this output.",
    "reproduced": "the runtime returns the wrong value that was predicted.",
    "output unchanged": "this runtime has the fault, and as predicted its output does not show it.",
    "another path": "this processor or back end takes a path without the fault. "
    "The finding stands for the target that is named.",
    "not run": "there is no witness, or the runtime refuses it.",
}


def render(confirmation: Confirmation) -> str:
    report, counts = confirmation.report, confirmation.outcomes
    summary = ", ".join(f"{counts[name]:,} {name}" for name in _MEANINGS if counts[name])
    head = [
        f"{report.verdict.upper()}  {printable(report.model)}",
        headline(report),
        f"Witnesses: {summary}." if summary else "There is no finding to confirm.",
        *wrap(f"{confirmation.library} on {confirmation.processor}"),
    ]
    blocks = [head]
    for runtime in dict.fromkeys(trial.runtime for trial in confirmation.trials):
        own = [t for t in confirmation.trials if t.runtime == runtime and t.outcome != "not run"]
        for kind, target in dict.fromkeys((t.kind, t.target) for t in own):
            alike = [t for t in own if (t.kind, t.target) == (kind, target)]
            blocks.append([*wrap(f"{kind} on {target}, run with {runtime}"), *_rows(alike)])
    skipped = [trial for trial in confirmation.trials if trial.outcome == "not run"]
    reasons = dict.fromkeys(Unchecked(t.site, f"{t.kind}: {t.note}") for t in skipped)
    blocks.append(gaps("Not run", list(reasons)))
    legend = (f"{name}: {meaning}" for name, meaning in _MEANINGS.items() if counts[name])
    return paragraphs([*blocks, [line for text in legend for line in wrap(text)]])


def _rows(trials: list[Trial]) -> list[str]:
    titles = ["index", "channel", "exact", "predicted", "returned", "outcome"]
    rows = [
        [position(t.site), str(t.channel), t.exact, t.predicted, t.returned, t.outcome]
        for t in trials
    ]
    heading, *lines = table([titles, *rows], ">>>>><")
    noted = ([line, *wrap(trial.note, 9)] for line, trial in zip(lines, trials, strict=True))
    return [heading, *(line for block in noted for line in block)]
