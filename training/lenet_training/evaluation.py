"""How well a network does on examples, judged by the client's own rules."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lenet.fields.batching import slid_in_each_view
from lenet.fields.reading import status_of
from lenet.model.card import PROBABILITIES, Calibration, ModelCard
from lenet.prediction import Status, decide
from lenet.preparing import Found, Prepared
from lenet.readers.decoding import OTHER, decode, without_marks
from lenet_training.examples import Examples
from lenet_training.inference import outputs_of
from lenet_training.network import Network


@dataclass(frozen=True)
class Verdicts:
    """For each example."""

    right: NDArray[np.bool_]
    accepted: NDArray[np.bool_]
    confidences: NDArray[np.float64]

    def figures(self) -> dict[str, float]:
        return {
            "count": len(self.right),
            "accuracy": round(float(self.right.mean()), 5),
            "coverage": round(float(self.accepted.mean()), 5),
            "accepted_error": round(int((self.accepted & ~self.right).sum()) / max(int(self.accepted.sum()), 1), 5),
        }


def are_rubbish(examples: Examples, labels: tuple[str, ...]) -> NDArray[np.bool_]:
    """What must not be accepted: what is no character, or a field with a stranger in it."""
    if examples.are_fields:
        return np.array([OTHER in text.characters for text in examples.classes], bool)
    return np.asarray(examples.classes == len(labels))


def judge(network: Network, calibration: Calibration, examples: Examples, labels: tuple[str, ...]) -> Verdicts:
    """`labels` are those that the examples' classes count in, which need not be the network's."""
    if examples.are_fields:
        rows = []
        views = slid_in_each_view(
            list(examples.images),
            lambda batches: (outputs_of(network, batch, calibration.temperature)[PROBABILITIES] for batch in batches),
        )
        for truth, alone, probabilities in zip(examples.classes, examples.alone, views, strict=True):
            spikes, sure, _ = decode(probabilities, network.labels)
            text = "".join(network.labels[spike.number] for spike in spikes)
            right = truth.characters == (text if truth.has_all_marks else without_marks(text))
            rows.append((right, status_of(text, sure, calibration.min_confidence, alone=alone) is Status.OK, sure))
        return Verdicts(*map(np.array, zip(*rows, strict=True)))
    card = ModelCard("", network.labels, network.input_shape, network.preprocessing, calibration, ())
    found = np.where(examples.alone, Found.ONE, Found.SEVERAL).astype(np.uint8)
    prepared = Prepared(network.preprocessing, examples.images, found, {})
    outputs = outputs_of(network, examples.images, calibration.temperature)
    answers = decide(prepared, outputs, card, calibration.min_confidence)
    right = np.array(network.labels)[answers.classes] == np.array([*labels, ""])[examples.classes]
    return Verdicts(right, answers.accepted, answers.confidences)


def error_rate(network: Network, examples: Examples, temperature: float) -> float:
    return 1 - float(judge(network, Calibration(temperature, None, 0), examples, network.labels).right.mean())
