"""What a form prints in a field: lines to write on, a box around it, or a box for each character."""

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.vision.box import Box
from lenet.vision.handwriting.lines import box_walls, erased, is_tight_crop, ruled
from lenet.vision.handwriting.morphology import above, grown, opened, patches

_LONG = 2.5  # times the height of the writing; no stroke is so long, nor are two that touch
_SLOPES = (0, 0.018, -0.018, 0.036, -0.036, 0.055, -0.055, 0.08, -0.08)
_SQUARENESS = 0.91  # the share of its bounding rectangle that a box fills; for an oval, 0.79
_SMALLEST_BOX = 14  # pixels
_LEAST_TICKS = 3


def without_rulings(ink: Pixels, floor: float) -> Pixels:
    level = max(0.6 * floor, 0.12 * int(ink.max()))
    mask = above(ink, level)
    strokes, walls = _strokes_and_walls(ink, mask, level)
    found = [picture for picture in (_crossing(ink, level), strokes) if picture is not None]
    across = np.maximum.reduce(found) if found else None
    down = _dividers(ink, mask, across)
    if across is not None and down is None and _count_of_lines(across) > 2:
        down = ruled(np.ascontiguousarray(ink.T), level)  # the margin of a ruled page
        down = None if down is None else np.ascontiguousarray(down.T)
    if across is None and down is None and walls is None:
        return ink
    rest = erased(ink, across, down, walls)
    if across is not None:
        uprights = np.maximum.reduce([np.zeros_like(ink), *(part for part in (down, walls) if part is not None)])
        return _without_ticks(np.maximum(rest, _bumps(ink, across) * (grown(uprights, 1, 3) == 0)), across, level)
    if walls is None:  # upright lines alone may be ones, in a tight crop
        is_narrow = rest.max() <= floor and ink.shape[1] < 0.8 * len(ink)
        return ink if is_narrow or Box.around(above(rest, level)).height > 0.85 * len(ink) else rest
    return rest


def _crossing(ink: Pixels, level: float) -> Pixels | None:
    """A picture of the lines that cross the whole field. In a tight crop, the writing itself may reach across."""
    lines = ruled(ink, level)
    if lines is None or is_tight_crop(ink, lines, None):
        return None
    strong = above(ink, 0.5 * int(ink.max()))
    height = Box.around(strong).height
    if ink.shape[1] < 1.1 * height and lines.max() > 0.5 * ink.max() and patches(strong)[0].max() == 1:
        return None  # the bar of a single character
    # A line is thin between the strokes that cross it, or else thick all along.
    thick = opened(strong, max(height // 8, 3), 1) & above(lines, 0.5 * int(lines.max()))
    return None if 0.55 < thick.any(axis=0).mean() < 0.97 and _count_of_lines(lines) < 3 else lines


def _bumps(ink: Pixels, across: Pixels) -> Pixels:
    """What makes a dark line thicker. A decimal point that lies on it would otherwise go with it."""
    dark, band = above(ink, 0.5 * int(ink.max())), above(across, 0.5 * int(across.max()))
    heights = np.count_nonzero(dark & band, axis=0)[band.any(axis=0)]
    thickness = round(np.median(heights) / max(_count_of_lines(band), 1))
    return ink & band & opened(dark, thickness + 3, 3)


def _count_of_lines(across: Pixels) -> int:
    return int(np.count_nonzero(np.diff(across[:, across.shape[1] // 2] > 0))) // 2


def _strokes_and_walls(ink: Pixels, mask: Pixels, level: float) -> tuple[Pixels | None, Pixels | None]:
    """A picture of the level lines, which need not cross the whole field; and one of the walls of boxes."""
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    bounds = list(map(cv2.boundingRect, outlines))
    # A minus sign is long only for its own height, so the measure is the tallest mark.
    longest = round(_LONG * max((height for *_, height in bounds), default=0))
    strokes, walls = np.zeros_like(ink), np.zeros_like(ink)
    for outline, (left, top, width, height) in zip(outlines, bounds, strict=True):
        if width < _SMALLEST_BOX:
            continue
        place = Box(left, top, left + width, top + height).widened(3).slices
        part, sides = np.ascontiguousarray(ink[place]), cv2.minAreaRect(outline)[1]
        if min(sides) >= _SMALLEST_BOX and cv2.contourArea(outline) > _SQUARENESS * sides[0] * sides[1]:
            inside = mask[top + height // 5 : top + height - height // 5, left + width // 5 : left + width - width // 5]
            # A narrow rectangle with nothing tall in it is a square-cut 0 or 8.
            if width < 0.7 * height and Box.around(inside).height < 0.4 * height:
                continue
            length = round(0.85 * min(width, _LONG * height))
            if (own := box_walls(part, level)) is not None:
                walls[place] = np.maximum(walls[place], own)
        elif width > longest:
            length = longest
        else:
            continue
        strokes[place] = np.maximum(strokes[place], _straight(part, length))
    return strokes if strokes.any() else None, walls if walls.any() else None


def _without_ticks(rest: Pixels, across: Pixels, level: float) -> Pixels:
    """A comb has ticks that stand on its line, all of one height. Unlike a row of ones, they are lower than the
    writing, or else start and end where the line does.
    """
    numbers, stats = patches(above(rest, level))
    line = above(across, 0.5 * int(across.max()))
    left, top, width, height, _ = stats.T
    stands = grown(line, 7, 3)[np.minimum(top + height, len(rest) - 1), left + width // 2] > 0
    ticks = stands & (width <= 3 + 0.6 * height) & (height > 3)
    ticks[0] = False
    for number in np.flatnonzero(ticks).tolist():  # a bare upright bar, but for what is left of the line at its foot
        shaft = numbers[top[number] :, left[number] :][: height[number] * 2 // 3, : width[number]] == number
        ticks[number] = shaft.any(axis=0).sum() <= 1 + shaft.all(axis=0).sum() * 2 <= 5 + 0.6 * height[number]
    if ticks.sum() < _LEAST_TICKS:
        return rest
    usual = np.median(height[ticks])
    ticks &= np.abs(height - usual) <= 2 + 0.1 * usual
    # Commas stand on a line too, but there are far fewer of them than digits.
    if ticks.sum() < max(_LEAST_TICKS, 0.6 * (height[1:] > 1.5 * usual).sum()):
        return rest
    extent = Box.around(line)
    ends_with_line = max(abs(left[ticks].min() - extent.left), abs((left + width)[ticks].max() - extent.right)) < 6
    ends_with_line &= extent.left > 0 and extent.right < rest.shape[1]
    if usual > 0.6 * height[1:].max() and not ends_with_line:
        return rest
    return np.where(grown(ticks.view(np.uint8)[numbers], 3, 3), np.uint8(0), rest)


def _straight(ink: Pixels, length: int) -> Pixels:
    """The ink that lies in nearly level runs of that length."""
    pad = round(max(_SLOPES) * ink.shape[1] / 2) + 1
    thick = grown(np.pad(ink, ((pad, pad), (0, 0))), 3, 1)
    height, width = thick.shape

    def sheared(picture: Pixels, slope: float) -> Pixels:
        shear = np.array([[1, 0, 0], [slope, 1, -slope * width / 2]])
        return np.asarray(cv2.warpAffine(picture, shear, (width, height), flags=cv2.INTER_NEAREST))

    runs = {slope: opened(sheared(thick, slope), 1, length) for slope in _SLOPES}
    best = max(runs, key=lambda slope: cv2.sumElems(runs[slope])[0])
    return grown(sheared(runs[best], -best), 3, 3)[pad:-pad]


def _dividers(ink: Pixels, mask: Pixels, across: Pixels | None) -> Pixels | None:
    """A picture of the upright lines that have no loose end: each runs into a level line or out of the picture."""
    ends = np.zeros_like(mask) if across is None else mask & above(across, 0.5 * int(across.max()))
    ends[[0, -1]] = 255
    if across is None and not (mask[0].any() and mask[-1].any()):
        return None
    # The room between two level lines, or else the picture's height, is what a divider must span.
    rows = np.flatnonzero(ends.mean(axis=1) > 0.25 * ends[1:-1].mean(axis=1).max(initial=0))
    inner = np.diff(rows[1:-1]).max(initial=0)
    span = int(inner if inner >= _SMALLEST_BOX else np.diff(rows).max(initial=0))
    if span < _SMALLEST_BOX:
        return None
    runs = opened(grown(ink, 1, 3), span - 1, 1)
    numbers, stats = patches(above(runs, 0.25 * int(ink[mask > 0].mean())) & grown(mask, 1, 3))
    is_divider, near_end = np.zeros(len(stats), bool), grown(ends, 5, 3)
    for number, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1):
        columns = slice(left, left + width)
        is_held = near_end[top, columns].any() and near_end[top + height - 1, columns].any()
        is_divider[number] = is_held and width <= 3 + 0.16 * height
    return np.where(is_divider[numbers], runs, np.uint8(0)) if is_divider.any() else None
