"""Plain-text reports, grouped so that a large model fits on one screen."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from accaudit.graph import Site, Unchecked
from accaudit.proof.report import Finding, Report
from accaudit.targets import TARGETS
from accaudit.targets.target import Target
from accaudit.views import commands, wording, words
from accaudit.views.wording import Standings, counted, labelled, position, printable

WIDTH = 80
_EXAMPLES = 3
_TIGHTEST = 5
_GAP = "  "
_SHORTEST_NAME = 12


def render(report: Report) -> str:
    groups = wording.by_kind(report.findings)
    examples = max(_EXAMPLES + 1 - len(groups), 1)
    said: list[list[str]] = []
    rest = [words.MORE_ELSEWHERE] * any(len(alike) > examples for alike in groups)
    return paragraphs(
        [
            [title(report.verdict, report), *wrap(wording.headline(report))],
            verdicts(report, wording.standings(report)),
            *(_findings(report, alike, examples, said) for alike in groups),
            gaps(words.UNCHECKED, report.unchecked, report),
            _headroom(report, _TIGHTEST - 2 * len(groups)) if len(groups) < 2 else [],
            wrap(" ".join([words.PER_LAYER, *rest])) if report.layers else [],
        ]
    )


def title(verdict: str, report: Report) -> str:
    return f"{words.VERDICTS[verdict].upper()}  {printable(report.model)}"


def verdicts(report: Report, standings: Standings) -> list[str]:
    """The targets under their verdicts, and what no verdict covers."""
    cells = [
        [name, p.processor, words.EVIDENCE[p.evidence]] for name, p in report.platforms.items()
    ]
    rows, lines = dict(zip(report.platforms, table(cells, "<~<"), strict=True)), []
    for standing, names in wording.by_standing(standings).items():
        lines += [f"{words.STANDINGS[standing]}:", *(rows[name] for name in names)]
    return [*lines, "", *wrap(words.EVIDENCE_KEY), *wrap(wording.left_out(report))]


def render_targets() -> str:
    return paragraphs([*map(_target, TARGETS.values()), [words.OWN_TITLE, *wrap(words.OWN, 2)]])


def _target(target: Target) -> list[str]:
    formats = words.AND.join(f".{name}" for name in target.formats)
    evidence, meaning = words.EVIDENCE[target.evidence], words.EVIDENCE_MEANS[target.evidence]
    lines = [
        words.TARGET_TITLES[target.default].format(name=target.name, formats=formats),
        *wrap(words.PLATFORM.format(runtime=target.runtime, processor=target.processor), 2),
        *wrap(words.TESTED.format(evidence=evidence, meaning=meaning), 2),
        *wrap(target.summary, 2),
    ]
    for source in target.sources:
        lines.append(_GAP + words.SOURCE.format(**source._asdict()))
        lines += [f"    {file}" for file in source.files]
    return lines


def paragraphs(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def wrap(text: str, indent: int = 0) -> list[str]:
    margin = " " * indent
    lines = textwrap.wrap(printable(text), WIDTH - indent, break_on_hyphens=False)
    return [margin + line for line in lines]


def table(rows: Sequence[Sequence[object]], sides: str) -> list[str]:
    """Columns as wide as their cells, each set left (<) or right (>). The ~ column gives way."""
    cells = [[f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    excess = sum(widths) + len(_GAP) * len(widths) - WIDTH
    if (name := sides.find("~")) >= 0 and excess > 0:
        widths[name] = min(widths[name], max(widths[name] - excess, _SHORTEST_NAME))

    def fitted(text: str, side: str, width: int) -> str:
        # The end of a long name tells layers apart better than its start.
        short = text if len(text) <= width else "..." + text[3 - width :]
        return _GAP + (short.rjust(width) if side == ">" else short.ljust(width))

    return ["".join(map(fitted, row, sides, widths)).rstrip() for row in cells]


def _label(site: Site) -> list[object]:
    return [position(site), site.op[:21], site.name]


def _findings(
    report: Report, alike: list[Finding], examples: int, said: list[list[str]]
) -> list[str]:
    """``said`` gathers the remedies of each kind, so that the next need not repeat them."""
    worst, visible = alike[0], sum(finding.changes_output for finding in alike)
    effect = words.CHANGES_IN.format(layers=counted(visible, "layer"))
    rows = [
        [
            *_label(item.site),
            counted(len(item.channels), "channel"),
            words.EFFECTS[item.changes_output],
        ]
        for item in alike[:examples]
    ]
    cause = words.AT_OPERATOR.format(
        index=position(worst.site), explanation=wording.explanation(worst)
    )
    # The largest factor serves every layer whose remedy has one.
    scaled = max(alike, key=lambda finding: finding.factor or 0)
    others = Counter(finding.remedy for finding in alike if finding.factor is None)
    remedies = [scaled.remedy] * bool(scaled.factor) + [text for text, _ in others.most_common(2)]
    repeated = said[-1:] == [remedies]
    said.append(remedies)
    remedies = [words.AS_ABOVE] if repeated else remedies
    name, command = next(iter(commands.next_steps(report, worst).items()))
    chapter = wording.chapter(wording.section_on(worst))
    advice = words.BRIEF_NEXT.format(chapter=chapter, step=words.STEPS[name])
    return [
        *wrap(wording.kind_title(worst.kind)),
        *wrap(f"{wording.extent(report, alike)} {effect if visible else words.CHANGES_NOWHERE}", 2),
        # A long report has no room for rows that change no output.
        *(table(rows, "><~><") if visible or examples > 1 else []),
        *wrap(cause, 2),
        *(line for text in remedies for line in wrap(labelled(words.REMEDY, text), 2)),
        *wrap(advice, 2),
        *(f"    {printable(line)}" for line in commands.lines(command, WIDTH - 4)),
    ]


def gaps(heading: str, items: list[Unchecked], report: Report | None = None) -> list[str]:
    """With a report, a reason that concerns only some of its targets names them."""
    groups: dict[tuple[str, str, str], list[Site]] = {}
    for item in items:
        names = report.unchecked_on[item.site] if report else []
        targets = ", ".join(names) if report and names != report.targets else ""
        groups.setdefault((item.site.op, item.reason, targets), []).append(item.site)
    lines = []
    for (op, reason, targets), (first, *rest) in list(groups.items())[:_EXAMPLES]:
        sites = position(first)
        sites = words.AND_MORE.format(first=sites, count=len(rest)) if rest else sites
        sentence = words.GAP_ON if targets else words.GAP
        lines += wrap(sentence.format(op=op, sites=sites, targets=targets, reason=reason), 2)
    if (others := len(groups) - _EXAMPLES) > 0:
        lines += wrap(words.OTHER_GAPS.format(reasons=counted(others, "other reason")), 2)
    return [heading, *lines] if lines else []


def _headroom(report: Report, count: int) -> list[str]:
    held = [layer for layer in report.layers if layer.headroom is not None]
    rows = [
        [*_label(layer.site), layer.terms, layer.reachable_bits, layer.register, layer.headroom]
        for layer in sorted(held, key=lambda layer: layer.headroom or 0)[:count]
    ]
    lines = table([words.HEADROOM_COLUMNS, *rows], "><~>>>>")
    return [words.LEAST_HEADROOM, *lines] if rows else []
