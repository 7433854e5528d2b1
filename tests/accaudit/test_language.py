"""Reports in Chinese: the catalogue is whole, names stay as they are, and columns line up."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from string import Formatter
from unicodedata import east_asian_width

import numpy as np
import onnx
import pytest
from bs4 import BeautifulSoup

import accaudit
from accaudit.graph import Unchecked
from accaudit.steps.remedies import Remedy
from accaudit.targets import TARGETS
from accaudit.views import catalogue, observation, terminal
from accaudit.views.language import in_language, translated, words
from modelkit.sentences import templates

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "data" / "digits.onnx"
# Words that no name of a type, an option or a product has, and that English can hardly do without.
ENGLISH = re.compile(
    r"(?<![\w.-])(the|an?|of|is|are|in|on|its?|and|or|to|no|has|with|for)(?![\w-])"
)
HAN = re.compile("[\u4e00-\u9fff]")


def chinese(sentence):
    with in_language("zh"):
        return translated(sentence)


def columns(text):
    return sum(1 + (east_asian_width(char) in "WF") for char in text)


def fields(text):
    return [(name, kind) for _, name, kind, _ in Formatter().parse(text) if name is not None]


def sentence_faults(source, given):
    faults = [f"no translation: {text}" for text in source if text not in given]
    faults += [f"not in the source: {text}" for text in given if text not in source]
    for english, text in given.items():
        if sorted(int(name) for name, _ in fields(text)) != list(range(english.count("{}"))):
            faults.append(f"other fields: {english}")
    return faults


def word_faults(given):
    shown = {}
    catalogue.reworded(lambda constant, text: shown.setdefault(text, text))
    tables = [table for table in given.values() if isinstance(table, dict)]
    plain = {english: text for english, text in given.items() if isinstance(text, str)}
    faults = [f"no translation: {text}" for text in shown if text not in plain]
    for english, text in (pair for table in (plain, *tables) for pair in table.items()):
        if english not in shown:
            faults.append(f"not in the source: {english}")
        elif sorted(fields(english)) != sorted(fields(text)):
            faults.append(f"other fields: {english}")
    return faults


@pytest.fixture
def sentences():
    return {k: v for k, v in catalogue.read("zh", "sentences").items() if isinstance(v, str)}


def test_every_sentence_in_the_source_has_its_translation(sentences):
    assert sentence_faults(templates(), sentences) == []


def test_every_word_in_the_source_of_the_views_has_its_translation():
    assert word_faults(catalogue.read("zh", "words")) == []


def test_a_new_sentence_or_a_lost_field_is_noticed(tmp_path):
    (tmp_path / "new.py").write_text(
        '"""Not shown."""\n_END = "is odd"\nverb = "sticks"\n'
        'def f(n):\n    raise ValueError(f"its size of {n:,} {_END}")\n'
    )
    source = templates(tmp_path)
    assert sentence_faults(source, {"sticks": "卡住"}) == ["no translation: its size of {} is odd"]
    given = {"sticks": "卡住", "its size of {} is odd": "大小是奇数", "gone": "没了"}
    assert sentence_faults(source, given) == [
        "not in the source: gone",
        "other fields: its size of {} is odd",
    ]
    given = catalogue.read("zh", "words") | {"Wrote {path}": "已写入 {file}"}
    del given["Remedy"]
    assert word_faults(given) == ["no translation: Remedy", "other fields: Wrote {path}"]


def test_no_translation_is_left_in_english(sentences):
    texts = [*sentences.values(), *map(str, catalogue.read("zh", "words").values())]
    assert [text for text in texts if ENGLISH.search(re.sub(r"\{.*?\}", "", text))] == []


def test_every_template_is_found_again_once_it_is_filled(sentences):
    given = sentences | catalogue.read("zh", "sentences")["composed"]
    del given["{}, array '{}'"]  # only ever a field
    for english, text in given.items():
        kinds = {int(name): kind for name, kind in fields(text)}
        own = {n: "the sum" for n in kinds if kinds[n] in ("own", "each")}
        values = [own.get(n, f"v{n}") for n in range(len(kinds))]
        expected = re.sub(r":\w+\}", "}", text).format(*values).replace("the sum", "累加和")
        assert chinese(english.format(*values)).replace(" ", "") == expected.replace(" ", "")


def test_what_is_put_together_from_pieces_is_translated_whole():
    spans = "the sum spans [0, 9]: 5 bits, not 4"
    lead = (
        "Run `accaudit fix`, which changes no correct output, or set session.x64quantprecision=1."
    )
    texts = [
        str(remedy(4, lead=first, format=format_))
        for remedy in Remedy.__subclasses__()
        for first in ("", lead)
        for format_ in ("onnx", "tflite")
    ]
    texts += [text for t in TARGETS.values() for text in (t.runtime, t.processor, t.summary)]
    texts += [
        "its weights have one scale, and its bias has the unit of its sum",
        "the sum spans [-1, 70,000], outside uint16",
        "its codes have no scale; its bias is computed at run time",
        "is also on litert, xnnpack; can now change an output on litert",
        "x.npz: its arrays differ in their number of samples: 1,000 in 'm', 2 in 'n'",
        "x.npz has no array named 'm': the model needs a .npz file or a dict with one array for "
        "each input, where 'm' takes int64 of shape (any, 8); 'n' takes float values or int8 codes",
        "Left out x.npz, array 'y': it is int64 of shape (3,), but the input 'x' takes float32 of "
        "shape (1, 3, 8, 8), or a batch of them; numpy.moveaxis(x, -1, -3) would move its channels "
        "there.",
        "cannot write f.onnx: it exists already; --force replaces it",
        "cannot accept old.json: No such file or directory",
        "the file is truncated, or neither a TFLite nor an ONNX model",
    ]
    assert [text for text in map(chinese, texts) if ENGLISH.search(text)] == []
    assert chinese(f"has other channels; is larger than before, when {spans}") == (
        "涉及其他通道；比以前更严重（以前：累加和的取值范围是 [0, 9]，需要 5 位，而只有 4 位）"
    )


@pytest.mark.parametrize(
    "name",
    [
        "weights",
        "the file is empty",
        "{0} {name}",
        "x'; it saturates; tensor 'y",
        "a': bias",
        "中文",
    ],
)
def test_a_name_stays_as_it_is_whatever_it_says(name):
    assert chinese(f"tensor '{name}' has more than 16 axes") == f"张量“{name}”超过 16 维"
    assert chinese(f"external data '{name}': the file is empty") == f"外部数据“{name}”：文件为空"
    assert chinese(f"{name}: it holds NaN or infinity") == f"{name}：其中含有 NaN 或无穷大"
    assert chinese(f"litert refuses it: {name}") == f"litert 拒绝运行：{name}"
    assert chinese(f"the file is not C source, so it has no array {name}").endswith(f" {name}")


def test_what_is_not_ours_comes_back_as_it_is():
    for text in ("", "the sum is lovely", "the file is empty; " * 1000, ": " * 1500 + "x"):
        assert chinese(text) == text


def test_names_in_a_report_are_never_translated(run, tmp_path, monkeypatch):
    model = onnx.load(DIGITS)
    first, second = (node for node in model.graph.node if node.op_type == "Gemm")
    first.name, second.name = "the sum", "<b>隐藏层"
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "weights")
    _, text, _ = run("check", "weights", "--lang", "zh", "--html", "page.html")
    assert text.startswith("不安全  weights\n")
    heading, *rows = text.split("余量最小的层\n")[1].splitlines()[:3]
    assert "the sum" in rows[0] and "<b>隐藏层" in rows[1]
    assert {columns(row) for row in rows} == {columns(heading)}
    page = BeautifulSoup(Path("page.html").read_text("utf-8"), "html.parser")
    assert [item.span.text for item in page("h4")] == ["the sum", "<b>隐藏层"]


@pytest.mark.parametrize(
    "command",
    [
        ["targets"],
        ["check", DIGITS, "missing.onnx", "--html", "page.html"],
        ["check", DIGITS, "--bits", 12, "--html", "page.html"],
        ["check", DIGITS, "--bits", 1],
        ["witness", DIGITS, "--index", 6, "--out", "w"],
        ["witness", DIGITS, "--index", 0, "--out", "w"],
        ["confirm", DIGITS],
        ["fix", DIGITS, "--out", "f.onnx", "--keep-speed"],
        ["observe", DIGITS, "--inputs", "x.npy", "--labels", "y.npy", "--html", "page.html"],
    ],
    ids=lambda command: command[0],
)
def test_each_command_speaks_chinese(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.random.default_rng(0).random((8, 64), np.float32))
    np.save("y.npy", np.arange(8))
    _, out, err = run(*command, "--lang", "zh")
    assert HAN.search(out + err)
    assert all(columns(line) <= terminal.WIDTH for line in out.splitlines() if "/" not in line)
    texts = [out, err]
    if "--html" in command:
        page = BeautifulSoup(Path("page.html").read_text("utf-8"), "html.parser")
        assert page.html["lang"] == "zh-CN"
        texts += [page.main.get_text(" "), page.footer.text]
    assert not ENGLISH.findall(" ".join(texts).replace(str(ROOT), ""))
    assert words.REMEDY == "Remedy"  # the language ends with the command


def test_an_operator_that_was_not_observed_has_its_reason():
    seen = accaudit.observe(DIGITS, [np.zeros((1, 64), np.float32)])
    gap = Unchecked(seen.layers[0].site, "its filter is computed at run time")
    seen = replace(seen, unobserved=[gap])
    with in_language("zh"):
        assert "卷积核在运行时才算出" in observation.render(seen)
        assert "卷积核在运行时才算出" in observation.render_page(seen)


def test_json_stays_english(run):
    status, out, err = run("check", DIGITS, "missing.onnx", "--json", "--lang", "zh")
    assert (status, out) == run("check", DIGITS, "missing.onnx", "--json")[:2]
    assert "文件或目录不存在" in err


def test_a_page_links_to_the_chinese_edition_by_its_own_titles(run, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCAUDIT_BOOK_URL", "https://example.org/")
    run("check", DIGITS, "--lang", "zh", "--html", page := tmp_path / "page.html")
    assert '"https://example.org/zh/09-sixteen-bits.html#condition"' in page.read_text("utf-8")
    with in_language("zh"):
        sections = [about.section for about in words.KINDS.values()]
    for notebook, anchor, title in sections:
        cells = json.loads((ROOT / f"chapters/zh/{notebook}.ipynb").read_text("utf-8"))["cells"]
        assert any(f'# {title} <a id="{anchor}">' in "".join(cell["source"]) for cell in cells)


@pytest.mark.parametrize("indent", range(0, 60, 3))
def test_chinese_wraps_without_spaces_and_keeps_its_punctuation(indent):
    text = "和（见“第 9 章”）需要 33 位；用 reduce_range，或者“int8”。" * 9 + "x" * 99 + "。"
    lines = terminal.wrap(text, indent)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(terminal.WIDTH - 18 < columns(line) <= terminal.WIDTH for line in lines[:-1])
    assert not any(line.lstrip()[0] in "，。；）”位" or line[-1] in "（“" for line in lines)


def test_a_long_chinese_name_is_cut_to_its_column():
    lines = terminal.table([["层" * 60, 1], ["a", 22]], "~>")
    assert [columns(line) for line in lines] == [terminal.WIDTH] * 2


def test_an_unknown_language_is_refused():
    with pytest.raises(ValueError, match="choose from en, zh"), in_language("fr"):
        pass


def test_english_loads_no_catalogue_and_chinese_survives_a_western_pipe():
    code = f"""
import sys
from accaudit.cli import main
main(["check", {str(DIGITS)!r}])
assert not {{"accaudit.views.catalogue", "tomllib"}} & set(sys.modules)
main(["check", {str(DIGITS)!r}, "--lang", "zh"])
"""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    out = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert "不安全" in out.decode("utf-8")
