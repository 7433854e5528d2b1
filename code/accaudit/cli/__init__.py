"""The ``accaudit`` command."""

import gc
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Without ``arguments`` it is the process's own command, and reads those of the process."""
    # The collector would walk every module again and again while they load, and once more at exit.
    if is_process := arguments is None:
        gc.disable()
    # From deep in other imports it loads a fifth slower, as CPython's stack outgrows one block.
    import numpy  # noqa: F401

    from accaudit.cli.commands import dispatch

    if is_process:
        gc.freeze()
        gc.set_threshold(100_000)  # reading a graph makes many objects, and little garbage
        gc.enable()
    status = dispatch(sys.argv[1:] if arguments is None else arguments)
    if is_process:
        gc.freeze()
    return status
