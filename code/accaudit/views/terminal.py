"""Plain-text reports, grouped so that a large model fits on one screen."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from accaudit.graph import Site, Unchecked
from accaudit.proof.report import SCOPE, Finding, Report
from accaudit.targets import TARGETS
from accaudit.targets.target import Target
from accaudit.views import wording
from accaudit.views.wording import KINDS, counted, position, printable

WIDTH = 80
_EXAMPLES = 3
_TIGHTEST = 5
_GAP = "  "
_SHORTEST_NAME = 12


def render(report: Report) -> str:
    verdict = f"{report.verdict.upper()}  {printable(report.model)}"
    head = wording.headline(report), *wording.target_lines(report)
    blocks = [[verdict, *(line for text in head for line in wrap(text))]]
    kinds = [[finding for finding in report.findings if finding.kind == kind] for kind in KINDS]
    groups = [alike for alike in kinds if alike]
    examples = max(_EXAMPLES + 1 - len(groups), 1)
    blocks += [_findings(alike, examples) for alike in groups]
    rest = " --json and --html list every finding." * any(len(g) > examples for g in groups)
    blocks += [
        gaps("Unchecked", report.unchecked),
        _headroom(report),
        wrap(SCOPE + rest) if report.layers else [],
    ]
    return paragraphs(blocks)


def render_targets() -> str:
    own = "Your own hardware: a signed N-bit register that wraps, or that starts from the bias."
    blocks = [*map(_target, TARGETS.values()), ["--bits N  (any format)", *wrap(own, 2)]]
    return paragraphs(blocks)


def _target(target: Target) -> list[str]:
    formats = " and ".join(f".{name}" for name in target.formats)
    lines = [f"{target.name}  ({'default' if target.default else 'on request'} for {formats})"]
    lines += wrap(target.summary, 2)
    for source in target.sources:
        lines.append(f"  Source: {source.repository} at {source.revision}")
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


def _findings(alike: list[Finding], examples: int) -> list[str]:
    kind, visible = alike[0].kind, sum(finding.changes_output for finding in alike)
    channels = counted(sum(len(finding.channels) for finding in alike), "channel")
    targets = dict.fromkeys(name for finding in alike for name in finding.targets)
    worst = sorted(alike, key=lambda item: (not item.changes_output, -len(item.channels)))
    summary = f"{channels} in {counted(len(alike), 'layer')}; the output can change in"
    summary += f" {counted(visible, 'layer') if visible else 'none'}."
    if len(alike) > examples:
        summary += " The worst:"
    lines = [*wrap(f"{kind} on {', '.join(targets)}: {KINDS[kind]}"), *wrap(summary, 2)]
    rows = [
        [*_label(finding.site), counted(len(finding.channels), "channel"), wording.effect(finding)]
        for finding in worst[:examples]
    ]
    lines += table(rows, "><~><")
    lines += wrap(f"At operator {position(worst[0].site)}, {wording.explanation(worst[0])}.", 2)
    # The largest factor serves every layer whose remedy has one.
    scaled = max(alike, key=lambda finding: finding.factor or 0)
    others = Counter(finding.remedy for finding in alike if finding.factor is None)
    remedies = [scaled.remedy] * bool(scaled.factor) + [text for text, _ in others.most_common(2)]
    return lines + [line for text in remedies for line in wrap(f"Remedy: {text}", 2)]


def gaps(heading: str, items: list[Unchecked]) -> list[str]:
    groups: dict[tuple[str, str], list[Site]] = {}
    for item in items:
        groups.setdefault((item.site.op, item.reason), []).append(item.site)
    lines = []
    for (op, reason), sites in list(groups.items())[:_EXAMPLES]:
        more = f" and {len(sites) - 1:,} more" if len(sites) > 1 else ""
        lines += wrap(f"{op} at {position(sites[0])}{more}: {reason}", 2)
    if len(groups) > _EXAMPLES:
        lines.append(f"  and {counted(len(groups) - _EXAMPLES, 'other reason')}; see --json")
    return [heading, *lines] if lines else []


def _headroom(report: Report) -> list[str]:
    held = [layer for layer in report.layers if layer.headroom is not None]
    rows = [
        [*_label(layer.site), layer.terms, layer.reachable_bits, layer.register, layer.headroom]
        for layer in sorted(held, key=lambda layer: layer.headroom or 0)[:_TIGHTEST]
    ]
    titles = ["index", "operator", "name", "terms", "bits", "register", "spare"]
    return ["Least headroom", *table([titles, *rows], "><~>>>>")] if rows else []
