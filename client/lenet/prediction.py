"""What the client answers, and how a model's outputs become that answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Outputs
from lenet.errors import ModelError
from lenet.model.card import DISTANCES, PROBABILITIES, Calibration, ModelCard
from lenet.preparing import Found, Prepared


class Status(StrEnum):
    OK = "ok"
    REVIEW = "review"  # too close to call
    REJECTED = "rejected"  # like no class
    BLANK = "blank"
    ERROR = "error"  # unreadable


STATUSES = tuple(Status)


@dataclass(frozen=True, slots=True)
class Prediction:
    id: str
    status: Status
    label: str = ""  # the answer; empty unless the status is `ok`, so that nobody takes a doubt for an answer
    guess: str = ""  # the best class whatever the status; empty for `blank` and `error`
    confidence: float = 0.0  # the calibrated probability that `guess` is right
    error: str = ""


def confidences(outputs: Outputs, calibration: Calibration) -> Floats:
    """[N]: the posterior of the best class when the rubbish class competes too, as in the MAP criterion.

    That is exp(-y) / (exp(-j) + sum_i exp(-y_i)), and `probabilities` already holds it without the first term.
    """
    if calibration.rubbish_distance is None:
        best: Floats = outputs[PROBABILITIES].max(axis=1)
        return best
    beyond = (outputs[DISTANCES].min(axis=1) - calibration.rubbish_distance) / calibration.temperature
    posterior: Floats = np.exp(-np.logaddexp(-np.log(outputs[PROBABILITIES].max(axis=1)), beyond))
    return posterior


@dataclass(frozen=True)
class Answers:
    """The predictions for a batch, as one array for each field."""

    statuses: NDArray[np.int8]  # places in STATUSES
    classes: NDArray[np.int32]  # one past the last label where there is no guess
    confidences: NDArray[np.float64]
    errors: dict[int, str]  # by row
    labels: tuple[str, ...]  # of the model that answered

    @property
    def accepted(self) -> NDArray[np.bool_]:
        return np.equal(self.statuses, STATUSES.index(Status.OK))

    def predictions(self, ids: Sequence[str]) -> Iterator[Prediction]:
        columns = zip(ids, self.statuses.tolist(), self.classes.tolist(), self.confidences.tolist(), strict=True)
        for row, (name, number, best, confidence) in enumerate(columns):
            status, guess = STATUSES[number], self.labels[best] if best < len(self.labels) else ""
            label = guess if status is Status.OK else ""
            yield Prediction(name, status, label, guess, confidence, self.errors.get(row, ""))


def best_classes(outputs: Outputs) -> NDArray[np.int64]:
    """Distances decide where there are any, since probabilities can round to a tie."""
    return np.asarray((-outputs[DISTANCES] if DISTANCES in outputs else outputs[PROBABILITIES]).argmax(axis=-1))


def check_finite(outputs: Outputs, card: ModelCard) -> None:
    if not all(np.isfinite(values).all() for values in outputs.values()):
        raise ModelError(f"model {card.fingerprint} gave NaN or infinity; check it with `lenet verify`")


def decide(prepared: Prepared, outputs: Outputs, card: ModelCard, min_confidence: float) -> Answers:
    """`outputs` has a row for each image in which a character was found."""
    check_finite(outputs, card)
    found, seen = prepared.found, prepared.has_character
    classes, sure, far = np.full(len(seen), len(card.labels), np.int32), np.zeros(len(seen)), np.zeros_like(seen)
    classes[seen] = best_classes(outputs)
    sure[seen] = confidences(outputs, card.calibration).astype(np.float64).round(6)
    if card.calibration.rubbish_distance is not None:
        far[seen] = outputs[DISTANCES].min(axis=1) > card.calibration.rubbish_distance
    rules = {  # the first that holds decides
        Status.ERROR: found == Found.UNREADABLE,
        Status.BLANK: found == Found.NOTHING,
        Status.REJECTED: far,
        # However clear one character is, it is not the answer to a picture of several.
        Status.REVIEW: (sure < min_confidence) | (found == Found.SEVERAL),
    }
    statuses = np.select(list(rules.values()), [STATUSES.index(status) for status in rules], STATUSES.index(Status.OK))
    return Answers(statuses.astype(np.int8), classes, sure, prepared.errors, card.labels)
