"""A line as the 1998 network can read it: ink on black, level and upright, in strokes as bold as MNIST's."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats
from lenet.model.preprocessing import SIDE
from lenet.vision import glyphs
from lenet.vision.box import Box
from lenet.vision.found import Found, Matrix, between_centres
from lenet.vision.frames import Frame, check_width

_MARGIN = 14  # bare columns at each end, so that the middle of a window reaches the first and the last character
_WRITING_ROWS = 19.0  # between the highest and the lowest fiftieth of the ink; MNIST has 18
_CENTRE = SIDE / 2 + 0.5  # as in MNIST
_PITCH, _STRETCH = 12.0, (0.85, 1.45)  # narrow writing is widened towards this pitch, since steps are 4 columns apart
_MOST_SLANT = 0.9
_OVERSAMPLE = 2


def ink_strip(ink: Floats, view: Box, frame: Frame) -> Found:
    """From the writing's ink, 0 to 1, in a map that covers `view`."""
    across, down = ink.shape[1] / view.width, len(ink) / view.height
    to_ink = np.array([[across, 0, -across * view.left], [0, down, -down * view.top], [0, 0, 1]])

    def drawn(frame: Frame, slant: float, stretch: float) -> tuple[Floats, Matrix]:
        down = frame.height / _WRITING_ROWS  # pixels of the picture for one of the strip
        across, spare = down / stretch, down * (2 + abs(slant) * _WRITING_ROWS / 2)
        left, width = frame.left - spare, math.ceil((frame.right - frame.left + 2 * spare) / across)
        check_width(width + 2 * _MARGIN, frame)
        y = frame.middle - frame.slope * (frame.left + frame.right) / 2
        upright = [[across, -slant * down, left + slant * down * _CENTRE], [0, down, -down * _CENTRE], [0, 0, 1]]
        to_picture = np.array([[1, 0, 0], [frame.slope, 1, y], [0, 0, 1]]) @ upright
        matrix = between_centres(to_ink @ to_picture @ np.diag([1 / _OVERSAMPLE, 1 / _OVERSAMPLE, 1]))
        size, flags = (_OVERSAMPLE * width, _OVERSAMPLE * SIDE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(ink, matrix[:2], size, flags=flags)), to_picture

    level, _ = drawn(frame, 0, 1)
    slant, (rows, shift) = _slant(level), _rows(level)
    stretch = math.sqrt(_PITCH / _pitch(level, slant, rows))
    down = frame.height / _WRITING_ROWS
    frame = replace(frame, height=rows * down, middle=frame.middle + shift * down)
    large, to_picture = drawn(frame, slant, min(max(stretch, _STRETCH[0]), _STRETCH[1]))
    bold = cv2.convertScaleAbs(large, alpha=255)
    if lacking := glyphs.lack_of_boldness(glyphs.stroke_width(bold), _OVERSAMPLE):
        bold = glyphs.thickened(bold, lacking)
    small = cv2.resize(bold, None, fx=1 / _OVERSAMPLE, fy=1 / _OVERSAMPLE, interpolation=cv2.INTER_AREA)
    pixels = np.asarray(cv2.convertScaleAbs(small, alpha=255 / (0.92 * glyphs.peak(small))), np.uint8)

    inked = np.flatnonzero(pixels.max(axis=0) > 64).tolist() or [0]
    start, before = max(inked[0] - 1, 0), _MARGIN - 1
    pixels = pixels[:, start : inked[-1] + 2]
    strip = np.pad(pixels, ((0, 0), (before, max(before, SIDE - before - pixels.shape[1]))))
    return Found(strip, between_centres(to_picture @ [[1, 0, start - before], [0, 1, 0], [0, 0, 1]]))


def _slant(ink: Floats) -> float:
    """Along a stroke f(x + s y), the slope down is s times the slope across."""
    smooth = cv2.GaussianBlur(ink, (3, 3), 0)
    across, down = cv2.Sobel(smooth, -1, 1, 0).ravel(), cv2.Sobel(smooth, -1, 0, 1).ravel()
    return float(np.clip((across * down).sum() / max(float((across * across).sum()), 1e-6), -_MOST_SLANT, _MOST_SLANT))


def _body(ink: Floats) -> NDArray[np.bool_]:
    return np.asarray(ink >= 0.38 * ink.max())


def _rows(ink: Floats) -> tuple[float, float]:
    """How many rows the writing fills, and how far its middle lies below the centre."""
    ys = (np.nonzero(_body(ink))[0] + 0.5) / _OVERSAMPLE
    top, bottom = float(ys[len(ys) // 50]), float(ys[-1 - len(ys) // 50])
    return max(bottom - top + 1 / _OVERSAMPLE, _WRITING_ROWS / 2), (top + bottom + 2 * float(ys.mean())) / 4 - _CENTRE


def _pitch(ink: Floats, slant: float, rows: float) -> float:
    """From one upright stroke to the next, in columns of writing that has its full height."""
    body = _body(ink)
    strokes = max(int((body[:, 1:] > body[:, :-1]).sum()), 1) / (_OVERSAMPLE * rows)
    return max(int(ink.shape[1]) / _OVERSAMPLE - 4 - abs(slant) * rows, 0.4 * rows) / strokes * _WRITING_ROWS / rows
