"""How long jobs tell their caller how far they are, without knowing how that is shown."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, done: int, total: int | None) -> None: ...


def silent(task: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller that does not care."""
