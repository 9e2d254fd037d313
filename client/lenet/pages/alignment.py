"""Laying a page on a template's page: matched corners give a homography, and the print around each field refines it.

The second step follows a page that is not flat, and is also the test of whether the field is really there.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Pixels
from lenet.vision.box import Box
from lenet.vision.found import Matrix, zoomed
from lenet.vision.thumbnails import scaled

_SIDE = 1100  # the longer one, at which pages are compared
_FEATURES = 3000
_DISTINCT = 0.8  # Lowe's ratio of the best match's distance to the next one's
_TOLERANCE = 4.0  # pixels by which a match may miss the homography
_FEWEST_MATCHES = 15
_PEN = 15  # pixels: what is dark and narrower than this is ink, whatever the light
_RULE = 4  # pixels inside a field's box that may belong to its rules
_BLUR = 1.5  # so that a rule still meets itself a pixel off
_AROUND, _REACH = 45, 12  # pixels around a field that are compared, and by which the field may be moved
_TILE = 140
_PULL = 0.004  # of likeness, for each pixel moved: along a lone rule any shift is as good as none
# Correlations of ink. Copies of a form differ in their handwriting, and other forms of one house share its heading.
_SAME_PAGE, _SAME_PLACE = 0.65, 0.45
_FAINTEST = 6.0  # the standard deviation of ink, in grey levels, in a part that has print to go by


@dataclass(frozen=True)
class Original:
    """A template's page, as other pages are compared with it."""

    ink: Floats
    points: Floats  # [N, 2]
    descriptors: Pixels  # [N, 32]
    to_page: Matrix  # from `ink`
    printed: Pixels | None = None  # 0 where `ink` may be one copy's own handwriting

    @classmethod
    def of(cls, grey: Pixels, zoom: float = 1.0, side: int = _SIDE) -> Self:
        """`zoom` is how many times larger than `grey` the page is."""
        shrink = max(grey.shape) / side
        small = scaled(grey, max(round(grey.shape[1] / shrink), 1), max(round(len(grey) / shrink), 1))
        paper = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((_PEN, _PEN), np.uint8))
        level = np.asarray(cv2.divide(small, cv2.max(paper, np.full_like(paper, 64)), scale=255), np.uint8)
        keypoints: Sequence[cv2.KeyPoint] = ()
        descriptors = None
        if min(small.shape) > 2 * _PEN:
            keypoints, descriptors = cv2.ORB.create(_FEATURES).detectAndCompute(level, None)
        points = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
        ink = cv2.GaussianBlur(cv2.subtract(paper, small).astype(np.float32) / np.maximum(paper, 64), (0, 0), _BLUR)
        described = np.empty((0, 32), np.uint8) if descriptors is None else np.asarray(descriptors, np.uint8)
        return cls(np.asarray(255 * ink, np.float32), points, described, zoomed(zoom * shrink))

    def with_fields(self, boxes: Iterable[Box]) -> Self:
        printed = np.ones(self.ink.shape, np.uint8)
        for box in boxes:
            printed[bounds(box, self.from_page).widened(-_RULE).slices] = 0
        return replace(self, printed=printed)

    @property
    def from_page(self) -> Matrix:
        return np.asarray(np.linalg.inv(self.to_page), np.float64)

    @property
    def has_print(self) -> bool:
        return len(self.points) >= 2 * _FEWEST_MATCHES


@dataclass(frozen=True)
class Alignment:
    original: Original
    to_page: Matrix  # from the original's `ink`
    ink: Floats  # the page's, laid on the original's

    def place(self, box: Box) -> tuple[Matrix, bool]:
        """The map from the template's pixels to the page's near `box`, and whether the print there agrees."""
        to_ink = self.original.from_page
        likeness, across, down = self._match(bounds(box, to_ink).widened(_AROUND)) or (1, 0, 0)
        is_there = likeness >= _SAME_PLACE and max(abs(across), abs(down)) < _REACH
        return self.to_page @ zoomed(1, across, down) @ to_ink, is_there

    def likeness(self) -> float:
        """The median over tiles, each moved to where it fits best, so that a curved page is still like a flat one."""
        height, width = self.ink.shape
        corners = product(range(0, width - _TILE // 2, _TILE), range(0, height - _TILE // 2, _TILE))
        matches = [match for x, y in corners if (match := self._match(Box(x, y, x + _TILE, y + _TILE)))]
        return float(np.median([likeness for likeness, _, _ in matches] or 0))

    def _match(self, part: Box) -> tuple[float, int, int] | None:
        """The best correlation with that part of the original, and its shift; nothing, if it has no print."""
        expected = self.original.ink[part.slices]
        printed = None if self.original.printed is None else self.original.printed[part.slices]
        mask = None if printed is None or printed.all() else printed
        if cv2.meanStdDev(expected, mask=mask)[1].item() < _FAINTEST:
            return None
        height, width = expected.shape
        centre = part.left + (width - 1) / 2, part.top + (height - 1) / 2
        found = cv2.getRectSubPix(self.ink, (width + 2 * _REACH, height + 2 * _REACH), centre)
        likeness = cv2.matchTemplate(found, expected, cv2.TM_CCOEFF_NORMED, mask=mask)
        likeness[~(np.abs(likeness) <= 1.001)] = 0  # bare paper divides by zero
        shifts = np.arange(-_REACH, _REACH + 1)
        _, best, _, (x, y) = cv2.minMaxLoc(likeness - _PULL * np.hypot(shifts, shifts[:, None]))
        return best, x - _REACH, y - _REACH


def align(original: Original, grey: Pixels, zoom: float = 1.0) -> Alignment | None:
    """Nothing, if the page is no copy of the original. It may be turned any way."""
    # A page that lies small on a desk needs a closer look.
    for side in (_SIDE, 2 * _SIDE)[: 1 + (max(grey.shape) > 1.3 * _SIDE)]:
        page = Original.of(grey, zoom, side)
        if (homography := _homography(original, page)) is None:
            continue
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        ink = cv2.warpPerspective(page.ink, homography, original.ink.shape[::-1], flags=flags)
        alignment = Alignment(original, page.to_page @ homography, np.asarray(ink, np.float32))
        if alignment.likeness() >= _SAME_PAGE:
            return alignment
    return None


def _homography(original: Original, page: Original) -> Matrix | None:
    if len(page.points) < _FEWEST_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(original.descriptors, page.descriptors, 2)
    matches = [(best.queryIdx, best.trainIdx) for best, second in pairs if best.distance < _DISTINCT * second.distance]
    if len(matches) < _FEWEST_MATCHES:
        return None
    ours, theirs = np.transpose(matches)
    matrix, inliers = cv2.findHomography(original.points[ours], page.points[theirs], cv2.USAC_MAGSAC, _TOLERANCE)
    if matrix is None or inliers.sum() < _FEWEST_MATCHES:
        return None
    outline = corners(Box(0, 0, original.ink.shape[1], len(original.ink)), np.asarray(matrix, np.float64))
    is_a_sheet = (
        cv2.isContourConvex(outline.astype(np.float32)) and cv2.contourArea(outline.astype(np.float32), True) > 0
    )
    return np.asarray(matrix, np.float64) if is_a_sheet else None


def corners(box: Box, matrix: Matrix) -> NDArray[np.float64]:
    """[4, 2], clockwise from the top left."""
    points = [(box.left, box.top), (box.right, box.top), (box.right, box.bottom), (box.left, box.bottom)]
    return np.asarray(cv2.perspectiveTransform(np.array([points], np.float64) - 0.5, matrix)[0] + 0.5, np.float64)


def bounds(box: Box, matrix: Matrix) -> Box:
    points = corners(box, matrix).round().astype(int)
    return Box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
