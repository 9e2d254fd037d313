"""Settling what a recipe leaves to the data, and refusing data that cannot be trained on, before training starts."""

import logging
from itertools import count
from string import digits

import numpy as np

from lenet.datasets.base import as_class
from lenet.errors import DatasetError
from lenet.model.preprocessing import GREY, HANDWRITING, SIDE
from lenet.readers import READERS
from lenet_training.examples import Examples
from lenet_training.recipe import AUTO, Recipe
from lenet_training.runs import Run
from lenet_training.source import Source
from lenet_training.tasks import Classification, Reading, Task, task_of

log = logging.getLogger(__name__)

_SPLIT = 0  # its stream of random numbers
_EPOCHS = 8, 200
_TRIAL = 3000  # images on which the preprocessings are compared
_CLEARLY = 0.02  # by this much accuracy must whole pictures be ahead, or the data are taken to be handwriting


def settled(recipe: Recipe, source: Source, start: Run | None) -> Recipe:
    """The recipe with its labels listed, and its preprocessing and its number of epochs chosen."""
    task = task_of(recipe)
    labels = task_of_the_data(task).labels_for(source, list(start.card.labels) if start else [])
    fields = recipe.model_dump()
    if not recipe.data.composed:
        fields["data"]["labels"] = labels
    if recipe.preprocessing == AUTO:
        fields["preprocessing"] = start.card.preprocessing if start else _better_preprocessing(source)
        log.info("preprocessing: %s", fields["preprocessing"])
    if recipe.schedule.examples:
        each = source.texts.total() * (1 + recipe.synthetic.per_real * Recipe.model_validate(fields).is_for_writing)
        fields["schedule"]["passes"] = min(max(round(recipe.schedule.examples / each), _EPOCHS[0]), _EPOCHS[1])
    return Recipe.model_validate(fields)


def task_of_the_data(task: Task) -> Reading:
    """Where only scenes composed of them are trained on, the data are single characters."""
    if isinstance(task, Reading) and not task.recipe.data.composed:
        return task
    labels = task.labels if isinstance(task, Reading) else digits
    data = task.recipe.data.model_copy(update={"labels": list(labels)})
    return Classification(task.recipe.model_copy(update={"preprocessing": HANDWRITING, "data": data}))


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
            prepared = READERS[preprocessing].prepare([chunk.images[n] for n in taken])
            parts.append(np.zeros((len(taken), 1, SIDE, SIDE), np.uint8))
            parts[-1][prepared.rows] = prepared.inputs
    classes, right = np.array(truths), {}
    for preprocessing, parts in pixels.items():
        points = np.concatenate(parts).reshape(len(classes), -1).astype(np.float32)
        distances = np.square(points).sum(axis=1) - 2 * points @ points.T
        np.fill_diagonal(distances, np.inf)
        right[preprocessing] = np.mean(classes[distances.argmin(axis=1)] == classes)
    return GREY if right[GREY] > right[HANDWRITING] + _CLEARLY else HANDWRITING


def split(examples: Examples, task: Reading, source: Source) -> tuple[Examples, Examples]:
    """The part to train on, and the part to validate on."""
    recipe = task.recipe
    if not recipe.data.composed:
        task.check_enough(examples, source)
    order = np.random.default_rng([recipe.seed, _SPLIT]).permutation(len(examples))
    held_out = round(recipe.data.validation * len(examples))
    if not 0 < held_out < len(examples) - 1:
        raise DatasetError(f"{len(examples)} images are too few to hold out {recipe.data.validation:.0%} of them")
    return examples[order[held_out:]], examples[order[:held_out]]
