"""The first half of a prediction: images made ready for the network. It needs no model, so any process can do it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.errors import InputError
from lenet.files.images import ImageLike, decode_with_zoom
from lenet.preprocessing import FIELD, HANDWRITING, INPUT_SHAPES, SIDE, resized
from lenet.vision.fields.strip import Strip, normalise_field
from lenet.vision.handwriting import fit, normalise

# A dataset's reader puts an error in the place of an image that it could not get at.
Images = NDArray[Any] | Iterable[ImageLike | InputError]
_BLACK = np.zeros((SIDE, SIDE), np.uint8)
_WIDE = 0.7  # times the height


class Found(IntEnum):
    ONE = 0
    WIDE = 1  # one mark, but wide enough to be two digits that touch
    SEVERAL = 2  # characters, or for a field lines; the pixels are those of the most prominent
    NOTHING = 3
    UNREADABLE = 4


@dataclass(frozen=True)
class Prepared:
    preprocessing: str
    pixels: Pixels  # [N, C, 32, 32], black where nothing was found; for fields, which differ in width, [N, 1, 32, 0]
    found: NDArray[np.uint8]  # [N], each a `Found`
    errors: dict[int, str]  # by row
    strips: dict[int, Strip] = field(default_factory=dict)  # the fields, by row

    @property
    def has_character(self) -> NDArray[np.bool_]:
        return self.found <= Found.SEVERAL

    def seen(self, row: int) -> Pixels:
        """The network's input for one image, as a picture."""
        if self.preprocessing == FIELD:
            return self.strips[row].pixels if row in self.strips else _BLACK
        return np.asarray(self.pixels[row].transpose(1, 2, 0).squeeze())


def prepare(images: Images, preprocessing: str = HANDWRITING) -> Prepared:
    """Decode and normalise each image. One that is unreadable is noted, not raised."""
    if (prepared := prepare_at_once(images, preprocessing)) is not None:
        return prepared
    errors: dict[int, str] = {}
    if preprocessing == FIELD:
        return _fields(_decoded(images, errors), errors)
    pictures, shape = (picture for picture, _ in _decoded(images, errors)), INPUT_SHAPES[preprocessing]
    rows = _characters(pictures) if preprocessing == HANDWRITING else _whole_pictures(pictures, shape)
    pixels = np.array([row[0] for row in rows], np.uint8).reshape(-1, *shape)
    return Prepared(preprocessing, pixels, np.array([row[1] for row in rows], np.uint8), errors)


def _decoded(images: Images, errors: dict[int, str]) -> Iterator[tuple[Pixels | None, float]]:
    for row, image in enumerate(images):
        try:
            if isinstance(image, InputError):
                raise image
            yield decode_with_zoom(image)
        except InputError as error:
            errors[row] = str(error)
            yield None, 1.0


def _whole_pictures(pictures: Iterable[Pixels | None], shape: tuple[int, ...]) -> list[tuple[Pixels, Found]]:
    unreadable = np.zeros(shape, np.uint8), Found.UNREADABLE
    return [unreadable if picture is None else (resized(picture, shape[0]), Found.ONE) for picture in pictures]


def _characters(pictures: Iterable[Pixels | None]) -> list[tuple[Pixels, Found]]:
    rows, small = [], {}
    for row, picture in enumerate(pictures):
        # Pictures of MNIST's size are likely to be in its form, which is far quicker to test for all at once.
        if picture is not None and picture.shape == (fit.MNIST_SIDE,) * 2:
            small[row] = picture.copy()
        rows.append((_BLACK, Found.UNREADABLE) if picture is None or row in small else _normalised(picture))
    if small:
        for row, pixels, is_fitted in zip(small, *fit.as_they_are(np.stack(list(small.values()))), strict=True):
            rows[row] = (pixels, Found.ONE) if is_fitted else _normalised(small[row])
    return rows


def _normalised(picture: Pixels) -> tuple[Pixels, Found]:
    if (glyph := normalise(picture)) is None:
        return _BLACK, Found.NOTHING
    if not glyph.alone:
        return glyph.pixels, Found.SEVERAL
    return glyph.pixels, Found.WIDE if glyph.box.width > _WIDE * glyph.box.height else Found.ONE


def _fields(pictures: Iterable[tuple[Pixels | None, float]], errors: dict[int, str]) -> Prepared:
    strips, found = {}, []
    for row, (picture, zoom) in enumerate(pictures):
        try:
            strip = None if picture is None else normalise_field(picture, zoom)
        except InputError as error:
            strip, errors[row] = None, str(error)
        if strip is None:
            found.append(Found.UNREADABLE if row in errors else Found.NOTHING)
        else:
            strips[row] = strip
            found.append(Found.ONE if strip.alone else Found.SEVERAL)
    return Prepared(FIELD, np.zeros((len(found), 1, SIDE, 0), np.uint8), np.array(found, np.uint8), errors, strips)


def prepare_at_once(images: Images, preprocessing: str = HANDWRITING) -> Prepared | None:
    """What `prepare` gives, in a few array operations, for one array whose images are nearly all in MNIST's form."""
    if preprocessing != HANDWRITING or not isinstance(images, np.ndarray) or images.dtype.kind not in "uif":
        return None
    side = max(images.shape[1:], default=0)
    shapes = ((side, side), (1, side, side), (side, side, 1))
    if not len(images) or side not in (fit.MNIST_SIDE, SIDE) or images.shape[1:] not in shapes:
        return None
    grey = images.reshape(-1, side, side)
    usual = np.ones(len(grey), bool)
    if grey.dtype != np.uint8:
        low, high = grey.min(axis=(1, 2)), grey.max(axis=(1, 2))
        usual = (low >= 0) & ((high <= 1) | ((high >= 32) & (high <= 255)))  # the two ranges that `decode` keeps
        gain = np.where(high <= 1, 255, 1).astype(np.float32)[:, None, None]
        grey = np.rint(np.where(usual[:, None, None], grey, 0).astype(np.float32) * gain).astype(np.uint8)
    framed, is_fitted = fit.as_they_are(grey)
    others = np.flatnonzero(~(usual & is_fitted))
    if len(others) > len(grey) // 50:
        return None
    pixels, found = framed[:, None], np.zeros(len(grey), np.uint8)
    rest = prepare(list(images[others]))
    pixels[others], found[others] = rest.pixels, rest.found
    return Prepared(HANDWRITING, pixels, found, {int(others[row]): error for row, error in rest.errors.items()})
