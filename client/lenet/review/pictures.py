"""What the page shows of an image: an answer's crop, and the whole that it lies in."""

import threading
from dataclasses import dataclass
from functools import lru_cache, reduce

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.files.images import decode_with_zoom
from lenet.pages.outlines import Outline, cut_out, upright
from lenet.pages.rows import Row
from lenet.review.results import Results
from lenet.vision.box import Box
from lenet.vision.thumbnails import scaled

_CROP_SIDE, _PAGE_SIDE, _THUMBNAIL_SIDE = 1200, 2000, 320  # pixels of the longer side, at most
_MARGIN = 0.4  # around a cell, in lengths of its shorter side: writing crosses the rules
_MOST_GAIN = 3  # of contrast; with more, the grain of bare paper would look like writing
_VEIL = 0.45  # of white over that margin
_SMALL_WRITING = 0.06  # of an image's area; more is seen well enough in the whole
_LOSSLESS = 100_000  # pixels, up to which JPEG's artefacts would be enlarged into marks


@dataclass(frozen=True)
class Encoded:
    content: bytes
    kind: str


@dataclass(frozen=True)
class Whole:
    picture: Encoded
    size: tuple[int, int]
    outlines: dict[int, list[list[float]]]  # by row, in its pixels


class Pictures:
    """Raises `InputError` for an image that cannot be shown."""

    def __init__(self, results: Results) -> None:
        self._results, self._decoding = results, threading.Lock()
        self._decoded = lru_cache(4)(lambda image: decode_with_zoom(results.source[results.images[image]]))
        self.whole = lru_cache(8)(self._whole)

    def _picture(self, image: int) -> tuple[Pixels, float]:
        with self._decoding:  # a page's cells are asked for together, and it is to be decoded once
            return self._decoded(image)

    def crop(self, number: int, *, small: bool = False) -> Encoded:
        (picture, zoom), row = self._picture(self._results.image_of(number)), self._results.row(number)
        outline = _outline_of(row, picture, zoom)
        crop = _clearer(cut_out(picture, outline, zoom, _MARGIN) if outline else picture)
        if outline and "outline" in row:
            crop = _veiled(crop, round(min(crop.shape[:2]) * _MARGIN / (1 + 2 * _MARGIN)))
        shrink = max(max(crop.shape[:2]) / (_THUMBNAIL_SIDE if small else _CROP_SIDE), 1)
        return _encoded(scaled(crop, *(max(round(side / shrink), 1) for side in crop.shape[1::-1])))

    def _whole(self, image: int) -> Whole:
        (picture, zoom), rows = self._picture(image), self._results.rows(self._results.rows_on(image))
        outlines = {number: outline for number, row in rows.items() if (outline := _outline_of(row, picture, zoom))}
        shown, moved = upright(picture, zoom, list(outlines.values()), _PAGE_SIDE)
        return Whole(
            _encoded(shown), (shown.shape[1], len(shown)), dict(zip(outlines, moved.round(1).tolist(), strict=True))
        )


def _outline_of(row: Row, picture: Pixels, zoom: float) -> Outline | None:
    """A cell's; or that of writing which is small in its image."""
    if "outline" in row or not row.get("characters"):
        return row.get("outline")
    writing = reduce(Box.joined, (Box(*character["box"]) for character in row["characters"]))
    if writing.width * writing.height > _SMALL_WRITING * zoom**2 * len(picture) * picture.shape[1]:
        return None
    left, top, right, bottom = writing.widened(writing.height // 2 + 1)
    return (left, top), (right, top), (right, bottom), (left, bottom)


def _clearer(crop: Pixels) -> Pixels:
    """Faint writing with more contrast."""
    darkest, lightest, *_ = cv2.minMaxLoc(crop.reshape(len(crop), -1))
    gain = min(255 / max(lightest - darkest, 1), _MOST_GAIN)
    return np.asarray(cv2.convertScaleAbs(crop, None, gain, 255 - gain * lightest), np.uint8)


def _veiled(crop: Pixels, margin: int) -> Pixels:
    veiled = np.asarray(cv2.convertScaleAbs(crop, None, 1 - _VEIL, 255 * _VEIL), np.uint8)
    cell = np.s_[margin : len(crop) - margin, margin : crop.shape[1] - margin]
    veiled[cell] = crop[cell]
    return veiled


def _encoded(picture: Pixels) -> Encoded:
    kind = "png" if len(picture) * picture.shape[1] <= _LOSSLESS else "jpeg"
    ordered = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    quality = [cv2.IMWRITE_JPEG_QUALITY, 85] * (kind == "jpeg")
    return Encoded(cv2.imencode(f".{kind}", ordered, quality)[1].tobytes(), f"image/{kind}")
