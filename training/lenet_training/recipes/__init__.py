"""The built-in recipes, and reading a user's. A file holds only the keys in which it differs from its `base`."""

import tomllib
from collections.abc import Callable
from functools import reduce
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lenet.errors import TrainingError, one_line
from lenet.model.preprocessing import PREPROCESSINGS
from lenet_training.defaults import ROOT, Fields, built_in, completed, merged
from lenet_training.recipe import Recipe
from lenet_training.runs import load_run

START = "start"  # as a base: the recipe of the run that training starts from
# A table of changes that hold only for one preprocessing of that run, such as `[when.line.schedule]`.
WHEN = "when"
REVIEW = "review"  # within such a table: further changes, for learning from reviewed results


def load_recipe(
    name: str,
    *,
    seed: int | None = None,
    passes: int | None = None,
    start: str | None = None,
    usual_start: Callable[[], str] = lambda: ROOT,
    for_review: bool = False,
) -> Recipe:
    """A built-in recipe or a TOML file. `usual_start` names the run to start from if the recipe needs one and
    names none.
    """
    own, recipes = _read(name), built_in()
    given: Fields = {key: value for key, value in (("seed", seed), ("start", start)) if value is not None}
    chain, base = [own, given | ({} if passes is None else {"schedule": {"passes": passes}})], own.pop("base", ROOT)
    if base not in (START, *recipes):
        raise TrainingError(f"the recipe {name} has mistakes: base: it is one of {', '.join(sorted(recipes))}")
    if any(isinstance(schedule := part.get("schedule"), dict) and "passes" in schedule for part in chain):
        chain.append({"schedule": {"examples": 0}})
    while base not in (START, ROOT):
        chain.insert(0, tomllib.loads(recipes[base]))
        base = chain[0].pop("base", ROOT)
    if base == START:
        first = str(reduce(merged, chain).get("start") or usual_start())
        below = load_run(first).recipe
        chain = [below.model_dump(), *(_for(below.preprocessing, for_review, part) for part in chain), {"start": first}]
    fields = reduce(merged, chain)
    try:
        recipe = completed(fields)
    except ValidationError as error:
        raise TrainingError(f"the recipe {name} has mistakes: {'; '.join(map(_told, error.errors()))}") from error
    if name not in recipes and recipe.preprocessing in ("grey", "colour"):
        for key in sorted(own.keys() & {"synthetic", "distortion"}):
            raise TrainingError(f"the recipe {name} has mistakes: {key}: it is for handwriting and fields only")
    return recipe


def _for(preprocessing: str, is_review: bool, fields: Fields) -> Fields:
    match fields.get(WHEN):
        case {**tables} if all(name in PREPROCESSINGS and isinstance(table, dict) for name, table in tables.items()):
            own = dict(fields[WHEN].get(preprocessing, {}))
            review = own.pop(REVIEW) if isinstance(own.get(REVIEW), dict) else {}
            return reduce(
                merged, [{key: fields[key] for key in fields if key != WHEN}, own, review if is_review else {}]
            )
    return fields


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
        case ("layers", int(number), "residual", "layers", int(), *_) as keys:
            return f"layer {number + 1} (residual): its {_told(mistake | {'loc': keys[3:]})}"
        case ("layers", int(number), kind, key, *_):
            return f"layer {number + 1} ({kind}): {key}: {message}"
        case ("data", "labels", *_):
            return f"data.labels: {message}"
        case keys:
            return f"{'.'.join(map(str, keys))}: {message}"
