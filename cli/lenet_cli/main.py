"""The commands, and the one place where an error becomes a line of text and an exit status.

A command's module is imported only when it runs, so that `predict` never waits for torch, or misses it.
"""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable

from lenet_cli.extras import EXTRAS, how_to_install
from lenet_cli.garbage import uncollected
from lenet_cli.terminal import FAILED, INTERRUPTED, WRONG_USAGE, LogLines, say

_MODULES = {
    "predict": "predict",
    "read": "predict",
    "score": "score",
    "extract": "extract",
    "template": "extract",
    "review": "review",
    "train": "train",
    "export": "export",
    "verify": "export",
    "serve": "serve",
    "switch": "serve",
    "info": "info",
}

Command = Callable[[list[str]], int]  # from its arguments to the exit status


def _command(name: str) -> Command:
    command: Command = getattr(importlib.import_module(f"lenet_cli.{_MODULES[name]}"), name)
    return command


def _no_command(arguments: list[str]) -> int:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        "lenet",
        description="Read handwritten numbers with the 1998 LeNet-5: train it, lower it to ONNX, serve it on Triton.",
        epilog="Exit status: 0 done, 1 the job or the check failed, 2 wrong usage, 3 some inputs could not be read.",
    )
    parser.add_argument("--version", action="version", version=version("lenet-triton"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in _MODULES:
        commands.add_parser(name, help=_command(name).__doc__)
    parser.parse_args(arguments)
    parser.print_help(sys.stderr)
    return WRONG_USAGE


def _run(arguments: list[str]) -> int:
    with uncollected():
        from PIL import Image

        from lenet.errors import LenetError

        is_known = bool(arguments) and arguments[0] in _MODULES
        command = _command(arguments.pop(0)) if is_known else _no_command
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own refusal follows
    try:
        status = command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `| head`; what is still buffered has nowhere to go either
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except LenetError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename2 or error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        cause = f"this needs {error.name}; {how_to_install(extra)}"
    else:
        return status
    say(f"error: {cause}")
    return FAILED


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Ray starts its programs by fork and exec, and gRPC's handlers for a fork can kill the child in between.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # NumPy and OpenCV each start threads that spin for a while, and no product here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for package in ("lenet", "lenet_training", "lenet_serving"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).handlers = [LogLines()]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that drafts and servers are cleaned up
    try:
        sys.exit(_run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
