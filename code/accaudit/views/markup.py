"""The parts of a self-contained HTML page: no script, and no request for anything else."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

from accaudit.graph import Site
from accaudit.views.wording import counted, position, printable

_SITE_COLUMNS = {"Index": "number", "Operator": "", "Name": "name"}
_OPEN_ROWS = 12
_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 1000, 300, 40, 24, 256


class Bar(NamedTuple):
    site: Site
    bits: int
    register: int | None
    faulty: bool
    proved: int | None = None  # drawn behind the bar


def document(title: str, articles: Iterable[list[str]]) -> str:
    style = files("accaudit.views").joinpath("page.css").read_text(encoding="utf-8")
    body = "".join("<article>" + "\n".join(parts) + "</article>" for parts in articles)
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>accaudit: {text(title)}</title>'
        f"<style>{style}</style><main>{body}</main></html>\n"
    )


def heading(verdict: str, model: str, lines: Iterable[str]) -> list[str]:
    title = f'<h1><b class="{verdict}">{verdict}</b> {text(model)}</h1>'
    return [title, *(f"<p>{text(line)}</p>" for line in lines)]


def text(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "none" if value is None else escape(printable(str(value)))


def table(columns: dict[str, str], rows: Sequence[tuple[Site, Iterable[object]]]) -> str:
    styles = _SITE_COLUMNS | columns

    def row(tag: str, cells: Iterable[object]) -> str:
        pairs = zip(styles.values(), cells, strict=True)
        return "<tr>" + "".join(f'<{tag} class="{s}">{text(cell)}</{tag}>' for s, cell in pairs)

    body = "\n".join(row("td", [position(site), site.op, site.name, *rest]) for site, rest in rows)
    return (
        f"<details{' open' * (len(rows) <= _OPEN_ROWS)}>"
        f"<summary>{counted(len(rows), 'operator')}</summary>"
        f'<div class="scroll"><table>{row("th", styles)}{body}</table></div></details>'
    )


def chart(layers: Sequence[Bar], label: str, caption: str) -> str:
    """``label`` and ``caption`` are markup."""
    top = (
        max(max(layer.bits, layer.proved or 0, layer.register or 0) for layer in layers) // 8 * 8
        + 8
    )
    step = (_WIDTH - _LEFT) / len(layers)
    width = min(0.8 * step, 60)

    def y(bits: int) -> float:
        return round(_BOTTOM - bits * (_BOTTOM - _TOP) / top, 2)

    marks = ['<text x="0" y="12">bits</text>']
    for bits in range(0, top + 1, 8 * (1 + top // 80)):
        marks.append(f'<line x1="{_LEFT}" x2="{_WIDTH}" y1="{y(bits)}" y2="{y(bits)}"/>')
        marks.append(f'<text x="{_LEFT - 8}" y="{y(bits) + 4}" text-anchor="end">{bits}</text>')
    limits = []
    for number, layer in enumerate(layers):
        site, left = layer.site, _LEFT + number * step
        bars = {"proved": layer.proved, "unsafe" if layer.faulty else "safe": layer.bits}
        marks += [
            f'<rect class="{style}" y="{y(bits)}" '
            f'x="{left + (step - width) / 2:.2f}" width="{width:.2f}" '
            f'height="{_BOTTOM - y(bits):.2f}"><title>{position(site)} {text(site.op)} '
            f"{text(site.name)}: {bits} bits</title></rect>"
            for style, bits in bars.items()
            if bits
        ]
        if layer.register:
            limits.append(f"M{left:.2f} {y(layer.register)}h{step:.2f}")
        if number % -(-len(layers) // 20) == 0:
            place = f'x="{left + step / 2:.2f}" y="{_BOTTOM + 18}" text-anchor="middle"'
            marks.append(f"<text {place}>{position(site)}</text>")
    marks.append(f'<path d="{"".join(limits)}"/>')
    marks.append(f'<text x="{_WIDTH}" y="{_HEIGHT - 4}" text-anchor="end">operator index</text>')
    return (
        f'<figure><div class="scroll"><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{label}">{"".join(marks)}</svg></div><figcaption>{caption} '
        "The line is the narrowest accumulator among the targets.</figcaption></figure>"
    )
