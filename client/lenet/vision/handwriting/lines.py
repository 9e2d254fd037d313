"""Ruled lines and the edges of boxes.

A line is long, thin and straight, as many strokes are too. What sets it apart is that it has no loose end: it runs
right across the picture, or it is one side of a closed rectangle.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.vision.box import Box
from lenet.vision.handwriting.morphology import above, closed, grown

_SHORTEST = 24  # pixels
_STEEPEST = 0.12  # the slope, 7 degrees, up to which a line counts as level or upright
_MOST_SLOPES = 12  # tried each way
_SAMPLES, _GAPS = 32, 1  # a line is looked for at this many places, and may be missing at this many
_SQUARENESS = 0.92  # the share of its bounding rectangle that the inside of a box fills; for an oval, 0.79
_NARROWEST_EMPTY_BOX = 0.62  # width over height; a narrower rectangle with nothing in it is a square-cut 0


def without_lines(ink: Pixels, floor: float) -> Pixels:
    peak = int(ink.max())
    if peak <= floor or max(ink.shape) < _SHORTEST or ink.shape[1] < len(ink) / 3 < _SHORTEST * 2:
        return ink  # in so small or narrow a picture, every stroke is the character's
    level = max(0.4 * floor, 0.08 * peak)
    across, down = ruled(ink, level), ruled(np.ascontiguousarray(ink.T), level)
    down = None if down is None else np.ascontiguousarray(down.T)
    box = box_walls(ink, max(0.8 * floor, 0.15 * peak))
    if across is None and down is None and box is None:
        return ink
    if box is None and is_tight_crop(ink, across, down):
        return ink

    rest = erased(ink, across, down, box)
    darkest_line = max(int(picture.max()) for picture in (across, down, box) if picture is not None)
    if rest.max() > 2 * darkest_line or _tallest_mark(above(rest, max(floor, 0.15 * peak))) >= min(
        0.2 * min(ink.shape), 9
    ):
        return rest
    # With nothing else written, a single upright stroke away from the sides is a 1.
    if down is not None and box is None and _is_single_and_central(down):
        return ink if across is None else erased(ink, across, None, None)
    return rest if min(ink.shape) > 100 else np.zeros_like(ink)  # on a large picture even a speck gets a second look


def _tallest_mark(mask: Pixels) -> int:
    """The height of the tallest mark; what is left of a level line is flat."""
    return int(cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_HEIGHT].max(initial=0))


def _is_single_and_central(down: Pixels) -> bool:
    (height, width), lines = down.shape, Box.around(down)
    return bool(lines.width < height / 3 and 0.36 * width < lines.left + lines.right < 1.64 * width)


def is_tight_crop(ink: Pixels, across: Pixels | None, down: Pixels | None) -> bool:
    """In a tight crop the bar of a 7 and the stem of a 4 also run from border to border. But then the picture is
    no larger than one character, and those "lines" are as dark as the rest and of one piece with it.
    """
    (height, width), peak = ink.shape, int(ink.max())
    strong = above(ink, 0.3 * peak)
    whole = Box.around(strong)
    if whole.height < 0.85 * height or whole.width > 1.9 * height:
        return False
    fills = whole.width >= 0.85 * width
    pieces = cv2.connectedComponentsWithStats(strong)[2][1:, cv2.CC_STAT_AREA]
    if fills and _stroke_width(strong) > max(height, width) / 14 and pieces.max() > 0.7 * pieces.sum():
        return True  # far too thick for lines
    if whole.width > 1.3 * height or pieces.max() < 0.97 * pieces.sum():
        return False
    if any(lines is not None and lines.max() < 0.55 * peak for lines in (across, down)):
        return False
    if across is not None and down is not None and width > 0.5 * height:
        # Two bare lines that cross are the corner of a cell.
        return bool(erased(ink, across, down, None).max() > 0.5 * peak)
    return fills or (down is not None and _is_single_and_central(down))


def _stroke_width(mask: Pixels) -> float:
    """A stroke's area is its length times its width, and its outline is twice its length."""
    outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return 2 * cv2.countNonZero(mask) / (1 + sum(cv2.arcLength(outline, True) for outline in outlines))


def ruled(ink: Pixels, level: float) -> Pixels | None:
    """A picture of the nearly level lines that cross the whole of this one."""
    height, width = ink.shape
    end = width // _SAMPLES + 1
    if width < _SHORTEST * 3 // 4 or min(ink[:, :end].max(), ink[:, -end:].max()) <= level:
        return None
    # A thin line that falls between two rows of pixels is pale in both, and a dotted one has gaps.
    thick = grown(ink, 3, 3)
    steps = min(math.ceil(_STEEPEST * width / 2), _MOST_SLOPES)
    slopes = np.array(sorted(np.linspace(-_STEEPEST, _STEEPEST, 2 * steps + 1), key=abs))
    columns = np.linspace(0, width - 1, _SAMPLES).round().astype(int)

    def sampled(at: NDArray[np.int64]) -> Pixels:
        """[slope, row, sample]"""
        rows = np.arange(height)[:, None] + np.rint(slopes[:, None, None] * (at - width / 2)).astype(int)
        return np.asarray(thick.take(np.clip(rows, 0, height - 1) * width + at))

    # Most pictures have no line, which a few of the places already show.
    if (sampled(columns[1::6]) <= level).sum(axis=2).min() > _GAPS:
        return None
    samples = sampled(columns)
    # The level that a row keeps up nearly all the way is not changed by strokes that cross it.
    kept_up = np.sort(samples.astype(np.uint32), axis=2)[:, :, _GAPS]  # NumPy sorts this type fastest
    best = int(kept_up.sum(axis=1).argmax())
    found = kept_up[best] > level
    if not found.any():
        return None
    usual = np.sort(samples[best], axis=1)[:, _SAMPLES // 2]
    profile = grown((np.minimum(usual, 2.0 * kept_up[best]) * found).astype(np.uint8)[:, None], 3, 1)
    shear = np.array([[1, 0, 0], [slopes[best], 1, -slopes[best] * width / 2]])
    return np.asarray(
        cv2.warpAffine(np.repeat(profile, width, axis=1), shear, (width, height), flags=cv2.INTER_NEAREST)
    )


def box_walls(ink: Pixels, level: float) -> Pixels | None:
    """A picture of the walls of a closed rectangle."""
    mask = above(ink, level)
    outlines, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [
        (outline, parent) for outline, parent in zip(outlines, family[0, :, 3].tolist(), strict=True) if parent >= 0
    ]
    if not holes:
        return None
    # A character that touches the walls cuts the inside into several holes.
    owner = max(holes, key=lambda hole: cv2.contourArea(hole[0]))[1]
    inside = cv2.convexHull(np.concatenate([outline for outline, parent in holes if parent == owner]))
    centre, sides, angle = cv2.minAreaRect(inside)
    if min(sides) < _SHORTEST // 2 or cv2.contourArea(inside) < _SQUARENESS * sides[0] * sides[1]:
        return None

    def rectangle(margin: float) -> Pixels:
        corners = cv2.boxPoints((centre, (sides[0] + 2 * margin, sides[1] + 2 * margin), angle))
        return np.asarray(
            cv2.fillConvexPoly(np.zeros_like(ink), np.rint(corners * 16).astype(np.int32), (255,), shift=4)
        )

    within, thickest = rectangle(-2), min(sides) / 6
    thickness = np.count_nonzero(mask & rectangle(thickest) & ~within) / (2 * sum(sides))
    bounds = Box.around(within)
    empty = Box.around(mask & within).height < 0.3 * bounds.height
    if thickness > 0.8 * thickest or (empty and bounds.width < _NARROWEST_EMPTY_BOX * bounds.height):
        return None
    walls = rectangle(thickness + 2) & ~within
    return walls & np.uint8(np.quantile(ink[(walls & mask) > 0], 0.9))


def erased(ink: Pixels, across: Pixels | None, down: Pixels | None, box: Pixels | None) -> Pixels:
    """Take out what is no darker than the lines, and mend the strokes that cross them."""
    lines = np.zeros_like(ink)
    for picture in (across, down):  # where two lines cross, the paper is darker than under either
        lines = lines if picture is None else np.asarray(cv2.addWeighted(lines, 1, picture, 1.25, 0), np.uint8)
    if box is not None:
        lines = np.maximum(lines, np.asarray(cv2.convertScaleAbs(box, alpha=1.25), np.uint8))
    rest = ink * (ink > lines)
    covered = above(lines, 0)
    gap = 2 * round(float(cv2.distanceTransform(covered, cv2.DIST_C, 3).max())) + 1
    gap = min(gap, max(ink.shape) // 5)
    mended = rest
    if across is not None or box is not None:
        mended = np.maximum(mended, closed(grown(rest, 1, 3), gap, 1))
    if down is not None or box is not None:
        mended = np.maximum(mended, closed(grown(rest, 3, 1), 1, gap))
    return np.minimum(ink, mended)
