"""`accaudit check` as a whole process, beside processes that do little more than start."""

import compileall
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from timing import ACCAUDIT, Row, fastest, process, ratio

from accbook.paths import ROOT
from accbook.records.public_models import named

CHECK = [ACCAUDIT, "check"]
OPEN = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
# The model, its number of integer layers, the other process's name and code, and the target.
CASES = [
    ("MiniLM-L6-v2", 36, "opening it in ONNX Runtime", OPEN, 1.5),
    ("MLPerf KWS", 12, "importing NumPy", "import numpy", 2),
    ("MLPerf VWW", 30, "importing NumPy", "import numpy", 2),
]


def measure(_: Path) -> Iterator[Row]:
    compileall.compile_dir(ROOT / "code", quiet=1)  # as installing does, and did for the others
    for name, layers, beside, code, at_most in CASES:
        path = named(name)
        report = json.loads(process(*CHECK, path, "--json")().stdout)
        assert (report["verdict"], len(report["layers"])) == ("safe", layers), "a wrong answer"
        jobs = process(*CHECK, path), process(sys.executable, "-c", code, path)
        ours, theirs = fastest(*jobs, rounds=15)
        yield ratio(f"`accaudit check`, {name}", ours, beside, theirs, at_most)
