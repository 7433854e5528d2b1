"""Which records there are, on which processors each is made, and how it is kept in data/."""

import json
import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from accaudit.evidence.runtimes import processor
from accbook.paths import DATA

EMULATOR = ["qemu-x86_64", "-cpu", "Haswell"]
ONNX, TFLITE = ["onnxruntime"], ["ai-edge-litert", "tflite-micro"]


class Record(NamedTuple):
    function: str  # in this package
    processors: list[str]  # "avx2" has no VNNI; "any" does not depend on the processor
    libraries: list[str]
    origin: str


RECORDS = {
    "boundary": Record(
        "boundary:boundary", ["vnni", "avx2"], ONNX + TFLITE, "One-layer models of ours."
    ),
    "pairs": Record("pairs:pairs", ["avx2", "vnni"], ONNX, "Seeded random layers of ours."),
    "fading-channel": Record(
        "around_the_sum:fading_channel",
        ["vnni"],
        ONNX,
        "A convolution of ours, through quantize_static.",
    ),
    "rescaling": Record("around_the_sum:rescaling", ["avx2"], TFLITE, "One-layer models of ours."),
    "survey": Record(
        "survey:survey", ["any"], [], "Computed from the models in public-models.json."
    ),
    "shufflenet": Record(
        "photographs:shufflenet",
        ["avx2"],
        ONNX,
        "ShuffleNet-v2 of public-models.json, on three photographs that scikit-image ships.",
    ),
    "audit": Record(
        "audited:audit",
        ["avx2", "vnni"],
        ONNX,
        "Our digit classifier through quantize_static, as digits.onnx and digits-fixed.onnx.",
    ),
    "classifier": Record(
        "digits:classifier",
        ["any"],
        [],
        "Trained by us on E. Alpaydin's UCI handwritten digits, as scikit-learn ships them.",
    ),
}


def launcher(kind: str) -> list[str] | None:
    """How to start Python on this class of processor, or None if it is not at hand."""
    if kind == "any":
        return [sys.executable]
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return None
    if processor().has_vnni if kind == "vnni" else processor().saturates_pairs:
        return [sys.executable]
    return [*EMULATOR, sys.executable] if kind == "avx2" and shutil.which(EMULATOR[0]) else None


def measure(name: str, command: list[str]) -> Any:
    """One run, in its own process, with what is needed to repeat it."""
    with TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        arguments = [*command, "-m", __name__, name, str(result)]
        run = subprocess.run(arguments, capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(
                f"Recording {name} failed, and data/ keeps the old one.\n{run.stderr[-2000:]}"
            )
        measured = json.loads(result.read_bytes())
    if EMULATOR[0] in command:
        measured["processor"] += ", emulated by QEMU"
    return measured


def stored(name: str) -> Any:
    return json.loads((DATA / f"{name}.json").read_bytes())


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with each short list or row on one line, so that a difference is easy to read."""
    flat, inner = json.dumps(value, ensure_ascii=False), f"{indent} "
    if not isinstance(value, dict | list) or len(flat) < 400:
        return flat
    if isinstance(value, list):
        return (
            f"[\n{inner}" + f",\n{inner}".join(_laid_out(v, inner) for v in value) + f"\n{indent}]"
        )
    lines = (f'{inner}"{key}": {_laid_out(item, inner)}' for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def record(name: str) -> None:
    path, runs = DATA / f"{name}.json", {}
    for kind in RECORDS[name].processors:
        command = launcher(kind)
        print(f"{name} on {kind}: {'recording' if command else 'no such processor, so kept'}")
        runs[kind] = measure(name, command) if command else stored(name)[kind]
        for file, content in runs[kind].pop("files", {}).items():
            (DATA / file).write_bytes(bytes.fromhex(content))
    heading = {"origin": RECORDS[name].origin, "licence": "CC-BY-4.0"}
    path.write_text(_laid_out(heading | runs) + "\n", "utf-8", newline="\n")


def _work(name: str, result: str) -> None:
    function, kinds, libraries, _ = RECORDS[name]
    results = resolve_name(f"{__package__}.{function}")()
    # A record may come with files of its own, which are kept beside it.
    run = {"files": results.pop("files", {}), "results": results}
    if kinds != ["any"]:
        versions = {library: version(library) for library in libraries}
        run = {"processor": str(processor()), "versions": versions} | run
    Path(result).write_text(json.dumps(run, default=bytes.hex))


if __name__ == "__main__":
    _work(*sys.argv[1:])
