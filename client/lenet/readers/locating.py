"""Where each character of a line is in the original image. This has no bearing on the text."""

from itertools import pairwise

import numpy as np

from lenet.arrays import Pixels
from lenet.readers.alphabet import is_mark
from lenet.readers.prepared import Placement
from lenet.vision.box import Box

_INK = 110  # of 255: above a crop's paper, and most of its patterns
_REACH, _REACH_OF_DOT = 18, 8  # columns from a character's middle within which its ink is looked for
_PULL = 40  # towards halfway between two characters, in levels of ink for each column
_USUAL = np.array([[-5, -5, 5, 5], [6, 26, 6, 26]])  # the corners of a character too faint to have any ink


def boxes_of(text: str, middles: list[float], line: Pixels, placement: Placement) -> list[Box]:
    """The network says only at which column of the `line` [32, W], bright on dark, each character's middle is. Its
    ink is parted from the next one's at the palest column between the two.
    """
    profile, width = line.sum(axis=0).tolist(), line.shape[1]
    cuts = [0, *(_palest(profile, left, right) for left, right in pairwise(middles)), width]
    # The ends of each column's ink are mapped back: the box around a slanted box would take in the neighbours.
    ink, matrix = line > _INK, placement.to_original[:2]
    columns = np.flatnonzero(ink.any(axis=0))
    rows = np.stack([ink.argmax(axis=0), len(line) - 1 - ink[::-1].argmax(axis=0)], axis=1)[columns].ravel()
    columns = columns.repeat(2)
    xs, ys = (matrix[:, :1] * columns + matrix[:, 1:2] * rows + matrix[:, 2:]).tolist()
    reaches = (_REACH_OF_DOT if character in ".," else _REACH * (1 + is_mark(character)) for character in text)
    spans = [
        (max(start, middle - reach), min(stop, middle + reach))
        for (start, stop), middle, reach in zip(pairwise(cuts), middles, reaches, strict=True)
    ]
    boxes = []
    for (start, stop), middle in zip(columns.searchsorted(spans).tolist(), middles, strict=True):
        across, down = xs[start:stop], ys[start:stop]
        if not across:
            across, down = (matrix[:, :2] @ (_USUAL + np.array([[middle], [0]])) + matrix[:, 2:]).tolist()
        sides = zip((min(across), min(down), max(across) + 2, max(down) + 2), placement.size * 2, strict=True)
        boxes.append(Box(*(min(max(int(side), 0), limit) for side, limit in sides)))
    return boxes


def _palest(profile: list[int], left: float, right: float) -> int:
    last, halfway = len(profile) - 1, (left + right) / 2
    between = range(min(max(int(left), 0), last), min(max(int(right), int(left), 0), last) + 1)
    return min(between, key=lambda column: profile[column] + _PULL * abs(column - halfway))
