"""The marks in the unused boxes of a comb. The network has no class for them, so their shape is tested."""

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.pages.template import CROSS, DASH
from lenet.vision.box import Box

# Lengths are in pixels of the network's input, where a character is 20 high.
_INK, _FAINT_INK = 110, 60  # of 255; an arm may fade as the pen lifts
_ZOOM = 3  # outlines are followed at this multiple
_FLAT = 3  # times as wide as high, for a dash
_SHALLOWEST_NOTCH = 0.6
_CROSSING = 6.0  # the furthest that a notch ends from the middle of the four
_LARGEST_HOLE = 1.0  # in area
_ON_ARM, _SHARE_ON_ARMS = 2.8, 0.85  # how near its middle line an arm's ink is, and how much of all ink must be so


def is_filler(seen: Pixels, filler: str | None) -> bool:
    """`seen` is the network's input, [32, 32]."""
    if filler == DASH:
        extent = Box.around((seen > _INK).view(np.uint8))
        return extent.width >= _FLAT * extent.height > 0
    return filler == CROSS and (_is_cross(seen, _INK) or _is_cross(seen, _FAINT_INK))


def _is_cross(seen: Pixels, threshold: int) -> bool:
    """Four straight arms from one middle, one towards each corner, with a notch between each two and no loop."""
    ink = (cv2.resize(seen, None, fx=_ZOOM, fy=_ZOOM) > threshold).view(np.uint8)
    contours, _ = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours or len(contour := max(contours, key=cv2.contourArea)) < 8 * _ZOOM:
        return False
    whole = cv2.drawContours(np.zeros_like(ink), [contour], 0, 1, cv2.FILLED)
    if (whole > ink).sum() > _LARGEST_HOLE * _ZOOM**2:
        return False
    try:
        defects = cv2.convexityDefects(contour, cv2.convexHull(contour, returnPoints=False))
    except cv2.error:  # the outline runs through itself
        return False
    notches = sorted([] if defects is None else defects.reshape(-1, 4).tolist(), key=lambda notch: -notch[3])[:4]
    if len(notches) < 4 or notches[-1][3] / 256 < _SHALLOWEST_NOTCH * _ZOOM:
        return False
    outline, ends = contour.reshape(-1, 2) / _ZOOM, sorted(int(notch[2]) for notch in notches)
    middle = outline[ends].mean(axis=0)
    if np.linalg.norm(outline[ends] - middle, axis=1).max() > _CROSSING:
        return False
    arms = np.split(np.roll(outline - middle, -ends[0], axis=0), np.subtract(ends[1:], ends[0]))
    tips = np.array([arm[np.linalg.norm(arm, axis=1).argmax()] for arm in arms])
    if len({(x > 0, y > 0) for x, y in tips.tolist()}) < 4:
        return False
    lines = (np.linspace(0, 1, 12)[:, None, None] * tips).reshape(-1, 2) + middle
    points = np.argwhere(seen.T > _INK) + 0.5
    return bool((np.linalg.norm(points[:, None] - lines, axis=2).min(axis=1) <= _ON_ARM).mean() >= _SHARE_ON_ARMS)
