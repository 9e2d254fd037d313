"""What the finder looks at: a small grey copy of a picture, with its contrast stretched."""

import math

import cv2
import numpy as np
from cv2.typing import MatLike

from lenet.arrays import Pixels

GRID = 16  # a thumbnail's sides are multiples of this, since the finder halves them four times
_SHORTEST, _LONGEST = 2 * GRID, 256 * GRID
_LEAST_CONTRAST = 24  # grey levels; less is not stretched in full, so that bare paper stays flat
_SAMPLED = 11  # the median is of every so many pixels
_CRISP = 2.5  # shrunk so far, a stroke is as sharp as only a printed rule otherwise is, and so it is softened
_FOR_COLOURS = 128 * 128  # the most pixels on which the channels are compared
_STEP = 1, 3  # down and across, to a pixel nearby: few strokes run that way
_FAR_BETTER = 2.5  # times the detail of brightness, from which a single channel is taken


def scaled(picture: Pixels, width: int, height: int) -> Pixels:
    picture = _halved(picture, 4 * width, 4 * height)
    way = cv2.INTER_AREA if picture.shape[1] > width and len(picture) > height else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (width, height), interpolation=way), np.uint8)


def _halved(picture: Pixels, width: float, height: float) -> Pixels:
    """Until it is narrower or lower than that. OpenCV averages areas quickly only by whole factors."""
    while picture.shape[1] >= width and len(picture) >= height:
        picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return picture


def to_grey(picture: Pixels) -> Pixels:
    """Brightness; or one colour channel where the writing shows far better there, as yellow on white."""
    if picture.ndim == 2:
        return picture
    height, width, _ = picture.shape
    zoom = math.sqrt(_FOR_COLOURS / (height * width))
    small = _halved(picture, max(zoom * width, 2), max(zoom * height, 2))
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
    if len(small) <= _STEP[0] or small.shape[1] <= _STEP[1]:
        return grey
    in_channels = _detail(small)
    (in_grey,) = _detail(grey if small is picture else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
    if max(in_channels) > _FAR_BETTER * in_grey:
        return np.ascontiguousarray(picture[:, :, np.argmax(in_channels)])
    return grey


def _detail(picture: MatLike) -> list[float]:
    """For each channel, how much pixels differ from those nearby, which shade does not make them."""
    down, across = _STEP
    means, deviations = cv2.meanStdDev(cv2.absdiff(picture[down:, across:], picture[:-down, :-across]))
    return list(map(math.hypot, means.flat, deviations.flat))


def thumbnail_size(shape: tuple[int, ...], area: float) -> tuple[int, int]:
    """The width and height, of about that area and the proportions of a picture of `shape`."""
    zoom = max(math.sqrt(area / (shape[0] * shape[1])), _SHORTEST / min(shape))
    return min(GRID * round(zoom * shape[1] / GRID), _LONGEST), min(GRID * round(zoom * shape[0] / GRID), _LONGEST)


def thumbnail(grey: Pixels, area: float) -> Pixels:
    """The median becomes 128, and what is furthest from it 0 or 255."""
    width, height = thumbnail_size(grey.shape, area)
    small = scaled(_halved(grey, _CRISP * width, _CRISP * height), width, height)
    if len(grey) >= _CRISP * len(small):
        small = np.asarray(cv2.GaussianBlur(small, (3, 3), 0.5), np.uint8)
    levels, (darkest, lightest, _, _) = np.sort(small.ravel()[::_SAMPLED], kind="stable"), cv2.minMaxLoc(small)
    median = int(levels[len(levels) // 2])
    gain = 127 / max(median - darkest, lightest - median, _LEAST_CONTRAST)
    return np.asarray(cv2.convertScaleAbs(small, alpha=gain, beta=128 - gain * median), np.uint8)
