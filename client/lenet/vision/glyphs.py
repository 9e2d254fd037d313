"""Drawing a character as MNIST does: fitted to a 20x20 box, and centred by mass in the 32x32 input."""

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.model.preprocessing import SIDE
from lenet.vision.mnist import BOX

# MNIST's centre of mass is pixel 14 of 28, half a pixel beyond the middle.
_CENTRE = SIDE // 2
_MIN_STROKE = 2.0  # pixels in the box; MNIST's pen is about 2.5
_OVERSAMPLE = 3  # strokes are thickened at this multiple of the box's size


def fitted(ink: Floats, aspect: float = 1) -> Pixels:
    """[32, 32] from a tight crop of a character, with ink from 0 to 1, and pixels `aspect` times as wide as high."""
    large = _scaled(ink, BOX * _OVERSAMPLE, aspect)
    # A straight bar fills its crop, and so shows no outline; but it is no wider than that crop.
    if lacking := lack_of_boldness(large, _OVERSAMPLE, min(large.shape)):
        large = thickened(np.asarray(cv2.copyMakeBorder(large, *(lacking,) * 4, cv2.BORDER_CONSTANT)), lacking)
    small = _scaled(large, BOX)
    levels = np.asarray(cv2.convertScaleAbs(small, alpha=255 / (0.9 * peak(small))), np.uint8)

    (height, width), moments = levels.shape, cv2.moments(levels)
    x, y = moments["m10"] / (moments["m00"] or 1), moments["m01"] / (moments["m00"] or 1)
    left, top = min(max(round(_CENTRE - x), 0), SIDE - width), min(max(round(_CENTRE - y), 0), SIDE - height)
    pixels = np.zeros((SIDE, SIDE), np.uint8)
    pixels[top : top + height, left : left + width] = levels
    return pixels


def lack_of_boldness(ink: Floats, oversample: int, widest: int) -> int:
    """By how many pixels strokes must grow on each side to be like MNIST's, in ink drawn `oversample` times larger."""
    # A stroke's area is its length times its width, and its outline is twice its length.
    outline = cv2.sumElems(cv2.magnitude(cv2.Sobel(ink, -1, 1, 0), cv2.Sobel(ink, -1, 0, 1)))[0] / 8
    stroke = min(2 * cv2.sumElems(ink)[0] / max(outline, 1), widest)
    return max(round((_MIN_STROKE * oversample - stroke) / 2), 0)


def thickened(ink: Floats, radius: int) -> Floats:
    return np.asarray(cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)))


def peak(ink: Floats) -> float:
    """Never 0."""
    return max(cv2.norm(ink, cv2.NORM_INF), 1e-6)


def _scaled(ink: Floats, side: int, aspect: float = 1) -> Floats:
    zoom = side / max(aspect * ink.shape[1], len(ink))
    size = round(zoom * aspect * ink.shape[1]) or 1, round(zoom * len(ink)) or 1
    return np.asarray(cv2.resize(ink, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR))
