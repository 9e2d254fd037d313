"""Where each character of a line is in the original image. This has no bearing on the text."""

from itertools import pairwise

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.readers.alphabet import is_mark
from lenet.readers.prepared import Placement
from lenet.vision.box import Box

_INK = 64  # of 255
_REACH, _REACH_OF_DOT = 14, 8  # columns from a character's middle within which its ink is looked for


def boxes_of(text: str, middles: list[float], line: Pixels, placement: Placement) -> list[Box]:
    """The network says only at which column of the `line` [32, W], bright on dark, each character's middle is. Its
    ink is parted from the next one's at the palest column between the two.
    """
    profile, cuts = line.sum(axis=0), [0]
    for left, right in pairwise(middles):
        between = np.arange(int(left), int(right) + 1).clip(0, len(profile) - 1)
        cuts.append(int(between[(profile[between] + 40 * np.abs(between - (left + right) / 2)).argmin()]))
    cuts.append(len(profile))
    # The ink itself is mapped back: the box around a slanted box would take in the neighbours.
    xs, ys = np.nonzero(line.T > _INK)
    points = np.column_stack([[*xs.tolist(), *middles], [*ys.tolist(), *[len(line) / 2] * len(text)]])
    points = cv2.perspectiveTransform(points[None], placement.to_original)[0] + 0.5
    boxes = []
    for number, (character, middle) in enumerate(zip(text, middles, strict=True)):
        reach = _REACH_OF_DOT if character in ".," else _REACH * (1 + is_mark(character))
        start, stop = np.searchsorted(xs, (max(cuts[number], middle - reach), min(cuts[number + 1], middle + reach)))
        own = points[start:stop] if stop > start else points[None, len(xs) + number]
        sides = np.concatenate([np.floor(own.min(axis=0) - 0.5), np.ceil(own.max(axis=0) + 0.5)])
        boxes.append(Box(*np.clip(sides, 0, placement.size * 2).astype(int).tolist()))
    return boxes
