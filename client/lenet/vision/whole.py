"""The normaliser that takes a picture as it is."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.model.preprocessing import SIDE
from lenet.vision.found import Found, between_centres


def resized(pictures: Sequence[Pixels], channels: int) -> Iterator[Found]:
    """Each [H, W] or [H, W, 3], of any proportions, as [channels, 32, 32]."""
    for picture in pictures:
        if picture.ndim == 3 and channels == 1:
            picture = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
        way = cv2.INTER_AREA if max(picture.shape[:2]) > SIDE else cv2.INTER_LINEAR
        small = np.atleast_3d(np.asarray(cv2.resize(picture, (SIDE, SIDE), interpolation=way), np.uint8))
        to_picture = between_centres(np.diag([picture.shape[1] / SIDE, len(picture) / SIDE, 1]))
        yield Found(np.broadcast_to(small.transpose(2, 0, 1), (channels, SIDE, SIDE)), to_picture)
