"""Grey-level morphology with rectangles, on which telling thin from wide rests."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels


@lru_cache(maxsize=1024)
def _rectangle(height: int, width: int) -> Pixels:
    # An even side has no centre, and would shift the picture.
    return np.ones((height | 1, width | 1), np.uint8)


def grown(picture: Pixels, height: int, width: int) -> Pixels:
    return np.asarray(cv2.dilate(picture, _rectangle(height, width)))


def closed(picture: Pixels, height: int, width: int) -> Pixels:
    """Dark features into which the rectangle does not fit are painted over."""
    return np.asarray(cv2.morphologyEx(picture, cv2.MORPH_CLOSE, _rectangle(height, width)))


def opened(picture: Pixels, height: int, width: int) -> Pixels:
    """Only the bright features into which the rectangle fits remain. Nothing continues beyond the border."""
    return np.asarray(cv2.morphologyEx(picture, cv2.MORPH_OPEN, _rectangle(height, width), borderValue=(0,)))


def above(picture: Pixels, level: float) -> Pixels:
    """255 where the picture is brighter than `level`, and 0 elsewhere."""
    return np.asarray(cv2.threshold(picture, level, 255, cv2.THRESH_BINARY)[1])


def patches(mask: Pixels) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each pixel's patch number, 0 for the ground; and each patch's left, top, width, height and area."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask)
    return np.asarray(numbers, np.int32), np.asarray(stats, np.int32)


def steepness(picture: Pixels) -> Pixels:
    """The range of levels among each pixel and its eight neighbours."""
    return np.asarray(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _rectangle(3, 3)))


def rim(picture: NDArray[Any]) -> NDArray[Any]:
    """The pixels of all four borders, in one row."""
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def shrunk(picture: Pixels, factor: int) -> Pixels:
    if factor == 1:
        return picture
    # Whole blocks take OpenCV's quick path.
    height, width = (side // factor for side in picture.shape[:2])
    whole = picture[: height * factor, : width * factor]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))
