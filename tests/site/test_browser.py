"""The site as readers use it, in Chromium."""

import gzip
import re

import pytest
from playwright.sync_api import expect

from accbook.notebooks import Book

PAGES = [f"{language}/{name}.html" for language in ("en", "zh") for name in Book("en").names]
OTHERS = ["index.html", "en/search.html?q=bias", "zh/figures/fig-crossing.html"]
both = pytest.mark.parametrize("language", ["en", "zh"])


def visit(page, address):
    page.goto(address)
    page.evaluate("window.MathJax?.startup?.promise.then(() => document.fonts.ready).then(() => 0)")
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")


def serious_faults(page, built):
    page.add_script_tag(path=built.root / "node_modules/axe-core/axe.min.js")
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(r => r.violations)")
    return [
        (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("address", PAGES + OTHERS)
def test_a_first_visit_on_a_phone(page, built, address):
    responses = []
    page.on("response", lambda response: responses.append(response))
    page.set_viewport_size({"width": 375, "height": 700})
    visit(page, address)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert sum(len(gzip.compress(r.body(), 6)) for r in responses) <= 1_000_000
    assert page.locator("mjx-merror, .math:not(:has(mjx-container))").count() == 0
    assert serious_faults(page, built) == []


@both
def test_punctuation_stays_on_the_line_of_its_formula(page, language):
    visit(page, f"{language}/10-before-and-after.html")
    stranded = """[...document.querySelectorAll('span.math')].filter(formula => {
        const next = formula.nextSibling, mark = new Range();
        if (!/^[,.，。]/.test(next?.data)) return false;
        mark.setStart(next, 0);
        mark.setEnd(next, 1);
        return mark.getBoundingClientRect().right <= formula.getBoundingClientRect().right;
    }).length"""
    for width in range(320, 700, 5):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(stranded) == 0, width


def test_dark_mode_inverts_figures_keeps_contrast_and_is_remembered(page, built):
    page.emulate_media(color_scheme="dark")
    visit(page, "zh/04-crossing-the-limit.html")
    figure = page.locator("#fig-crossing img")
    expect(figure).to_have_css("filter", re.compile("invert"))
    assert serious_faults(page, built) == []
    page.click("#colours")
    page.reload()
    expect(figure).to_have_css("filter", "none")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_menu_opens_on_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("index.html")
    page.get_by_text("阅读中文版").click()
    page.wait_for_url("**/zh/**")  # and for the script that opens the menu
    expect(page.locator("#contents")).to_be_hidden()
    page.click("#menu")
    page.click("#contents >> text=越过上限")
    expect(page.locator("h1")).to_contain_text("越过上限")


@pytest.mark.parametrize("anchor", ["fig-wrap-circle", "undefined"])
def test_the_language_switch_keeps_the_place(page, anchor):
    page.goto(f"en/04-crossing-the-limit.html#{anchor}")
    page.click("a.language")
    expect(page).to_have_url(re.compile(f"/zh/04-crossing-the-limit.html#{anchor}$"))
    expect(page.locator(f"#{anchor}")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("language", "query", "chapter"),
    [
        ("zh", "饱和", "04"),
        ("zh", "部分和", "06"),
        ("zh", "累加器溢出", "01"),
        ("zh", "偏置余量INT32", "05"),
        ("zh", "wraparound", "01"),
        ("en", "saturating sums", "06"),
    ],
)
def test_search(page, language, query, chapter):
    page.goto(f"{language}/index.html")
    page.fill("[name=q]", query)
    page.keyboard.press("Enter")
    expect(page.locator(f".search a[href^='{chapter}-']").first).to_be_visible()


def test_search_for_what_is_not_there_finds_nothing(page):
    page.goto("zh/search.html?q=熊猫竹子")
    expect(page.locator(".search-summary")).to_contain_text("没有")
    assert page.locator(".search li").count() == 0


def test_citations_copy(page, published):
    page.goto("zh/04-crossing-the-limit.html")
    tools = page.locator("#fig-crossing + .tools")
    tools.get_by_text("引用").click()
    tools.locator(".copy").first.click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.search(r"\[EB/OL\]\. \([\d-]{10}\)\[[\d-]{10}\]\.$", copied)
    tools.locator(".copy").last.click()
    bibtex = (published / "zh/figures/fig-crossing.bib").read_text("utf-8")
    assert page.evaluate("navigator.clipboard.readText()") == bibtex


@both
def test_the_calculator_loads_on_request_answers_and_shares(page, built, language):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{language}/try.html")
    assert not any("runtime" in url for url in requests)
    page.click("#start button")
    expect(page.locator("progress")).to_be_visible()
    answer = page.locator("#answer")

    page.fill("[name=terms]", "７０，０００", timeout=120_000)
    expect(answer).to_contain_text("−2,028,017,296")
    page.fill("[name=bias]", "1.000")
    expect(page.locator("[name=bias]")).to_have_attribute("aria-invalid", "true")
    page.fill("[name=bias]", "−5")
    page.fill("[name=weights]", "<b>w</b>\n127\n−127\n64\n64\n")
    expect(answer).to_contain_text("[−32,390, 65,020]")
    expect(answer).to_contain_text("<b>w</b>")
    assert serious_faults(page, built) == []

    page.click("a.language")
    expect(page).not_to_have_url(re.compile(f"/{language}/"))
    expect(answer).to_contain_text("[−32,390, 65,020]", timeout=120_000)


def test_the_calculator_says_when_python_does_not_load(page):
    page.route("**/runtime/*", lambda route: route.abort())
    page.goto("en/try.html")
    page.click("#start button")
    expect(page.get_by_role("status")).to_contain_text("did not load")
