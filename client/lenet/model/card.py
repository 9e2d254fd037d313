"""The model card: all that a client must know about a model besides its graph."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from lenet.errors import ModelError, one_line
from lenet.model.preprocessing import FIELD, PREPROCESSINGS

FORMAT = 3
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
class Geometry:
    """Where a network's time steps lie along a line: step t stands for `window` columns from column t * `stride`.

    LeNet-5 does not pad, so its window is all that a step sees: 32. A network that pads has a window of one stride,
    however far its steps see.
    """

    window: int
    stride: int

    def steps_in(self, width: int) -> int:
        return max(width - self.window, 0) // self.stride + 1

    def column_of(self, step: float) -> float:
        """The middle of a time step."""
        return self.stride * step + self.window / 2


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    shape: tuple[int, ...]  # of its output
    parameters: int
    connections: int


@dataclass(frozen=True)
class ModelCard:
    fingerprint: str  # of the weights and of the rest of the card, as it was first written
    labels: tuple[str, ...]
    input_shape: tuple[int, ...]  # a width of -1 is any
    geometry: Geometry | None  # None where an image gets one class, not one for each time step
    outputs: tuple[str, ...]
    preprocessing: str
    preprocessing_version: int  # that it was trained with; a later release runs its own
    calibration: Calibration
    layers: tuple[Layer, ...]  # as trained, not as exported

    def output_shape(self, batch_shape: tuple[int, ...]) -> tuple[int, ...]:
        """Of each output, for an input [N, C, H, W]."""
        steps = (self.geometry.steps_in(batch_shape[3]),) if self.geometry else ()
        return (batch_shape[0], *steps, len(self.labels))

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None, origin: object) -> Self:
        """`origin` says in messages where the text was looked for."""
        if not text:
            raise ModelError(f"{origin} has no model card, so its labels are unknown; make it with `lenet export`")
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise ModelError(f"{origin} has format {fields['format']}, newer than {FORMAT}; upgrade lenet-triton")
            if fields["format"] < 3:
                fields |= _implied_before_format_3(fields)
            name, version = fields["preprocessing"], fields["preprocessing_version"]
            if name not in PREPROCESSINGS or version > PREPROCESSINGS[name].version:
                raise ModelError(
                    f"{origin} needs version {version} of the preprocessing {name!r}; upgrade lenet-triton"
                )
            return cls(
                fingerprint=fields["fingerprint"],
                labels=tuple(fields["labels"]),
                input_shape=tuple(fields["input_shape"]),
                geometry=fields["geometry"] and Geometry(**fields["geometry"]),
                outputs=tuple(fields["outputs"]),
                preprocessing=name,
                preprocessing_version=version,
                calibration=Calibration(**fields["calibration"]),
                layers=tuple(Layer(**layer | {"shape": tuple(layer["shape"])}) for layer in fields["layers"]),
            )
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError(f"{origin} has a damaged model card ({one_line(error)}); export it again") from error


def _implied_before_format_3(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "geometry": {"window": 32, "stride": 4} if fields["preprocessing"] == FIELD else None,
        "outputs": [PROBABILITIES, DISTANCES] if fields["layers"][-1]["kind"] == "RBF" else [PROBABILITIES],
        "preprocessing_version": 1,
    }
