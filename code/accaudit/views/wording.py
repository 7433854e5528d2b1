"""Phrases that the terminal report and the page share."""

from accaudit.graph import Site
from accaudit.proof.report import Finding, Report
from accaudit.steps.step import Kind

KINDS: dict[Kind, str] = {
    "accumulator": "a final sum can leave its register",
    "intermediate": "a value on the way to the sum can leave its register",
    "pair-saturation": "two products can overflow 16 bits together",
    "bias-clipped": "a bias sits at the limit of its type",
    "requantization": "rescaling the sum can overflow",
}


def printable(text: str) -> str:
    """Text from a file, with line breaks and terminal controls shown as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def position(site: Site) -> str:
    """The operator's index, after its subgraph unless that is the main one."""
    return f"{site.subgraph}:{site.index}" if site.subgraph else str(site.index)


def headline(report: Report) -> str:
    """What the verdict rests on."""
    layers, gaps = counted(len(report.layers), "layer"), counted(len(report.unchecked), "operator")
    if report.findings:
        faulty = len({finding.site for finding in report.findings})
        rest = f"; {gaps} unchecked" if report.unchecked else ""
        return f"{counted(len(report.findings), 'finding')} in {faulty:,} of {layers}{rest}."
    if report.unchecked:
        return f"{gaps} could not be checked." + f" No finding in {layers}." * bool(report.layers)
    if not report.layers:
        return "The model has no integer sum, so nothing was proved. Is it quantized?"
    return f"Every integer sum fits, in {layers}."


def target_lines(report: Report) -> list[str]:
    rest = [name for name in report.targets if name not in report.affected]
    lists = {
        "Affected": report.affected,
        "No finding on": [name for name in rest if name not in report.cannot_run]
        if report.layers
        else [],
        "No kernel for this model": [name for name in rest if name in report.cannot_run],
    }
    return [f"{label}: {', '.join(names)}" for label, names in lists.items() if names]


def effect(finding: Finding) -> str:
    return "can change the output" if finding.changes_output else "output unchanged"


def explanation(finding: Finding) -> str:
    return f"{', '.join(finding.parts)}: {finding.detail}" if finding.parts else finding.detail
