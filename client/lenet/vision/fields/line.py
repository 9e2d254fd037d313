"""Finding the line of writing among the marks in a field, and how it lies."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats
from lenet.vision.box import Box
from lenet.vision.found import Doubt
from lenet.vision.handwriting.morphology import patches

_LOWEST = 6  # pixels; anything lower is a speck or a dash
_MOST_MARKS = 1000  # only the heaviest are weighed
_TALL = 0.42  # times the height of the writing, from which a mark may be a character
_FAR = 3.5  # times that height: what is further apart is two numbers
_OFF_THE_LINE = 0.92  # and a mark whose middle is this far above or below is not even a comma
_MOST_SLOPE, _MOST_SLANT = 0.3, 0.9


@dataclass(frozen=True)
class Line:
    box: Box  # around all that belongs to it
    middle: tuple[float, float]  # a point on its centre line
    slope: float
    height: float  # between the highest and lowest fiftieth of its ink
    slant: float  # how far strokes lean to the right, for each pixel that they rise
    pitch: float  # from one upright stroke to the next
    doubt: Doubt


def find_line(shaded: Floats) -> Line | None:
    """`shaded` is ink from 0 to 1."""
    numbers, stats = patches((shaded > 0.38).view(np.uint8))
    # A printed pattern is as long as writing, but not as dark. A dot or a dash may be fainter than a character.
    faint, masses = (np.bincount(numbers[shaded > level], minlength=len(stats)) for level in (0.48, 0.62))
    kept = [n for n in np.argsort(-faint, kind="stable")[:_MOST_MARKS].tolist() if faint[n] > 0.2 * stats[n, 4]]
    masses *= masses > 0.1 * stats[:, 4]
    boxes = np.column_stack([stats[kept, :2], stats[kept, :2] + stats[kept, 2:4]])  # left, top, right, bottom
    masses, heights = masses[kept], boxes[:, 3] - boxes[:, 1]
    is_cut = (boxes[:, 1] == 0) ^ (boxes[:, 3] == len(shaded))
    off_centre = np.abs((boxes[:, 1] + boxes[:, 3]) / len(shaded) - 1)
    prominence = np.sqrt(masses) * heights * np.exp(-2 * is_cut * off_centre) * (heights >= _LOWEST)
    if not prominence.any():
        return None
    main = int(prominence.argmax())
    tall = (heights >= _TALL * heights[main]) & (masses >= 0.02 * masses[main])
    members = _in_line_with(boxes, tall, main)

    is_member = np.zeros(len(stats), bool)
    is_member[np.array(kept)[members]] = True
    box = Box(*boxes[members, :2].min(axis=0).tolist(), *boxes[members, 2:].max(axis=0).tolist())
    body = is_member[numbers[box.slices]]
    ys, xs = np.nonzero(body)
    x, y = float(xs.mean()), float(ys.mean())
    # The shapes of a few characters would pass for a slope, so a short line is taken to be nearly level.
    slope = float(((xs - x) * (ys - y)).mean() / (xs.var() + (0.6 * heights[main]) ** 2))
    slope = min(max(slope, -_MOST_SLOPE), _MOST_SLOPE)
    offsets = np.sort(ys - slope * (xs - x))
    top, bottom = offsets[len(offsets) // 50], offsets[-1 - len(offsets) // 50]
    height, y = float(bottom - top + 1), box.top + float(top + bottom + 2 * y) / 4
    x += box.left

    # Dots and dashes belong to it if they lie at its height: a dash at any distance, since a sign must not be lost.
    away = np.abs((boxes[:, 1] + boxes[:, 3]) / 2 - y - slope * ((boxes[:, 0] + boxes[:, 2]) / 2 - x)) / height
    beyond = np.maximum(box.left - boxes[:, 2], boxes[:, 0] - box.right) / height
    belongs = members | ((away < _OFF_THE_LINE) & ((beyond < 1.3) | (boxes[:, 2] - boxes[:, 0] > 0.25 * height)))
    whole = Box(*boxes[belongs, :2].min(axis=0).tolist(), *boxes[belongs, 2:].max(axis=0).tolist())

    rivals = ~members & (away >= _OFF_THE_LINE) & (heights > np.where(is_cut, 0.75, 0.55) * height)
    rivals &= masses > 0.15 * np.median(masses[members])
    doubt: Doubt = "several_lines" if rivals.any() else _split(boxes[members], height)
    strokes = np.count_nonzero(body[:, 1:] > body[:, :-1]) + np.count_nonzero(body[:, 0])
    slant = _slant(shaded[box.widened(2).slices])
    pitch = max(box.width - abs(slant) * height, 0.4 * height) / (strokes / height)
    return Line(whole, (x, y), slope, height, slant, pitch, doubt)


def _in_line_with(boxes: NDArray[np.int32], tall: NDArray[np.bool_], main: int) -> NDArray[np.bool_]:
    """The tall marks that follow one another at one height, outwards from the main one."""
    members, places = np.zeros_like(tall), boxes[:, 0] + boxes[:, 2]
    order = [n for n in np.argsort(places, kind="stable").tolist() if tall[n] or n == main]
    members[main], start, spans = True, order.index(main), boxes[:, 1::2].tolist()
    for side in (order[start + 1 :], order[:start][::-1]):
        top, bottom = spans[main]
        for number in side:
            its_top, its_bottom = spans[number]
            if min(bottom, its_bottom) - max(top, its_top) > 0.45 * min(bottom - top, its_bottom - its_top):
                members[number] = True
                top, bottom = (2 * top + its_top) / 3, (2 * bottom + its_bottom) / 3
    return members


def _split(boxes: NDArray[np.int32], height: float) -> Doubt:
    """Whether the characters stand far apart, or over one another, as where two lines touch."""
    boxes = boxes[np.argsort(boxes[:, 0])]
    if (boxes[1:, 0] - np.maximum.accumulate(boxes[:-1, 2]) > _FAR * height).any():
        return "several_numbers"
    shared = np.minimum(boxes[:-1, 2:], boxes[1:, 2:]) - np.maximum(boxes[:-1, :2], boxes[1:, :2])
    return "several_lines" if ((shared[:, 0] > 0) & (shared[:, 1] <= 0)).sum() > 1 else ""


def _slant(shaded: Floats) -> float:
    """Along a stroke f(x + s y), the slope down is s times the slope across."""
    smooth = cv2.GaussianBlur(shaded, (3, 3), 0)
    across, down = cv2.Sobel(smooth, -1, 1, 0).ravel(), cv2.Sobel(smooth, -1, 0, 1).ravel()
    return float(np.clip((across * down).sum() / max(float((across * across).sum()), 1e-6), -_MOST_SLANT, _MOST_SLANT))
