"""Processors of each kind: this one if it is of that kind, or else an emulated one."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import pytest

from accaudit.errors import RuntimeRefusal
from accaudit.evidence import runtimes
from accaudit.evidence.runtimes.emulation import machine_for
from accaudit.evidence.runtimes.machine import Machine


def machine(kind: str) -> Machine:
    """The test is skipped if there is none."""
    try:
        return machine_for(kind)
    except RuntimeRefusal as reason:
        pytest.skip(str(reason))


def on_avx2(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    """The result of each call, with every runtime on a processor that has AVX2 and no VNNI."""
    avx2 = machine("avx2")
    if function is runtimes.run_onnxruntime:
        return [avx2.call(function, *arguments) for arguments in calls]
    with mock.patch.object(runtimes, "this_machine", lambda: avx2):
        return [function(*arguments) for arguments in calls]
