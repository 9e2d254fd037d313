"""What the client answers for a field: its text, where each character is, and whether to trust it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from lenet.arrays import Floats
from lenet.fields.batching import column_of
from lenet.prediction import Prediction, Status
from lenet.preparing import Prepared
from lenet.preprocessing import SIDE
from lenet.readers.decoding import OTHER, Length, decode, is_mark, without_marks
from lenet.vision.box import Box
from lenet.vision.fields.strip import Strip

_INK = 64  # of 255, in a strip
_REACH, _REACH_OF_MARK = 14, 8  # columns from a character's middle within which its ink is looked for


@dataclass(frozen=True, slots=True)
class Character:
    text: str
    confidence: float
    box: Box  # left, top, right and bottom, in the pixels of the original image when upright


@dataclass(frozen=True, slots=True)
class Reading(Prediction):
    """`label` and `guess` are the whole text, and `confidence` is the probability that all of it is right."""

    characters: tuple[Character, ...] = ()  # those of `guess`


@dataclass(frozen=True)
class Readings:
    """The answers for a batch of fields."""

    rows: list[Reading]

    def predictions(self, ids: Sequence[str]) -> Iterator[Reading]:
        return (replace(reading, id=name) for name, reading in zip(ids, self.rows, strict=True))


def status_of(text: str, confidence: float, min_confidence: float, *, alone: bool) -> Status:
    strangers, characters = text.count(OTHER), len(without_marks(text))
    if not text:
        return Status.BLANK if confidence >= min_confidence and alone else Status.REVIEW
    if not characters or strangers > characters:
        return Status.REJECTED
    # However sure the network is of a letter that it has no class for, the number around it is not the answer.
    return Status.OK if confidence >= min_confidence and alone and not strangers else Status.REVIEW


def read_all(
    prepared: Prepared,
    views: Sequence[Sequence[Floats]],
    labels: Sequence[str],
    min_confidence: float,
    length: Length | None,
) -> Readings:
    """`views` has, for each of the strips, its probabilities [places, classes] in each view."""
    rows = [Reading("", Status.BLANK)] * len(prepared.found)
    for row, error in prepared.errors.items():
        rows[row] = Reading("", Status.ERROR, error=error)
    for (row, strip), probabilities in zip(prepared.strips.items(), views, strict=True):
        spikes, sure, view = decode(probabilities, labels, length)
        text, sure = "".join(labels[spike.number] for spike in spikes), round(sure, 6)
        status = status_of(text, sure, min_confidence, alone=strip.alone)
        if status is Status.OK and length and len(without_marks(text)) not in length:
            status = Status.REVIEW
        if status is not Status.BLANK:
            boxes = _boxes(strip, text, [column_of(spike.place, view) for spike in spikes])
            characters = map(Character, text, (round(spike.confidence, 6) for spike in spikes), boxes)
            rows[row] = Reading("", status, text if status is Status.OK else "", text, sure, "", tuple(characters))
    return Readings(rows)


def _boxes(strip: Strip, text: str, middles: list[float]) -> list[Box]:
    """The network says only where each character's middle is. Its ink is parted from the next one's at the palest
    column between the two. This has no bearing on the text.
    """
    if not text:
        return []
    profile, cuts = strip.pixels.sum(axis=0), [0]
    for left, right in pairwise(middles):
        between = np.arange(int(left), min(int(right) + 1, len(profile)))
        cuts.append(int(between[(profile[between] + 40 * np.abs(between - (left + right) / 2)).argmin()]))
    cuts.append(len(profile))
    # The ink itself is mapped back: the box around a slanted box would take in the neighbours.
    xs, ys = np.nonzero(strip.pixels.T > _INK)
    points = np.column_stack([[*xs.tolist(), *middles], [*ys.tolist(), *[SIDE / 2] * len(text)]])
    points = cv2.perspectiveTransform(points[None], strip.to_picture)[0] + 0.5
    boxes, bounds = [], (strip.picture.right, strip.picture.bottom) * 2
    for number, (character, middle) in enumerate(zip(text, middles, strict=True)):
        reach = _REACH_OF_MARK if character in ".," else _REACH * (1 + is_mark(character))
        start, stop = np.searchsorted(xs, (max(cuts[number], middle - reach), min(cuts[number + 1], middle + reach)))
        own = points[start:stop] if stop > start else points[None, len(xs) + number]
        sides = np.concatenate([np.floor(own.min(axis=0) - 0.5), np.ceil(own.max(axis=0) + 0.5)])
        boxes.append(Box(*np.clip(sides, 0, bounds).astype(int).tolist()))
    return boxes
