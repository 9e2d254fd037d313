"""A recipe: every choice that decides a training run. `recipes/digits.toml` explains each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lenet.model.preprocessing import CHARACTER_THUMBNAIL, COLOUR, FIELD, GREY, LINE, LINE_THUMBNAIL
from lenet.readers.alphabet import BLANK, UNKNOWN
from lenet.vision.finder import MAPS
from lenet_training.catalogue import AnyPart, Section

Share = Annotated[float, Field(ge=0, le=1)]
MOST_CLASSES = 4096
Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]  # Triton keeps them one a line
# These two are settled from the data, before training starts.
FOUND, AUTO = "found", "auto"


class Data(Section):
    labels: Annotated[list[Label], Field(min_length=2, max_length=MOST_CLASSES)] | Literal["found"]
    validation: Annotated[float, Field(gt=0, lt=1)]
    composed: bool


class Mix(Section):
    """The relative weight of each source of synthetic examples."""

    real: NonNegativeFloat
    drawn: NonNegativeFloat
    printed: NonNegativeFloat
    rubbish: NonNegativeFloat


class Synthetic(Section):
    per_real: NonNegativeFloat
    pool: PositiveInt
    photographed: Share
    cluttered: Share
    mix: Mix


class Distortion(Section):
    rotation: NonNegativeFloat
    shear: NonNegativeFloat
    scale: NonNegativeFloat
    stretch: NonNegativeFloat
    shift: NonNegativeFloat
    elastic: NonNegativeFloat
    boldness: NonNegativeFloat
    fade_to: Share


class Loss(Section):
    kind: Literal["map", "distance", "softmax", "hinge", "ctc", "finding"]
    temperature: PositiveFloat
    rubbish_distance: PositiveFloat
    pull: NonNegativeFloat


class Schedule(Section):
    optimiser: Literal["muon", "levenberg_marquardt"]
    first_weights: Literal["unit_variance", "paper"]
    passes: PositiveInt
    examples: NonNegativeInt
    batch: PositiveInt
    rate: PositiveFloat
    weight_decay: NonNegativeFloat
    half_precision: bool
    keep: Share


class Thresholds(Section):
    accepted_error: Share
    accepted_rubbish: Share


class Recipe(Section):
    start: str
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    threads: NonNegativeInt
    preprocessing: Literal[
        "handwriting", "grey", "colour", "line", "field", "auto", "character_thumbnail", "line_thumbnail"
    ]
    layers: Annotated[list[AnyPart], Field(min_length=1, max_length=200)]
    data: Data
    synthetic: Synthetic
    distortion: Distortion
    loss: Loss
    schedule: Schedule
    thresholds: Thresholds

    @property
    def is_for_writing(self) -> bool:
        """Whether `synthetic` and `distortion` apply."""
        return self.preprocessing not in (GREY, COLOUR)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        labels, loss, fields = self.data.labels, self.loss.kind, self.preprocessing in (LINE, FIELD)
        finder = self.preprocessing in (CHARACTER_THUMBNAIL, LINE_THUMBNAIL)
        kinds = [part.kind for part in self.layers]
        listed = isinstance(labels, list)
        mistakes = {
            "data.labels: a label stands twice": listed and len(set(labels)) < len(labels),
            f'data.labels: those of fields are single characters, with "{UNKNOWN}" among them, and lastly "{BLANK}"': (
                fields
                and listed
                and not (labels[-1] == BLANK and UNKNOWN in labels and max(map(len, labels[:-1])) == 1)
            ),
            "data.labels: for fields, list them or name a run to start from": fields and not listed and not self.start,
            "data.composed: it is for fields and finders, with synthetic.per_real and synthetic.mix.real above 0": (
                self.data.composed and not ((fields or finder) and self.synthetic.per_real and self.synthetic.mix.real)
            ),
            "synthetic.mix: all are 0; set synthetic.per_real = 0": not any(self.synthetic.mix.model_dump().values()),
            'loss.kind: "ctc" and preprocessing = "line" or "field" need each other': fields != (loss == "ctc"),
            'loss.kind: "finding" and the preprocessing of a thumbnail need each other': finder != (loss == "finding"),
            f"data: a finder needs composed = true, and the labels {list(MAPS)}": (
                finder and not (self.data.composed and tuple(labels) == MAPS)
            ),
            f'loss.kind: "{loss}" needs an `rbf` as the last layer; without one, take "softmax" or "hinge"': (
                loss in ("map", "distance") and kinds[-1] != "rbf"
            ),
            f'loss.kind: "{loss}" is not for an `rbf`; take "map" or "distance"': (
                loss in ("softmax", "hinge") and kinds[-1] == "rbf"
            ),
            "schedule.batch: batch normalisation needs at least 2": (
                "batch_normalisation" in kinds and self.schedule.batch == 1
            ),
        }
        if found := [mistake for mistake, is_made in mistakes.items() if is_made]:
            raise ValueError("; ".join(found))
        return self
