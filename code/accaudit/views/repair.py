"""What ``accaudit fix`` prints."""

import math
from collections.abc import Callable, Hashable, Iterable

from accaudit.graph import Site
from accaudit.repair.result import Change, Left, Repair
from accaudit.views import terminal, wording
from accaudit.views.language import translated, words
from accaudit.views.terminal import paragraphs, table, wrap
from accaudit.views.wording import counted, position, printable

_EXAMPLES = 3
_TAKE_LONGER = ("unsigned", "wider-bias", "wider-weights")


def render(repair: Repair) -> str:
    report, changes = repair.report, repair.changes
    done, exact = counted(len(changes), "change"), sum(change.exact for change in changes)
    summary = words.ALL_EXACT if repair.exact else words.SOME_EXACT if exact else words.NONE_EXACT
    done = summary.format(changes=done, exact=exact) if changes else wording.sentence(done)
    findings = counted(len(repair.before.findings), "finding")
    found = words.FINDINGS_LEFT.format(findings=findings, left=len(repair.left))
    groups = _grouped(changes, lambda change: (change.action, change.exact))
    notes = [
        *[words.SLOWER[repair.keep_speed]]
        * any(change.action in _TAKE_LONGER for change in changes),
        *[words.NEW_OPERATORS] * (report.format == "tflite" and repair.adds_operators),
        *[words.MORE_CHANGES] * any(len(alike) > _EXAMPLES for alike in groups),
    ]
    return paragraphs(
        [
            [terminal.title(report.verdict, report), *wrap(done + words.SPACE + found)],
            *map(_changes, groups),
            *map(_left, _grouped(repair.left, lambda left: (left.finding.kind, left.reason))),
            wrap(words.NEW_FILE.format(headline=wording.headline(report))),
            terminal.verdicts(report, wording.standings(report)),
            wrap(words.SPACE.join(notes)),
            [words.WROTE.format(path=printable(str(path))) for path in repair.written],
        ]
    )


def _grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _changes(alike: list[Change]) -> list[str]:
    worst, *_ = ranked = sorted(alike, key=lambda change: -change.bound)
    rows = [_row(change.site, change.channels) for change in ranked[:_EXAMPLES]]
    operators = counted(len({change.site for change in alike}), "operator")
    what = words.AT_OPERATOR.format(
        index=position(worst.site), explanation=translated(worst.detail)
    )
    return [
        words.ACTION_IN.format(action=words.ACTIONS[worst.action], operators=operators),
        *table(rows, "><~>"),
        *wrap(what, 2),
        *wrap(_effect(ranked), 2),
    ]


def _effect(ranked: list[Change]) -> str:
    if not ranked[0].bound:
        return words.IS_EXACT if ranked[0].exact else words.ROUNDED_OTHERWISE
    bounds = (
        words.TIMES.format(factor=_up(alike[0].bound), unit=words.UNITS[alike[0].unit])
        for alike in _grouped((each for each in ranked if each.bound), lambda change: change.unit)
    )
    most = max(change.weight_bound for change in ranked)
    weights = words.WEIGHT_MOVES.format(factor=_up(most)) if most else ""
    return words.NOT_EXACT.format(bounds=words.OR.join(bounds), weights=weights)


def _row(site: Site, channels: list[int]) -> list[str]:
    return [position(site), site.op, site.name, counted(len(channels), "channel") * bool(channels)]


def _left(alike: list[Left]) -> list[str]:
    first, reason = alike[0]
    rows = [_row(finding.site, finding.channels) for finding, _ in alike[:_EXAMPLES]]
    operators = counted(len(alike), "operator")
    return [
        *wrap(words.LEFT.format(kind=first.kind, operators=operators, reason=translated(reason))),
        *table(rows, "><~>"),
        *wrap(wording.labelled(words.REMEDY, translated(first.repair.by_hand)), 2),
    ]


def _up(bound: float) -> str:
    """Three digits, and never less than the bound."""
    unit = 10.0 ** (math.floor(math.log10(bound)) - 2)
    return f"{math.ceil(round(bound / unit, 2)) * unit:,.12g}"
