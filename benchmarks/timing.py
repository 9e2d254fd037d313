"""Timing rivals in turn, so that whatever else the machine does slows all of them alike."""

import time
from collections.abc import Callable, Mapping

import numpy as np


def in_turn(rivals: Mapping[str, Callable[[], object]], rounds: int, *, warm_up: bool = True) -> dict[str, list[float]]:
    """The seconds that each took in each round."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + warm_up):
        for name, rival in rivals.items():
            started = time.perf_counter()
            rival()
            seconds[name].append(time.perf_counter() - started)
    return {name: times[warm_up:] for name, times in seconds.items()}


def ratio(slower: list[float], quicker: list[float]) -> str:
    """The median of the rounds' ratios, and their quartiles."""
    low, median, high = np.quantile(np.divide(slower, quicker), (0.25, 0.5, 0.75))
    return f"{median:.2f} ({low:.2f} to {high:.2f})"
