"""A whole number for each picture: its text, where each character is, and whether to trust it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.model.card import PROBABILITIES, ModelCard
from lenet.readers.alphabet import UNKNOWN, without_marks
from lenet.readers.answers import CODES, REASONS, Answers
from lenet.readers.base import Reader, Rules
from lenet.readers.batching import batched, unbatched
from lenet.readers.decoding import Decoded, decode
from lenet.readers.locating import boxes_of
from lenet.readers.prepared import Prepared, cause_of
from lenet.results import Character, Reason


class View(NamedTuple):
    """A line stretched, and then given some bare columns at either end."""

    stretch: float
    bare: int

    def width_of(self, line: Pixels) -> int:
        return round(self.stretch * int(line.shape[1])) + 2 * self.bare

    def of(self, line: Pixels) -> Pixels:
        stretched = cv2.resize(line, (self.width_of(line) - 2 * self.bare, len(line)))
        return np.asarray(cv2.copyMakeBorder(stretched, 0, 0, self.bare, self.bare, cv2.BORDER_CONSTANT), np.uint8)

    def in_line(self, column: float) -> float:
        return (column - self.bare) / self.stretch


# How a line's characters fall on the time steps is a matter of luck, which the mean of three readings evens out.
VIEWS = (View(1.0, 0), View(1.12, 0), View(0.92, 2))


class LineReader(Reader):
    def batch(self, prepared: Prepared) -> list[Pixels]:
        return batched([view.of(line) for line in prepared.inputs for view in VIEWS])

    def decide(self, prepared: Prepared, outputs: Sequence[Outputs], card: ModelCard, rules: Rules) -> Answers:
        assert card.geometry is not None
        widths = [view.width_of(line) for line in prepared.inputs for view in VIEWS]
        probabilities = unbatched((values[PROBABILITIES] for values in outputs), widths, card.geometry)
        reasons, errors = prepared.reasons.copy(), dict(prepared.errors)
        guesses, confidences = np.full(len(prepared), "", object), np.zeros(len(prepared))
        characters: list[tuple[Character, ...]] = [()] * len(prepared)
        for number, (row, line) in enumerate(zip(prepared.rows.tolist(), prepared.inputs, strict=True)):
            try:
                views = probabilities[number * len(VIEWS) : (number + 1) * len(VIEWS)]
                decoded = decode(views, card.labels, rules.length, pattern=rules.pattern)
                text, spikes, view = decoded.text, decoded.spikes, VIEWS[decoded.view]
                if text and (placement := prepared.placements.get(row)):
                    middles = [view.in_line(card.geometry.column_of(spike.time_step)) for spike in spikes]
                    boxes = boxes_of(text, middles, line, placement)
                    characters[row] = tuple(map(Character, text, (round(one.confidence, 6) for one in spikes), boxes))
            except Exception as error:
                reasons[row], errors[row] = CODES[Reason.UNREADABLE], cause_of(error)
                continue
            sure = round(decoded.probability, 6)
            reason = reason_for(decoded, REASONS[reasons[row]], is_sure=sure >= rules.threshold(card))
            reasons[row] = CODES[reason]
            if reason is not Reason.EMPTY:
                guesses[row], confidences[row] = text, sure
        return Answers(reasons, guesses, confidences, errors, characters)


def reason_for(decoded: Decoded, doubt: Reason, *, is_sure: bool) -> Reason:
    unknown, known = decoded.text.count(UNKNOWN), len(without_marks(decoded.text))
    if not decoded.text:
        return doubt or (Reason.EMPTY if is_sure else Reason.UNSURE)
    if not known or unknown > known:
        return Reason.NOT_A_DIGIT
    if doubt:
        return doubt
    if decoded.broken:  # before the next, since a length turns a digit too many into an unknown character
        return Reason(decoded.broken)
    # However sure the network is of a letter that it has no class for, the number around it is not the answer.
    if unknown:
        return Reason.UNKNOWN_CHARACTER
    return Reason.NONE if is_sure else Reason.UNSURE
