"""A piece of paper photographed on a desk, or scanned under a black lid."""

from dataclasses import dataclass

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.vision.box import Box
from lenet.vision.handwriting.morphology import rim, steepness

_MIN_SIDE = 20  # pixels; a smaller patch is no sheet with writing on it
_MIN_SHARE = 0.04  # of the picture
_SQUARENESS = 0.92  # the share of its area that its four corners span; for an oval, 0.64
_SOLIDITY = 0.75  # writing covers less than a quarter of a sheet
_MAX_ASPECT = 2.2  # a longer patch may be a bold 1
_MOST_SKEW = 0.42  # the cosine of a corner: 25 degrees from square
_INSET = 0.04  # of each side, left out with the sheet's edge


@dataclass(frozen=True)
class Sheet:
    corners: Floats  # [4, 2], clockwise from the top left

    def _view(self) -> tuple[Floats, tuple[int, int]]:
        """The map from the sheet, seen straight on, to the picture; and the sheet's size."""
        width, height = (round(float(np.linalg.norm(self.corners[i] - self.corners[0]))) for i in (1, 3))
        square = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
        return np.asarray(cv2.getPerspectiveTransform(square, self.corners)), (width, height)

    @property
    def to_picture(self) -> Floats:
        """[3, 3], from the coordinates of `cut_from`'s result."""
        return self._view()[0]

    def cut_from(self, picture: Pixels) -> Pixels:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(picture, *self._view(), flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def in_picture(self, box: Box) -> Box:
        corners = np.array([[(x, y) for x in (box.left, box.right) for y in (box.top, box.bottom)]], np.float32)
        x, y, width, height = cv2.boundingRect(cv2.perspectiveTransform(corners, self.to_picture))
        return Box(x, y, x + width, y + height)


def _skew(corners: Floats) -> float:
    sides = np.roll(corners, -1, axis=0) - corners
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    return float(np.abs((sides * np.roll(sides, 1, axis=0)).sum(axis=1)).max())


def find_sheet(grey: Pixels, zoom: int, widest: float = _MAX_ASPECT) -> Sheet | None:
    """A bright four-cornered patch in a darker surround, as it lies in a picture `zoom` times the size of `grey`.

    It is at most `widest` times as wide as it is high.
    """
    if min(grey.shape) < _MIN_SIDE:
        return None
    bright = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
    if rim(bright).mean() > 0.3 * 255 or not bright.any():
        return None
    outlines = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))
    area, sides = cv2.contourArea(hull), cv2.minAreaRect(hull)[1]
    _, _, width, height = cv2.boundingRect(hull)
    aspect = widest if width > height else _MAX_ASPECT
    if area < _MIN_SHARE * grey.size or min(sides) < max(_MIN_SIDE, max(sides) / aspect):
        return None
    corners = cv2.approxPolyDP(hull, 0.04 * cv2.arcLength(hull, True), True)[:, 0].astype(np.float32)
    if len(corners) != 4 or cv2.contourArea(corners) < _SQUARENESS * area or _skew(corners) > _MOST_SKEW:
        return None
    inside = cv2.fillConvexPoly(np.zeros_like(grey), hull, (255,))
    outline = cv2.polylines(np.zeros_like(grey), [hull], True, (255,))
    # A pool of light has no sharp edge.
    if cv2.mean(bright, inside)[0] < 255 * _SOLIDITY or cv2.mean(steepness(grey), outline)[0] < np.ptp(grey) / 4:
        return None
    spokes = corners - corners.mean(axis=0)
    corners = (corners - 2 * _INSET * spokes + 0.5) * zoom
    return Sheet(corners[np.argsort(np.arctan2(spokes[:, 1], spokes[:, 0]))].astype(np.float32))
