"""One PDF an edition: the site's pages joined into one, and printed by Chromium."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from playwright.sync_api import Page
from pypdf import PdfReader

from accbook.notebooks import Book
from accbook.paths import SITE
from accbook.site import browser
from accbook.site.imprint import imprint, pdf_name
from accbook.site.parts import part
from accbook.words import LANGUAGES, Words

SCREEN_ONLY = {"try", "check"}  # pages that do nothing on paper
_MOST_UNBROKEN_LINES = 35  # of a cell, which would otherwise leave half a page empty before it


def _article(name: str, language: str) -> Any:
    """A page's text, with ids and links that stay distinct among all the other pages."""
    html = (SITE / language / f"{name}.html").read_text("utf-8")
    article: Any = BeautifulSoup(html, "html.parser").article
    for element in article.select(".headerlink, .tools, .screen, details.hide"):
        element.decompose()
    for cell in article.select(".cell"):
        if not cell.get_text(strip=True):  # it would let the page break after a heading
            cell.decompose()
        elif cell.get_text().count("\n") > _MOST_UNBROKEN_LINES:
            cell["class"].append("long")
    for element in article.select("details"):
        element["open"] = ""
    for element in article.select("[id]"):
        element["id"] = f"{name}--{element['id']}"
    for element in article.select("img"):
        element["loading"] = "eager"
    for link in article.select("a[href]:not([href^='https:'])"):
        file, _, anchor = link["href"].partition("#")
        page = file.removesuffix(".html") or name
        if "/" not in page and page not in SCREEN_ONLY:
            link["href"] = f"#{page}--{anchor or 'top'}"
        elif address := imprint().address(f"{language}/{link['href']}"):
            link["href"] = address
        elif (item := link.find_parent("li")) and len(item.select("a")) == 1:
            item.decompose()  # it only points to where the reader cannot go
        else:
            link.replace_with(Words(language)("{text} (on the book's site)", text=link.get_text()))
    return article


def _contents(book: Book, articles: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each part's title, with its headings. Those of the list of figures would repeat the rest."""
    for listed in book.toc["parts"]:
        names = (Path(entry["file"]).name for entry in listed["chapters"])
        pages = ((name, "h1" if name == "figures" else "h1, h2") for name in names)
        headings = [
            h for name, tags in pages if name in articles for h in articles[name].select(tags)
        ]
        yield Words(book.language)(listed["caption"]), headings


def _print(page: Page) -> bytes:
    return page.pdf(prefer_css_page_size=True, print_background=True, outline=True, tagged=True)


def _edition(page: Page, address: str, language: str) -> None:
    book = Book(language)
    articles = {name: _article(name, language) for name in book.names if name not in SCREEN_ONLY}
    texts, contents = map(str, articles.values()), list(_contents(book, articles))
    html = part("print", Words(language), articles=texts, contents=contents)
    url = f"{address}{language}/print.html"
    page.route(url, lambda route: route.fulfill(body=html, content_type="text/html"))
    page.goto(url, timeout=300_000)  # the whole book, on what may be a busy machine
    page.evaluate("MathJax.startup.promise.then(() => document.fonts.ready).then(() => null)")
    # Chromium cannot put a target's page number in the text, so print once to learn them.
    draft = PdfReader(io.BytesIO(_print(page)))
    numbers = {
        name.lstrip("/"): (draft.get_destination_page_number(place) or 0) + 1
        for name, place in draft.named_destinations.items()
    }
    page.eval_on_selector_all(
        "[data-page-of]",
        "(all, n) => all.forEach(e => e.textContent = n[e.dataset.pageOf])",
        numbers,
    )
    (SITE / language / pdf_name(language)).write_bytes(_print(page))


def write() -> None:
    with browser.serving(SITE) as address, browser.chromium() as chromium:
        for language in LANGUAGES:
            _edition(chromium.new_page(), address, language)
