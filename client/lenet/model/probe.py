"""Telling models apart by what they answer, where their files cannot be seen, as on a server."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.model.card import DISTANCES, PROBABILITIES, ModelCard

# Ten times what backends may differ by. Quantising to 8 bits moves a distance by a tenth or more.
_TOLERANCE = 0.01


def key_for(version: int | str) -> str:
    """In a Triton config, of the response that a version gave when it was exported."""
    return f"lenet.probe.{version}"


def changed(fingerprint: str) -> str:
    """What stands for it where a served graph does not give that response."""
    return hashlib.sha256(f"{fingerprint} changed".encode()).hexdigest()[:16]


def probe(card: ModelCard) -> Pixels:
    """Two square images, of dense noise and of sparse. Responses are stored, so these never change."""
    shape = (card.input_shape[0], card.input_shape[1], card.input_shape[1])
    noise = np.frombuffer(hashlib.shake_128(b"probe").digest(math.prod(shape)), np.uint8).reshape(shape)
    return np.stack([noise, noise * (noise > 223)])


def response(outputs: Outputs) -> list[float]:
    """From the outputs for `probe`. Probabilities near 0 or 1 would hide a change, so their logarithms are taken."""
    values = outputs[DISTANCES] if DISTANCES in outputs else np.log(np.maximum(outputs[PROBABILITIES], 1e-20))
    return [round(value, 3) for value in values.ravel().tolist()]


def agree(one: Sequence[float], other: Sequence[float]) -> bool:
    return len(one) == len(other) and np.allclose(one, other, rtol=_TOLERANCE / 1000, atol=_TOLERANCE, equal_nan=True)
