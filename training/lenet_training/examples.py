"""Labelled images as the network takes them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.client import prepare
from lenet.datasets import IdxDataset
from lenet.errors import DatasetError
from lenet.handwriting import Glyph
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


def load_examples(dataset: IdxDataset, labels: list[str], progress: Progress) -> Examples:
    """A whole dataset, through the same normalisation as at inference. Blank images are left out."""
    images, classes = [], []
    for chunk in dataset.chunks():
        if chunk.truths is None:
            raise DatasetError(f"training needs labels, and none were found beside {dataset.images}")
        if unknown := sorted(set(chunk.truths) - set(labels)):
            raise DatasetError(f"{dataset.labels} has the labels {unknown}, which the recipe's data.labels lacks")
        for image, truth in zip(chunk.images, chunk.truths, strict=True):
            if isinstance(glyph := prepare(image), Glyph):
                images.append(glyph.pixels)
                classes.append(labels.index(truth))
        progress("reading", int(chunk.ids[-1]) + 1, dataset.count)
    if not images:
        raise DatasetError(f"every image in {dataset.images} is blank")
    return Examples(np.stack(images)[:, None], np.array(classes, np.int64))
