"""The runtimes, on this machine or an emulated one. Each imports its library when it is used."""

from typing import get_args

from accaudit.evidence.runtimes.litert import Backend, LiteRT, litert_interpreter, run_litert
from accaudit.evidence.runtimes.machine import Machine, this_machine
from accaudit.evidence.runtimes.onnxruntime import OnnxRuntime, onnxruntime_session, run_onnxruntime
from accaudit.evidence.runtimes.processor import Processor, processor
from accaudit.evidence.runtimes.runtime import Runtime


def runtimes_for(
    format_: str, backend: Backend | None = None, machine: Machine | None = None
) -> list[Runtime]:
    machine = machine or this_machine()
    backends = [backend] if backend else get_args(Backend)
    every = [OnnxRuntime(machine), *(LiteRT(machine, name) for name in backends)]
    return [runtime for runtime in every if runtime.format == format_]
