import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import accaudit
from accaudit.cli import output
from accaudit.targets import TARGETS
from modelkit.onnx import matmul_integer
from modelkit.reports import HOSTILE, Elements
from modelkit.tflite import Op, Tensor, build, dense, layer

MODELS = {
    "safe": dense([[1, -1]]),
    "unsafe": dense([[0], [127]], bias=[0, 2**31 - 2], name=HOSTILE),
    "incomplete": build(Op("CUSTOM", [], [Tensor("int8", (1,), name=HOSTILE)])),
    "error": b"",
}


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [
        (["safe"], 0),
        (["safe", "incomplete"], 3),
        (["incomplete", "unsafe", "safe"], 1),
        (["error", "unsafe"], 2),
    ],
)
def test_one_line_a_model_and_the_gravest_status(run, verdicts, status):
    result, out, _ = run("check", "--json", *(MODELS[verdict] for verdict in verdicts))
    assert result == status
    assert [json.loads(line)["verdict"] for line in out.splitlines()] == verdicts


def test_json_fields(run):
    report = json.loads(run("check", "--json", MODELS["unsafe"])[1])
    site = {"subgraph": 0, "index": 0, "name": HOSTILE, "op": "FULLY_CONNECTED"}
    layer = site | {"terms": 1, "lo": 0, "hi": 2**31 - 2 + 255 * 127, "bits": 33, "headroom": -1}
    finding = site | {"kind": "accumulator", "channels": [1], "targets": report["targets"]}
    assert report["schema"] == 1
    assert report["layers"][0].items() >= layer.items()
    assert report["findings"][0].items() >= (finding | {"changes_output": True}).items()
    (gap,) = json.loads(run("check", "--json", MODELS["incomplete"])[1])["unchecked"]
    assert gap.keys() == {*site, "reason", "targets"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "tpu"], "unknown target 'tpu'"),
        (["--target", "onnxruntime"], "runs tflite"),
        (["--bits", "1"], "2 to 128"),
        (["--bits", "many"], "invalid int"),
        (["--html", "other.onnx"], "names a model"),
        (["--html", "no/such/folder/page.html"], "cannot write"),
    ],
)
def test_wrong_options(run, options, cause):
    status, _, err = run("check", MODELS["safe"], *options)
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err


def test_the_page_never_replaces_the_model(run, save):
    path = save(MODELS["safe"])
    assert run("check", path, "--html", path)[0] == 2
    assert path.read_bytes() == MODELS["safe"]


def test_targets_and_bits_combine(run):
    out = run("check", MODELS["safe"], "--target", "tosa", "--bits", 8, "--json")[1]
    assert json.loads(out).items() >= {"targets": ["tosa", "8-bit"], "affected": ["8-bit"]}.items()


def test_200_faulty_layers_fit_a_screen(run, tmp_path, monkeypatch):
    faults = [{"bias": [2**31 - 1]}, {"multiplier": 2.0**20}]
    ops = [layer("FULLY_CONNECTED", [[127]], name="x" * 200, **faults[n % 2]) for n in range(200)]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(build(ops))
    lines = run("check", "model.tflite")[1].splitlines()
    assert lines[0].startswith("UNSAFE")
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 80
    assert "earlier layers may never produce the worst input" in " ".join(lines[-2:])


def test_names_stay_text_and_the_page_stands_alone(run, tmp_path):
    out = run("check", *MODELS.values(), "--html", tmp_path / "page.html")[1]
    assert out.replace("\n", "").isprintable()
    assert r"\x1b[2J\n\u202e层" in out
    page = Elements((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert '<script>alert("x")</script>' in page.text
    assert "script" not in page.tags
    assert [link for link in page.links if not link.startswith("#")] == ["data:,"]
    assert (page.tags.count("article"), page.tags.count("rect")) == (4, 2)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_on_a_terminal(run, monkeypatch, terminal):
    monkeypatch.setattr(output, "PROGRESS_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert ("Checking" in run("check", MODELS["safe"])[2]) == terminal


def test_targets_are_listed_with_their_sources(run):
    status, out, _ = run("targets")
    assert status == 0
    for name, target in TARGETS.items():
        assert f"{name}  (" in out
        assert target.sources[0].revision in out


def test_a_check_imports_nothing_heavy(save):
    paths = [save(MODELS["safe"]), save(matmul_integer(np.ones((2, 2), np.int8), np.uint8(0)))]
    script = "import sys; from accaudit.cli import main; assert main() == 0; print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script, "check", *paths], text=True)
    heavy = {"onnx", "onnxruntime", "ai_edge_litert", "google", "flatbuffers", "tqdm", "accbook"}
    assert not heavy & set(out.splitlines()[-1].split())


@pytest.mark.parametrize("format_", ["tflite", "onnx"])
def test_weights_are_mapped_and_not_copied(save, format_):
    weights = np.full((4096, 4096), -128, np.int8)
    path = save(dense(weights) if format_ == "tflite" else matmul_integer(weights, np.uint8(0)))
    tracemalloc.start()
    report = accaudit.check(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(report.findings[0].channels) == 4096
    assert peak < weights.nbytes // 4


def test_the_version_is_that_of_the_reports(run):
    written = json.loads(run("check", "--json", MODELS["safe"])[1])["version"]
    assert run("--version") == (0, f"accaudit {written}\n", "")


def test_bits_shows_every_layer_and_leaves_softmax_its_register(run):
    ops = [layer("FULLY_CONNECTED", [[n]], name=f"dense{n}") for n in range(1, 13)]
    ends = ([Tensor("int8", (1, 10), scale, -128, name="classes")] for scale in (1, 1 / 256))
    status, out, _ = run("check", build([*ops, Op("SOFTMAX", *ends)]), "--bits", 12)
    rows = [line.split() for line in out.partition("Width of every layer")[2].splitlines()[2:15]]
    assert [int(row[4]) for row in rows[:12]] == [(255 * n).bit_length() + 1 for n in range(1, 13)]
    assert (status, rows[12][1], rows[12][5]) == (1, "SOFTMAX", "32")


def test_the_readme_shows_the_report_as_it_is_printed(run, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    shown = Path("README.md").read_text("utf-8").split("```text\n")[1].partition("```")[0]
    assert shown.startswith("UNSAFE") and run("check", "data/digits.onnx")[1].startswith(shown)
