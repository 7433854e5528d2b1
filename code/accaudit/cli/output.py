"""What every command prints, and the status that it ends with."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from io import TextIOWrapper
from typing import Any

from accaudit.proof.report import SCHEMA
from accaudit.views.language import translated, words
from accaudit.views.wording import labelled, printable

# In order of precedence: with several models, the first outcome that occurs sets the status.
STATUS = {"error": 2, "unsafe": 1, "faults": 1, "incomplete": 3, "safe": 0, "clear": 0}
STATUS["accepted"] = 0
VERDICT_STATUSES = "0 safe, 1 unsafe, 2 wrong file or options, 3 incomplete"
PROGRESS_DELAY = 0.5  # seconds


class OutputLost(Exception):
    """Standard output takes no more."""


class Refused(Exception):
    """The options are wrong, or a file cannot be written."""


def progress[T](command: str) -> Callable[[Iterable[T]], Iterable[T]]:
    if not (sys.stderr and sys.stderr.isatty()):
        return iter
    from tqdm import tqdm  # slow to import, and of no use in a pipe

    doing, unit = words.PROGRESS[command]
    return lambda items: tqdm(items, doing, unit=f" {unit}", delay=PROGRESS_DELAY, leave=False)


def present(options: Namespace, result: Any, text: str) -> None:
    show(_as_json(result.to_dict()) if options.json else text)


def _as_json(value: object) -> str:
    import json  # the terminal report starts sooner without it

    return json.dumps(value)


def allow(text: str) -> None:
    """Turn to UTF-8 where a stream's encoding lacks this text, as a pipe's can on Windows."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            try:
                text.encode(stream.encoding)
            except UnicodeEncodeError:
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def show(text: str) -> None:
    if sys.stdout is None:
        raise OutputLost("cannot print the result: standard output is closed")
    # A layer's name may hold characters that this terminal's encoding lacks.
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        raise OutputLost from None  # the reader left, and wants to hear no more
    except OSError as cause:
        raise OutputLost(f"cannot print the result: {cause.strerror}") from None


def refuse(path: str, cause: Exception, options: Namespace) -> int:
    if options.json:
        failure = {"schema": SCHEMA, "model": path, "verdict": "error", "error": str(cause)}
        show(_as_json(failure))
    return complain(str(cause), path)


def complain(message: str, path: str | None = None) -> int:
    text = translated(message) if path is None else labelled(path, translated(message))
    say(f"accaudit: {printable(text)}\n")
    return STATUS["error"]


def say(text: str) -> None:
    try:
        if sys.stderr:
            print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        sys.stderr = None  # the status still tells
