"""The page's button for learning. Training runs as a process of its own, so the page stays quick and needs no torch."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lenet.errors import InputError


class Learner:
    """`command` prints its progress and then its outcome as JSON lines, or an error as its last line of standard
    error. Where it cannot run, `lacking` says what to install.
    """

    def __init__(self, command: Sequence[str], lacking: str = "") -> None:
        self._command, self._lock = command, threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._watcher: threading.Thread | None = None
        self.state: dict[str, Any] = {"lacking": lacking} if lacking else {}

    def start(self) -> None:
        with self._lock:
            if lacking := self.state.get("lacking"):
                raise InputError(lacking)
            if not self.state.get("isRunning"):
                errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - the watcher closes it
                pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
                self._process, self.state = subprocess.Popen(self._command, text=True, **pipes), {"isRunning": True}
                self._watcher = threading.Thread(target=self._watch, args=(self._process, errors), daemon=True)
                self._watcher.start()

    def _watch(self, process: "subprocess.Popen[str]", errors: Any) -> None:
        event: dict[str, Any] = {}
        with process, errors:
            for line in process.stdout or ():
                with suppress(ValueError):
                    event = json.loads(line)
                    self.state = {"isRunning": True, "progress": event.get("progress")}
            status = process.wait()
            errors.seek(0)
            last = (errors.read().strip().splitlines() or [""])[-1]
        cause = last.removeprefix("error: ") if last.startswith("error: ") else f"it ended with status {status}"
        self.state = {"failure": cause} if "review" not in event and self._process is process else {}

    def stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process and self._watcher:
                process.terminate()
                self._watcher.join()
