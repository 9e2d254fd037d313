"""The answers for a batch, as one array for each field, since a job may want 100,000 rows a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lenet.results import Character, Prediction, Reading, Reason

REASONS = tuple(Reason)
CODES = {reason: code for code, reason in enumerate(REASONS)}
Codes = NDArray[np.uint8]  # each an index in REASONS


@dataclass(frozen=True)
class Answers:
    reasons: Codes  # from which the statuses follow
    guesses: NDArray[np.object_]  # strings; empty where there is none
    confidences: NDArray[np.float64]
    errors: dict[int, str]  # by row
    characters: Sequence[tuple[Character, ...]] | None = None  # for lines

    @property
    def accepted(self) -> NDArray[np.bool_]:
        return np.equal(self.reasons, CODES[Reason.NONE])

    def predictions(self, ids: Sequence[str]) -> Iterator[Prediction]:
        """For lines, each is a `Reading`."""
        columns = zip(ids, self.reasons.tolist(), self.guesses.tolist(), self.confidences.tolist(), strict=True)
        for row, (name, code, guess, confidence) in enumerate(columns):
            reason = REASONS[code]
            fields = name, reason.status, "" if reason else guess, guess, confidence, self.errors.get(row, ""), reason
            yield Prediction(*fields) if self.characters is None else Reading(*fields, self.characters[row])
