"""The ``accaudit`` command."""

import argparse
import json
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar, get_args

import accaudit
from accaudit.errors import InputError, ModelError, NoWitness, RuntimeRefusal
from accaudit.formats.files import is_among
from accaudit.proof.report import SCHEMA, Report, Unreadable
from accaudit.steps.step import Kind
from accaudit.targets import TARGETS, choose
from accaudit.views import terminal
from accaudit.views.wording import printable

# In order of precedence: with several models, the first outcome that occurs sets the status.
STATUS = {"error": 2, "unsafe": 1, "faults": 1, "incomplete": 3, "safe": 0, "clear": 0}
PREDICTION_WRONG = 4
PROGRESS_DELAY = 0.5  # seconds
_HELPERS = "archspec threadpoolctl"
_PACKAGES = {
    **dict.fromkeys(("onnx", "onnxruntime"), f"onnxruntime onnx {_HELPERS}"),
    **dict.fromkeys(("ai_edge_litert", "flatbuffers"), f"ai-edge-litert {_HELPERS}"),
    **dict.fromkeys(_HELPERS.split(), _HELPERS),
}

T = TypeVar("T")
Command = Callable[[argparse.Namespace], int]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(f"{self.prog}: {printable(message)}\n")
        self.exit(STATUS["error"])

    def print_help(self, file: Any = None) -> None:
        _show(self.format_help().rstrip())


class _OutputLost(Exception):
    """Standard output takes no more."""


class _Refused(Exception):
    """The options are wrong, or a file cannot be written."""


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = _parser().parse_args(arguments)
        return _run(options)
    except _OutputLost as cause:
        # Python would try the stream again at exit, and replace the status.
        sys.stdout = None
        return _complain(str(cause)) if cause.args else STATUS["error"]
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception:  # Python's own status for this is 1, which here means unsafe
        _say(traceback.format_exc())
        return _complain("this is a bug in accaudit: please report it with the lines above")


def _run(options: argparse.Namespace) -> int:
    try:
        return int(options.run(options))
    except (_Refused, InputError) as cause:
        return _complain(str(cause))
    except (ModelError, NoWitness, RuntimeRefusal) as cause:
        return _refuse(options.model, cause, options)
    except MemoryError:
        return _complain("there is not enough memory for this model")
    except ModuleNotFoundError as cause:
        if (module := (cause.name or "").partition(".")[0]) not in _PACKAGES:
            raise
        remedy = f"run `pip install {_PACKAGES[module]}`, or reinstall with the `runtimes` extra"
        return _complain(f"this needs {module}: {remedy}")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="accaudit", description="Prove whether a quantized model's integer sums fit."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Command, summary: str, statuses: str) -> argparse.ArgumentParser:
        name, about = run.__name__.lstrip("_"), f"{summary[0].upper()}{summary[1:]}."
        epilog = f"Exit status: {statuses}."
        added = commands.add_parser(name, help=summary, description=about, epilog=epilog)
        added.set_defaults(run=run)
        count = "+" if run is _check else None
        added.add_argument("model", nargs=count, metavar="MODEL", help="a .tflite or .onnx file")
        added.add_argument("--json", action="store_true", help="print one JSON object a model")
        return added

    verdicts = "0 safe, 1 unsafe, 2 wrong file or options, 3 incomplete"
    checker = command(_check, "bound every integer sum of each model, without running it", verdicts)
    cutter = command(
        _witness,
        "write one layer as a model, with an input that triggers its finding",
        "0 written, 2 wrong file or options, or no witness",
    )
    confirmer = command(
        _confirm,
        "run the witness of every finding on the installed runtime, or an emulated one",
        f"{verdicts}, {PREDICTION_WRONG} a prediction was wrong",
    )
    observer = command(
        _observe,
        "run a model on your own inputs, and recompute its sums exactly",
        "0 clear on these inputs, 1 faults, 2 wrong files or options, 3 incomplete",
    )
    add = cutter.add_argument
    add("--index", type=int, required=True, metavar="I", help="the index that check reports")
    add("--kind", choices=get_args(Kind), required=True, metavar="KIND", help="%(choices)s")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    add("--subgraph", type=int, default=0, metavar="N", help="if not the main one")
    add("--force", action="store_true", help="replace files that exist")
    add = observer.add_argument
    add("--inputs", nargs="+", action="extend", required=True, metavar="FILE", help=".npy or .npz")
    backends = ("xnnpack", "builtin", "reference")
    add("--backend", choices=backends, default=backends[0], help="LiteRT's (default: %(default)s)")
    for each in (checker, cutter, confirmer, observer):
        each.add_argument(
            "--target",
            action="append",
            default=[],
            metavar="NAME",
            help=f"one of {', '.join(TARGETS)}; may be repeated "
            "(default: the runtimes that commonly run the file's format)",
        )
    for each in (checker, cutter, observer):
        each.add_argument("--bits", type=int, metavar="N", help="take an N-bit register instead")
    for each in (checker, observer):
        each.add_argument("--html", type=Path, metavar="FILE", help="also write a page to FILE")
    lister = commands.add_parser("targets", help="list the targets and their sources")
    lister.set_defaults(run=_targets)
    return parser


def _targets(_: argparse.Namespace) -> int:
    _show(terminal.render_targets())
    return 0


def _check(options: argparse.Namespace) -> int:
    _vet(options, options.model)
    reports: list[Report] = []
    results: list[Report | Unreadable] = []
    outcomes: set[str] = set()
    for path in options.model:
        try:
            progress = _progress("Checking", "operators")
            report = accaudit.check(path, options.target, bits=options.bits, progress=progress)
        except ModelError as cause:
            outcomes.add("error")
            results.append(Unreadable(path, str(cause)))
            _refuse(path, cause, options)
            continue
        _present(options, report, "\n" * bool(reports) + terminal.render(report))
        reports.append(report)
        results.append(report)
        outcomes.add(report.verdict)
    if options.html:
        from accaudit.views import page

        _protect(options.html, (file for report in reports for file in report.files))
        # The data files of a model that could not be read are not known.
        is_page = options.html.suffix.lower() in (".htm", ".html")
        if "error" in outcomes and not is_page and options.html.is_file():
            raise _Refused(f"--html would overwrite {options.html}, which a model may need")
        _write(options.html, page.render(results))
    return next(status for outcome, status in STATUS.items() if outcome in outcomes)


def _witness(options: argparse.Namespace) -> int:
    from accaudit.views.witness import render

    _vet(options, [])
    where = {"bits": options.bits, "subgraph": options.subgraph}
    found = accaudit.witness(options.model, options.index, options.kind, options.target, **where)
    try:
        paths = found.save(options.out, overwrite=options.force)
    except OSError as cause:
        failure = f"cannot write {cause.filename}: {cause.strerror}"
        raise _Refused(failure if cause.strerror else cause) from None
    _present(options, found, render(found, paths))
    return 0


def _confirm(options: argparse.Namespace) -> int:
    from accaudit.views.confirmation import render

    _vet(options, [])
    progress = _progress("Confirming", "findings")
    result = accaudit.confirm(options.model, options.target, progress=progress)
    _present(options, result, render(result))
    wrong = result.outcomes["prediction wrong"]
    return PREDICTION_WRONG if wrong else STATUS[result.report.verdict]


def _observe(options: argparse.Namespace) -> int:
    from accaudit.views.observation import render, render_page

    _vet(options, [options.model, *options.inputs])
    result = accaudit.observe(
        options.model,
        options.inputs,
        options.target,
        bits=options.bits,
        backend=options.backend,
        progress=_progress("Observing", "samples"),
    )
    _present(options, result, render(result))
    if options.html:
        _protect(options.html, result.report.files)
        _write(options.html, render_page(result))
    return STATUS[result.verdict]


def _vet(options: argparse.Namespace, read: list[str]) -> None:
    """Refuse wrong options before any work is done."""
    try:
        choose(options.target, getattr(options, "bits", None))
    except ValueError as cause:
        raise _Refused(cause) from None
    if page := getattr(options, "html", None):
        if page.suffix.lower() in (".tflite", ".onnx", ".npy", ".npz"):
            raise _Refused(f"--html takes the page to write, but {page} names a model or an array")
        _protect(page, map(Path, read))
        if not page.parent.is_dir():
            raise _Refused(f"cannot write {page}: there is no folder {page.parent}")


def _protect(page: Path, read: Iterable[Path]) -> None:
    if is_among(page, read):
        raise _Refused(f"--html would overwrite {page}, which this command reads")


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as cause:
        raise _Refused(f"cannot write {path}: {cause.strerror}") from None


def _progress(doing: str, unit: str) -> Callable[[Iterable[T]], Iterable[T]]:
    if not (sys.stderr and sys.stderr.isatty()):
        return iter
    from tqdm import tqdm  # slow to import, and of no use in a pipe

    return lambda items: tqdm(items, doing, unit=f" {unit}", delay=PROGRESS_DELAY, leave=False)


def _present(options: argparse.Namespace, result: Any, text: str) -> None:
    _show(json.dumps(result.to_dict()) if options.json else text)


def _show(text: str) -> None:
    if sys.stdout is None:
        raise _OutputLost("cannot print the result: standard output is closed")
    # A layer's name may hold characters that this terminal's encoding lacks.
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        raise _OutputLost from None  # the reader left, and wants to hear no more
    except OSError as cause:
        raise _OutputLost(f"cannot print the result: {cause.strerror}") from None


def _refuse(path: str, cause: Exception, options: argparse.Namespace) -> int:
    if options.json:
        failure = {"schema": SCHEMA, "model": path, "verdict": "error", "error": str(cause)}
        _show(json.dumps(failure))
    return _complain(f"{path}: {cause}")


def _complain(message: str) -> int:
    _say(f"accaudit: {printable(message)}\n")
    return STATUS["error"]


def _say(text: str) -> None:
    try:
        if sys.stderr:
            print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        sys.stderr = None  # the status still tells
