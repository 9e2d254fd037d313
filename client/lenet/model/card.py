"""The model card: all that a client must know about a model besides its graph."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from lenet.errors import ModelError, one_line
from lenet.preprocessing import HANDWRITING, INPUT_SHAPES

# 2 added the preprocessings other than handwriting, and models with no rubbish distance.
FORMAT = 2
# The card's key in an ONNX file's metadata. A Triton config holds one card per version, under `key_for(version)`.
KEY = "lenet.card"
INPUT = "image"
PROBABILITIES, DISTANCES = "probabilities", "distances"


def key_for(version: int | str) -> str:
    return f"{KEY}.{version}"


@dataclass(frozen=True)
class Calibration:
    """How outputs become a confidence and a status. Fitted on validation data at the end of training."""

    temperature: float  # probabilities are softmax(-distances / temperature), or softmax(scores / temperature)
    # The paper's j: a character further than this from every prototype is `rejected`. None without an RBF, and for
    # fields, whose rubbish is a class.
    rubbish_distance: float | None
    min_confidence: float  # an answer less sure than this goes to `review`


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    shape: tuple[int, ...]  # of its output
    parameters: int
    connections: int


@dataclass(frozen=True)
class ModelCard:
    fingerprint: str  # of the weights and of every other field
    labels: tuple[str, ...]
    input_shape: tuple[int, ...]  # a width of -1 is any
    preprocessing: str
    calibration: Calibration
    layers: tuple[Layer, ...]  # as trained, not as exported

    def to_json(self) -> str:
        """In the oldest format that holds it: a server's clients need an upgrade only for a new kind of model."""
        fits_first = self.preprocessing == HANDWRITING and self.calibration.rubbish_distance is not None
        return json.dumps({"format": 1 if fits_first else FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None, origin: object) -> Self:
        """`origin` says in messages where the text was looked for."""
        if not text:
            raise ModelError(f"{origin} has no model card, so its labels are unknown; make it with `lenet export`")
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise ModelError(f"{origin} has format {fields['format']}, newer than {FORMAT}; upgrade lenet-triton")
            if (preprocessing := fields["preprocessing"]) not in INPUT_SHAPES:
                raise ModelError(f"{origin} needs the preprocessing {preprocessing!r}; upgrade lenet-triton")
            return cls(
                fingerprint=fields["fingerprint"],
                labels=tuple(fields["labels"]),
                input_shape=tuple(fields["input_shape"]),
                preprocessing=preprocessing,
                calibration=Calibration(**fields["calibration"]),
                layers=tuple(Layer(**layer | {"shape": tuple(layer["shape"])}) for layer in fields["layers"]),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{origin} has a damaged model card ({one_line(error)}); export it again") from error
