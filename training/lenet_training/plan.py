"""Settling what a recipe leaves to the data, and refusing data that cannot be trained on, before training starts."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from itertools import count

import numpy as np

from lenet.datasets.base import as_class
from lenet.errors import DatasetError
from lenet.preparing import prepare
from lenet.preprocessing import FIELD, GREY, HANDWRITING
from lenet_training.examples import Examples
from lenet_training.recipe import AUTO, FOUND, MOST_CLASSES, Recipe
from lenet_training.runs import Run
from lenet_training.source import LEAST_OF_A_CLASS, Source
from lenet_training.synthetic import can_make

log = logging.getLogger(__name__)

_SPLIT = 0  # its stream of random numbers
_LEAST_FIELDS = 20
_PASSES = 8, 200
_TRIAL = 3000  # images on which the preprocessings are compared
_CLEARLY = 0.02  # by this much accuracy must whole pictures be ahead, or the data are taken to be handwriting


def settled(recipe: Recipe, source: Source, start: Run | None) -> Recipe:
    """The recipe with its labels listed, and its preprocessing and passes chosen."""
    known = list(start.card.labels) if start else []
    if recipe.preprocessing == FIELD and not recipe.data.composed:
        labels = _alphabet(source, known) if recipe.data.labels == FOUND else recipe.data.labels
    else:
        labels = _classes(recipe, source, known)
    preprocessing: str = recipe.preprocessing
    if preprocessing == AUTO:
        preprocessing = start.card.preprocessing if start else _better_preprocessing(source)
        log.info("preprocessing: %s", preprocessing)
    fields = recipe.model_dump()
    fields["preprocessing"], fields["data"]["labels"] = preprocessing, labels
    if recipe.schedule.examples:
        each = source.texts.total() * (1 + recipe.synthetic.per_real * (preprocessing in (HANDWRITING, FIELD)))
        fields["schedule"]["passes"] = min(max(round(recipe.schedule.examples / each), _PASSES[0]), _PASSES[1])
    return Recipe.model_validate(fields)


def _alphabet(source: Source, known: list[str]) -> list[str]:
    """A character that the model lacks gets a class if it occurs often enough, and else counts as a stranger."""
    counts = Counter(character for text in source.texts.elements() for character in "".join(text.split()))
    new = sorted(character for character, n in counts.items() if n >= LEAST_OF_A_CLASS and character not in known)
    return [*known[:-1], *new, known[-1]]


def _classes(recipe: Recipe, source: Source, known: list[str]) -> list[str]:
    counts, name = source.classes, source.dataset.source
    if len(counts) == 1:
        raise DatasetError(f"{name} has only one class, {next(iter(counts))!r}; training needs at least two")
    if recipe.data.labels != FOUND:
        if unknown := sorted(set(counts) - set(recipe.data.labels)):
            raise DatasetError(
                f"{name} has the labels {unknown[:12]}, which the recipe's data.labels lacks; list them there, "
                f'or write labels = "{FOUND}" as the recipe fine-tune does'
            )
        return list(recipe.data.labels)
    _check_enough(counts, source)
    if len(counts) > MOST_CLASSES:
        raise DatasetError(f"{name} has {len(counts):,} classes, and the limit is {MOST_CLASSES:,}")
    if odd := [label for label in counts if not label.isprintable()]:
        raise DatasetError(f"{name} has the label {odd[0]!r}; a label is one line of printable text")
    # Data that share a class with the model extend it: scans of 0 to 7 do not mean that there are no eights.
    kept = known if set(known) & set(counts) else []
    return kept + sorted(set(counts) - set(kept), key=_natural)


def _natural(label: str) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]{1,18})", label))]


def _check_enough(counts: Mapping[str, int], source: Source) -> None:
    if few := sorted((n, label) for label, n in counts.items() if n < LEAST_OF_A_CLASS):
        listed = ", ".join(f"{label!r} has {n}" for n, label in few[:8]) + ", ..." * (len(few) > 8)
        raise DatasetError(
            f"{source.dataset.source} has too few usable images of a class: {listed}, and each needs "
            f"{LEAST_OF_A_CLASS}; add some, or take that class out"
            + "; for whole numbers, add --from field"
            * any(sum(map(str.isdigit, label)) > 1 for _, label in few)
        )


def _better_preprocessing(source: Source) -> str:
    """The normaliser makes writing more alike within a class, and ruins other pictures. So compare how often an
    image's nearest neighbour has its class, with and without it.
    """
    step, rows = max(source.texts.total() // _TRIAL, 1), count()
    pixels: dict[str, list[np.ndarray]] = {HANDWRITING: [], GREY: []}
    truths = []
    for chunk in source.dataset.chunks():
        taken = [n for n, truth in enumerate(chunk.truths or ()) if truth and next(rows) % step == 0]
        truths += [as_class((chunk.truths or [])[n]) for n in taken]
        for preprocessing, parts in pixels.items():
            parts.append(prepare([chunk.images[n] for n in taken], preprocessing).pixels)
    classes, right = np.array(truths), {}
    for preprocessing, parts in pixels.items():
        points = np.concatenate(parts).reshape(len(classes), -1).astype(np.float32)
        distances = np.square(points).sum(axis=1) - 2 * points @ points.T
        np.fill_diagonal(distances, np.inf)
        right[preprocessing] = np.mean(classes[distances.argmin(axis=1)] == classes)
    return GREY if right[GREY] > right[HANDWRITING] + _CLEARLY else HANDWRITING


def split(examples: Examples, recipe: Recipe, source: Source, labels: list[str]) -> tuple[Examples, Examples]:
    """The part to train on, and the part to validate on."""
    if examples.are_fields:
        if len(examples) < _LEAST_FIELDS:
            raise DatasetError(f"{len(examples)} usable fields are too few to train on; it takes {_LEAST_FIELDS}")
    elif not recipe.data.composed:
        counts = np.bincount(examples.classes, minlength=len(labels)).tolist()
        can_do_without = recipe.is_for_writing and recipe.synthetic.per_real > 0
        _check_enough(
            {
                label: n
                for label, n in zip(labels, counts, strict=True)
                if not (can_do_without and can_make(label, recipe.synthetic))
            },
            source,
        )
    order = np.random.default_rng([recipe.seed, _SPLIT]).permutation(len(examples))
    held_out = round(recipe.data.validation * len(examples))
    if not 0 < held_out < len(examples) - 1:
        raise DatasetError(f"{len(examples)} images are too few to hold out {recipe.data.validation:.0%} of them")
    return examples[order[held_out:]], examples[order[:held_out]]
