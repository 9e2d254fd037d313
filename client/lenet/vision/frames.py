"""Where a line of writing lies, and the grey crop of it that the line network reads.

Nothing is erased or thresholded: the crop keeps its paper, its rules and its faintest dot.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.errors import InputError
from lenet.model.preprocessing import MAX_WIDTH, SIDE, WIDTH_STEP
from lenet.vision.box import Box
from lenet.vision.found import Found, between_centres
from lenet.vision.thumbnails import scaled

PAPER, INK = 40, 230  # their levels in a crop. What lies beyond the picture is 0, so the network sees its edge.

_TRACE = 0.2  # of the darkest ink; less is the finder's doubt, not writing
_EVEN_SPREAD = math.sqrt(12)  # the height of evenly spread ink, in standard deviations
_LOWEST = 5.0  # pixels, so that a lone dash is not enlarged without end
_WRITING_ROWS = 20  # which leaves room for a comma
_WIDENING = 1.2  # time steps are 4 columns apart, and a narrow 11 needs three
_NARROWEST = 0.85
_MARGIN = 0.7  # times the height, at either end: room for a sign that the finder missed
_LEAST_CONTRAST = 12  # grey levels


@dataclass(frozen=True, slots=True)
class Frame:
    """In the picture's pixels, from its top left corner."""

    left: float
    right: float
    middle: float  # how far down the centre line is, halfway between those two
    slope: float
    height: float

    @classmethod
    def of(cls, ink: Floats, view: Box) -> Self:
        """From the writing's ink, 0 to 1, in a map of any size that covers `view`."""
        across, down = view.width / ink.shape[1], view.height / len(ink)
        columns = ink.max(axis=0)
        trace = _TRACE * float(columns.max())
        inked = np.flatnonzero(columns >= trace)
        left, right = view.left + across * int(inked[0]), view.left + across * (int(inked[-1]) + 1)
        moments = cv2.moments(np.maximum(ink - trace, 0))
        x, y, xx, xy, yy = (
            moments[name] / max(moments["m00"], 1e-9) for name in ("m10", "m01", "mu20", "mu11", "mu02")
        )
        xx, xy, yy = xx * across**2, xy * across * down, yy * down**2
        # The shapes of a few characters would pass for a slope, so a short line is taken to be nearly level.
        slope = xy / (xx + 12 * yy + 1)
        height = _EVEN_SPREAD * math.sqrt(max(yy - 2 * slope * xy + slope**2 * xx, 0))
        middle = view.top + down * (y + 0.5) + slope * ((left + right) / 2 - view.left - across * (x + 0.5))
        return cls(left, right, middle, slope, max(height, _LOWEST))


def check_width(width: int, frame: Frame) -> None:
    if width > MAX_WIDTH:
        raise InputError(
            f"the writing is {(frame.right - frame.left) / frame.height:,.0f} times as wide as it is high, which is "
            f"more than {MAX_WIDTH:,} columns at the network's size; cut it into shorter fields"
        )


def grey_crop(grey: Pixels, frame: Frame, *, light: bool) -> Found:
    """[32, W], level, with ink bright. `light` says that the ink is lighter than its paper."""
    down = frame.height / _WRITING_ROWS  # pixels of the picture for one of the crop
    length = frame.right - frame.left
    span = length + 2 * _MARGIN * frame.height
    # A very long line is widened less, or even narrowed a little, so that it fits.
    across = min(max(down / _WIDENING, span / (MAX_WIDTH - 1)), down / _NARROWEST)
    width = max(WIDTH_STEP * math.ceil(span / across / WIDTH_STEP), SIDE)
    check_width(width, frame)
    half_width, x, y = across * width / 2, (frame.left + frame.right) / 2, frame.middle
    half_height = down * SIDE / 2 + abs(frame.slope) * half_width
    part = _within(grey, x, y, half_width, half_height)
    small = scaled(grey[part.slices], math.ceil(part.width / across), math.ceil(part.height / down))
    small = ~small if light else small
    zoom_x, zoom_y = small.shape[1] / part.width, len(small) / part.height

    # Contrast is measured on the writing alone: a black margin beside it would make it faint.
    core = _within(small, zoom_x * (x - part.left), zoom_y * (y - part.top), zoom_x * length / 2 + 3, SIDE * 0.35)
    levels = np.sort(small[core.slices], axis=None, kind="stable")
    ink, paper = int(levels[len(levels) // 100]), int(levels[len(levels) * 3 // 4])
    gain = (INK - PAPER) / max(paper - ink, _LEAST_CONTRAST)
    stretched = cv2.addWeighted(small, -gain, small, 0, PAPER + gain * paper)

    top = y - down * SIDE / 2 - frame.slope * half_width
    # From edges of pixels to edges of pixels; OpenCV and `Found` count from their centres.
    to_picture = np.array([[across, 0, x - half_width], [across * frame.slope, down, top], [0, 0, 1]])
    to_small = np.array([[zoom_x, 0, -zoom_x * part.left], [0, zoom_y, -zoom_y * part.top], [0, 0, 1]]) @ to_picture
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(stretched, between_centres(to_small)[:2], (width, SIDE), flags=flags)
    return Found(np.asarray(pixels, np.uint8), between_centres(to_picture))


def _within(picture: Pixels, x: float, y: float, half_width: float, half_height: float) -> Box:
    """The part of a box about (x, y) that lies in the picture: at least one pixel."""
    height, width = picture.shape
    left, top = min(max(int(x - half_width), 0), width - 1), min(max(int(y - half_height), 0), height - 1)
    right, bottom = min(math.ceil(x + half_width), width), min(math.ceil(y + half_height), height)
    return Box(left, top, max(right, left + 1), max(bottom, top + 1))
