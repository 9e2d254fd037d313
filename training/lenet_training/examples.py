"""Labelled images as the network takes them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lenet.readers.answers import CODES, Codes
from lenet.results import Reason


@dataclass(frozen=True)
class Examples:
    """What an image and a target are is the task's to say. Those that differ in shape are held in arrays of objects."""

    images: NDArray[Any]
    targets: NDArray[Any]
    doubts: Codes  # as in `Prepared.reasons`: where there is one, a client would never accept the answer

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> Self:
        return type(self)(self.images[rows], self.targets[rows], self.doubts[rows])

    @classmethod
    def of(cls, images: NDArray[Any], targets: NDArray[Any]) -> Self:
        return cls(images, targets, np.full(len(targets), CODES[Reason.NONE], np.uint8))

    @classmethod
    def of_any_shape(cls, images: Iterable[object], targets: Iterable[object]) -> Self:
        return cls.of(np.fromiter(images, object), np.fromiter(targets, object))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts[:1]
        return cls(
            *map(np.concatenate, zip(*((part.images, part.targets, part.doubts) for part in parts), strict=True))
        )

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for image, target in zip(self.images, self.targets.tolist(), strict=True):
            digest.update(image.tobytes() + repr(target).encode())
        return digest.hexdigest()
