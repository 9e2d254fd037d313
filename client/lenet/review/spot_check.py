"""How often the accepted answers are wrong, judged from a random sample of them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.95


def drawn(count: int, seed: str) -> NDArray[np.int64]:
    """An order for all rows. The sample is the accepted ones from its start, so it is the same after a restart, and
    stays random when a learned model accepts more.
    """
    return np.random.default_rng(list(hashlib.sha256(seed.encode()).digest())).permutation(count)


@dataclass(frozen=True)
class Estimate:
    checked: int
    wrong: int
    unchecked: int
    least: float  # the share that is wrong, at `LEVEL`
    most: float

    @classmethod
    def of(cls, are_wrong: Sequence[bool], unchecked: int) -> Self:
        """By Wilson's interval, which holds for few errors and for none."""
        count, wrong, z = len(are_wrong), sum(are_wrong), NormalDist().inv_cdf((1 + LEVEL) / 2)
        if not count:
            return cls(0, 0, unchecked, 0.0, 1.0)
        middle, spread = wrong + z * z / 2, z * math.sqrt(wrong * (count - wrong) / count + z * z / 4)
        least, most = ((middle + sign * spread) / (count + z * z) for sign in (-1, 1))
        return cls(count, wrong, unchecked, max(least, 0.0), min(most, 1.0))
