"""Images made ready for the network. That needs no trained model, so any process can do it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.errors import InputError, LenetError, one_line
from lenet.files.images import Decoded, ImageLike, Named, decode_with_zoom
from lenet.readers.answers import CODES, Codes
from lenet.results import Reason
from lenet.vision.found import Found, Matrix, Normaliser, zoomed

log = logging.getLogger(__name__)

# A dataset puts an error in the stead of an image that it could not get at.
Images = NDArray[Any] | Iterable[ImageLike | InputError]
Inputs = Pixels | Sequence[Pixels]  # [M, C, 32, 32], or M lines [32, W]

# A normaliser gets pictures until either is reached, so that large photos are not held together.
_MOST_PICTURES, _MOST_BYTES = 256, 4 << 20


class Placement(NamedTuple):
    """Where a network's input lies in the original image, when that is upright."""

    to_original: Matrix
    size: tuple[int, int]  # the original's width and height


@dataclass(frozen=True)
class Prepared:
    preprocessing: str
    inputs: Inputs  # one for each of `rows`
    reasons: Codes  # [N]: `empty` and `unreadable` have no input; any other is a doubt that no answer overrules
    errors: dict[int, str] = field(default_factory=dict)  # by row
    placements: dict[int, Placement] = field(default_factory=dict)  # by row; without one, no character is located

    @classmethod
    def of(cls, preprocessing: str, inputs: Inputs, doubts: Iterable[str] | None = None) -> Self:
        """From inputs that need no preparing, each with its doubt or an empty string."""
        codes = [CODES[Reason.NONE]] * len(inputs) if doubts is None else [CODES[Reason(doubt)] for doubt in doubts]
        return cls(preprocessing, inputs, np.array(codes, np.uint8))

    def __len__(self) -> int:
        return len(self.reasons)

    @property
    def rows(self) -> NDArray[np.intp]:
        """Those that have an input."""
        return np.flatnonzero((self.reasons != CODES[Reason.EMPTY]) & (self.reasons != CODES[Reason.UNREADABLE]))

    def seen(self) -> dict[int, Pixels]:
        """By row, the network's input as a picture."""
        pictures = (np.moveaxis(pixels, 0, -1).squeeze() if pixels.ndim == 3 else pixels for pixels in self.inputs)
        return dict(zip(self.rows.tolist(), pictures, strict=True))


def prepare_each(images: Images, preprocessing: str, normaliser: Normaliser) -> Prepared:
    """Whatever goes wrong with an image is noted as its error, and costs no other."""
    inputs, reasons, errors, placements = [], list[Reason](), dict[int, str](), {}
    for group in _decoded(images):
        outcomes = iter(_normalised([one.picture for one in group if isinstance(one, Decoded)], normaliser))
        for row, one in enumerate(group, len(reasons)):
            outcome = next(outcomes) if isinstance(one, Decoded) else one
            if isinstance(outcome, Found) and isinstance(one, Decoded):
                inputs.append(outcome.pixels)
                reasons.append(Reason(outcome.doubt))
                placements[row] = _placement(one, outcome.to_picture)
            elif isinstance(outcome, Exception):
                reasons.append(Reason.UNREADABLE)
                errors[row] = cause_of(outcome)
            else:
                reasons.append(Reason.EMPTY)
    codes = np.array([CODES[reason] for reason in reasons], np.uint8)
    return Prepared(preprocessing, inputs, codes, errors, placements)


def cause_of(error: Exception) -> str:
    """The `error` of an image's row."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there was not enough memory for the image; scale it down, or free some"
    log.debug("an image could not be read", exc_info=error)
    return f"the image could not be read ({type(error).__name__}: {one_line(error)}); report this, with the image"


def _placement(decoded: Decoded, to_picture: Matrix) -> Placement:
    (height, width), zoom = decoded.picture.shape[:2], decoded.zoom
    return Placement(
        to_picture if zoom == 1 else zoomed(zoom) @ to_picture, (round(zoom * width), round(zoom * height))
    )


def _decoded(images: Images) -> Iterator[list[Decoded | Exception]]:
    """Each image is read before the next is asked for: its file may then be closed, or its array reused."""
    group, size = list[Decoded | Exception](), 0
    for image in images:
        try:
            picture, zoom = decode_with_zoom(image, reduced=True)
            size += picture.nbytes
            is_safe = size >= _MOST_BYTES or isinstance(image, Named | Decoded)
            group.append(Decoded(picture if is_safe else picture.copy(), zoom))
        except Exception as error:
            group.append(InputError(cause_of(error)))  # without the traceback, which holds on to the file's bytes
        if len(group) == _MOST_PICTURES or size >= _MOST_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _normalised(pictures: Sequence[Pixels], normaliser: Normaliser) -> Sequence[Found | Exception | None]:
    try:
        return list(normaliser(pictures)) if pictures else []
    except Exception as error:
        if isinstance(error, LenetError) and not isinstance(error, InputError):
            raise  # it is no picture's fault
        if len(pictures) == 1:
            return [error]
    return [outcome for picture in pictures for outcome in _normalised([picture], normaliser)]
