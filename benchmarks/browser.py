"""`lenet review` as a process, and a real browser to open it in."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from playwright.sync_api import Browser, sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Served(NamedTuple):
    address: str
    process: "subprocess.Popen[str]"


@contextmanager
def reviewed(results: Path, *arguments: object, **options: Any) -> Iterator[Served]:
    command = [sys.executable, "-m", "lenet_cli", "review", str(results), "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout
            if not (address := process.stdout.readline().strip()):
                raise RuntimeError(f"lenet review ended with status {process.wait()}")
            yield Served(address, process)
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    """The one on the path, or that which `CHROMIUM` names."""
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        with playwright.chromium.launch(executable_path=path, args=_QUIET) as browser:
            yield browser
