"""The ``accaudit`` command."""

import argparse
import json
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar, get_args

import accaudit
from accaudit.errors import InputError, ModelError, NoWitness, RuntimeRefusal
from accaudit.proof.report import SCHEMA, Report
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
        self.exit(STATUS["error"], f"{self.prog}: {printable(message)}\n")


class _Refused(Exception):
    """The options are wrong, or a file cannot be written."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except (_Refused, InputError) as cause:
        return _complain(str(cause))
    except (ModelError, NoWitness, RuntimeRefusal) as cause:
        return _refuse(options.model, cause, options)
    except ModuleNotFoundError as cause:
        if (module := (cause.name or "").partition(".")[0]) not in _PACKAGES:
            raise
        remedy = f"run `pip install {_PACKAGES[module]}`, or reinstall with the `runtimes` extra"
        return _complain(f"this needs {module}: {remedy}")
    except BrokenPipeError:
        sys.stdout = None  # the reader left, so there is nothing to flush at exit
        return STATUS["error"]
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status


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
    command(
        _confirm,
        "run the witness of every finding on the installed runtime",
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
    for each in (checker, cutter, observer):
        each.add_argument(
            "--target",
            action="append",
            default=[],
            metavar="NAME",
            help=f"one of {', '.join(TARGETS)}; may be repeated "
            "(default: the runtimes that commonly run the file's format)",
        )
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
    outcomes: set[str] = set()
    for path in options.model:
        try:
            progress = _progress("Checking", "operators")
            report = accaudit.check(path, options.target, bits=options.bits, progress=progress)
        except ModelError as cause:
            outcomes.add("error")
            _refuse(path, cause, options)
            continue
        _present(options, report, "\n" * bool(reports) + terminal.render(report))
        reports.append(report)
        outcomes.add(report.verdict)
    if options.html and reports:
        from accaudit.views import page

        _write(options.html, page.render(reports))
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

    result = accaudit.confirm(options.model, progress=_progress("Confirming", "findings"))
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
        _write(options.html, render_page(result))
    return STATUS[result.verdict]


def _vet(options: argparse.Namespace, read: list[str]) -> None:
    """Refuse wrong options before any work is done."""
    try:
        choose(options.target, options.bits)
    except ValueError as cause:
        raise _Refused(cause) from None
    if page := getattr(options, "html", None):
        if page.suffix.lower() in (".tflite", ".onnx", ".npy", ".npz"):
            raise _Refused(f"--html takes the page to write, but {page} names a model or an array")
        if page.resolve() in [Path(path).resolve() for path in read]:
            raise _Refused(f"--html would overwrite {page}, which this command reads")
        if not page.parent.is_dir():
            raise _Refused(f"cannot write {page}: there is no folder {page.parent}")


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as cause:
        raise _Refused(f"cannot write {path}: {cause.strerror}") from None


def _progress(doing: str, unit: str) -> Callable[[Iterable[T]], Iterable[T]]:
    if not sys.stderr.isatty():
        return iter
    from tqdm import tqdm  # slow to import, and of no use in a pipe

    return lambda items: tqdm(items, doing, unit=f" {unit}", delay=PROGRESS_DELAY, leave=False)


def _present(options: argparse.Namespace, result: Any, text: str) -> None:
    _show(json.dumps(result.to_dict()) if options.json else text)


def _show(text: str) -> None:
    # A layer's name may hold characters that this terminal's encoding lacks.
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _refuse(path: str, cause: Exception, options: argparse.Namespace) -> int:
    if options.json:
        failure = {"schema": SCHEMA, "model": path, "verdict": "error", "error": str(cause)}
        _show(json.dumps(failure))
    return _complain(f"{path}: {cause}")


def _complain(message: str) -> int:
    print(f"accaudit: {printable(message)}", file=sys.stderr)
    return STATUS["error"]
