"""EMNIST looks like MNIST, but its images are transposed and its class numbers stand for letters too."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from lenet.datasets.base import Chunk, words
from lenet.errors import InputError
from lenet.files.images import ImageLike, Named

_RESPELT = re.compile(r"emnist[\W_]*(digits|mnist|letters|balanced|by_?merge|by_?class|train|test)")
_MERGED = digits + ascii_uppercase + "abdefghnqrt"
_ALPHABETS = {
    "letters": "?" + ascii_uppercase,
    "balanced": _MERGED,
    "bymerge": _MERGED,
    "byclass": digits + ascii_uppercase + ascii_lowercase,
}


def is_emnist(path: Path) -> bool:
    """Its own files, IDX or CSV, are named `emnist-digits-test...`. Nothing in them tells.

    NumPy's files are made by users, who have often turned the images already, so only that very spelling counts.
    """
    name = path.name.lower()
    return name.startswith("emnist-") or (_RESPELT.match(name) is not None and ".np" not in name)


def may_be_emnist(path: Path) -> bool:
    return "emnist" in words(path.name.lower())


def upright(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        if isinstance(chunk.images, np.ndarray):
            rows = 2 if chunk.images.ndim == 4 and chunk.images.shape[3] > 4 else 1  # channels may come first
            yield replace(chunk, images=np.ascontiguousarray(chunk.images.swapaxes(rows, rows + 1)))
        else:
            yield replace(chunk, images=list(map(_upright, chunk.images)))


def _upright(image: ImageLike | InputError) -> ImageLike | InputError:
    if isinstance(image, Named):
        return replace(image, transposed=True)
    return image.swapaxes(0, 1) if isinstance(image, np.ndarray) and image.ndim > 1 else image


def as_characters(path: Path, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    alphabet = next((letters for name, letters in _ALPHABETS.items() if name in path.name.lower().replace("_", "")), "")
    names = {str(number): character for number, character in enumerate(alphabet)}
    return (
        replace(chunk, truths=chunk.truths and [names.get(truth, truth) for truth in chunk.truths]) for chunk in chunks
    )
