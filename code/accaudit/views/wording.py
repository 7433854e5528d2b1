"""Phrases that the terminal report and the page share, made from `words`."""

from collections.abc import Iterable, Sequence

from accaudit.graph import Site
from accaudit.proof.report import Finding, Report
from accaudit.steps.step import Kind
from accaudit.views import words

Standings = dict[str, str]  # for each target, a key of `words.STANDINGS`


def printable(text: str) -> str:
    """Text from a file, with line breaks and terminal controls shown as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else words.PLURAL.format(noun=noun)}"


def labelled(label: str, text: str) -> str:
    return words.LABELLED.format(label=label, text=text)


def position(site: Site) -> str:
    """The operator's index, after its subgraph unless that is the main one."""
    return f"{site.subgraph}:{site.index}" if site.subgraph else str(site.index)


def headline(report: Report) -> str:
    """What the verdict rests on."""
    if report.findings:
        sentence = words.FINDINGS_AND_GAPS if report.unchecked else words.FINDINGS_IN
    elif report.unchecked:
        sentence = words.GAPS_AND_LAYERS if report.layers else words.GAPS
    else:
        sentence = words.ALL_FIT if report.layers else words.NO_SUMS
    return sentence.format(
        findings=counted(len(report.findings), "finding"),
        faulty=len({finding.site for finding in report.findings}),
        layers=counted(len(report.layers), "layer"),
        gaps=counted(len(report.unchecked), "operator"),
    )


def standings(report: Report) -> Standings:
    return {v.target: "changes" if v.changes_output else v.verdict for v in report.verdicts}


def by_standing(given: Standings) -> dict[str, list[str]]:
    """The targets of each standing that occurs, the gravest first."""
    groups = {key: [name for name in given if given[name] == key] for key in words.STANDINGS}
    return {key: names for key, names in groups.items() if names}


def left_out(report: Report) -> str:
    floats = words.FLOATS.format(operators=counted(len(report.in_float), "operator"))
    return words.LEFT_OUT.format(floats=floats if report.in_float else "")


def target_list(report: Report, names: Iterable[str]) -> str:
    given = set(names)
    if len(given) == len(report.targets) > 1:
        return words.EVERY_TARGET
    return ", ".join(name for name in report.targets if name in given)


def by_kind(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Kinds that can change an output come first, and in each kind the worst layer."""
    ranked = sorted(findings, key=lambda item: (not item.changes_output, -len(item.channels)))
    groups = ([item for item in ranked if item.kind == kind] for kind in words.KINDS)
    return sorted(filter(None, groups), key=lambda alike: not alike[0].changes_output)


def kind_title(kind: Kind) -> str:
    return words.KIND_TITLE.format(kind=kind, meaning=words.KINDS[kind].meaning)


def extent(report: Report, alike: Sequence[Finding]) -> str:
    return words.EXTENT.format(
        targets=target_list(report, (name for item in alike for name in item.targets)),
        channels=counted(sum(len(item.channels) for item in alike), "channel"),
        layers=counted(len(alike), "layer"),
    )


def explanation(finding: Finding) -> str:
    return labelled(", ".join(finding.parts), finding.detail) if finding.parts else finding.detail


def section_on(finding: Finding) -> words.Section:
    apart = finding.site.op in ("ADD", "SUB", "MUL", "SOFTMAX")
    return words.OTHER_OPERATORS if apart else words.KINDS[finding.kind].section


def chapter(section: words.Section) -> str:
    return words.CHAPTER.format(number=int(section.notebook[:2]), title=section.title)


def runs(numbers: Sequence[int]) -> str:
    """Sorted numbers, with each run of three or more as its ends."""
    groups: list[list[int]] = []
    for number in numbers:
        if groups and groups[-1][-1] == number - 1:
            groups[-1].append(number)
        else:
            groups.append([number])
    return ", ".join(f"{g[0]}–{g[-1]}" if len(g) > 2 else ", ".join(map(str, g)) for g in groups)
