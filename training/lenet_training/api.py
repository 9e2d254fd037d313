"""`train`, for any data."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lenet.errors import TrainingError
from lenet.files.writing import StrPath
from lenet.progress import Progress, silent
from lenet.scoring.origin import are_results
from lenet_training import pipeline, reviews
from lenet_training.recipe import Recipe
from lenet_training.recipes import load_recipe
from lenet_training.runs import Run
from lenet_training.source import Source


def train(
    recipe: StrPath | Recipe,
    data: StrPath | Source | None = None,
    *,
    out: StrPath | None = None,
    start: StrPath | None = None,
    labels: StrPath | None = None,
    label_column: str | None = None,
    split: str | None = None,
    transposed: bool | None = None,
    specimens: StrPath | None = None,
    passes: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Run:
    """Train by a built-in recipe or a TOML file, calibrate, and save the run in the folder `out`.

    `data` is whatever `lenet score` reads, and by default MNIST. The other arguments are those of `lenet train`. If
    `out` holds an unfinished run of the same recipe and data, this goes on with it.

    If `data` is results that were reviewed, `out` is optional. A better model then reads their open items again, and
    the run's `record["review"]` says what came of it.
    """
    is_review = isinstance(data, str | os.PathLike) and are_results(Path(data).expanduser())
    folder = None if out is None else Path(out).expanduser()
    run = partial(pipeline.trained, specimens=specimens, device=device, progress=progress)

    def recipe_for(usual_start: Callable[[], str]) -> Recipe:
        if isinstance(recipe, Recipe):
            return recipe
        name, first = os.fspath(recipe), _text(start)
        return load_recipe(name, seed=seed, passes=passes, start=first, usual_start=usual_start, for_review=is_review)

    source = data if isinstance(data, Source) else Source(_text(data), _text(labels), split, label_column, transposed)
    if is_review:
        if source != Source(source.path):
            raise TrainingError(f"{data} has its labels from its review; leave out the options for a dataset")
        return reviews.learned(Path(str(source.path)).expanduser(), recipe_for, run, folder, device, progress)
    if not folder:
        raise TrainingError("give a folder for the run with --out")
    return run(recipe_for(source.shipped_start), source, folder)


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
