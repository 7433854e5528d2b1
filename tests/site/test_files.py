"""The built site, read as files."""

import csv
import hashlib
import json
import re
import shutil
import struct
import unicodedata
from functools import cache
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

from accaudit.views import markup, words
from accbook.notebooks import Book
from accbook.site.imprint import imprint, pdf_name
from accbook.words import Words
from site_kit import ADDRESS, both


@cache
def soup(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def squeezed(text):
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


@pytest.mark.parametrize("build", ["site", "addressed"])
def test_every_link_and_anchor_resolves(request, build):
    site = request.getfixturevalue(build)
    for path in site.rglob("*.html"):
        for element in soup(path).select("[href], [src], [srcset]"):
            address = element.get("href") or element.get("src") or element["srcset"]
            url = urlsplit(address)
            if address.startswith(ADDRESS):  # our own, so it must be here
                url = urlsplit(f"{site.as_posix()}/{address.removeprefix(ADDRESS)}")
            if url.scheme:
                assert element.name == "a", f"{path} loads {url.geturl()}"
                continue
            target = (path.parent / url.path).resolve() if url.path else path
            assert target.is_file(), f"{path} links to {url.geturl()}"
            assert not url.fragment or soup(target).find(id=url.fragment), f"{path}: {url}"


@pytest.mark.parametrize("kind", words.KINDS)
def test_a_reports_link_to_its_chapter_resolves(site, monkeypatch, kind):
    monkeypatch.setenv("ACCAUDIT_BOOK_URL", "https://example.org")
    url = urlsplit(
        BeautifulSoup(markup.chapter(words.KINDS[kind].section), "html.parser").a["href"]
    )
    assert soup(site / url.path[1:]).find(id=url.fragment)


def test_no_working_copies_are_published(site):
    assert {path.name for path in site.iterdir() if path.is_dir()} <= {"en", "zh", "runtime"}


def test_the_editions_have_the_same_anchors_and_their_own_language(site):
    for path in (site / "en").glob("*.html"):
        english, chinese = soup(path), soup(site / "zh" / path.name)
        ids = [[e["id"] for e in page.select("[id]")] for page in (english, chinese)]
        assert ids[0] == ids[1]
        assert len(set(ids[0])) == len(ids[0]), path
        assert (english.html["lang"], chinese.html["lang"]) == ("en", "zh-CN")


@both
def test_no_markup_is_printed_and_solutions_are_folded(site, language):
    for name, chapter in Book(language).chapters.items():
        page = soup(site / language / f"{name}.html")
        prose = "".join(s for s in page.article.strings if not s.find_parent(["pre", "code"]))
        assert not re.findall(r"\*\*|\$|<!--|\]\(", prose), name
        solutions = page.select("details.solution:not([open])")
        assert len(solutions) == sum(c.source.startswith("#### ") for c in chapter.cells)
        assert all(solution.select(".cell_output, figure") for solution in solutions)


def test_the_chinese_frame_has_no_english_words(site):
    page = soup(site / "zh" / "03-global-bound.html")
    texts = [e.get_text(" ") for e in page.select(".bar, nav, footer, .skip")]
    texts += [
        e[key] for key in ("title", "aria-label", "placeholder") for e in page.select(f"[{key}]")
    ]
    assert set(re.findall("[A-Za-z][a-z]{2,}", " ".join(texts))) <= {
        "English",
        "Transformer",
        "accaudit",
        "accmath",
    }


@both
def test_each_exhibit_has_its_files_and_they_hold_the_validated_data(site, language):
    folder, exhibits = site / language / "figures", Book(language).exhibits
    index = json.loads((folder / "index.json").read_text("utf-8"))["exhibits"]
    assert [entry["id"] for entry in index] == list(exhibits)
    for entry, exhibit in zip(index, exhibits.values(), strict=True):
        files = {kind: (folder / name).read_bytes() for kind, name in entry["files"].items()}
        stored = exhibit.output.data["text/csv"]
        digest = hashlib.sha256(stored.encode()).hexdigest()[:8]
        for citation in (entry["citation"], files["bib"].decode()):
            assert digest in citation
            assert imprint().version in citation
            assert "http" not in citation
        assert files["csv"].startswith(b"\xef\xbb\xbf")
        saved = list(csv.reader(files["csv"].decode("utf-8-sig").splitlines()))
        for row, original in zip(saved, csv.reader(stored.splitlines()), strict=True):
            pairs = zip(row, original, strict=True)
            assert all(a == b for a, b in pairs if re.fullmatch(r"-?\d+", b))
        if exhibit.is_figure:
            assert files["svg"].decode() == exhibit.body
            assert files["pdf"].startswith(b"%PDF")
            (per_metre,) = struct.unpack_from(">I", files["png"], files["png"].index(b"pHYs") + 4)
            assert round(per_metre * 0.0254) == 300


def test_english_bibtex_is_ascii_so_that_any_latex_takes_it(site):
    assert all(path.read_bytes().isascii() for path in site.glob("en/figures/*.bib"))


def test_chinese_data_has_chinese_headings(site):
    text = (site / "zh/figures/tbl-crossing.csv").read_text("utf-8-sig")
    assert text.startswith("K,精确,回绕,饱和\n")
    assert "66312,2147514120,-2147453176,2147483647" in text


def test_two_builds_give_identical_figures_and_data(site, addressed):
    files = [p for kind in ("svg", "pdf", "png", "csv") for p in site.glob(f"*/figures/*.{kind}")]
    assert len(files) > 100
    for path in files:
        assert path.read_bytes() == (addressed / path.relative_to(site)).read_bytes(), path


def test_the_address_reaches_citations(addressed):
    link = f"{ADDRESS}zh/04-crossing-the-limit.html#fig-crossing"
    assert link in (addressed / "zh/figures/fig-crossing.bib").read_text("utf-8")
    citation = soup(addressed / "zh/04-crossing-the-limit.html").select(".citation")[1]
    assert citation.text.endswith(f"[EB/OL]. ({imprint().date}). {link}.")


def test_without_pyodide_the_calculator_is_a_worked_example(addressed):
    page = soup(addressed / "en/try.html")
    assert "make publish" in page.select_one(".notice").text
    assert "−2,147,453,176" in page.select_one("#answer").text
    assert not page.select("#calculator script, #calculator button")


def test_plain_jupyter_book_builds_the_english_edition(built, project):
    shutil.copytree(built.root / "_build/memo", project.root / "_build/memo")
    project.succeed("-c", "from jupyter_book.cli.main import main; main()", "build", "-W", ".")
    path = project.root / "_build/html/chapters/en/04-crossing-the-limit.html"
    images = soup(path).select("figure img")
    assert images
    assert all((path.parent / image["src"]).is_file() for image in images)


@both
def test_the_pdf_has_true_page_numbers_and_the_solutions(published, language):
    reader = PdfReader(published / language / pdf_name(language))
    pages = [squeezed(page.extract_text()) for page in reader.pages]
    starts = []  # each after the last, since the contents also list titles under the solutions
    for name, chapter in Book(language).chapters.items():
        if name[0].isdigit():
            title, after = squeezed(chapter.title), max(starts, default=2)
            later = enumerate(pages[after:], after + 1)
            starts.append(start := next(n for n, text in later if text.startswith(f"{n}{title}")))
            assert f"{title}{start}" in "".join(pages[1 : starts[0] - 1])
    contents = "".join(pages[1 : starts[0] - 1])
    for listed in Book(language).toc["parts"]:
        assert squeezed(Words(language)(listed["caption"])) in contents
    whole = "".join(pages)
    assert "28,559" in whole  # from a solution
    assert "\\sum" not in whole


@both
def test_the_pdf_is_offered_only_where_there_is_one(published, addressed, language):
    for page in ("index.html", f"{language}/index.html"):
        offer = f":is(.cover, article) a[href$='{pdf_name(language)}']"
        assert soup(published / page).select(offer)
        assert not soup(addressed / page).select(offer)


@both
def test_the_pdf_has_no_dead_link_text(published, language):
    reader, t = PdfReader(published / language / pdf_name(language)), Words(language)
    text = "".join(squeezed(page.extract_text()) for page in reader.pages)
    front = soup(published / language / "index.html").article
    invitation = front.find(href="try.html").find_parent("li")
    for dead in (
        invitation.text,
        t("This list as JSON"),
        t("The book as a PDF"),
        t("Show the code"),
    ):
        assert squeezed(dead) not in text
    links = [note.get_object() for page in reader.pages for note in page.get("/Annots", [])]
    assert {link["/Dest"] for link in links if "/Dest" in link} <= set(reader.named_destinations)
    assert all(link["/A"]["/URI"].startswith("https://") for link in links if "/A" in link)
