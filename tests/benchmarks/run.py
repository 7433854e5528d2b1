"""Run the benchmarks, and mark each target that is missed. `make bench ARGS=--help` says more."""

import argparse
import json
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import Row

from accaudit.evidence.runtimes import processor
from accbook.paths import DATA

GROUPS = [
    "intervals",
    "starting",
    "sizes",
    "observing",
    "fixing",
    "memory",
    "inferring",
    "building",
]
LIBRARIES = ["numpy", "qonnx", "onnxruntime", "ai-edge-litert", "jupyter-book"]
RECORD = DATA / "benchmarks.json"
MOST_MEMORY_SHARE = 0.1  # beside qonnx
MOST_MEGABYTES = 300
MOST_GROWTH = 12.5  # in time, for ten times the size: linear, with a quarter for caches and noise


def judged(row: Row) -> tuple[str, bool]:
    """A row in words, and whether it meets its targets."""
    seconds = row["seconds"]
    if "shape" in row:
        speed, share = row["qonnx_seconds"] / seconds, row["megabytes"] / row["qonnx_megabytes"]
        return (
            f"{row['shape']}: {seconds:.4f} s, {speed:.0f} times as fast as qonnx in {share:.1%} "
            f"of its memory, {seconds / row['one_pass_seconds']:.0f} times one pass",
            speed >= row["least_speed_up"] and share <= MOST_MEMORY_SHARE,
        )
    text = f"{row['work']}: {seconds:.3f} s"
    if "resident_megabytes" in row:
        used = row["resident_megabytes"]
        return f"{text}, {used:.0f} MB resident", used < row["most_megabytes"]
    if "megabytes" in row:
        growth = row["growth"] or 0
        text += f", {row['megabytes']:.1f} MB" + f", {growth:.1f} times the last" * bool(growth)
        return text, row["megabytes"] < MOST_MEGABYTES and growth <= MOST_GROWTH
    times, limit = seconds / row["its_seconds"], row["at_most"]
    text += f", {times:.3g} times {row['beside']}" + f" (at most {limit})" * bool(limit)
    return text, not limit or times <= limit


def measured(group: str) -> list[Row]:
    rows = []
    with TemporaryDirectory() as folder:
        for row in import_module(group).measure(Path(folder)):
            text, met = judged(row)
            print(f"  {'' if met else 'MISSED':<6} {text}", flush=True)
            rows.append(row)
    return rows


def record(results: dict[str, list[Row]]) -> None:
    """Groups that were not run keep their rows."""
    groups = (json.loads(RECORD.read_bytes()) if RECORD.exists() else {}) | results
    heading = {
        "origin": "Measured by `make bench`, on synthetic models and those in public-models.json.",
        "licence": "CC-BY-4.0",
        "processor": str(processor()),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
    }
    text = json.dumps(heading | {name: groups[name] for name in GROUPS if name in groups})
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.4g}"))
    text = json.dumps(rounded, indent=1, ensure_ascii=False)
    RECORD.write_text(text + "\n", "utf-8", newline="\n")


def main() -> int:
    parser = argparse.ArgumentParser(epilog="The exit status is 1 if a target is missed.")
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--record", action="store_true", help=f"merge into data/{RECORD.name}")
    options = parser.parse_args()
    if unknown := set(options.groups).difference(GROUPS):
        parser.error(f"unknown group '{min(unknown)}': choose from {', '.join(GROUPS)}")
    sys.path.append(str(Path(__file__).parents[1]))  # the helpers that the tests use too
    results: dict[str, list[Row]] = {}
    for name in options.groups or GROUPS:
        print(name, flush=True)
        # Memory that an earlier group had freed would speed up whichever side allocates more.
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            results[name] = fresh.submit(measured, name).result()
    missed = sum(not judged(row)[1] for rows in results.values() for row in rows)
    if options.record:  # last: a new record leaves the book stale, and `building` builds it
        record(results)
    print(f"Targets missed: {missed}")
    return int(missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
