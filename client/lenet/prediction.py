"""What the client answers, and how a model's outputs become that answer."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from lenet.arrays import Floats, Outputs
from lenet.card import DISTANCES, PROBABILITIES, Calibration, ModelCard
from lenet.errors import ModelError


class Status(StrEnum):
    OK = "ok"
    REVIEW = "review"  # too close to call
    REJECTED = "rejected"  # like no class
    BLANK = "blank"
    ERROR = "error"  # unreadable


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
    beyond = (outputs[DISTANCES].min(axis=1) - calibration.rubbish_distance) / calibration.temperature
    posterior: Floats = np.exp(-np.logaddexp(-np.log(outputs[PROBABILITIES].max(axis=1)), beyond))
    return posterior


def decide(outputs: Outputs, card: ModelCard, min_confidence: float) -> list[tuple[Status, str, float]]:
    """The status, guess and confidence for each row of the outputs."""
    if not all(np.isfinite(values).all() for values in outputs.values()):
        raise ModelError(f"model {card.fingerprint} gave NaN or infinity; check it with `lenet verify`")
    distances = outputs[DISTANCES]
    sure = confidences(outputs, card.calibration).astype(np.float64).round(6)
    far = distances.min(axis=1) > card.calibration.rubbish_distance
    return [
        (
            Status.REJECTED if is_far else Status.OK if confidence >= min_confidence else Status.REVIEW,
            card.labels[best],
            confidence,
        )
        for best, confidence, is_far in zip(distances.argmin(axis=1).tolist(), sure.tolist(), far.tolist(), strict=True)
    ]
