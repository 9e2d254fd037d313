"""What a form or a cheque has printed in a field, as faint or dark lines, bright on black."""

import cv2
import numpy as np
from numpy.random import Generator

from lenet.arrays import Pixels
from lenet.vision.handwriting import Box


def printing(shape: tuple[int, ...], writing: Box, gaps: list[int], rng: Generator) -> Pixels:
    """For a page on which `writing` stands. `gaps` are the places between characters where a divider could be."""
    page = _pattern(shape, rng) if rng.random() < 0.5 else np.zeros(shape, np.uint8)
    darkness, thickness, tilt = rng.uniform(60, 255), int(rng.integers(1, 4)), rng.normal(0, 0.008)

    def rule(x: float, y: float, to_x: float, to_y: float) -> None:
        ends = (round(x), round(y + tilt * x)), (round(to_x), round(to_y + tilt * to_x))
        cv2.line(page, *ends, (darkness,), thickness, cv2.LINE_AA)

    size, luck = writing.height, rng.random()
    top, bottom = writing.top - size * rng.uniform(-0.05, 0.3), writing.bottom + size * rng.uniform(-0.2, 0.25)
    left, right = writing.left - size * rng.uniform(0.1, 0.6), writing.right + size * rng.uniform(0.1, 0.6)
    if luck < 0.45:
        whole = rng.random() < 0.7
        for y in (bottom, top)[: 1 + (whole and rng.random() < 0.3)]:
            rule(-5 if whole else left, y, shape[1] + 5 if whole else right, y)
    elif luck < 0.7:
        is_comb = bool(gaps) and rng.random() < 0.3
        for y in (bottom, top)[: 2 - is_comb]:
            rule(left, y, right, y)
        for x in (left, *gaps, right):
            rule(x, bottom - 0.3 * size if is_comb else top, x, bottom)
    for _ in range(rng.poisson(1.0)):
        x, y = int(rng.integers(shape[1])), int(rng.integers(shape[0]))
        # A dark speck at the height of the writing cannot be told from a decimal point, and must be read as one.
        is_clear = not writing.top + 0.25 * size < y < writing.bottom + 0.25 * size
        cv2.circle(page, (x, y), int(rng.integers(1, 3)), (rng.uniform(40, 255 if is_clear else 100),), cv2.FILLED)
    return page


def _pattern(shape: tuple[int, ...], rng: Generator) -> Pixels:
    """One or two families of fine wavy lines, as against forgery."""
    down, across = np.ogrid[: shape[0], : shape[1]]
    lines = np.zeros(shape, np.float32)
    for _ in range(rng.integers(1, 3)):
        wave = rng.uniform(0, 9) * np.sin(across / rng.uniform(8, 70) + rng.uniform(0, 7)) + rng.normal(0, 0.4) * across
        phase = (down.astype(np.float32) + wave.astype(np.float32)) / np.float32(rng.uniform(4.5, 14))
        lines += np.maximum(1 - np.abs(phase - np.floor(phase) - 0.5) * np.float32(rng.uniform(4, 9)), 0)
    return np.asarray(np.minimum(lines, 1.4) * rng.uniform(20, 125), np.uint8)
