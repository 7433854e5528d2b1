"""Parse the arguments, run the command that they name, and turn any failure into a status.

Each command is a module with a ``SUMMARY``, an ``add_options`` and a ``run``. Help imports them
all, so each imports what only it needs inside ``run``.
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from accaudit.cli.output import STATUS, OutputLost, Refused, allow, complain, refuse, say, show
from accaudit.errors import InputError, ModelError, NoWitness, RuntimeRefusal
from accaudit.proof.report import version
from accaudit.views.language import LANGUAGES, in_language, words
from accaudit.views.terminal import WIDTH
from accaudit.views.wording import printable

COMMANDS = ("check", "witness", "confirm", "observe", "fix", "targets")
_INTERRUPTED = 130  # as a shell reports SIGINT
_HELPERS = "archspec threadpoolctl"
_PACKAGES = {
    **dict.fromkeys(("onnx", "onnxruntime"), f"onnxruntime onnx {_HELPERS}"),
    **dict.fromkeys(("ai_edge_litert", "flatbuffers"), f"ai-edge-litert {_HELPERS}"),
    **dict.fromkeys(_HELPERS.split(), _HELPERS),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Help is as wide as a report. To ask the terminal, argparse would import shutil.
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=WIDTH), **settings)

    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: {printable(message)}\n")
        self.exit(STATUS["error"])

    def print_help(self, file: Any = None) -> None:
        show(self.format_help().rstrip())


class _Version(argparse.Action):
    """Looks the version up only when asked, where argparse's own would at every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        show(f"{parser.prog} {version()}")
        parser.exit()


def dispatch(arguments: Sequence[str]) -> int:
    with ExitStack() as stack:  # the language lasts until any failure has been told
        return _dispatch(arguments, stack)


def _dispatch(arguments: Sequence[str], stack: ExitStack) -> int:
    try:
        named = [name for name in arguments[:1] if name in COMMANDS]
        options = _parser(named or COMMANDS).parse_args(arguments)
        stack.enter_context(in_language(options.lang))
        allow(words.BOOK)
        return _run(options)
    except OutputLost as cause:
        # Python would try the stream again at exit, and replace the status.
        sys.stdout = None
        return complain(str(cause)) if cause.args else STATUS["error"]
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:  # Python's own status for this is 1, which here means unsafe
        import traceback

        say(traceback.format_exc())
        return complain("this is a bug in accaudit: please report it with the lines above")


def _run(options: argparse.Namespace) -> int:
    try:
        return int(options.run(options))
    except (Refused, InputError) as cause:
        return complain(str(cause))
    except (ModelError, NoWitness, RuntimeRefusal) as cause:
        return refuse(options.model, cause, options)
    except MemoryError:
        return complain("there is not enough memory for this model")
    except ModuleNotFoundError as cause:
        if (module := (cause.name or "").partition(".")[0]) not in _PACKAGES:
            raise
        packages = _PACKAGES[module]
        remedy = f"under Python 3.14, run `pip install {packages}` or install the `runtimes` extra"
        return complain(f"this needs {module}: {remedy}")


def _parser(names: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="accaudit", description="Prove whether a quantized model's integer sums fit."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in names:
        command = import_module(f"accaudit.cli.{name}")
        summary = command.SUMMARY
        about = f"{summary[0].upper()}{summary[1:]}."
        added = commands.add_parser(name, help=summary, description=about)
        added.set_defaults(run=command.run)
        command.add_options(added)
        added.add_argument(
            "--lang",
            choices=LANGUAGES,
            default=LANGUAGES[0],
            help="the language of reports and errors (default: %(default)s); JSON is English",
        )
    return parser
