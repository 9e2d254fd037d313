"""Random choices, one at a time. Python's own generator makes those ten times as quickly as NumPy's."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from lenet.arrays import Floats

Option = TypeVar("Option")


class Dice(random.Random):
    def __init__(self, seed: Sequence[int]) -> None:
        self.arrays = np.random.default_rng(seed)
        super().__init__(int(self.arrays.integers(2**62)))

    def chance(self, share: float) -> bool:
        return self.random() < share

    def jitter(self, spread: float) -> float:
        return self.gauss(0, spread)

    def factor(self, spread: float) -> float:
        """About 1, and as likely to halve as to double."""
        return self.lognormvariate(0, spread)

    def scale(self, least: float, most: float) -> float:
        """Uniform in its logarithm."""
        return float(least * (most / least) ** self.random())

    def weighted(self, weights: Mapping[Option, float]) -> Option:
        return self.choices(list(weights), list(weights.values()))[0]

    def noise(self, *shape: int) -> Floats:
        return self.arrays.standard_normal(shape, np.float32)
