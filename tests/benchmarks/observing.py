"""`accaudit.observe` beside plain inference. Both load the model, and both use one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from skimage import data, transform
from timing import Row, fastest, ratio

import accaudit
from accaudit.evidence.runtimes import litert_interpreter, onnxruntime_session
from accbook.records.public_models import named

SAMPLES = 100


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


def measure(folder: Path) -> Iterator[Row]:
    codes = np.rint(_crops(96) * 255 - 128).astype(np.int8)
    normalized = (_crops(224) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    cases = [
        ("MLPerf VWW", codes, _litert, "clear"),
        (
            "ShuffleNet-v2",
            normalized.transpose(0, 3, 1, 2).astype("f4", "C"),
            _onnxruntime,
            "faults",
        ),
    ]
    for name, samples, infer, verdict in cases:
        files = named(name), folder / "samples.npy"
        np.save(files[1], samples)
        seen = accaudit.observe(*files)
        assert (seen.verdict, seen.samples) == (verdict, SAMPLES), "a wrong answer"
        for layer in seen.layers:
            # Each output is the one that the recomputed sum gives, unless a fault explains it.
            assert layer.faults or not layer.moves.count, "the answers differ"
            assert layer.bits_used <= layer.bits_proved, "a sum is outside its proved interval"
        ours, theirs = fastest(partial(accaudit.observe, *files), partial(infer, *files), rounds=3)
        yield ratio(f"`observe`, {SAMPLES} samples, {name}", ours, "plain inference", theirs, None)
