"""The ruled grids of a page."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels


@dataclass(frozen=True)
class Grid:
    corners: NDArray[np.float64]  # [rows + 1, columns + 1, 2]: x and y where the rules cross
    doubtful: NDArray[np.bool_]  # [rows, columns]


def find_grids(grey: Pixels) -> list[Grid]:
    """For now only one table, with level rules."""
    ink = cv2.adaptiveThreshold(grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 15, 8)
    places = []
    for lines in (ink, ink.T):
        ruled = cv2.dilate(lines, np.ones((5, 1), np.uint8)).mean(axis=1) > 0.6
        places.append(np.flatnonzero(np.diff(ruled, prepend=False, append=False)).reshape(-1, 2).mean(axis=1))
    ys, xs = places
    if min(len(ys), len(xs)) < 2:
        return []
    return [Grid(np.stack(np.meshgrid(xs, ys), axis=-1), np.zeros((len(ys) - 1, len(xs) - 1), bool))]
