"""The peak memory of `lenet score --report` and its workers, at two sizes of job."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.doors import command
from benchmarks.inputs import Inputs
from benchmarks.memory import megabytes
from benchmarks.timing import print_table


def _peak(source: Path) -> float:
    words, peak = command("score", [source], source.parent, "--report", str(source.with_name("report.html"))), 0.0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return peak


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        inputs, rows = Inputs(Path(name), None), []
        makers: dict[str, Callable[[int], Path]] = {
            "array": inputs.array,
            "PNG files": partial(inputs.folder, inputs.saved("digit", inputs.digits)),
        }
        for title, make in makers.items():
            small, large = (_peak(make(count)) for count in (100_000, 1_000_000))
            rows.append([title, f"{small:.0f}", f"{large:.0f}", f"{large / small - 1:.0%}"])
    print_table("Memory", ["source", "MB at 100,000", "MB at 1,000,000", "growth"], rows)


if __name__ == "__main__":
    main()
