"""Which columns of a table are the pixels, the label and the id."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.datasets.base import MAX_SIDE
from lenet.errors import DatasetError

LABEL_NAMES = ("label", "labels", "class", "target", "digit", "truth", "y", "category", "classlabel")
# pandas writes its index under an empty name, and reads that back as "Unnamed: 0".
ID_NAMES = ("id", "imageid", "file", "filename", "filepath", "path", "imagepath", "name", "index", "", "unnamed0")
_PIXEL = re.compile(r"([a-z]*)(\d+(?:[xc]\d+)?)")
_SMALLEST_SIDE = 8
_MOST_CLASSES = 62  # EMNIST's


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def find(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The column with the earliest of the `wanted` names."""
    plain_names = [plain(name) for name in names]
    return next((plain_names.index(name) for name in wanted if name in plain_names), None)


def is_square(count: int) -> bool:
    return _SMALLEST_SIDE**2 <= count <= MAX_SIDE**2 and math.isqrt(count) ** 2 == count


@dataclass(frozen=True)
class Layout:
    pixels: list[int]
    label: int | None
    key: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return (math.isqrt(len(self.pixels)),) * 2


def label_among(names: Sequence[str], chosen: str | None, path: Path) -> int | None:
    if chosen is None:
        return find(names, LABEL_NAMES)
    found = find(names, [plain(chosen)])
    if found is None and (found := {"first": 0, "last": len(names) - 1}.get(chosen)) is None:
        raise DatasetError(f"{path} has no column {chosen!r}")
    return found


def by_names(names: Sequence[str], chosen: str | None, path: Path) -> Layout | None:
    """The layout that a header shows; nothing if its columns are merely numbered, label and all."""
    label, key = label_among(names, chosen, path), find(names, ID_NAMES)
    matches = {n: _PIXEL.fullmatch(plain(name)) for n, name in enumerate(names) if n not in (label, key)}
    matches = {n: match for n, match in matches.items() if plain(names[n]) != "unnamed0"}
    pixels = [n for n, match in matches.items() if match]
    if label is None and len(pixels) == len(matches) and is_square(len(pixels) - 1):
        return None
    if not is_square(len(pixels)):
        raise DatasetError(
            f"{path} has {len(pixels):,} pixel columns, and a square image has 784 or the like; "
            "if it lists files and their labels, give it as --labels, with the folder as the source"
        )
    others = [names[n] for n, match in matches.items() if not match and plain(names[n]) not in ID_NAMES]
    if label is None and others:
        raise DatasetError(f"{path} has the column {others[0]!r}; if that is the label, give it as --label-column")
    # Some tools sort columns as text, which puts pixel10 before pixel2.
    numbers = {n: [int(part) for part in re.findall(r"\d+", names[n])] for n in pixels}
    return Layout(sorted(pixels, key=numbers.__getitem__), label, key)


def by_values(rows: NDArray[Any], chosen: str | None, path: Path, key: int | None = None) -> Layout:
    """The layout of a table without names, from its first rows [N, columns]; what is not a number is NaN."""
    columns = [n for n in range(rows.shape[1]) if n != key]
    if is_square(len(columns)) and chosen is None:
        first, second = (np.unique(rows[:, n]) for n in columns[:2])
        if len(first) > 3 and len(second) == 1 and _like_labels(rows[:, columns[0]], rows[:, columns[1]]):
            raise DatasetError(f"{path} starts with a column of labels, and so lacks one of its {len(columns)} pixels")
        return Layout(columns, None, key)
    if not is_square(len(columns) - 1):
        raise DatasetError(f"{path} has {len(columns):,} columns; a square image has 784 or the like, and its label 1")
    ends = {"first": columns[:2], "last": columns[:-3:-1]}
    if chosen is None:
        likely = [end for end, (column, beside) in ends.items() if _like_labels(rows[:, column], rows[:, beside])]
        chosen = likely[0] if len(likely) == 1 else None
    if chosen not in ends:
        raise DatasetError(
            f"{path} does not show whether its label is first or last; say so with --label-column first or last"
        )
    return Layout([n for n in columns if n != ends[chosen][0]], ends[chosen][0], key)


def _like_labels(column: NDArray[Any], beside: NDArray[Any]) -> bool:
    """Words, or small whole numbers that do not follow the next column as a corner pixel follows its neighbour."""
    numbers = column[~np.isnan(column)]
    if len(numbers) < len(column) / 2:
        return True
    small = bool(((numbers >= 0) & (numbers <= _MOST_CLASSES) & (numbers % 1 == 0)).all())
    return small and bool(np.mean(column != beside) > 0.25)
