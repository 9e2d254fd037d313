"""A whole number for each picture: its text, where each character is, and whether to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.model.card import PROBABILITIES, ModelCard
from lenet.readers.alphabet import BORDER, GAP, RAISED, STRUCK, UNKNOWN, without_marks
from lenet.readers.answers import CODES, REASONS, Answers
from lenet.readers.base import Reader, Rules
from lenet.readers.batching import batched, unbatched
from lenet.readers.decoding import Decoded, decode
from lenet.readers.locating import boxes_of
from lenet.readers.prepared import Prepared, cause_of
from lenet.results import Character, Reason

# For each label of layout, the weightiest first: the doubt that it raises, and what stands for it in a guess.
_LAYOUT = {
    STRUCK: (Reason.STRUCK_OUT, ""),
    BORDER: (Reason.SEVERAL_NUMBERS, " "),
    GAP: (Reason.SEVERAL_NUMBERS, " "),
    RAISED: (Reason.RAISED_DIGITS, "."),
}
_SHOWN = str.maketrans({label: shown for label, (_, shown) in _LAYOUT.items()})


class View(NamedTuple):
    """A line stretched, and then given some bare columns at either end."""

    stretch: float = 1.0
    bare: int = 0

    def width_of(self, line: Pixels) -> int:
        return round(self.stretch * int(line.shape[1])) + 2 * self.bare

    def of(self, line: Pixels) -> Pixels:
        if self == View():
            return line
        stretched = cv2.resize(line, (self.width_of(line) - 2 * self.bare, len(line)))
        return np.asarray(cv2.copyMakeBorder(stretched, 0, 0, self.bare, self.bare, cv2.BORDER_CONSTANT), np.uint8)

    def in_line(self, column: float) -> float:
        return (column - self.bare) / self.stretch


@dataclass(frozen=True)
class LineReader(Reader):
    views: tuple[View, ...] = (View(),)  # a text's probability is its mean over them

    def batch(self, prepared: Prepared) -> list[Pixels]:
        return batched([view.of(line) for line in prepared.inputs for view in self.views])

    def decide(self, prepared: Prepared, outputs: Sequence[Outputs], card: ModelCard, rules: Rules) -> Answers:
        assert card.geometry is not None
        widths = [view.width_of(line) for line in prepared.inputs for view in self.views]
        probabilities = unbatched((values[PROBABILITIES] for values in outputs), widths, card.geometry)
        reasons, errors = prepared.reasons.copy(), dict(prepared.errors)
        guesses, confidences = np.full(len(prepared), "", object), np.zeros(len(prepared))
        characters: list[tuple[Character, ...]] = [()] * len(prepared)
        for number, (row, line) in enumerate(zip(prepared.rows.tolist(), prepared.inputs, strict=True)):
            if reasons[row] == CODES[Reason.PAGE]:  # no line of it is the one that is meant
                continue
            try:
                views = probabilities[number * len(self.views) : (number + 1) * len(self.views)]
                decoded = decode(views, card.labels, rules.length, rules.pattern)
                text, view = decoded.text.translate(_SHOWN), self.views[decoded.view]
                if text and (placement := prepared.placements.get(row)):
                    spikes = [spike for spike in decoded.spikes if card.labels[spike.number].translate(_SHOWN)]
                    middles = [view.in_line(card.geometry.column_of(spike.time_step)) for spike in spikes]
                    boxes = boxes_of(text, middles, line, placement)
                    characters[row] = tuple(map(Character, text, (round(one.confidence, 6) for one in spikes), boxes))
            except Exception as error:
                reasons[row], errors[row] = CODES[Reason.UNREADABLE], cause_of(error)
                continue
            sure = round(decoded.probability, 6)
            reasons[row] = CODES[reason_for(decoded, REASONS[reasons[row]], is_sure=sure >= rules.threshold(card))]
            guesses[row], confidences[row] = text, sure * bool(text)
        return Answers(reasons, guesses, confidences, errors, characters)


def reason_for(decoded: Decoded, doubt: Reason, *, is_sure: bool) -> Reason:
    """`doubt` is the finder's."""
    text = decoded.text
    unknown, known = text.count(UNKNOWN), len(without_marks(text))
    if doubt:
        return doubt
    if not text:  # the finder saw writing, and a number must not go missing as a blank
        return Reason.UNSURE
    if STRUCK not in text and (not known or unknown > known):
        return Reason.NOT_A_DIGIT
    if layout := [reason for label, (reason, _) in _LAYOUT.items() if label in text]:
        return layout[0]
    if decoded.broken:  # before the next, since a length turns a digit too many into an unknown character
        return Reason(decoded.broken)
    # However sure the network is of a letter that it has no class for, the number around it is not the answer.
    if unknown:
        return Reason.UNKNOWN_CHARACTER
    return Reason.NONE if is_sure else Reason.UNSURE
