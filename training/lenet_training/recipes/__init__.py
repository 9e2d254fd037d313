"""The built-in recipes, and reading a user's. A file holds only the keys in which it differs from its `base`."""

import tomllib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lenet.errors import TrainingError, one_line
from lenet_training.recipe import Recipe

Fields = dict[str, Any]
ROOT = "digits"  # it has every key
START = "start"  # as a base: the recipe of the run that training starts from


def built_in() -> dict[str, str]:
    """The text of each built-in recipe, by name."""
    found = (file for file in files(__name__).iterdir() if file.name.endswith(".toml"))
    return {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in found}


def load_recipe(
    name: str,
    *,
    seed: int | None = None,
    passes: int | None = None,
    start: str | None = None,
    usual_start: Callable[[], str] = lambda: ROOT,
) -> Recipe:
    """A built-in recipe or a TOML file. `usual_start` names the run to start from if the recipe needs one and
    names none.
    """
    own = _read(name)
    fields = own | {key: value for key, value in (("seed", seed), ("start", start)) if value is not None}
    fields = _merged(fields, {} if passes is None else {"schedule": {"passes": passes}})
    if isinstance(schedule := fields.get("schedule"), dict) and "passes" in schedule:
        schedule["examples"] = 0
    recipes, base = built_in(), fields.pop("base", ROOT)
    if base not in (START, *recipes):
        raise TrainingError(f"the recipe {name} has mistakes: base: it is one of {', '.join(sorted(recipes))}")
    while base not in (START, ROOT):
        below = tomllib.loads(recipes[base])
        base, fields = below.pop("base", ROOT), _merged(below, fields)
    if base == START:
        from lenet_training.runs import load_run  # which needs this module to read a run's recipe

        fields["start"] = str(fields.get("start") or usual_start())
        fields = _merged(load_run(fields["start"]).recipe.model_dump(), fields)
    try:
        recipe = completed(fields)
    except ValidationError as error:
        raise TrainingError(f"the recipe {name} has mistakes: {'; '.join(map(_told, error.errors()))}") from error
    if name not in recipes and recipe.preprocessing in ("grey", "colour"):
        for key in sorted(own.keys() & {"synthetic", "distortion"}):
            raise TrainingError(f"the recipe {name} has mistakes: {key}: it is for handwriting and fields only")
    return recipe


def completed(fields: Fields) -> Recipe:
    """Keys that are missing get the values of `digits`. This is also how a recipe stored in format 1 is read: it has
    `network = "lenet5"` in place of that recipe's layers, and lacks the keys for which there was no choice.
    """
    fields = {key: value for key, value in fields.items() if (key, value) != ("network", "lenet5")}
    return Recipe.model_validate(_merged(tomllib.loads(built_in()[ROOT]), fields))


def _read(name: str) -> Fields:
    recipes = built_in()
    try:
        return tomllib.loads(recipes.get(name) or Path(name).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TrainingError(
            f"cannot read the recipe {name}: {error.strerror}; give a TOML file or one of: {', '.join(sorted(recipes))}"
        ) from error
    except ValueError as error:
        raise TrainingError(f"the recipe {name} is not TOML in UTF-8: {one_line(error)}") from error


def _told(mistake: ErrorDetails) -> str:
    message = mistake["msg"].removeprefix("Value error, ")
    match mistake["loc"]:
        case ():
            return message
        case ("layers", int(number)):
            return f"layer {number + 1}: {message}"
        case ("layers", int(number), kind, key, *_):
            return f"layer {number + 1} ({kind}): {key}: {message}"
        case ("data", "labels", *_):
            return f"data.labels: {message}"
        case keys:
            return f"{'.'.join(map(str, keys))}: {message}"


def _merged(base: Fields, changes: Fields) -> Fields:
    both = {key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in both}
