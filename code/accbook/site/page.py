"""From a notebook as JupyterLab shows it to the page that Sphinx reads, and on to its HTML."""

import json
import re
from html import escape
from importlib.metadata import version
from itertools import count
from platform import python_version

from accbook.notebooks import SOLUTION, Book, Cell, Chapter, Exhibit
from accbook.numbering import label
from accbook.site import interactive, pictures, tables
from accbook.site.parts import part
from accbook.words import Words

TOOLS = ["accaudit", "jupyter-book", "sphinx", "nbval", "matplotlib", "numpy", "scikit-learn"]
COVER = re.compile(r'src="\.\./(fig-[\w-]+)[.\w]*"')
_OUTPUT = re.compile(r'<div class="output stream.*?</pre>', re.DOTALL)
_WIDE = re.compile("[\u3000-\u9fff\uff01-\uff60]+")  # Chinese and its punctuation
FOLDED = "hide-input"  # the tag of a cell whose code is shown only on request


def _prose(text: str) -> Cell:
    linked = re.sub(r"(\]\([\w-]+)\.ipynb", r"\1.html", text)
    linked = COVER.sub(r'src="figures/\1.svg"', linked)
    return {"cell_type": "markdown", "metadata": {}, "source": linked}


def _code(cell: Cell, t: Words) -> Cell:
    shown = [output for output in cell.outputs if "text/csv" not in output.get("data", {})]
    prompts = {"code_prompt_show": t("Show the code"), "code_prompt_hide": t("Hide the code")}
    return dict(cell) | {"outputs": shown, "metadata": cell.metadata | {"mystnb": prompts}}


def _exhibit(exhibit: Exhibit, t: Words) -> str:
    caption = f"<figcaption>\n\n**{label(exhibit, t)}**&ensp;{exhibit.caption}\n\n</figcaption>"
    body = f"\n\n{exhibit.body}\n\n"
    if exhibit.is_figure:
        body = f'<img src="figures/{exhibit.id}.svg" alt="{escape(exhibit.alt)}">'
    figure = f'<figure id="{exhibit.id}">{body}{caption}</figure>'
    return f"{figure}\n\n<!-- tools {exhibit.id} -->"


def source(chapter: Chapter) -> str:
    """The notebook, with each caption joined to its figure and each solution folded."""
    t, exhibits = Words(chapter.language), {e.passage.id: e for e in chapter.exhibits}
    cells, folded = [], False
    for cell in chapter.cells:
        if cell.cell_type == "code":
            cells.append(_code(cell, t))
            continue
        text = _exhibit(exhibits[cell.id], t) if cell.id in exhibits else cell.source
        if folded and text.startswith("#"):
            text, folded = f"</details>\n\n{text}", False
        if text.startswith(SOLUTION):
            summary = text.removeprefix(SOLUTION)
            text, folded = f'<details class="solution"><summary>{summary}</summary>', True
        cells.append(_prose(text))
    if folded:
        cells.append(_prose("</details>"))
    numbered = [cell | {"id": f"c{n}"} for n, cell in enumerate(cells)]
    return json.dumps(dict(chapter.notebook) | {"cells": numbered})


def finish(body: str, book: Book, published: bool) -> str:
    """Fill the placeholders, and prepare the page for searches and for small screens."""
    t, exhibits, numbers = Words(book.language), book.exhibits, count()
    body = re.sub(r"<(h[1-3]|p|pre|tr)\b", lambda m: f'{m[0]} data-passage="{next(numbers)}"', body)
    body = tables.fitted(pictures.responsive(body, book))
    body = re.sub(
        r"<!-- tools ([\w-]+) -->", lambda m: part("tools", t, exhibit=exhibits[m[1]]), body
    )
    if "<!-- gallery -->" in body:
        gallery = part("gallery", t, chapters=book.chapters.values())
        body = body.replace("<!-- gallery -->", pictures.responsive(gallery, book, media="screen"))
    if "<!-- versions -->" in body:
        listed = ", ".join(f"{name} {version(name)}" for name in TOOLS)
        body = body.replace("<!-- versions -->", f"<p>Python {python_version()}, {listed}</p>")
    body = _OUTPUT.sub(lambda found: _WIDE.sub(r'<span class="cjk">\g<0></span>', found[0]), body)
    body = interactive.fill(body, t, published)
    body = body.replace('title="Link to this heading"', f'title="{t("Link")}"')
    # Browsers may break a line after a formula, even before the punctuation that closes it.
    body = re.sub(
        r'<span class="math [^<]*</span>[,.;:)?，。；：、）？]+',
        r'<span class="unbroken">\g<0></span>',
        body,
    )
    # An equation may scroll sideways on a narrow screen, so it must be reachable from the keyboard.
    return body.replace('<div class="math ', '<div tabindex="0" class="math ')
