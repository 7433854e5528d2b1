"""The page that ``check --html`` writes."""

from collections.abc import Sequence

from accaudit.proof.report import SCOPE, Finding, Report
from accaudit.views.markup import Bar, chart, document, heading, table, text
from accaudit.views.wording import KINDS, effect, explanation, headline, target_lines

_LISTED_CHANNELS = 8


def render(reports: Sequence[Report]) -> str:
    return document(", ".join(report.model for report in reports), map(_article, reports))


def _article(report: Report) -> list[str]:
    parts = heading(report.verdict, report.model, [headline(report), *target_lines(report)])
    if report.layers:
        parts += [f'<p class="note">{SCOPE}</p>', "<h2>Bits per layer</h2>", _chart(report)]
    for kind, meaning in KINDS.items():
        if alike := [finding for finding in report.findings if finding.kind == kind]:
            parts += [f"<h2>{kind}: {meaning}</h2>", _findings(alike)]
    if report.unchecked:
        gaps = [(item.site, [item.reason]) for item in report.unchecked]
        parts += ["<h2>Unchecked</h2>", table({"Reason": ""}, gaps)]
    if report.layers:
        headings = ("Terms", "Least sum", "Greatest sum", "Bits", "Register", "Spare")
        rows = [
            (row.site, [row.terms, *row.interval, row.bits, row.register, row.headroom])
            for row in report.layers
        ]
        parts += ["<h2>All layers</h2>", table(dict.fromkeys(headings, "number"), rows)]
    return parts


def _findings(alike: list[Finding]) -> str:
    # A column that would repeat one value is said once, above the table.
    columns = {
        "Channels": [_channels(finding.channels) for finding in alike],
        "Effect": [effect(finding) for finding in alike],
        "Targets": [", ".join(finding.targets) for finding in alike],
        "Cause": [explanation(finding) for finding in alike],
        "Remedy": [finding.remedy for finding in alike],
    }
    shared = [name for name in list(columns)[1:] if len(set(columns[name])) == 1]
    said = "".join(f"<p><b>{name}:</b> {text(columns.pop(name)[0])}</p>" for name in shared)
    rows = zip((item.site for item in alike), zip(*columns.values(), strict=True), strict=True)
    return said + table(dict.fromkeys(columns, ""), list(rows))


def _channels(channels: list[int]) -> str:
    rest = len(channels) - _LISTED_CHANNELS
    return ", ".join(map(str, channels[:_LISTED_CHANNELS])) + f" and {rest:,} more" * (rest > 0)


def _chart(report: Report) -> str:
    faulty = {finding.site for finding in report.findings}
    return chart(
        [
            Bar(row.site, row.reachable_bits, row.register, row.site in faulty)
            for row in report.layers
        ],
        "Bits that each layer needs",
        "Each bar is the width that a layer's final sum needs: "
        '<b class="unsafe">with a finding</b> of any kind, or <b class="safe">without</b>.',
    )
