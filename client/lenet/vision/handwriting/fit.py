"""Drawing a character as MNIST does: fitted to a 20x20 box, and centred by mass in the 32x32 input."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Pixels
from lenet.preprocessing import SIDE

BOX, MNIST_SIDE = 20, 28
# MNIST's centre of mass is pixel 14 of 28, half a pixel beyond the middle.
_CENTRE = SIDE // 2
_MIN_STROKE = 2.0  # pixels in the box; MNIST's pen is about 2.5
_MOST_INK = 0.8 * 255 * BOX**2  # more is a patch of paper, not a digit
_OVERSAMPLE = 3  # strokes are thickened at this multiple of the box's size


def as_they_are(images: Pixels) -> tuple[Pixels, NDArray[np.bool_]]:
    """[N, S, S] as [N, 32, 32] with ink bright, and which of them were in MNIST's form and so need nothing more."""
    if images[:, 0, 0].any():
        images = np.where(images[:, :1, :1] == 0, images, ~images)
    return _framed(images), _already_fitted(images)


def _already_fitted(images: Pixels) -> NDArray[np.bool_]:
    """Which of [N, S, S] are in MNIST's form: bright on black, about the box's size, and centred by mass."""
    side = images.shape[1]
    places = np.arange(side, dtype=np.float32) - side // 2
    fitted: NDArray[np.bool_] = images.reshape(len(images), -1).max(axis=1) >= 240
    ink = images.astype(np.float32)
    spans = []
    for profile in (np.einsum("nij->nj", ink), np.einsum("nij->ni", ink)):
        mass = profile.sum(axis=1)
        fitted &= (np.abs((profile * places).sum(axis=1)) < 0.75 * mass) & (mass < _MOST_INK)
        spans.append(side - (profile > 0).argmax(axis=1) - (profile[:, ::-1] > 0).argmax(axis=1))
    fitted &= np.abs(np.maximum(*spans) - (BOX - 1)) <= 1
    return fitted


def _framed(images: Pixels) -> Pixels:
    """[N, S, S] with a black border, to [N, 32, 32]."""
    border = (SIDE - images.shape[1]) // 2
    frames = np.zeros((len(images), SIDE, SIDE), np.uint8)
    frames[:, border : SIDE - border, border : SIDE - border] = images
    return frames


def fitted(ink: Floats) -> Pixels:
    """[32, 32] from a tight crop of a character, with ink from 0 to 1."""
    large = _scaled(ink, BOX * _OVERSAMPLE)
    # A straight bar fills its crop, and so shows no outline; but it is no wider than that crop.
    if lacking := lack_of_boldness(large, _OVERSAMPLE, min(large.shape)):
        large = thickened(np.asarray(cv2.copyMakeBorder(large, *(lacking,) * 4, cv2.BORDER_CONSTANT)), lacking)
    small = _scaled(large, BOX)
    small *= 255 / max(0.9 * float(small.max()), 1e-6)

    height, width = small.shape
    left, top = _centring(small.sum(axis=0)), _centring(small.sum(axis=1))
    pixels = np.zeros((SIDE, SIDE), np.uint8)
    pixels[top : top + height, left : left + width] = cv2.convertScaleAbs(small)
    return pixels


def lack_of_boldness(ink: Floats, oversample: int, widest: int) -> int:
    """By how many pixels strokes must grow on each side to be like MNIST's, in ink drawn `oversample` times larger."""
    # A stroke's area is its length times its width, and its outline is twice its length.
    outline = float(cv2.magnitude(cv2.Sobel(ink, -1, 1, 0), cv2.Sobel(ink, -1, 0, 1)).sum()) / 8
    stroke = min(2 * float(ink.sum()) / max(outline, 1), widest)
    return max(round((_MIN_STROKE * oversample - stroke) / 2), 0)


def thickened(ink: Floats, radius: int) -> Floats:
    return np.asarray(cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)))


def _centring(profile: Floats) -> int:
    """Where a row or column of ink must start for its mass to lie on the centre, if it then fits."""
    middle = float(profile @ np.arange(len(profile)) / profile.sum())
    return min(max(round(_CENTRE - middle), 0), SIDE - len(profile))


def _scaled(ink: Floats, side: int) -> Floats:
    zoom = side / max(ink.shape)
    height, width = (max(1, round(zoom * length)) for length in ink.shape)
    return np.asarray(cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR))
