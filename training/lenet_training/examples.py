"""Labelled images as the network takes them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Text:
    """What a field says."""

    characters: str
    has_all_marks: bool = True  # false where the labels leave out dots and dashes, as those of cheques often do


@dataclass(frozen=True)
class Examples:
    """Characters are pixels [N, C, 32, 32] with class numbers [N], one past the last label for rubbish.

    Fields are two arrays of objects: each one's pixels [32, W], and its `Text`.
    """

    images: NDArray[Any]
    classes: NDArray[Any]
    alone: NDArray[np.bool_]  # false where the picture held more, so that a client would never accept the answer

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> Self:
        return type(self)(self.images[rows], self.classes[rows], self.alone[rows])

    @classmethod
    def of(cls, images: NDArray[Any], classes: NDArray[Any]) -> Self:
        return cls(images, classes, np.ones(len(classes), bool))

    @classmethod
    def of_fields(cls, images: Iterable[NDArray[np.uint8]], texts: Iterable[Text]) -> Self:
        return cls.of(np.fromiter(images, object), np.fromiter(texts, object))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts[:1]
        return cls(*map(np.concatenate, zip(*((part.images, part.classes, part.alone) for part in parts), strict=True)))

    @property
    def are_fields(self) -> bool:
        return bool(self.images.dtype == object)

    def sha256(self) -> str:
        if not self.are_fields:
            return hashlib.sha256(self.images.tobytes() + self.classes.astype("<i8").tobytes()).hexdigest()
        digest = hashlib.sha256()
        for image, text in zip(self.images, self.classes, strict=True):
            digest.update(image.tobytes() + f"{text.characters} {text.has_all_marks}".encode())
        return digest.hexdigest()
