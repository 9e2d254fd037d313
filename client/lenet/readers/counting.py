"""A second opinion on whether a picture holds one digit, from the shipped model of fields.

Digits that touch are one connected component to the normaliser, and a model of characters, which has learnt to
overlook its neighbours, may be sure of one of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.model.card import PROBABILITIES, ModelCard
from lenet.model.preprocessing import SIDE
from lenet.readers.alphabet import UNKNOWN
from lenet.readers.answers import CODES, Answers
from lenet.readers.batching import batched, unbatched
from lenet.readers.prepared import Prepared
from lenet.results import Reason
from lenet.vision.box import Box
from lenet.vision.fields.strip import MARGIN
from lenet.vision.mnist import BOX

_DIGITS = frozenset("0123456789")
Run = Callable[[list[Pixels]], tuple[Sequence[Outputs], ModelCard]]  # the model of fields


def with_touching_digits_in_doubt(answers: Answers, prepared: Prepared, run: Run) -> Answers:
    """Only accepted digits are looked at: an M or a class of the user's own may well pass for two."""
    if not (rows := [row for row in prepared.wide if answers.accepted[row] and answers.guesses[row] in _DIGITS]):
        return answers
    lines = [_as_line(prepared.inputs[number][0]) for number in np.searchsorted(prepared.rows, rows)]
    outputs, card = run(batched(lines))
    assert card.geometry is not None
    counts = np.array([label.isdigit() or label == UNKNOWN for label in card.labels])
    found = unbatched((values[PROBABILITIES] for values in outputs), [line.shape[1] for line in lines], card.geometry)
    reasons = answers.reasons.copy()
    for row, probabilities in zip(rows, found, strict=True):
        path = probabilities.argmax(axis=1)
        if counts[path[0]] + (counts[path[1:]] & (path[1:] != path[:-1])).sum() > 1:
            reasons[row] = CODES[Reason.SEVERAL_CHARACTERS]
    return replace(answers, reasons=reasons)


def _as_line(glyph: Pixels) -> Pixels:
    """A wide character was shrunk to fit its box. This gives it its full height back."""
    ink = glyph[Box.around(glyph).slices]
    width = round(min(ink.shape[1] / len(ink), 6) * BOX)
    line = np.zeros((SIDE, max(width + 2 * MARGIN, SIDE)), np.uint8)
    line[(SIDE - BOX) // 2 :, MARGIN:][:BOX, :width] = cv2.resize(ink, (width, BOX))
    return line
