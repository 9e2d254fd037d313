"""A second opinion on whether a picture holds one digit, from the shipped model of fields.

Digits that touch are one mark to the normaliser, and a model of characters, which has learnt to overlook its
neighbours, may be sure of one of them. The model of fields runs in this process, whichever backend has the other.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.fields.batching import slid
from lenet.model import shipped
from lenet.model.card import PROBABILITIES
from lenet.prediction import STATUSES, Answers, Status
from lenet.preparing import Found, Prepared
from lenet.preprocessing import SIDE
from lenet.readers.decoding import OTHER
from lenet.runtime import open_backend
from lenet.runtime.base import Backend, Deadline, Settings
from lenet.vision.fields.strip import MARGIN
from lenet.vision.handwriting import Box, fit

_DIGITS = frozenset("0123456789")
_NO_HURRY = 60.0  # seconds; a model in process has no use for a deadline


def with_touching_digits_in_doubt(answers: Answers, prepared: Prepared) -> Answers:
    """Only accepted digits are looked at: an M or a class of the user's own may well pass for two."""
    rows = np.flatnonzero(answers.accepted & (prepared.found == Found.WIDE)).tolist()
    if not (rows := [row for row in rows if answers.labels[answers.classes[row]] in _DIGITS]):
        return answers
    statuses = answers.statuses.copy()
    statuses[np.compress(_are_several([prepared.pixels[row, 0] for row in rows]), rows)] = STATUSES.index(Status.REVIEW)
    return replace(answers, statuses=statuses)


@cache
def _backend() -> Backend:
    return open_backend(shipped.FIELD_MODEL, Settings("cpu", 1, _NO_HURRY, None, {}), fields=True)


def _as_field(glyph: Pixels) -> Pixels:
    """A wide character was shrunk to fit its box. This gives it its full height back."""
    ink = glyph[Box.around(glyph).slices]
    width = round(min(ink.shape[1] / len(ink), 6) * fit.BOX)
    field = np.zeros((SIDE, max(width + 2 * MARGIN, SIDE)), np.uint8)
    field[(SIDE - fit.BOX) // 2 :, MARGIN:][: fit.BOX, :width] = cv2.resize(ink, (width, fit.BOX))
    return field


def _are_several(glyphs: Sequence[Pixels]) -> list[bool]:
    """For each [32, 32], whether the likeliest path through it has two characters or more."""
    backend = _backend()
    counts = np.array([label.isdigit() or label == OTHER for label in backend.model.card.labels])
    found = slid(
        list(map(_as_field, glyphs)),
        lambda batches: (backend.run(batch, Deadline(_NO_HURRY), None)[0][PROBABILITIES] for batch in batches),
    )
    paths = (places.argmax(axis=1) for places in found)
    return [int(counts[path[0]] + (counts[path[1:]] & (path[1:] != path[:-1])).sum()) > 1 for path in paths]
