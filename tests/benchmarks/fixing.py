"""`accaudit.fix` on MiniLM beside quantizing it again. Both read a file and write one."""

import logging
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from onnxruntime.quantization import quantize_dynamic
from timing import ACCAUDIT, Row, fastest, process, ratio

import accaudit
from accbook.records.public_models import named

MOST_SHARE = 0.5
QUANTIZE = """
import sys
from onnxruntime.quantization import quantize_dynamic
quantize_dynamic(*sys.argv[1:3], per_channel=sys.argv[3] == "True", reduce_range=True)
"""


def measure(folder: Path) -> Iterator[Row]:
    logging.disable(logging.WARNING)  # the quantizer advises pre-processing at every call
    source = named("MiniLM in float")
    faulty, out = folder / "faulty.onnx", folder / "out.onnx"
    for scales, per_channel in (("per tensor", False), ("per channel", True)):
        quantize = partial(quantize_dynamic, source, per_channel=per_channel)
        quantize(faulty)
        jobs = {
            name: partial(accaudit.fix, faulty, out, keep_speed=keep_speed, force=True)
            for name, keep_speed in (("fix", False), ("fix --keep-speed", True))
        }
        for job in jobs.values():
            assert job().before.verdict == "unsafe", "nothing to repair"
            assert accaudit.check(out).verdict == "safe", "a wrong answer"
        *calls, theirs = fastest(
            *jobs.values(), partial(quantize, out, reduce_range=True), rounds=3
        )
        for name, seconds in zip(jobs, calls, strict=True):
            work = f"`{name}`, MiniLM, {scales}"
            yield ratio(work, seconds, "quantizing it again", theirs, MOST_SHARE)
        ours, theirs = fastest(
            process(ACCAUDIT, "fix", faulty, "--out", out, "--force"),
            process(sys.executable, "-c", QUANTIZE, source, out, per_channel),
        )
        work = f"`accaudit fix`, MiniLM, {scales}"
        yield ratio(work, ours, "a script that quantizes it again", theirs, MOST_SHARE)
