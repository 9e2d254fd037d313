"""Labelled images as the network takes them."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.datasets import Dataset
from lenet.datasets.prepared import prepared_chunks
from lenet.errors import DatasetError
from lenet.progress import Progress


@dataclass(frozen=True)
class Examples:
    images: Pixels  # [N, 1, 32, 32]
    classes: NDArray[np.int64]  # [N]; one past the last label for rubbish

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> Self:
        return type(self)(self.images[rows], self.classes[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.images for part in parts]), np.concatenate([part.classes for part in parts]))

    def sha256(self) -> str:
        return hashlib.sha256(self.images.tobytes() + self.classes.astype("<i8").tobytes()).hexdigest()


def load_examples(dataset: Dataset, labels: list[str], progress: Progress) -> Examples:
    """A whole dataset, through the same normalisation as at inference. Blank and unlabelled images are left out."""
    if dataset.labels_from is None:
        raise DatasetError(
            "; ".join([f"training needs labels, and none were found for {dataset.source}", *dataset.notes])
        )
    numbers = {label: number for number, label in enumerate(labels)} | {"": -1}
    parts, done = [], 0
    with closing(prepared_chunks(dataset)) as chunks:
        for chunk, prepared in chunks:
            if unknown := sorted(set(chunk.truths or ()) - set(numbers)):
                raise DatasetError(
                    f"{dataset.source} has the labels {unknown[:12]}, which the recipe's data.labels lacks"
                )
            if prepared.errors:
                raise DatasetError(f"{dataset.source} has an unreadable image: {next(iter(prepared.errors.values()))}")
            classes = np.array([numbers[truth] for truth in chunk.truths or ()], np.int64)
            parts.append(Examples(prepared.pixels, classes)[prepared.has_character & (classes >= 0)])
            done += len(chunk)
            progress("reading", done, dataset.count)
    return Examples.joined(parts)
