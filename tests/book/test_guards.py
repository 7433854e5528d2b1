"""Each guard that needs no kernel, provoked in a copy of the chapters."""

import re

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from accbook import words
from accbook.dataset import Dataset
from accbook.figures import render, style
from accbook.guards.numbers import numbers
from accbook.guards.plugin import GUARDS
from accbook.notebooks import Book
from accbook.translation import accept, carry_over, code_for

NAME = "04-crossing-the-limit"
EN, ZH = f"chapters/en/{NAME}.ipynb", f"chapters/zh/{NAME}.ipynb"


def problems(project, guard, language):
    book = Book(language, project.root)
    return "\n".join(GUARDS[guard].check(book.chapters[NAME], book))


@pytest.mark.parametrize(
    ("guard", "file", "old", "new", "message"),
    [
        ("outputs", EN, "#1b62ab", "#1b62ac", "fig-crossing was edited.*make sync"),
        ("outputs", EN, '"execution_count": 2,', '"execution_count": null,', "never ran"),
        ("outputs", EN, "book.show(one_turn", "# NBVAL_SKIP\\nbook.show(one_turn", "look away"),
        ("outputs", EN, '"text/csv"', '"image/png"', "stores image/png"),
        ("numbers", EN, "has 1,912 to spare", "has 1,913 to spare", "says 1,913.*Correct"),
        ("numbers", ZH, "还剩 1,912 的", "还剩1,913的", "says 1,913"),
        ("numbers", EN, "$K = 132{,}623$", "$K = 132{,}624$", "says 132,624"),
        ("numbers", EN, "modulo $2^{32}$", "modulo $2^{33}$", r"says 2\^\{33\}"),
        ("numbers", EN, "Every product is 32,385", "Every product is 32,386", "says 32,386"),
        ("numbers", EN, "The last row", "Unsigned, 2,147,453,176", "says 2,147,453,176"),
        ("numbers", EN, "There is no single", "In 1999 there is no single", "says 1999"),
        ("structure", EN, "**Figure 4.2.**", "**Figure 4.3.**", "wrong figure.*make sync"),
        ("structure", EN, "[Figure 4.1]", "[Figure 4.2]", "wrong figure"),
        ("structure", EN, "**Table 4.1.**", "", "has no caption"),
        ("structure", EN, "<!-- alt: The exact", "<!-- The exact", "has no alt text"),
        ("structure", EN, "fig-wrap-circle", "fig-crossing", "used twice"),
        ("structure", EN, "fig-wrap-circle", "circle", "needs an id"),
        ("structure", EN, "** Past the limit,", "** Past $L$,", "plain text"),
        ("structure", EN, "> $$", "> $$\\n> ", "Use one line"),
        ("structure", EN, "ipynb#white-wall", "ipynb#black-wall", "which is missing"),
        ("editions", ZH, "addend = 5, 6", "addend = 5, 7", "other code.*make sync"),
        ("editions", ZH, 'id=\\"circle\\"', 'id=\\"ring\\"', "other labels"),
        ("editions", ZH, "ipynb#white-wall", "ipynb#map", "other links"),
        ("editions", ZH, "\\\\bmod 2^n", "\\\\bmod 2^m", "other displayed equations"),
        ("editions", ZH, "2000,64770000,", "2000,64770001,", "other figures"),
        ("editions", ZH, '"id": "cell-3"', '"id": "other"', "other cells"),
        ("editions", EN, "There is no single", "There is no one", "older.*make translated"),
    ],
)
def test_guard_names_the_chapter_and_the_fix(project, guard, file, old, new, message):
    language = "zh" if guard == "editions" or file == ZH else "en"
    assert problems(project, guard, language) == ""
    project.replace(file, old, new)
    found = problems(project, guard, language)
    assert f"chapters/{language}/{NAME}.ipynb" in found
    assert re.search(message, found), found


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("from −128 to 127, or [-1,234, 5]", [-128, 127, -1234, 5]),
        ("$127 - z$ and $z - 128$ and 16-bit", [127, 128, 16]),
        ("$-2^{31}$ to $2^{31} - 1$", [-(2**31), 2**31 - 1]),
        ("66{,}311 or 66_311 or 0.25", [66311, 66311, 0.25]),
    ],
)
def test_numbers_are_read_with_their_signs(text, values):
    assert [value for _, value in numbers(text)] == values


def with_cells(project, code, english, chinese):
    """The problems of a chapter that ends in this code cell and this passage."""
    books = [Book(language, project.root) for language in ("en", "zh")]
    en, zh = (book.chapters[NAME] for book in books)
    en.notebook.cells += [new_code_cell(code, id="code"), new_markdown_cell(english, id="text")]
    carry_over(en, zh)
    zh.cells[-1].source = chinese
    en.save()
    accept(en, zh)
    return "\n".join(
        p for guard in ("numbers", "editions") for p in GUARDS[guard].check(zh, books[1])
    )


@pytest.mark.parametrize(
    ("code", "english", "chinese", "message"),
    [
        ("a, b = 66_311, 66_312", "From 66,311 to 66,312.", "从 66,311 到 66,312。", "^$"),
        (
            "a, b = 66_311, 66_312",
            "66,311, 66,311 and 66,312.",
            "66,311、66,312 和 66,312。",
            "lacks 66,311, adds 66,312",
        ),
        ("a = 1", "It leaves INT32.", "它超出了 INT16。", "lacks INT32, adds INT16"),
        ("a = 16", "In sixteen bits.", "用 16 位。", "^$"),
        ("a = 2**27 - 1", "Up to $2^{27} - 1$.", "最大为 $2^{27} - 1$。", "^$"),
        ("a9871 = 1  # 9871", "It is 9871.", "它是 9871。", "says 9871"),
        ("a = 1  # a new remark", "One.", "一。", "the comment 'a new remark' in English"),
    ],
)
def test_numbers_types_and_comments_across_editions(project, code, english, chinese, message):
    assert re.search(message, found := with_cells(project, code, english, chinese)), found


def test_comments_and_docstrings_are_translated_and_strings_are_not(monkeypatch):
    monkeypatch.setitem(words.catalogue("zh"), "the sum", "累加和")
    code = 'def f():  # the sum\n    """the sum"""\n    return "# the sum"'
    assert code_for("zh", new_code_cell(code)) == code.replace("the sum", "累加和", 2)


def draw(monkeypatch, label):
    def drawing(fig, data, t):
        fig.subplots().set_xlabel(label(t))

    monkeypatch.setitem(render.drawings(), "fig-test", style.Drawing(drawing, 2, 2))
    return render.Rendering("fig-test", Dataset.of([{"K": 1}]), "zh")


def test_a_translated_label_is_drawn(monkeypatch):
    assert draw(monkeypatch, lambda t: t("weight $w$")).labels == ["权重 $w$"]


def test_a_label_missing_from_the_catalogue(monkeypatch):
    with pytest.raises(words.LabelError, match=r"no translation.*locale/zh"):
        draw(monkeypatch, lambda t: t("a new label"))


def test_a_label_that_bypasses_translation(monkeypatch):
    with pytest.raises(words.LabelError, match="fig-test.*no translation"):
        draw(monkeypatch, lambda t: "weight")


@pytest.mark.parametrize("translation", ["龘", "龘 $w$"])
def test_a_label_without_a_glyph(monkeypatch, translation):
    monkeypatch.setitem(words.catalogue("zh"), "weight", translation)
    with pytest.raises(words.LabelError, match="no glyph for '龘'"):
        draw(monkeypatch, lambda t: t("weight"))


@pytest.mark.parametrize(("value", "message"), [(10**15, "would round"), ("=A1", "formula")])
def test_data_that_a_spreadsheet_would_change_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        Dataset.of([{"K": value}])
