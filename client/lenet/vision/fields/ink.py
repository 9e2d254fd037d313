"""Telling ink from paper in a field. Its paper is often printed with a pattern, and most of it is bare."""

from dataclasses import dataclass

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.vision.box import Box
from lenet.vision.handwriting.morphology import above, closed
from lenet.vision.handwriting.paper import MIN_CONTRAST, continued, quantile
from lenet.vision.handwriting.polarity import ink_is_dark

_WIDEST_STROKE = 48  # pixels at the search size
_CLEAR = 3.6  # times the paper's own spread, by which writing stands out from it
_TIGHT = 0.75  # writing that reaches over this share of the height is tightly cropped
_ZERO = 32  # the level that stands for no difference in a signed picture


@dataclass(frozen=True)
class Ink:
    darkness: Pixels  # 0 on bare paper
    spread: float  # of the paper's grain and pattern

    @property
    def floor(self) -> float:
        return max(MIN_CONTRAST, _CLEAR * self.spread)

    def full(self) -> float:
        """The darkness of a stroke's middle."""
        level = cv2.threshold(self.darkness, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[0]
        # Where writing is a small part of the picture, that level only parts the grain.
        counts = np.bincount(self.darkness[self.darkness > max(level, 0.8 * self.floor)], minlength=1).cumsum()
        return float(np.searchsorted(counts, 0.75 * counts[-1]))

    def shaded(self, full: float) -> Floats:
        """From 0 to 1. What is fainter than the writing stays faint, for the network to judge."""
        low = min(max(0.12 * full, 1.6 * self.spread), 0.4 * full)
        return np.clip((self.darkness - np.float32(low)) / np.float32(full - low), 0, 1)


def is_dark(grey: Pixels) -> bool:
    """Whether the writing is darker than its ground: it is the rarer and further from the usual tone around it."""
    height, width = grey.shape
    if width < 1.3 * height < 130:  # a crop of one or two characters, in which ink need not be rare
        return ink_is_dark(grey)
    step = max(min(height, width) // 20, 1)
    usual = cv2.medianBlur(np.pad(grey[::step, ::step], 10, mode="reflect"), 21)[10:-10, 10:-10]
    away = cv2.subtract(grey, cv2.resize(usual, (width, height)), dtype=cv2.CV_32F)
    # The tips of a desk's corners, or of a frame, lie at the border.
    away = away[height // 10 : height - height // 10, min(height, width) // 10 : width - min(height, width) // 10]
    return bool((away * away * away).sum() <= 0)


def ink_in(grey: Pixels) -> Ink:
    """Of dark writing on light paper."""
    side = min(max(len(grey) // 3, 9), _WIDEST_STROKE)
    smooth = np.asarray(cv2.blur(grey, (3, 3)), np.uint8)
    if len(grey) >= 36 and quantile(cv2.absdiff(grey, smooth), 0.5) > 2:
        grey = np.asarray(cv2.GaussianBlur(grey, (3, 3), 0.6), np.uint8)
    paper = closed(smooth, side, side)
    found = _darker(grey, paper)
    if np.ptp(paper) <= 0.3 * int(found.darkness.max()):
        return found
    # In uneven light, the rim of a shadow along the border passes for a stroke. Continued outwards, it is too wide for
    # one; but so are the strokes along the border of a tight crop.
    pad = side // 2 + 1
    within = _darker(grey, closed(continued(smooth, pad), side, side)[pad:-pad, pad:-pad])
    strong = 0.4 * int(found.darkness.max())
    writing = Box.around(above(within.darkness, max(1.5 * within.floor, strong)))
    lost = cv2.subtract(found.darkness, within.darkness).max()
    return found if writing.height > _TIGHT * len(grey) and lost > 1.5 * strong else within


def _darker(grey: Pixels, paper: Pixels) -> Ink:
    signed = np.asarray(cv2.addWeighted(paper, 1, grey, -1, _ZERO), np.uint8)
    low, middle = quantile(signed, 0.12), quantile(signed, 0.42)
    darkness = np.maximum(signed, middle) - np.uint8(middle)
    # A shadow dims ink and paper alike, so their ratio is what stays; in deep shade it would only raise the noise.
    brightest = int(paper.max())
    even = cv2.divide(darkness, np.maximum(paper, brightest * 3 // 5 + 1), scale=brightest)
    return Ink(np.asarray(even, np.uint8), float(middle - low))
