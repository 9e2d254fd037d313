"""The built-in recipes' texts, and filling in the keys that a recipe leaves out."""

import tomllib
from importlib.resources import files
from typing import Any

from lenet_training.recipe import Recipe

Fields = dict[str, Any]
ROOT = "digits"  # it has every key


def built_in() -> dict[str, str]:
    """The text of each built-in recipe, by name."""
    found = (file for file in (files(__package__) / "recipes").iterdir() if file.name.endswith(".toml"))
    return {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in found}


def completed(fields: Fields) -> Recipe:
    """Keys that are missing get the values of `digits`. This is also how a recipe stored in format 1 is read: it has
    `network = "lenet5"` in place of that recipe's layers, and lacks the keys for which there was no choice.
    """
    fields = {key: value for key, value in fields.items() if (key, value) != ("network", "lenet5")}
    return Recipe.model_validate(merged(tomllib.loads(built_in()[ROOT]), fields))


def merged(base: Fields, changes: Fields) -> Fields:
    both = {key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)}
    return base | changes | {key: merged(base[key], changes[key]) for key in both}
