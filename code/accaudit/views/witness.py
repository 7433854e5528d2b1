"""What ``accaudit witness`` prints."""

from pathlib import Path

from accaudit.evidence.witnesses import Witness
from accaudit.views.terminal import paragraphs, wrap
from accaudit.views.wording import position, printable


def render(witness: Witness, paths: list[Path]) -> str:
    site, at = witness.layer.site, witness.at
    title = f"{witness.kind} at {position(site)} {site.op} {site.name}, on {witness.target}"
    rows = [
        f"Channel {witness.channel}, output {list(at)}:",
        f"  {'':<10}{'sum':>22}{'output':>16}",
        f"  {'exact':<10}{witness.exact_sum:>22,}{witness.expected[at]:>16,}",
        f"  {'predicted':<10}{witness.predicted_sum:>22,}{witness.predicted[at]:>16,}",
    ]
    if not witness.changes_output:
        rows.append("This input triggers the fault, but none was found that changes the output.")
    return paragraphs([wrap(title), rows, [f"Wrote {printable(str(path))}" for path in paths]])
