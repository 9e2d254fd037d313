"""MNIST's form: bright on black, fitted to a 20x20 box, and centred by mass. An image that has it is left as it is."""

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.model.preprocessing import SIDE

BOX, MNIST_SIDE = 20, 28
SIDES = (MNIST_SIDE, SIDE)
_MOST_INK = 0.8 * 255 * BOX**2  # more is a patch of paper, not a digit


def as_they_are(images: Pixels) -> tuple[Pixels, NDArray[np.bool_]]:
    """[N, S, S] as [N, 32, 32] with ink bright, and which of them were in MNIST's form and so need nothing more."""
    if images[:, 0, 0].any():
        images = np.where(images[:, :1, :1] == 0, images, ~images)
    return _framed(images), _have_the_form(images)


def _have_the_form(images: Pixels) -> NDArray[np.bool_]:
    side = images.shape[1]
    offsets = np.arange(side, dtype=np.float32) - side // 2
    fitted: NDArray[np.bool_] = images.reshape(len(images), -1).max(axis=1) >= 240
    ink = images.astype(np.float32)
    spans = []
    for profile in (np.einsum("nij->nj", ink), np.einsum("nij->ni", ink)):
        mass = profile.sum(axis=1)
        fitted &= (np.abs((profile * offsets).sum(axis=1)) < 0.75 * mass) & (mass < _MOST_INK)
        spans.append(side - (profile > 0).argmax(axis=1) - (profile[:, ::-1] > 0).argmax(axis=1))
    fitted &= np.abs(np.maximum(*spans) - (BOX - 1)) <= 1
    return fitted


def _framed(images: Pixels) -> Pixels:
    """[N, S, S] with a black border, to [N, 32, 32]."""
    border = (SIDE - images.shape[1]) // 2
    frames = np.zeros((len(images), SIDE, SIDE), np.uint8)
    frames[:, border : SIDE - border, border : SIDE - border] = images
    return frames
