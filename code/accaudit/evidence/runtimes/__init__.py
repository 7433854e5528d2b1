"""The runtimes on this machine. Each imports its library only when it is used."""

from typing import get_args

from accaudit.evidence.runtimes.litert import Backend, LiteRT, litert_interpreter, run_litert
from accaudit.evidence.runtimes.onnxruntime import OnnxRuntime, onnxruntime_session, run_onnxruntime
from accaudit.evidence.runtimes.processor import Processor, processor
from accaudit.evidence.runtimes.runtime import Runtime


def runtimes_for(format_: str, backend: Backend | None = None) -> list[Runtime]:
    every = [OnnxRuntime(), *map(LiteRT, [backend] if backend else get_args(Backend))]
    return [runtime for runtime in every if runtime.format == format_]
