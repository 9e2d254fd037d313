"""A character as a camera or a scanner would give it: on paper, in some light, and among other marks."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from lenet.arrays import Floats, Pixels
from lenet.vision.handwriting import Box
from lenet_training.synthetic.pens import leaning


def _cloud(shape: tuple[int, ...], cells: int, rng: Generator) -> Floats:
    """A smooth random field from 0 to 1."""
    return np.asarray(cv2.resize(rng.random((cells, cells), np.float32), (shape[1], shape[0])))


def stamp(page: Pixels, ink: Pixels, left: int, top: int) -> None:
    """Add ink to the page; what falls beyond its border is lost."""
    part = ink[max(0, -top) : max(0, len(page) - top), max(0, -left) : max(0, page.shape[1] - left)]
    place = page[max(0, top) :, max(0, left) :][: len(part), : part.shape[1]]
    np.maximum(place, part, out=place)


def photographed(ink: Pixels, rng: Generator, neighbour: Callable[[], Pixels] | None = None) -> tuple[Pixels, Box]:
    """A grey picture of the character, and where in it that is. With `neighbour`, a cell cut from a crowded page."""
    slant = rng.uniform(0.1, 0.45) if neighbour and rng.random() < 0.4 else 0  # of the whole line of writing
    ink = leaning(ink, slant)
    height, width = ink.shape
    size = max(height, width)
    left, right, top, bottom = (size * rng.uniform(0.03, 0.45 if neighbour else 0.6, 4)).astype(int).tolist()
    page = np.zeros((top + height + bottom, left + width + right), np.uint8)
    stamp(page, ink, left, top)
    if neighbour:
        _clutter(page, Box(left, top, left + width, top + height), neighbour, slant, rng)

    zoom = min(1.0, rng.uniform(13, 56) / size)
    box = Box(*(round(zoom * place) for place in (left, top, left + width, top + height)))
    return on_paper(page, zoom, rng), box


def on_paper(page: Pixels, zoom: float, rng: Generator, printing: Pixels | None = None) -> Pixels:
    """Ink, bright on black, as a grey picture `zoom` times the size. `printing` is what the paper already had on it."""
    pressed = page * (1 - rng.uniform(0, 0.7) * _cloud(page.shape, 6, rng)) / 255  # the pen presses unevenly
    if printing is not None:
        pressed = 1 - (1 - pressed) * (1 - printing * (max(pressed.max(), 0.5) / 255))
    cover = cv2.resize(pressed.astype(np.float32), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    cover = cv2.GaussianBlur(cover, (5, 5), rng.uniform(0.3, 0.55 + 0.6 * zoom))
    contrast = rng.uniform(0.25, 0.95)
    light = rng.uniform(130, 255) * (1 - rng.uniform(0, 0.25) * _cloud(cover.shape, 3, rng))
    picture = light * (1 - contrast * cover / max(cover.max(), 0.1))
    picture += rng.standard_normal(cover.shape, np.float32) * rng.uniform(0, 7) * contrast
    return np.asarray(np.clip(picture, 0, 255), np.uint8)


def _clutter(page: Pixels, box: Box, neighbour: Callable[[], Pixels], slant: float, rng: Generator) -> None:
    height, width = page.shape
    size = box.bottom - box.top
    for before in (True, False):
        if rng.random() < 0.55:
            other, gap = leaning(neighbour(), slant), round(size * (rng.uniform(-0.18, 0.22) - 0.7 * slant))
            left = box.left - gap - other.shape[1] if before else box.right + gap
            stamp(page, other, left, box.top + round(size * rng.normal(0, 0.1)))

    marks = np.zeros_like(page)

    def rule(start: tuple[float, float], end: tuple[float, float]) -> None:
        ends = [(round(x + rng.normal(0, 1.5)), round(y + rng.normal(0, 1.5))) for x, y in (start, end)]
        cv2.line(marks, ends[0], ends[1], (rng.uniform(60, 230),), int(rng.integers(1, 4)), cv2.LINE_AA)

    def dot(x: float, y: float, radius: int) -> None:
        cv2.circle(marks, (round(x), round(y)), radius, (rng.uniform(130, 255),), cv2.FILLED, cv2.LINE_AA)

    if rng.random() < 0.4:
        y = box.bottom + size * rng.uniform(-0.35, 0.15) if rng.random() < 0.8 else rng.uniform(0, height)
        rule((-5, y), (width + 5, y))
    if rng.random() < 0.25:
        x = rng.choice([box.left, box.right]) + size * rng.normal(0, 0.12)
        rule((x, -5), (x, height + 5))
    if rng.random() < 0.3:  # a full stop
        dot(
            box.right + size * rng.uniform(-0.1, 0.25),
            box.bottom - size * rng.uniform(0, 0.25),
            int(rng.integers(2, 5)),
        )
    for _ in range(rng.poisson(0.8)):
        dot(rng.uniform(0, width), rng.uniform(0, height), int(rng.integers(1, 3)))
    np.maximum(page, marks, out=page)
