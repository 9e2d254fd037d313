"""The first half of a prediction: images made ready for the network. It needs no model, so any process can do it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.errors import InputError
from lenet.handwriting import fit, normalise
from lenet.images import ImageLike, decode

# A dataset's reader puts an error in the place of an image that it could not get at.
Images = NDArray[Any] | Iterable[ImageLike | InputError]
_BLACK = np.zeros((fit.SIDE, fit.SIDE), np.uint8)


class Found(IntEnum):
    ONE = 0
    SEVERAL = 1  # the pixels are those of the most prominent
    NOTHING = 2
    UNREADABLE = 3


@dataclass(frozen=True)
class Prepared:
    pixels: Pixels  # [N, 1, 32, 32]; black where no character was found
    found: NDArray[np.uint8]  # [N], each a `Found`
    errors: dict[int, str]  # by row

    @property
    def has_character(self) -> NDArray[np.bool_]:
        return self.found <= Found.SEVERAL


def prepare(images: Images) -> Prepared:
    """Decode and normalise each image. One that is unreadable is noted, not raised."""
    if (prepared := prepare_at_once(images)) is not None:
        return prepared
    pixels: list[Pixels] = []
    found: list[Found] = []
    errors, small = {}, {}
    for row, image in enumerate(images):
        try:
            if isinstance(image, InputError):
                raise image
            picture = decode(image)
        except InputError as error:
            errors[row], result = str(error), (_BLACK, Found.UNREADABLE)
        else:
            # Pictures of MNIST's size are likely to be in its form, which is far quicker to test for all at once.
            if is_small := picture.shape == (fit.MNIST_SIDE,) * 2:
                small[row] = picture.copy()
            result = (_BLACK, Found.ONE) if is_small else _normalised(picture)
        pixels.append(result[0])
        found.append(result[1])
    if small:
        stack = np.stack(list(small.values()))
        stack = np.where(stack[:, :1, :1] == 0, stack, ~stack)
        for row, as_it_is, is_fitted in zip(small, fit.framed(stack), fit.already_fitted(stack), strict=True):
            pixels[row], found[row] = (as_it_is, Found.ONE) if is_fitted else _normalised(small[row])
    return Prepared(np.array(pixels, np.uint8).reshape(-1, 1, fit.SIDE, fit.SIDE), np.array(found, np.uint8), errors)


def _normalised(picture: Pixels) -> tuple[Pixels, Found]:
    if (glyph := normalise(picture)) is None:
        return _BLACK, Found.NOTHING
    return glyph.pixels, Found.ONE if glyph.alone else Found.SEVERAL


def prepare_at_once(images: Images) -> Prepared | None:
    """What `prepare` gives, in a few array operations, for one array whose images are nearly all in MNIST's form."""
    if not isinstance(images, np.ndarray) or images.dtype.kind not in "uif" or not len(images):
        return None
    side = max(images.shape[1:], default=0)
    if side not in (fit.MNIST_SIDE, fit.SIDE) or images.shape[1:] not in (
        (side, side),
        (1, side, side),
        (side, side, 1),
    ):
        return None
    grey = images.reshape(-1, side, side)
    usual = np.ones(len(grey), bool)
    if grey.dtype != np.uint8:
        low, high = grey.min(axis=(1, 2)), grey.max(axis=(1, 2))
        usual = (low >= 0) & ((high <= 1) | ((high >= 32) & (high <= 255)))  # the two ranges that `decode` keeps
        gain = np.where(high <= 1, 255, 1).astype(np.float32)[:, None, None]
        grey = np.rint(np.where(usual[:, None, None], grey, 0).astype(np.float32) * gain).astype(np.uint8)
    others = np.flatnonzero(~(usual & fit.already_fitted(grey)))
    if len(others) > len(grey) // 50:
        return None
    pixels, found = fit.framed(grey)[:, None], np.zeros(len(grey), np.uint8)
    rest = prepare(list(images[others]))
    pixels[others], found[others] = rest.pixels, rest.found
    return Prepared(pixels, found, {int(others[row]): error for row, error in rest.errors.items()})
