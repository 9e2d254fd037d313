"""A recipe: every choice that decides a training run, as a TOML file."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from lenet.errors import TrainingError, one_line

Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Data(_Section):
    labels: Annotated[list[str], Field(min_length=2)]
    validation: Annotated[float, Field(gt=0, lt=1)]


class Mix(_Section):
    """The relative weight of each source of synthetic examples."""

    real: NonNegativeFloat
    drawn: NonNegativeFloat
    printed: NonNegativeFloat
    rubbish: NonNegativeFloat


class Synthetic(_Section):
    per_real: NonNegativeFloat
    pool: PositiveInt
    photographed: Share
    cluttered: Share
    mix: Mix


class Distortion(_Section):
    rotation: NonNegativeFloat
    shear: NonNegativeFloat
    scale: NonNegativeFloat
    stretch: NonNegativeFloat
    shift: NonNegativeFloat
    elastic: NonNegativeFloat
    boldness: NonNegativeFloat
    fade_to: Share


class Loss(_Section):
    temperature: PositiveFloat
    rubbish_distance: PositiveFloat
    pull: NonNegativeFloat


class Schedule(_Section):
    passes: PositiveInt
    batch: PositiveInt
    rate: PositiveFloat
    weight_decay: NonNegativeFloat


class Thresholds(_Section):
    accepted_error: Share
    accepted_rubbish: Share


class Recipe(_Section):
    """`recipes/digits.toml` explains each key."""

    network: Literal["lenet5"]
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    threads: NonNegativeInt
    data: Data
    synthetic: Synthetic
    distortion: Distortion
    loss: Loss
    schedule: Schedule
    thresholds: Thresholds


def built_in() -> dict[str, str]:
    """The text of each built-in recipe, by name."""
    folder = files("lenet_training").joinpath("recipes")
    return {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in folder.iterdir()}


def load_recipe(name: str, *, seed: int | None = None, passes: int | None = None) -> Recipe:
    """A built-in recipe or a TOML file. A file need hold only the keys in which it differs from `digits`."""
    recipes = built_in()
    try:
        fields = tomllib.loads(recipes.get(name) or Path(name).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TrainingError(
            f"cannot read the recipe {name}: {error.strerror}; give a TOML file or one of: {', '.join(sorted(recipes))}"
        ) from error
    except ValueError as error:
        raise TrainingError(f"the recipe {name} is not TOML in UTF-8: {one_line(error)}") from error
    fields = _merged(tomllib.loads(recipes["digits"]), fields)
    fields = _merged(fields, {} if seed is None else {"seed": seed})
    fields = _merged(fields, {} if passes is None else {"schedule": {"passes": passes}})
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        mistakes = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        raise TrainingError(f"the recipe {name} has mistakes: {mistakes}") from error
    if len(set(recipe.data.labels)) < len(recipe.data.labels):
        raise TrainingError(f"the recipe {name} has mistakes: data.labels: a label stands twice")
    if not any(recipe.synthetic.mix.model_dump().values()):
        raise TrainingError(f"the recipe {name} has mistakes: synthetic.mix: all are 0; set synthetic.per_real = 0")
    return recipe


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in both}
