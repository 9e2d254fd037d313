"""A comb: a row of boxes with a digit in each, of which the leading ones may be crossed out or empty."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.pages.checks import Entry, Option
from lenet.pages.template import CROSS, DASH, Field
from lenet.results import Character, Reason
from lenet.vision.box import Box

_INK = 96  # of 255, in the network's input
_ON_STROKE = 2.6  # pixels from a stroke's middle line, in that input, within which ink belongs to it
_SHARE_ON_STROKES, _SHARE_INKED = 0.88, 0.85  # of the ink, and of each stroke's length
_SHORTEST_ARM = 0.15  # of a stroke, beyond the crossing; a Y or a 7 has less
_FLAT = 3  # times as wide as high, for a dash
_UNLIKE_A_CROSS = 0.05  # the chance that a mark in a filler's place, which is like no digit, is a badly drawn filler
_BEAM, _LEAST_OPTION = 12, 0.005
_ODDS_OF_BREAKING = 0.02  # as for a line: before looking, that a field breaks its pattern or range


class Mark(NamedTuple):
    """What the model of characters made of one box."""

    reason: Reason
    probabilities: dict[str, float]  # for each class; they lack the chance that it is none of them
    seen: Pixels | None  # the network's input
    box: Box
    error: str = ""


def read_comb(field: Field, marks: Sequence[Mark], threshold: float) -> Entry:
    is_unused = [mark.reason is Reason.EMPTY or _is_filler(mark, field.filler) for mark in marks]
    if all(is_unused):
        return Entry(Reason.EMPTY, Option("", 0.0))
    written = [mark for mark, unused in zip(marks, is_unused, strict=True) if not unused]
    if any(mark.reason is Reason.UNREADABLE for mark in written):
        return Entry(Reason.UNREADABLE, Option("", 0.0))

    options = [Option("", 1.0)]
    for mark in written:
        longer = [
            Option(text + label, before * share, (*characters, Character(label, round(share, 6), mark.box)))
            for text, before, characters in options
            for label, share in mark.probabilities.items()
        ]
        # A mark in a filler's place that is like no digit is more likely a filler than the nearest digit.
        if field.filler and mark.reason is Reason.NOT_A_DIGIT and mark.box != marks[-1].box:
            longer += [
                option._replace(probability=option.probability * _UNLIKE_A_CROSS)
                for option in options
                if not option.text
            ]
        options = sorted(longer, key=lambda option: -option.probability)[:_BEAM]

    is_misplaced = any(is_unused[0 if field.filler is None else is_unused.index(False) :])
    doubts = [mark.reason for mark in written if mark.reason not in (Reason.NONE, Reason.UNSURE, Reason.NOT_A_DIGIT)]
    if all(mark.reason is Reason.NOT_A_DIGIT for mark in written) and len(written) == len(marks):
        return Entry(Reason.NOT_A_DIGIT, options[0])
    if doubts or is_misplaced:
        return Entry(doubts[0] if doubts else Reason.LENGTH, options[0])

    fitting = [option for option in options if not field.limits.broken_by(option.text)]
    inside = sum(option.probability for option in fitting)
    outside = sum(option.probability for option in options) - inside
    if not fitting or inside < _ODDS_OF_BREAKING * outside:
        return Entry(field.limits.broken_by(options[0].text), options[0])
    whole = max(1 - (1 - _ODDS_OF_BREAKING) * outside, inside, 1e-9)
    best, *others = (option._replace(probability=option.probability / whole) for option in fitting)
    is_sure = best.probability >= threshold and all(mark.reason is not Reason.NOT_A_DIGIT for mark in written)
    others = [option for option in others if option.probability >= _LEAST_OPTION]
    return Entry(Reason.NONE if is_sure else Reason.UNSURE, best, tuple(others))


def _is_filler(mark: Mark, filler: str | None) -> bool:
    """The network has no class for a filler, so its shape is tested; but not where the network is sure of a digit."""
    if mark.seen is None or mark.reason is Reason.NONE:
        return False
    ink = (mark.seen > _INK).view(np.uint8)
    if filler == DASH:
        extent = Box.around(ink)
        return extent.width >= _FLAT * extent.height > 0
    return filler == CROSS and _is_cross(ink)


def _is_cross(ink: Pixels) -> bool:
    """Whether two straight strokes, between the ink's four diagonal extremes, are all of it and cross each other."""
    points = np.argwhere(ink).astype(np.float32)
    if len(points) < 8:
        return False
    scaled = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1)
    gaps = cv2.distanceTransform(1 - ink, cv2.DIST_L2, 3)
    strokes, distances = [], []
    for along in (scaled[:, 0] + scaled[:, 1], scaled[:, 0] - scaled[:, 1]):
        start, end = (points[np.abs(along - extreme) < 0.12].mean(axis=0) for extreme in (along.min(), along.max()))
        line = np.linspace(start, end, 24)
        if (gaps[tuple(line.round().astype(int).T)] <= 1).mean() < _SHARE_INKED:
            return False
        strokes.append((start, end - start))
        distances.append(np.linalg.norm(points[:, None] - line, axis=2).min(axis=1))
    is_all = (np.minimum(*distances) <= _ON_STROKE).mean() >= _SHARE_ON_STROKES
    return bool(is_all) and _do_cross(*strokes)


def _do_cross(one: tuple[Floats, Floats], other: tuple[Floats, Floats]) -> bool:
    """Each is its start and the way to its end."""
    ways = np.stack([one[1], -other[1]], axis=1)
    if abs(np.linalg.det(ways)) < 0.4 * np.linalg.norm(ways, axis=0).prod() + 1e-6:  # as good as parallel
        return False
    return bool((np.abs(np.linalg.solve(ways, other[0] - one[0]) - 0.5) <= 0.5 - _SHORTEST_ARM).all())
