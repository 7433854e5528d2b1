"""A Python process of its own in which a runtime runs, on this processor or an emulated one.

A kernel that aborts then takes only that process with it.
"""

import atexit
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from accaudit.errors import RuntimeAbort
from accaudit.evidence.runtimes.processor import Processor, processor

_SERVE = f"import numpy; from {__name__} import serve; serve()"  # NumPy first, as in `cli.main`
# glibc would hand each freed tensor back to the system, and fault the next one in page by page.
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**23), "MALLOC_TRIM_THRESHOLD_": str(2**25)}
_KEYS = count()
_kept: dict[int, Callable[[Any], Any]] = {}  # in the process that serves
_command = [sys.executable]  # that starts another Python like this one


class Machine:
    def __init__(
        self, command: Sequence[str], first_paths: Sequence[Path] = (), emulated: bool = False
    ) -> None:
        self._command, self._first_paths, self.emulated = command, first_paths, emulated
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    @cached_property
    def processor(self) -> Processor:
        return self.call(processor)._replace(emulated=self.emulated)

    def call[T](self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """The function must be one that the process can import. It starts again after an abort."""
        with self._lock:
            process = self._process or self._start()
            assert process.stdin and process.stdout
            try:
                pickle.dump((Path.cwd(), function, arguments, options), process.stdin, 5)
                process.stdin.flush()
                failed, result = pickle.load(process.stdout)
            except EOFError, OSError, pickle.UnpicklingError:
                raise RuntimeAbort(self._last_words(process.wait())) from None
            except BaseException:  # its answer would otherwise go to the next call
                self.stop()
                raise
        if failed:
            raise result
        return result  # type: ignore[no-any-return]

    @contextmanager
    def serving[T](
        self, start: Callable[..., Callable[[Any], T]], *arguments: Any, **options: Any
    ) -> Iterator[Callable[[Any], T]]:
        """Make a function in the process, such as one that holds a session, and call it there."""
        self.call(_keep, key := next(_KEYS), start, arguments, options)
        try:
            yield partial(self.call, _use, key)
        finally:
            if self._process:
                self.call(_drop, key)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process, self._log:
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        paths = os.pathsep.join(map(str, [*self._first_paths, *filter(None, sys.path)]))
        self._log = TemporaryFile()  # noqa: SIM115, since it lasts as long as the process
        self._process = subprocess.Popen(
            [*self._command, "-P", "-c", _SERVE, *self._command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_REUSE_MEMORY | os.environ | {"PYTHONPATH": paths},
        )
        return self._process

    def _last_words(self, status: int) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        said = [line for line in lines if line.strip() and not line.startswith(("INFO", "qemu"))]
        self.stop()
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"its process died ({ending})" + (f": {said[-1]}" if said else "")


class InProcess(Machine):
    """The calling process itself, for code that is already in a runtime's own."""

    def __init__(self) -> None:
        super().__init__(())

    def call[T](self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        return function(*arguments, **options)


@cache
def this_machine() -> Machine:
    return Machine(_command)


def _keep(key: int, start: Callable[..., Any], arguments: Any, options: Any) -> None:
    _kept[key] = start(*arguments, **options)


def _use(key: int, argument: Any) -> Any:
    return _kept[key](argument)


def _drop(key: int) -> None:
    _kept.pop(key, None)


def serve() -> None:
    _command[:] = sys.argv[1:]  # a child of an emulated process would otherwise leave the emulator
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints goes to the log
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    questions = io.BufferedReader(io.FileIO(0))
    while questions.peek(1):
        os.ftruncate(2, os.lseek(2, 0, os.SEEK_SET))  # the log holds the last call alone
        try:
            folder, function, arguments, options = pickle.load(questions)
            os.chdir(folder)
            answer = False, function(*arguments, **options)
        except Exception as error:  # a runtime's own classes may be unknown to the caller
            builtin = type(error).__module__.startswith(("builtins", "accaudit"))
            answer = True, error if builtin else RuntimeError(str(error))
        pickle.dump(answer, answers, 5)
        answers.flush()
