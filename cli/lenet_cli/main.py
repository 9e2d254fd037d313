"""The commands, and the one place where an error becomes a line of text and an exit status.

Each command imports what it needs when it runs, so that `predict` never waits for torch, or misses it.
"""

import io
import logging
import os
import signal
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer
from PIL import Image

from lenet.errors import LenetError
from lenet_cli import info, pipeline, predict, score, serve
from lenet_cli.terminal import FAILED, LogLines, say

# The extra that brings each optional package.
_EXTRAS = dict.fromkeys(("matplotlib", "onnx", "onnxscript", "pydantic", "safetensors", "torch"), "train")
_EXTRAS["ray"] = "ray"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    predict.predict,
    score.score,
    pipeline.train,
    pipeline.export,
    pipeline.verify,
    serve.serve,
    serve.switch,
    info.info,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("lenet-triton"))
        raise typer.Exit


@app.callback()
def lenet(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Read handwritten digits with the 1998 LeNet-5: train it, lower it to ONNX, and serve it on Triton.

    Exit status: 0 done, 1 the job or the check failed, 2 wrong usage, 3 some inputs could not be read.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Ray starts its programs by fork and exec, and gRPC's handlers for a fork can kill the child in between.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    for package in ("lenet", "lenet_training", "lenet_serving"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).handlers = [LogLines()]
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own refusal follows
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that drafts and servers are cleaned up
    try:
        app(prog_name="lenet")
    except LenetError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename2 or error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        cause = f"this needs {error.name}; install the `{extra}` extra, in a clone with: pip install '.[{extra}]'"
    else:
        return
    say(f"error: {cause}")
    sys.exit(FAILED)
