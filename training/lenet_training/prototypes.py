"""The RBF's prototypes: pictures of the characters, kept as text in `prototypes.txt`.

The digits and a few others are drawn pixel by pixel; the rest are DejaVu Sans Mono Bold, shrunk to 7x12.
"""

import zlib
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import torch
from torch import Tensor

from lenet.arrays import Floats

WIDTH, HEIGHT = 7, 12
_PITCH = WIDTH + 2
_CANDIDATES = 256


def _pictures() -> dict[str, list[str]]:
    """The file is blocks of pictures side by side, each under its character, with a blank line between blocks."""
    pictures = {}
    for block in files("lenet_training").joinpath("prototypes.txt").read_text(encoding="utf-8").split("\n\n"):
        header, *rows = block.splitlines()
        for left in range(0, len(header), _PITCH):
            pictures[header[left]] = [row[left : left + WIDTH] for row in rows]
    return pictures


def prototypes_for(labels: Sequence[str]) -> Tensor:
    """[classes, 84] of +1 and -1. A printable ASCII character gets its picture, ink as +1, row by row."""
    pictures = _pictures()
    codes = {
        label: np.array([1.0 if pixel == "#" else -1.0 for pixel in "".join(pictures[label])], np.float32)
        for label in labels
        if label in pictures
    }
    for label in labels:
        if label not in codes:
            codes[label] = _far_from(list(codes.values()), label)
    return torch.from_numpy(np.stack([codes[label] for label in labels]))


def _far_from(taken: list[Floats], name: str) -> Floats:
    """A code for a class that has no picture: of many random ones, that which is furthest from its nearest rival."""
    drawn = np.random.default_rng(zlib.crc32(name.encode())).random((_CANDIDATES, WIDTH * HEIGHT))
    candidates = np.where(drawn < 0.5, 1, -1).astype(np.float32)
    likeness = candidates @ np.array(taken, np.float32).reshape(-1, WIDTH * HEIGHT).T
    code: Floats = candidates[likeness.max(axis=1, initial=-np.inf).argmin()]
    return code
