"""`accaudit.observe` beside plain inference and emulation. Each loads the model, on one thread."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from skimage import data, transform
from timing import ACCAUDIT, Row, fastest, process, ratio

import accaudit
from accaudit.evidence.runtimes import litert_interpreter, onnxruntime_session
from accaudit.evidence.runtimes.emulation import emulated
from accbook.records import sentiment
from accbook.records.public_models import named
from accbook.records.sentences import sentences

SAMPLES, SENTENCES = 100, 32
MOST_TIMES_PLAIN, MOST_SHARE_OF_EMULATION = 10.3, 0.2
INFER = """
import sys, numpy
from ai_edge_litert.interpreter import Interpreter
model = Interpreter(sys.argv[1])
model.allocate_tensors()
for sample in numpy.load(sys.argv[2]):
    model.set_tensor(model.get_input_details()[0]["index"], sample[None])
    model.invoke()
"""


def _crops(side: int) -> np.ndarray:
    """Random parts of a photograph, in [0, 1], since noise would load the layers differently."""
    pixels = transform.resize(data.astronaut(), (2 * side, 2 * side)).astype(np.float32)
    corners = np.random.default_rng().integers(side, size=(SAMPLES, 2))
    return np.stack([pixels[top : top + side, left : left + side] for top, left in corners])


def _litert(model: Path, samples: Path) -> None:
    interpreter = litert_interpreter(model, "xnnpack")
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    for sample in np.load(samples):
        interpreter.set_tensor(source["index"], sample[None])
        interpreter.invoke()
        interpreter.get_tensor(result["index"])


def _onnxruntime(model: Path, samples: Path) -> None:
    session = onnxruntime_session(model)
    (source,) = session.get_inputs()
    for sample in np.load(samples):
        session.run(None, {source.name: sample[None]})


def _beside_emulation(folder: Path) -> Row:
    """What a processor with AVX2 and no VNNI makes of some sentences, found in both ways."""
    every, model = sentences(), sentiment.stock()
    asked = [every[n] for n in np.random.default_rng().choice(len(every), SENTENCES, replace=False)]
    inputs, returned = [sentiment.feeds(sentence, "logits") for sentence in asked], []
    ours, theirs = fastest(
        partial(accaudit.observe, model, inputs, "onnxruntime-avx2", outputs=folder),
        lambda: returned.extend(sentiment.outputs(emulated("avx2"), model, asked)),
        rounds=1,
    )
    for number, logits in enumerate(returned):
        predicted = np.load(folder / f"onnxruntime-avx2/{number}.npz")["logits"]
        assert np.array_equal(predicted, logits), "the answers differ"
    work = f"`observe` for AVX2, {SENTENCES} sentences, DistilBERT"
    return ratio(work, ours, "QEMU", theirs, MOST_SHARE_OF_EMULATION)


def measure(folder: Path) -> Iterator[Row]:
    codes = np.rint(_crops(96) * 255 - 128).astype(np.int8)
    normalized = (_crops(224) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    cases = [
        ("MLPerf VWW", codes, _litert, "clear", MOST_TIMES_PLAIN),
        (
            "ShuffleNet-v2",
            normalized.transpose(0, 3, 1, 2).astype("f4", "C"),
            _onnxruntime,
            "faults",
            None,
        ),
    ]
    for name, samples, infer, verdict, limit in cases:
        files = named(name), folder / "samples.npy"
        np.save(files[1], samples)
        seen = accaudit.observe(*files)
        assert (seen.verdict, seen.samples) == (verdict, SAMPLES), "a wrong answer"
        for layer in seen.layers:
            # Each output is the one that the recomputed sum gives, unless a fault explains it.
            assert layer.faults or not layer.moves.count, "the answers differ"
            assert layer.bits_used <= layer.bits_proved, "a sum is outside its proved interval"
        ours, theirs = fastest(partial(accaudit.observe, *files), partial(infer, *files), rounds=3)
        yield ratio(f"`observe`, {SAMPLES} samples, {name}", ours, "plain inference", theirs, limit)
    np.save(saved := folder / "samples.npy", codes)
    ours, theirs = fastest(
        process(ACCAUDIT, "observe", named("MLPerf VWW"), "--inputs", saved),
        process(sys.executable, "-c", INFER, named("MLPerf VWW"), saved),
    )
    work = f"`accaudit observe`, {SAMPLES} samples, MLPerf VWW"
    yield ratio(work, ours, "a script that runs them", theirs, MOST_TIMES_PLAIN)
    yield _beside_emulation(folder)
