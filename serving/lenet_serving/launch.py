"""Become `tritonserver`, with this project's options: `python -m lenet_serving.launch BINARY [OPTION...]`

It is the container's command, and what `lenet serve` starts. Where Triton would fail obscurely, or serve on another
device than `LENET_DEVICE`, it exits with one line instead.
"""

import ctypes
import os
import secrets
import signal
import sys
import tempfile
from pathlib import Path

from lenet.errors import LenetError, ModelError
from lenet.runtime.base import check_device
from lenet_serving import finders, gpu

DEVICE = "LENET_DEVICE"
PARENT = "LENET_PARENT"  # the process with which Triton is to end
_PR_SET_PDEATHSIG = 1
_REPOSITORY = "--model-repository="
_CLOSED = "model-repository,logging,trace,shared-memory"


def options() -> list[str]:
    # Triton cannot turn these parts of its API off, but it can ask for a key. Nobody is told this one.
    closed = f"{_CLOSED}:key={secrets.token_hex(16)}"
    return [
        "--disable-auto-complete-config",
        # Models are changed by whoever can write to the repository, never by a caller.
        "--model-control-mode=poll",
        "--repository-poll-secs=1",
        f"--http-restricted-api={closed}",
        f"--grpc-restricted-protocol={closed}",
    ]


def _check_readable(path: Path) -> None:
    if not os.access(path, os.R_OK | os.X_OK * path.is_dir()):
        raise ModelError(
            f"user {os.getuid()} cannot read {path}; outside the container, run `chmod -R a+rX` on the model repository"
        )
    for inner in sorted(path.glob("[!.]*")):  # Triton passes over hidden names
        _check_readable(inner)


def main(binary: str, *given: str) -> None:
    if parent := os.environ.get(PARENT):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # even if the parent gets `kill -9`
        if os.getppid() != int(parent):
            sys.exit(1)
    device = os.environ.get(DEVICE) or "auto"
    try:
        check_device(device)
        for option in given:
            if option.startswith(_REPOSITORY):
                _check_readable(Path(option.removeprefix(_REPOSITORY)))
        if device == "cuda":
            gpu.check()
    except LenetError as error:
        sys.exit(f"error: {error}")
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    finders.write_repository(ours := Path(tempfile.mkdtemp(prefix="lenet-")), needs_gpu=device == "cuda")
    # A __pycache__ written into the repository would count as a change of model.
    os.environ |= {"PYTHONDONTWRITEBYTECODE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    os.execvp(binary, [binary, *options(), *given, f"{_REPOSITORY}{ours}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
