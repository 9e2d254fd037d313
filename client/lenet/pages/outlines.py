"""Where a cell or a field lies on its page, and its upright picture."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.results import Character
from lenet.vision.box import Box
from lenet.vision.found import Matrix
from lenet.vision.thumbnails import scaled

Point = tuple[float, float]  # x and y, from the page's top left corner
# The top left, top right, bottom right and bottom left corners, as one who reads the writing would name them.
Outline = tuple[Point, ...]


def box_around(outline: Outline, size: tuple[int, int]) -> Box:
    """Within a page of that width and height."""
    xs, ys = zip(*outline, strict=True)
    sides = zip((min(xs), min(ys), max(xs), max(ys)), size * 2, strict=True)
    return Box(*(min(max(round(side), 0), limit) for side, limit in sides))


def to_page(outline: Outline, zoom: float = 1.0, margin: float = 0.0) -> tuple[Matrix, tuple[int, int]]:
    """The map from an outline's upright picture to the page, both counted from their corners, and that picture's
    width and height. The page is shrunk by `zoom`. `margin` is added all round, in lengths of the shorter side.
    """
    outline = tuple((x / zoom, y / zoom) for x, y in outline)
    top, right, bottom, left = (math.dist(outline[n], outline[(n + 1) % 4]) for n in range(4))
    width, height = max(round((top + bottom) / 2), 1), max(round((left + right) / 2), 1)
    spare = round(margin * min(width, height))
    upright = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32) + spare
    matrix = cv2.getPerspectiveTransform(upright, np.array(outline, np.float32))
    return np.asarray(matrix, np.float64), (width + 2 * spare, height + 2 * spare)


def cut_out(picture: Pixels, outline: Outline, zoom: float = 1.0, margin: float = 0.0) -> Pixels:
    """The upright picture of what is in the outline. `picture` and `zoom` are what `decode_with_zoom` gives."""
    matrix, size = to_page(outline, zoom, margin)
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # OpenCV counts from the centres of pixels
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(picture, np.linalg.inv(half) @ matrix @ half, size, None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)


def located(
    characters: Iterable[Character], outline: Outline, zoom: float, margin: float, size: tuple[int, int]
) -> tuple[Character, ...]:
    """With their boxes on a page of that size, from those in the picture that `cut_out` gives."""
    matrix, _ = to_page(outline, zoom, margin)

    def on_page(box: Box) -> Box:
        corners = np.array([[(x, y) for x in (box.left, box.right) for y in (box.top, box.bottom)]], float)
        return box_around((zoom * cv2.perspectiveTransform(corners, matrix)[0]).tolist(), size)

    return tuple(replace(one, box=on_page(one.box)) for one in characters)


def upright(
    picture: Pixels, zoom: float, outlines: Sequence[Outline], side: float
) -> tuple[Pixels, NDArray[np.float64]]:
    """A page to look at, no longer than `side` and turned as its writing is; and the outlines in that, [N, 4, 2]."""
    height, width = picture.shape[:2]
    shrink = max(max(height, width) / side, 1)
    small = scaled(picture, math.ceil(width / shrink), math.ceil(height / shrink))
    moved = np.array(outlines, np.float64).reshape(-1, 4, 2) / (zoom * shrink)
    across, down = (moved[:, 1] - moved[:, 0]).sum(axis=0)
    for _ in range(round(math.atan2(down, across) / (math.pi / 2)) % 4):
        moved = np.stack([moved[..., 1], small.shape[1] - moved[..., 0]], axis=-1)
        small = np.rot90(small)
    return np.ascontiguousarray(small), moved
