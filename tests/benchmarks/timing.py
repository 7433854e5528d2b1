"""How the benchmarks measure."""

import subprocess
import sysconfig
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

Row = dict[str, Any]
ACCAUDIT = Path(sysconfig.get_path("scripts"), "accaudit")


def fastest(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each job's best time in seconds. They take turns, so that noise falls on all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for n, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[n] = min(best[n], time.perf_counter() - start)
    return best


def peak_megabytes(job: Callable[[], object]) -> float:
    """The most that the job allocates at once. Mapped files do not count."""
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def process(*command: object) -> Callable[[], subprocess.CompletedProcess[bytes]]:
    return lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True)


def ratio(work: str, ours: float, beside: str, theirs: float, at_most: float | None) -> Row:
    return {
        "work": work,
        "seconds": ours,
        "beside": beside,
        "its_seconds": theirs,
        "at_most": at_most,
    }
