"""The options that several commands share, and the files that they name."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from accaudit.cli.output import Refused
from accaudit.formats import locate
from accaudit.formats.files import is_among
from accaudit.proof.audit import promised
from accaudit.targets import TARGETS, choose


def add_model(parser: ArgumentParser, statuses: str, count: str | None = None) -> None:
    """What every command on a model takes: the model, ``--json`` and ``--target``."""
    parser.epilog = f"Exit status: {statuses}."
    add = parser.add_argument
    add(
        "model",
        nargs=count,
        metavar="MODEL",
        help="a .tflite or .onnx file, or C source that holds one",
    )
    add("--json", action="store_true", help="print one JSON object a model")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help=f"one of {', '.join(TARGETS)}; may be repeated "
        "(default: the runtimes that commonly run the file's format)",
    )


def add_bits(parser: ArgumentParser) -> None:
    about = "take an N-bit register, in place of the default targets"
    parser.add_argument("--bits", type=int, metavar="N", help=about)


def add_max_terms(parser: ArgumentParser) -> None:
    about = "promise that no sum whose length the file leaves open has more than N terms"
    parser.add_argument("--max-terms", type=int, metavar="N", help=about)


def add_html(parser: ArgumentParser) -> None:
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page to FILE")


def vet(options: Namespace, read: Iterable[str] = ()) -> None:
    """Refuse wrong options before any work is done. The command will read these files."""
    try:
        choose(options.target, getattr(options, "bits", None))
        promised(getattr(options, "max_terms", None))
    except ValueError as cause:
        raise Refused(cause) from None
    if page := getattr(options, "html", None):
        if page.suffix.lower() in (".tflite", ".onnx", ".npy", ".npz"):
            raise Refused(f"--html takes the page to write, but {page} names a model or an array")
        protect(page, (locate(name)[0] for name in read))
        if not page.parent.is_dir():
            raise Refused(f"cannot write {page}: there is no folder {page.parent}")


def protect(page: Path, read: Iterable[Path]) -> None:
    if is_among(page, read):
        raise Refused(f"--html would overwrite {page}, which this command reads")


def write_page(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as cause:
        raise Refused(f"cannot write {path}: {cause.strerror}") from None
