"""Each record in data/ is what the runtimes and models give today."""

import hashlib
import os
import re
from importlib.metadata import distributions

import pytest

from accaudit.errors import RuntimeRefusal
from accbook.paths import DATA
from accbook.records import public_models, store
from accbook.records.sentiment import FIRST

RUNS = [(name, kind) for name, record in store.RECORDS.items() for kind in record.processors]
NEED_MODELS = {"survey", "shufflenet", "quantized-by-us", "language-model", "carried-ranges"}
NEED_MODELS |= {"sentiment", "prediction", "damage", "repairs"}


def within(stored, count):
    """A record without its results for more sentences than were asked."""
    if not isinstance(stored, dict):
        return stored
    sizes = {key: re.fullmatch(r"(\d+) sentences", key) for key in stored}
    kept = (key for key, size in sizes.items() if not size or int(size[1]) <= count)
    return {key: within(stored[key], count) for key in kept}


@pytest.mark.parametrize(("name", "kind"), RUNS)
def test_the_record_repeats(name, kind, monkeypatch):
    monkeypatch.setenv("ACCAUDIT_SENTENCES", count := os.getenv("ACCAUDIT_SENTENCES", str(FIRST)))
    if name in NEED_MODELS and "ACCAUDIT_MODELS" not in os.environ:
        pytest.skip("set ACCAUDIT_MODELS to the folder of public models")
    try:
        store.machine(kind)
    except RuntimeRefusal as reason:
        pytest.skip(str(reason))
    stored, installed = (
        store.stored(name)[kind],
        {d.name.replace("_", "-") for d in distributions()},
    )
    if missing := set(store.RECORDS[name].libraries) - installed:
        pytest.skip(f"needs {missing}")
    measured = store.measure(name, kind)
    fix = f"data/{name}.json is out of date: run `make data RECORD={name}`, then `make sync`"
    assert measured["results"] == within(stored["results"], int(count)), fix
    if kind != "vnni":  # which cannot be emulated, and so not recorded again on every machine
        assert measured.get("versions") == stored.get("versions"), fix
    for file, content in measured["files"].items():
        assert (DATA / file).read_bytes() == bytes.fromhex(content), fix


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("ACCAUDIT_MODELS", str(tmp_path / "folder"))
    origin = tmp_path / "origin"
    origin.write_bytes(b"weights")
    return {
        "file": "m.onnx",
        "url": origin.as_uri(),
        "sha256": hashlib.sha256(b"weights").hexdigest(),
    }


def test_a_model_that_is_not_in_the_folder_is_downloaded_once(model, tmp_path):
    assert public_models.locate(model, tmp_path / "cache").read_bytes() == b"weights"
    (tmp_path / "origin").unlink()
    assert public_models.locate(model, tmp_path / "cache").read_bytes() == b"weights"


def test_a_download_with_another_hash_is_refused_and_not_kept(model, tmp_path):
    (tmp_path / "origin").write_bytes(b"other weights")
    with pytest.raises(public_models.ModelUnavailable, match="is not the m.onnx"):
        public_models.locate(model, tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


def test_a_file_in_the_folder_is_checked_too(model, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/m.onnx").write_bytes(b"other weights")
    with pytest.raises(public_models.ModelUnavailable, match="is not the m.onnx"):
        public_models.locate(model, tmp_path / "cache")


def test_a_failed_download_says_what_to_do(model, tmp_path):
    (tmp_path / "origin").unlink()
    with pytest.raises(public_models.ModelUnavailable, match="set ACCAUDIT_MODELS"):
        public_models.locate(model, tmp_path / "cache")


def test_every_data_file_names_its_origin_and_licence():
    for path in DATA.glob("*.json"):
        assert {"origin", "licence"} <= store.stored(path.stem).keys(), path
