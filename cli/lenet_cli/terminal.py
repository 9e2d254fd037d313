"""Results go to standard output; messages and progress to standard error."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # importing `lenet` loads NumPy, and `main` has settings to make before that
    from lenet.progress import Progress

FAILED, WRONG_USAGE, SOME_UNREADABLE, INTERRUPTED = 1, 2, 3, 130


def printable(text: str) -> str:
    """A file's name may hold line breaks and terminal escapes. They are shown, not obeyed."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


class LogLines(logging.Handler):
    """Looks up standard error for each line, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def print_table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """`right` lists the columns that hold numbers."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = ((cell.rjust if n in right else cell.ljust)(widths[n]) for n, cell in enumerate(row))
        print("  ".join(cells).rstrip())


@contextmanager
def progress_bars(after: float = 0) -> Iterator["Progress"]:
    """One bar for each task, with its rate and the time left; but none in the first `after` seconds."""
    from rich import progress as rich
    from rich.console import Console
    from rich.text import Text

    class Rate(rich.ProgressColumn):
        def render(self, task: rich.Task) -> Text:
            """Since the start: Rich's own is between updates, which come in bursts."""
            done, seconds = task.completed - task.fields["first"], task.finished_time or task.elapsed
            return Text(f"{done / seconds:,.{int(done < 10 * seconds)}f}/s" if done and seconds else "")

    columns = ("{task.description}", rich.BarColumn(), rich.MofNCompleteColumn(), Rate())
    remaining = rich.TimeRemainingColumn(elapsed_when_finished=True)
    bars = rich.Progress(*columns, remaining, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False)
    tasks, due = dict[str, rich.TaskID](), time.monotonic() + after

    def show(task: str, done: int, total: int | None) -> None:
        if time.monotonic() < due:
            return
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task, completed=done, first=done)
        bars.update(tasks[task], completed=done, total=total)

    try:
        yield show
    finally:
        if tasks:
            bars.stop()
