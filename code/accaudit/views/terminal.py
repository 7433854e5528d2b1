"""Plain-text reports, grouped so that a large model fits on one screen."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from accaudit.graph import Site, Unchecked
from accaudit.proof.report import Finding, Report
from accaudit.targets import TARGETS
from accaudit.targets.target import Target
from accaudit.views import commands, layout, wording
from accaudit.views.language import translated, words
from accaudit.views.wording import Standings, counted, labelled, position, printable

WIDTH = 80
_EXAMPLES = 3
_TIGHTEST = 5
_GAP = "  "
_SHORTEST_NAME = 12


def render(report: Report) -> str:
    groups = wording.by_state_and_kind(report, report.findings)
    examples = max(_EXAMPLES + 1 - len(groups), 1)
    said: list[list[str]] = []
    rest = [words.MORE_ELSEWHERE] * any(len(alike) > examples for alike in groups)
    head = [wording.headline(report), *wording.acceptance(report)]
    state = "accepted" * (report.outcome == "accepted")
    return paragraphs(
        [
            [title(report.verdict, report, state), *(row for text in head for row in wrap(text))],
            verdicts(report, wording.standings(report)),
            *(_findings(report, alike, examples, said) for alike in groups),
            *_unchecked(report),
            _open_sums(report),
            _widths(report, len(groups)),
            wrap(words.SPACE.join([words.PER_LAYER, *rest])) if report.layers else [],
        ]
    )


def title(verdict: str, report: Report, state: str = "") -> str:
    return f"{wording.marked(words.VERDICTS[verdict].upper(), state)}  {printable(report.model)}"


def verdicts(report: Report, standings: Standings) -> list[str]:
    """The targets under their verdicts, and what no verdict covers."""
    cells = [
        [name, translated(p.processor), words.EVIDENCE[p.evidence]]
        for name, p in report.platforms.items()
    ]
    rows, lines = dict(zip(report.platforms, table(cells, "<~<"), strict=True)), []
    for standing, names in wording.by_standing(standings).items():
        lines += [
            wording.sentence(words.STANDINGS[standing], words.LEAD_IN),
            *(rows[name] for name in names),
        ]
    return [*lines, "", *wrap(words.EVIDENCE_KEY), *wrap(wording.left_out(report))]


def render_targets() -> str:
    return paragraphs([*map(_target, TARGETS.values()), [words.OWN_TITLE, *wrap(words.OWN, 2)]])


def _target(target: Target) -> list[str]:
    formats = words.AND.join(f".{name}" for name in target.formats)
    evidence, meaning = words.EVIDENCE[target.evidence], words.EVIDENCE_MEANS[target.evidence]
    runtime, processor = translated(target.runtime), translated(target.processor)
    lines = [
        words.TARGET_TITLES[target.default].format(name=target.name, formats=formats),
        *wrap(words.PLATFORM.format(runtime=runtime, processor=processor), 2),
        *wrap(words.TESTED.format(evidence=evidence, meaning=meaning), 2),
        *wrap(translated(target.summary), 2),
    ]
    for source in target.sources:
        lines.append(_GAP + words.SOURCE.format(**source._asdict()))
        lines += [f"    {file}" for file in source.files]
    return lines


def paragraphs(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def wrap(text: str, indent: int = 0) -> list[str]:
    margin = " " * indent
    lines = layout.broken(printable(text), WIDTH - indent)
    return [margin + line for line in lines]


def table(rows: Sequence[Sequence[object]], sides: str) -> list[str]:
    """Columns as wide as their cells, each set left (<) or right (>). The ~ column gives way."""
    cells = [[f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows]
    widths = [max(map(layout.width, column)) for column in zip(*cells, strict=True)]
    excess = sum(widths) + len(_GAP) * len(widths) - WIDTH
    if (name := sides.find("~")) >= 0 and excess > 0:
        widths[name] = min(widths[name], max(widths[name] - excess, _SHORTEST_NAME))

    def fitted(text: str, side: str, width: int) -> str:
        # The end of a long name tells layers apart better than its start.
        short = text if layout.width(text) <= width else "..." + layout.ending(text, width - 3)
        return _GAP + layout.padded(short, side, width)

    return ["".join(map(fitted, row, sides, widths, strict=False)).rstrip() for row in cells]


def _label(site: Site) -> list[object]:
    return [position(site), site.op[:21], site.name]


def _findings(
    report: Report, alike: list[Finding], examples: int, said: list[list[str]]
) -> list[str]:
    """``said`` gathers the remedies of each kind, so that the next need not repeat them."""
    worst, visible = alike[0], sum(finding.changes_output for finding in alike)
    effect = words.CHANGES_IN.format(layers=counted(visible, "layer"))
    effect = effect if visible else words.CHANGES_NOWHERE
    rows = [
        [
            *_label(item.site),
            counted(len(item.channels), "channel"),
            words.EFFECTS[item.changes_output],
        ]
        for item in alike[:examples]
    ]
    state = wording.state(report, worst)
    head = [
        *wrap(wording.kind_title(worst.kind, state)),
        *wrap(wording.extent(report, alike) + words.SPACE + effect, 2),
        # A long report has no room for rows that change no output.
        *(table(rows, "><~><") if visible or examples > 1 or state else []),
        *(line for item in alike[:examples] for line in wrap(wording.growth(report, item), 2)),
    ]
    if state == "accepted":
        return head
    cause = words.AT_OPERATOR.format(
        index=position(worst.site), explanation=wording.explanation(report, worst)
    )
    # The largest factor serves every layer whose remedy has one.
    scaled = max(alike, key=lambda finding: finding.factor or 0)
    others = Counter(finding.remedy for finding in alike if finding.factor is None)
    remedies = [scaled.remedy] * bool(scaled.factor) + [text for text, _ in others.most_common(2)]
    repeated = said[-1:] == [remedies]
    said.append(remedies)
    remedies = [words.AS_ABOVE] if repeated else list(map(translated, remedies))
    name, command = next(iter(commands.next_steps(report, worst).items()))
    chapter = wording.chapter(wording.section_on(worst))
    advice = words.BRIEF_NEXT.format(chapter=chapter, step=words.STEPS[name])
    return [
        *head,
        *wrap(cause, 2),
        *(line for text in remedies for line in wrap(labelled(words.REMEDY, text), 2)),
        *wrap(advice, 2),
        *(f"    {printable(line)}" for line in commands.lines(command, WIDTH - 4)),
    ]


def _unchecked(report: Report) -> Iterator[list[str]]:
    """An open sum that lacks only a promise has its own section, unless it is to be marked."""
    items = report.unchecked if report.acceptance else wording.other_gaps(report)
    for state in ("", *words.STATES):
        alike = [item for item in items if wording.state(report, item) == state]
        grown = (wrap(wording.growth(report, item), 2) for item in alike[:_EXAMPLES])
        yield [
            *gaps(wording.marked(words.UNCHECKED, state), reasons(alike), report),
            *chain(*grown),
        ]


def _open_sums(report: Report) -> list[str]:
    # The shortest limits come first, since only a few are shown.
    ranked = sorted(
        report.open_sums,
        key=lambda item: sorted(math.inf if n is None else n for n in item.proved.values()),
    )
    lengths = (words.PROVED.format(length=wording.proved_lengths(item)) for item in ranked)
    items = list(map(Unchecked, (item.site for item in ranked), lengths, strict=False))
    lines = gaps(words.OPEN_SUMS, items, rest=words.OTHER_LIMITS)
    return lines + wrap(words.ASK_PROMISE, 2) * wording.needs_promise(report)


def reasons(items: list[Unchecked]) -> list[Unchecked]:
    return [Unchecked(item.site, translated(item.reason)) for item in items]


def gaps(
    heading: str, items: list[Unchecked], report: Report | None = None, rest: str = ""
) -> list[str]:
    """With a report, a reason that concerns only some of its targets names them."""
    groups: dict[tuple[str, str, str], list[Site]] = {}
    for item in items:
        names = report.unchecked_on[item.site] if report else []
        targets = words.COMMA.join(names) if report and names != report.targets else ""
        groups.setdefault((item.site.op, item.reason, targets), []).append(item.site)
    lines = []
    for (op, reason, targets), (first, *more) in list(groups.items())[:_EXAMPLES]:
        sites = position(first)
        sites = words.AND_MORE.format(first=sites, count=len(more)) if more else sites
        sentence = words.GAP_ON if targets else words.GAP
        lines += wrap(sentence.format(op=op, sites=sites, targets=targets, reason=reason), 2)
    if (others := len(groups) - _EXAMPLES) > 0:
        count = sum(map(len, list(groups.values())[_EXAMPLES:]))
        rest = rest or words.OTHER_GAPS
        lines += wrap(rest.format(reasons=counted(others, "other reason"), count=count), 2)
    return [heading, *lines] if lines else []


def _widths(report: Report, groups: int) -> list[str]:
    """Whoever sizes a register needs every layer. Others get the tightest, if there is room."""
    held = [layer for layer in report.layers if layer.headroom is not None]
    heading = words.EVERY_WIDTH
    if wording.all_in_float(report):
        held = report.layers
    elif all(platform.evidence != "defined" for platform in report.platforms.values()):
        count = _TIGHTEST - 2 * groups if groups < 2 else 0
        heading, held = (
            words.LEAST_HEADROOM,
            sorted(held, key=lambda row: row.headroom or 0)[:count],
        )
    rows = [
        [
            *_label(row.site),
            wording.terms(report, row),
            row.reachable_bits,
            *((row.register, row.headroom) if row.register else (words.NONE, words.NONE)),
        ]
        for row in held
    ]
    return [heading, *table([words.HEADROOM_COLUMNS, *rows], "><~>>>>")] if rows else []
