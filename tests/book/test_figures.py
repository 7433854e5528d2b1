"""Every figure can be read: on a page and on a phone, in both languages, in either theme."""

import re
from functools import cache
from itertools import combinations
from unittest.mock import patch

import matplotlib.style
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from accbook.dataset import Dataset
from accbook.figures import render, style
from accbook.notebooks import Book
from accbook.words import LANGUAGES, Words

# A 375 px phone less its margins, and the column of text on a desktop.
NARROW_PIXELS, WIDE_PIXELS = 343, 640
SMALLEST_PIXELS = 11
# Dark mode inverts lightness, and keeps hue.
BY_LIGHTNESS = re.compile(
    r"\b(?:dark|light|pale|bright)(?:e?r|e?st)?\b|\b(?:black|white)\b|[深浅淡黑白]色|[越较最更][深浅暗亮黑]",
    re.IGNORECASE,
)


@cache
def figures(language):
    return {name: e for name, e in Book(language).exhibits.items() if e.is_figure}


def drawn_labels(figure):
    """Each label with its box. A figure also holds labels that it never draws, such as ticks."""
    found = {}

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            found[text] = Text.get_window_extent(text, renderer)

    with patch.object(Text, "draw", record), matplotlib.style.context(render.STYLE):
        figure.draw_without_rendering()
    return found


def faults(figure):
    labels = drawn_labels(figure)
    pixels_per_point = style.either(figure, WIDE_PIXELS, NARROW_PIXELS) / figure.get_figwidth() / 72
    for text, box in labels.items():
        if text.get_fontsize() * pixels_per_point < SMALLEST_PIXELS:
            yield f"{text.get_text()!r} is too small"
        if not all(figure.bbox.padded(0.5).contains(*corner) for corner in box.corners()):
            yield f"{text.get_text()!r} is cut off"
    for (first, a), (second, b) in combinations(labels.items(), 2):
        if a.padded(-0.5).overlaps(b):
            yield f"{first.get_text()!r} overlaps {second.get_text()!r}"


@pytest.mark.parametrize("narrow", [False, True], ids=["wide", "narrow"])
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", render.drawings())
def test_every_label_can_be_read(name, language, narrow):
    rendering = render.Rendering(name, figures("en")[name].data, language, narrow)
    assert list(faults(rendering.figure)) == []


@pytest.mark.parametrize(
    ("place", "size", "expected"),
    [
        ((0.2, 0.2), 8, []),
        ((0.2, 0.2), 7.5, ["'1,000' is too small"]),
        ((0.95, 0.2), 8, ["'1,000' is cut off"]),
        ((0.52, 0.52), 8, ["'2,000' overlaps '1,000'"]),
    ],
)
def test_a_label_that_cannot_be_read_is_found(monkeypatch, place, size, expected):
    def draw(fig, data, t):
        fig.subplots().set_axis_off()
        fig.text(0.5, 0.5, "2,000")
        fig.text(*place, "1,000", size=size)

    monkeypatch.setitem(render.drawings(), "fig-test", style.Drawing(draw, 2, 2))
    rendering = render.Rendering("fig-test", Dataset.of([{"K": 1}]), "en", narrow=True)
    assert list(faults(rendering.figure)) == expected


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_caption_names_a_part_by_its_lightness(language):
    found = {name: BY_LIGHTNESS.findall(e.passage.source) for name, e in figures(language).items()}
    assert {name: words for name, words in found.items() if words} == {}


@pytest.mark.parametrize(
    ("text", "columns", "folded"),
    [
        ("weights that sum to zero", 20, "weights that\nsum to zero"),
        ("up to $K + 1$ terms", 7, "up to\n$K + 1$\nterms"),
        ("先分块，再用 INT32 求和", 16, "先分块，\n再用 INT32 求和"),
        ("LiteRT builtin, conv", 16, "LiteRT builtin,\nconv"),
        ("浮点缩放因子", 8, "浮点\n缩放因子"),
        ("不超过 241 时一致", 14, "不超过\n241 时一致"),
        ("INT32", 3, "INT32"),
    ],
)
def test_a_label_is_folded_evenly_and_only_on_a_phone(text, columns, folded):
    assert style.fold(Figure((style.NARROW_WIDTH, 1)), text, columns) == folded
    assert style.fold(Figure((style.WIDTH, 1)), text, columns) == text


def test_a_table_lines_up_decimal_points_unless_its_numbers_differ_much_in_size():
    rows = [
        {"a": 0.125, "b": 1e-5, "c": 1000},
        {"a": -1000, "b": 2, "c": None},
        {"a": None, "b": 0.5, "c": 3},
    ]
    assert Dataset.of(rows).markdown(Words("en")).splitlines()[2:] == [
        "| 0.125 | 0.00001 | 1,000 |",
        "| −1,000.000 | 2 |  |",
        "|  | 0.5 | 3 |",
    ]
