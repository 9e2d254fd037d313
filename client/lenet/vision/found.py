"""What a normaliser is: all that readers know of how the writing in a picture is found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels

Matrix = NDArray[np.float64]  # [3, 3]: from (x, y, 1) in one image to another. A pixel's coordinates are its centre's.
# Why no answer for a picture may be accepted, however clear; in the words of `lenet.results.Reason`.
Doubt = Literal["", "unsure", "several_characters", "several_lines", "struck_out", "cut_off", "page"]


@dataclass(frozen=True, slots=True)
class Found:
    pixels: Pixels  # the network's input for one picture: [32, W], or with several channels [C, 32, 32]
    to_picture: Matrix
    doubt: Doubt = ""


# For each of some pictures [H, W] or [H, W, 3], its writing, or None if it is blank. It may raise: the pictures are
# then given to it one at a time, and only the one at fault is an error.
Normaliser = Callable[[Sequence[Pixels]], Iterable[Found | None]]


def zoomed(factor: float, left: float = 0, top: float = 0) -> Matrix:
    """To a picture from its crop at (left, top), shrunk by `factor`."""
    return np.array([[factor, 0, left + (factor - 1) / 2], [0, factor, top + (factor - 1) / 2], [0, 0, 1]])


def between_centres(affine: Matrix) -> Matrix:
    """The same map, if it was given for coordinates that count from the images' corners."""
    moved = affine.copy()
    moved[:2, 2] += (affine[:2, 0] + affine[:2, 1] - 1) / 2
    return moved
