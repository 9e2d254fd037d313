"""Datasets as people have them, for scoring and for training alike. One module reads each kind."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import digits
from typing import Any

from lenet.datasets import emnist, labelling
from lenet.datasets.arrays import ArrayDataset, InMemory
from lenet.datasets.base import Changed, Chunk, Dataset, Opening
from lenet.datasets.image_files import ImageFiles
from lenet.datasets.labelling import FOLDERS, NONE, Labeller
from lenet.datasets.labels import as_classes
from lenet.datasets.opening import Opener
from lenet.datasets.splits import TRAIN, Choice, chosen_rows
from lenet.datasets.stack import Stack
from lenet.errors import DatasetError, InputError
from lenet.files.images import Tensor, as_array

__all__ = ["FOLDERS", "Chunk", "Dataset", "open_dataset"]

_Location = str | os.PathLike[str]
_Values = Tensor | Sequence[Any]
_ARRAY = "the array"


def open_dataset(
    source: _Location | _Values,
    labels: _Location | _Values | None = None,
    *,
    split: str | None = None,
    usual_split: str | None = None,
    label_column: str | None = None,
    transposed: bool | None = None,
    classes: Collection[str] = tuple(digits),
    fields: bool = False,
    for_training: bool = False,
) -> Dataset:
    """Open a folder, glob, archive, array or table. A file's kind is taken from its content, not its name.

    `labels` replaces any that the source has. Where the source has several parts, `split` picks one, or failing
    that `usual_split`. `classes` are the folder names that count as labels. `transposed` defaults to whether the
    file is named as EMNIST's are. The labels of `fields` stay as written, so that 12.00 is not 12.

    `for_training` takes the training split and never an unnamed test split, leaves out the images that a table does
    not list, and takes any folder names as labels where there are no others.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    choice = Choice(path or Path(_ARRAY), split, TRAIN if for_training else usual_split, for_training)
    # With `labels`, the label column named is that table's.
    opener = Opener(choice, own_labels=labels is None, label_column=label_column if labels is None else None)
    opened = opener.open(path) if path else _in_memory(source)
    dataset = _labelled(opened, labels, Labeller(choice, label_column, classes, fields, for_training))
    dataset = chosen_rows(dataset, choice, opened)
    choice.check_used()
    if not fields and dataset.labels_from not in (None, labelling.FOLDER_NAMES):
        dataset = Changed(dataset, as_classes)
    dataset = _upright(dataset, opened, transposed)
    if path:
        dataset.opening = Opening((path.absolute(),), False, split, choice.usual, opener.label_column, transposed)
    return dataset


def reopened(opening: Opening) -> Dataset:
    """The same images by the same ids, and perhaps more of them. No labels are needed, or to be relied on."""
    if opening.is_stack:
        return Stack(opening.paths)
    (path,) = opening.paths
    choice = Choice(path, opening.split, opening.usual_split, for_training=False)
    opened = Opener(choice, own_labels=False, label_column=opening.label_column).open(path)
    return _upright(opened, opened, opening.transposed)


def _in_memory(images: object) -> Dataset:
    try:
        return ArrayDataset(InMemory(as_array(images), _ARRAY), None)
    except InputError as error:
        raise DatasetError(f"a source is a path or one array of images, not this {type(images).__name__}") from error


def _labelled(dataset: Dataset, labels: _Location | _Values | None, labeller: Labeller) -> Dataset:
    if labels is None:
        return labeller.found(dataset) if isinstance(dataset, ImageFiles) else dataset
    if not isinstance(labels, str | os.PathLike):
        return labelling.from_values(dataset, labels)
    path = Path(labels).expanduser()
    if labels not in (FOLDERS, NONE) or path.is_file():
        return labeller.from_file(dataset, path)
    if labels == FOLDERS:
        return labelling.from_folders(dataset)
    dataset = Changed(dataset, _without_labels)
    dataset.labels_from = None
    return dataset


def _without_labels(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    return (replace(chunk, truths=None) for chunk in chunks)


def _upright(dataset: Dataset, opened: Dataset, transposed: bool | None) -> Dataset:
    shards = opened.files() if opened.source.is_dir() else []
    file = shards[0] if shards else opened.source
    is_emnist = emnist.is_emnist(file) and not dataset.ids_are_names
    if is_emnist:
        dataset = Changed(dataset, partial(emnist.as_characters, file))
    if is_emnist and not dataset.holds_files if transposed is None else transposed:
        dataset = Changed(dataset, emnist.upright)
        dataset.transposed = True
        dataset.notes += ("the images were transposed, as EMNIST's must be",)
    elif transposed is None and emnist.may_be_emnist(file):
        dataset.notes += ("EMNIST stores its images transposed; if these still are, add --transposed",)
    return dataset
