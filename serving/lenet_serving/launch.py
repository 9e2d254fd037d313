"""Become `tritonserver`, with this project's options: `python -m lenet_serving.launch BINARY [OPTION...]`

It is the container's command, and what `lenet serve` starts.
"""

import ctypes
import os
import secrets
import signal
import sys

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


if __name__ == "__main__":
    if parent := os.environ.get(PARENT):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # even if the parent gets `kill -9`
        if os.getppid() != int(parent):
            sys.exit(1)
    # A __pycache__ written into the repository would count as a change of model.
    os.environ |= {"PYTHONDONTWRITEBYTECODE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    os.execvp(sys.argv[1], [sys.argv[1], *options(), *sys.argv[2:]])
