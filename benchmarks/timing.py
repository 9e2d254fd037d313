"""Timing rivals in turn, so that whatever else the machine does slows all of them alike."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

Seconds = dict[str, list[float]]  # for each rival, in each round


def in_turn(
    rivals: Mapping[str, Callable[[], object]], rounds: int, *, warm_up: bool = True, rest: float = 0
) -> Seconds:
    """`rest` is the seconds between two rivals, in which the threads of the one before stop spinning."""
    seconds: Seconds = {name: [] for name in rivals}
    for _ in range(rounds + warm_up):
        for name, rival in rivals.items():
            time.sleep(rest)
            started = time.perf_counter()
            rival()
            seconds[name].append(time.perf_counter() - started)
    return {name: times[warm_up:] for name, times in seconds.items()}


def ratio(slower: list[float], quicker: list[float]) -> str:
    """The median of the rounds' ratios, and their quartiles."""
    low, median, high = np.quantile(np.divide(slower, quicker), (0.25, 0.5, 0.75))
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def rate(count: int, seconds: list[float]) -> str:
    return f"{count / np.median(seconds):,.0f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown. All columns but the first hold figures."""
    print(f"\n### {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |", flush=True)
