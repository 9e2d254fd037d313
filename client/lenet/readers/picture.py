"""One class for each picture."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Outputs, Pixels
from lenet.model.card import DISTANCES, PROBABILITIES, Calibration, ModelCard
from lenet.model.preprocessing import PREPROCESSINGS
from lenet.readers.answers import CODES, Answers
from lenet.readers.base import Reader, Rules
from lenet.readers.prepared import Images, Prepared
from lenet.results import Reason

# These say why a picture is like no class, and so tell more than that it is.
_EXPLAINED = [CODES[Reason.PAGE], CODES[Reason.STRUCK_OUT]]


class PictureReader(Reader):
    def prepare(self, images: Images) -> Prepared:
        return self._stacked(super().prepare(images))

    def _stacked(self, prepared: Prepared) -> Prepared:
        shape = PREPROCESSINGS[self.preprocessing].input_shape
        return replace(prepared, inputs=np.array(prepared.inputs, np.uint8).reshape(-1, *shape))

    def batch(self, prepared: Prepared) -> list[Pixels]:
        return [np.asarray(prepared.inputs)] if len(prepared.inputs) else []

    def decide(self, prepared: Prepared, outputs: Sequence[Outputs], card: ModelCard, rules: Rules) -> Answers:
        rows, reasons = prepared.rows, prepared.reasons.copy()
        guesses, sure = np.full(len(prepared), "", object), np.zeros(len(prepared))
        if outputs:
            (values,) = outputs
            guesses[rows] = np.array(card.labels, object)[best_classes(values)]
            sure[rows] = confidences(values, card.calibration).astype(np.float64).round(6)
            # However clear one character is, it is not the answer to a picture that is in doubt.
            reasons[(reasons == CODES[Reason.NONE]) & (sure < rules.threshold(card))] = CODES[Reason.UNSURE]
            if (furthest := card.calibration.rubbish_distance) is not None:
                far = rows[values[DISTANCES].min(axis=1) > furthest]
                reasons[far[~np.isin(reasons[far], _EXPLAINED)]] = CODES[Reason.NOT_A_DIGIT]
            is_page = reasons == CODES[Reason.PAGE]
            guesses[is_page], sure[is_page] = "", 0
        return Answers(reasons, guesses, sure, prepared.errors)


def best_classes(outputs: Outputs) -> NDArray[np.int64]:
    """Distances decide where there are any, since probabilities can round to a tie."""
    return np.asarray((-outputs[DISTANCES] if DISTANCES in outputs else outputs[PROBABILITIES]).argmax(axis=-1))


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
