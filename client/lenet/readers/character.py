"""One handwritten character for each picture. Images in MNIST's form go past the normaliser, many at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lenet.arrays import Pixels
from lenet.model.preprocessing import SIDE
from lenet.readers.answers import CODES
from lenet.readers.picture import PictureReader
from lenet.readers.prepared import Images, Prepared, prepare_each
from lenet.results import Reason
from lenet.vision import mnist
from lenet.vision.found import Found, Normaliser, zoomed

_MOST_OTHERS = 1 / 50  # of an array's images; with more to normalise, it is worth another process


@dataclass(frozen=True)
class CharacterReader(PictureReader):
    thorough_normaliser: Normaliser

    def thorough(self) -> Self:
        return replace(self, normaliser=self.thorough_normaliser)

    def prepare(self, images: Images) -> Prepared:
        if at_once := self.prepare_at_once(images):
            return at_once
        return self._stacked(prepare_each(images, self.preprocessing, self._find))

    def _find(self, pictures: Sequence[Pixels]) -> list[Found | None]:
        found: dict[int, Found | None] = {}
        for side in mnist.SIDES:
            if rows := [row for row, picture in enumerate(pictures) if picture.shape == (side, side)]:
                to_picture = zoomed(1, (side - SIDE) / 2, (side - SIDE) / 2)
                tested = zip(rows, *mnist.as_they_are(np.stack([pictures[row] for row in rows])), strict=True)
                found |= {row: Found(pixels, to_picture) for row, pixels, has_form in tested if has_form}
        if others := [row for row in range(len(pictures)) if row not in found]:
            found |= zip(others, self.normaliser([pictures[row] for row in others]), strict=True)
        return [found[row] for row in range(len(pictures))]

    def prepare_at_once(self, images: Images) -> Prepared | None:
        """For one array whose images are nearly all in MNIST's form."""
        if not isinstance(images, np.ndarray) or images.dtype.kind not in "uif":
            return None
        side = max(images.shape[1:], default=0)
        shapes = ((side, side), (1, side, side), (side, side, 1))
        if not len(images) or side not in mnist.SIDES or images.shape[1:] not in shapes:
            return None
        grey = images.reshape(-1, side, side)
        usual = np.ones(len(grey), bool)
        if grey.dtype != np.uint8:
            low, high = grey.min(axis=(1, 2)), grey.max(axis=(1, 2))
            usual = (low >= 0) & ((high <= 1) | ((high >= 32) & (high <= 255)))  # the two ranges that `decode` keeps
            gain = np.where(high <= 1, 255, 1).astype(np.float32)[:, None, None]
            grey = np.rint(np.where(usual[:, None, None], grey, 0).astype(np.float32) * gain).astype(np.uint8)
        framed, has_form = mnist.as_they_are(grey)
        others = np.flatnonzero(~(usual & has_form))
        if len(others) > _MOST_OTHERS * len(grey):
            return None
        rest = self.prepare(list(images[others]))
        inputs, reasons = framed[:, None], np.full(len(grey), CODES[Reason.NONE], np.uint8)
        inputs[others[rest.rows]], reasons[others] = rest.inputs, rest.reasons
        if len(rest.inputs) < len(rest):
            inputs = np.delete(inputs, np.delete(others, rest.rows), axis=0)
        errors = {int(others[row]): error for row, error in rest.errors.items()}
        return Prepared(self.preprocessing, inputs, reasons, errors)
