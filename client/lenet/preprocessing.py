"""The ways in which a picture becomes a network's input. A model's card names its own."""

import cv2
import numpy as np

from lenet.arrays import Pixels

SIDE = 32
HANDWRITING = "handwriting"  # one character, found and drawn as in MNIST: see `lenet.vision.handwriting`
FIELD = "field"  # one line of characters, at one height and of any width: see `lenet.fields`
GREY, COLOUR = "grey", "colour"  # the whole picture, resized and no more

INPUT_SHAPES = {HANDWRITING: (1, SIDE, SIDE), FIELD: (1, SIDE, -1), GREY: (1, SIDE, SIDE), COLOUR: (3, SIDE, SIDE)}


def resized(picture: Pixels, channels: int) -> Pixels:
    """[H, W] or [H, W, 3], of any proportions, as [channels, 32, 32]."""
    if picture.ndim == 3 and channels == 1:
        picture = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
    way = cv2.INTER_AREA if max(picture.shape[:2]) > SIDE else cv2.INTER_LINEAR
    small = np.atleast_3d(np.asarray(cv2.resize(picture, (SIDE, SIDE), interpolation=way), np.uint8))
    return np.broadcast_to(small.transpose(2, 0, 1), (channels, SIDE, SIDE))
