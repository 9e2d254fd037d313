"""Become `tritonserver`, with this project's options: `python -m lenet_serving.launch BINARY [OPTION...]`

It is the container's command, and what `lenet serve` starts. Where Triton would fail obscurely, or serve on another
device than `LENET_DEVICE`, it exits with one line instead.
"""

import argparse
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
OWN_URL = "LENET_OWN_URL"  # at which the endpoints call their own server
PARENT = "LENET_PARENT"  # the process with which Triton is to end
_PR_SET_PDEATHSIG = 1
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
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--model-repository", type=Path, action="append", default=[])
    parser.add_argument("--grpc-port", default="8001")
    known, device = parser.parse_known_args(given)[0], os.environ.get(DEVICE) or "auto"
    try:
        check_device(device)
        for repository in known.model_repository:
            _check_readable(repository)
        if device == "cuda":
            gpu.check()
    except LenetError as error:
        sys.exit(f"error: {error}")
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    finders.write_repository(ours := Path(tempfile.mkdtemp(prefix="lenet-")), needs_gpu=device == "cuda")
    # A __pycache__ written into the repository would count as a change of model.
    os.environ |= {"PYTHONDONTWRITEBYTECODE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    os.environ |= {OWN_URL: f"grpc://127.0.0.1:{known.grpc_port}", "no_grpc_proxy": "127.0.0.1"}
    os.execvp(binary, [binary, *options(), *given, f"--model-repository={ours}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
