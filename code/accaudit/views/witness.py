"""What ``accaudit witness`` prints."""

from pathlib import Path

from accaudit.evidence.witnesses import Witness
from accaudit.views.language import words
from accaudit.views.layout import padded
from accaudit.views.terminal import paragraphs, wrap
from accaudit.views.wording import position, printable
from accmath import bits_needed


def render(witness: Witness, paths: list[Path]) -> str:
    site, at = witness.layer.site, witness.at
    title = (words.WORST_TITLE if witness.bound else words.WITNESS_TITLE).format(
        kind=witness.kind, index=position(site), op=site.op, name=site.name, target=witness.target
    )
    rows = [
        words.WITNESS_PLACE.format(channel=witness.channel, at=list(at)),
        _row("", words.SUM, words.OUTPUT),
        _row(words.EXACT, f"{witness.exact_sum:,}", f"{witness.expected[at]:,}"),
        _row(words.PREDICTED, f"{witness.predicted_sum:,}", f"{witness.predicted[at]:,}"),
    ]
    if witness.bound:
        lo, hi = witness.bound
        bits = bits_needed((witness.exact_sum, witness.exact_sum))
        rows += wrap(words.WORST_SUM.format(bits=bits, lo=lo, hi=hi))
        kinds = words.AND.join(witness.other_kinds)
        rows += wrap(words.OTHER_KINDS.format(kinds=kinds) if kinds else words.NO_FINDING)
    elif not witness.changes_output:
        rows.append(words.NO_CHANGE_FOUND)
    written = [words.WROTE.format(path=printable(str(path))) for path in paths]
    return paragraphs([wrap(title), rows, written])


def _row(*cells: str) -> str:
    return "  " + "".join(map(padded, cells, "<>>", (10, 22, 16), strict=False))
