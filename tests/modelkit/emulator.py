"""Call a function on a processor that has AVX2 and no VNNI: this one, or else an emulated one."""

import os
import pickle
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from accaudit.errors import RuntimeRefusal
from accaudit.evidence.runtimes import processor
from accaudit.evidence.runtimes.emulation import machine_for
from accaudit.evidence.runtimes.machine import Machine
from accbook.records.store import EMULATOR

_SERVE = """
import pickle, sys
function, calls = pickle.load(sys.stdin.buffer)
results, sys.stdout = sys.stdout.buffer, sys.stderr
pickle.dump([function(*arguments) for arguments in calls], results)
"""


def on_avx2(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    """The result of ``function(*arguments)`` for each call."""
    if processor().saturates_pairs:
        return [function(*arguments) for arguments in calls]
    if platform.machine() != "x86_64":
        pytest.skip("needs the x86-64 libraries, which this processor lacks")
    if not shutil.which(EMULATOR[0]):
        pytest.skip(f"needs {EMULATOR[0]}, to run without VNNI")
    done = subprocess.run(
        [*EMULATOR, sys.executable, "-P", "-c", _SERVE],
        input=pickle.dumps((function, calls)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def machine(kind: str) -> Machine:
    """One whose processor is of this kind. The test is skipped if there is none."""
    try:
        return machine_for(kind)
    except RuntimeRefusal as reason:
        pytest.skip(str(reason))
