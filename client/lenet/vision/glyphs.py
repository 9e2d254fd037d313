"""Drawing a character as MNIST does: fitted to a 20x20 box, and centred by mass in the 32x32 input."""

import math

import cv2
import numpy as np
from cv2.typing import MatLike

from lenet.arrays import Pixels
from lenet.model.preprocessing import SIDE
from lenet.vision.mnist import BOX

# MNIST's centre of mass is pixel 14 of 28, half a pixel beyond the middle.
_CENTRE = SIDE // 2
_MIN_STROKE = 2.0  # pixels in the box; MNIST's pen is about 2.5
_OVERSAMPLE = 3  # strokes are thickened at this multiple of the box's size


def fitted(ink: Pixels, aspect: float = 1) -> Pixels:
    """[32, 32] from a tight crop of a character, with ink bright, and pixels `aspect` times as wide as high."""
    # A straight bar fills its crop, and so shows no outline; but it is no wider than that crop.
    stroke = min(stroke_width(ink), *ink.shape) * _OVERSAMPLE * BOX / max(ink.shape)
    if lacking := lack_of_boldness(stroke, _OVERSAMPLE):
        large = cv2.copyMakeBorder(_scaled(ink, _OVERSAMPLE * BOX, aspect), *(lacking,) * 4, cv2.BORDER_CONSTANT)
        small = _scaled(thickened(large, lacking), BOX)
    else:
        small = _scaled(ink, BOX, aspect)
    levels = cv2.convertScaleAbs(small, alpha=255 / (0.9 * peak(small)))

    (height, width), moments = levels.shape, cv2.moments(levels)
    x, y = moments["m10"] / (moments["m00"] or 1), moments["m01"] / (moments["m00"] or 1)
    left, top = min(max(round(_CENTRE - x), 0), SIDE - width), min(max(round(_CENTRE - y), 0), SIDE - height)
    pixels = np.zeros((SIDE, SIDE), np.uint8)
    pixels[top : top + height, left : left + width] = levels
    return pixels


def stroke_width(ink: MatLike) -> float:
    """In pixels, from 8-bit ink. A stroke's area is its length times its width, and its outline twice its length."""
    sideways, upwards = cv2.norm(ink[:, 1:], ink[:, :-1], cv2.NORM_L1), cv2.norm(ink[1:], ink[:-1], cv2.NORM_L1)
    return 2 * cv2.norm(ink, cv2.NORM_L1) / max(math.hypot(sideways, upwards), 1)


def lack_of_boldness(stroke: float, oversample: int) -> int:
    """By how many pixels such strokes must grow on each side to be like MNIST's, drawn `oversample` times larger."""
    return max(round((_MIN_STROKE * oversample - stroke) / 2), 0)


def thickened(ink: MatLike, radius: int) -> MatLike:
    return cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2))


def peak(ink: MatLike) -> float:
    """Never 0."""
    return max(cv2.norm(ink, cv2.NORM_INF), 1e-6)


def _scaled(ink: MatLike, side: int, aspect: float = 1) -> MatLike:
    zoom = side / max(aspect * ink.shape[1], len(ink))
    size = round(zoom * aspect * ink.shape[1]) or 1, round(zoom * len(ink)) or 1
    return cv2.resize(ink, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
