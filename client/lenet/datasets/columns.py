"""Which columns of a table are the pixels, the label and the id."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.datasets.base import MAX_SIDE, as_text
from lenet.errors import DatasetError
from lenet.files.images import SMALLEST_FLAT_SIDE

LABEL_NAMES = (
    *("label", "labels", "class", "target", "digit", "truth", "y", "category", "classlabel"),
    *("choice", "transcription"),  # Label Studio's
    *(
        "ziffer",
        "klasse",
        "chiffre",
        "classe",
        "etiquette",
        "etiqueta",
        "clase",
        "digito",
        "etichetta",
        "cifra",
        "cijfer",
    ),
)
SPLIT_NAMES = ("split", "subset", "set", "usage", "partition")
# pandas writes its index under an empty name, and reads that back as "Unnamed: 0".
ID_NAMES = ("id", "imageid", "file", "filename", "filepath", "path", "imagepath", "name", "index", "", "unnamed0")
_PIXEL = re.compile(r"([a-z]*)(\d+(?:[xc]\d+)?)")
_CLASS_COLUMN = re.compile(r"(?:label|class|digit|target|category|is|y)(?:[_ .-](.+)|(\d+))", re.I)
_MOST_CLASSES = 62  # EMNIST's


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name).lower())


def find(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The column with the earliest of the `wanted` names."""
    plain_names = [plain(name) for name in names]
    return next((plain_names.index(name) for name in wanted if name in plain_names), None)


def is_square(count: int) -> bool:
    return SMALLEST_FLAT_SIDE**2 <= count <= MAX_SIDE**2 and math.isqrt(count) ** 2 == count


@dataclass(frozen=True)
class Layout:
    pixels: list[int]
    label: int | None
    key: int | None = None
    one_hot: dict[int, str] = field(default_factory=dict)  # in place of a label: a column for each class
    split: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return (math.isqrt(len(self.pixels)),) * 2

    @property
    def label_columns(self) -> list[int]:
        return list(self.one_hot) if self.label is None else [self.label]

    def labels_from(self, names: Sequence[str] | None) -> str | None:
        if self.one_hot:
            return f"one-hot columns {min(self.one_hot) + 1} to {max(self.one_hot) + 1}"
        if self.label is None:
            return None
        return f"column {names[self.label]!r}" if names else f"column {self.label + 1}"

    def truth(self, cells: Sequence[object]) -> str:
        """From a row's cells in `label_columns`."""
        return hot_class(cells, list(self.one_hot.values())) if self.one_hot else as_text(cells[0])


def number(cell: object) -> float:
    """NaN for what is none. A spreadsheet may have written it with a decimal comma, and pandas as True or False."""
    text = str(cell).lower()
    try:
        return float({"true": "1", "false": "0"}.get(text) or text.replace(",", "."))
    except ValueError:
        return math.nan


def hot_class(cells: Sequence[object], classes: Sequence[str]) -> str:
    """Empty, unless just one cell is 1."""
    hot = [name for name, cell in zip(classes, cells, strict=True) if number(cell) == 1]
    return hot[0] if len(hot) == 1 else ""


def is_one_hot(rows: NDArray[Any]) -> bool:
    """A few of the rows [N, classes] may be damaged, or without a label."""
    return len(rows) > 0 and bool(np.mean(((rows == 1).sum(axis=1) == 1) & ((rows != 0).sum(axis=1) == 1)) > 0.8)


def class_columns(names: Sequence[str]) -> dict[int, str]:
    """The columns named as `label_7` and `y7` are, with their classes."""
    found = {n: match[1] or match[2] for n, name in enumerate(names) if (match := _CLASS_COLUMN.fullmatch(name))}
    return found if 1 < len(found) <= _MOST_CLASSES else {}


def label_among(names: Sequence[str], chosen: str | None, path: Path) -> int | None:
    if chosen is None:
        return find(names, LABEL_NAMES)
    found = find(names, [plain(chosen)])
    if found is None and (found := {"first": 0, "last": len(names) - 1}.get(chosen)) is None:
        raise DatasetError(f"{path} has no column {chosen!r}")
    return found


def by_names(names: Sequence[str], chosen: str | None, path: Path) -> Layout | None:
    """The layout that a header shows; nothing if its columns are merely numbered, label and all."""
    label, key, split = label_among(names, chosen, path), find(names, ID_NAMES), find(names, SPLIT_NAMES)
    one_hot = class_columns(names) if label is None else {}
    rest = [n for n, name in enumerate(names) if n not in (label, key, split, *one_hot) and plain(name) != "unnamed0"]
    matches = {n: _PIXEL.fullmatch(plain(names[n])) for n in rest}
    pixels = [n for n, match in matches.items() if match]
    if label is None and not one_hot and not is_square(len(pixels)) and len(pixels) > SMALLEST_FLAT_SIDE**2:
        # `pixel0` to `pixel783`, and then the classes by their bare names.
        bare = {n: names[n] for n in rest if len(names[n]) <= 2 and plain(names[n]).isalnum()}
        bare = {n: name for n, name in bare.items() if name.isdigit() or not matches[n]}
        if len(bare) > 1 and is_square(len(set(pixels) - set(bare))):
            one_hot, pixels = bare, [n for n in pixels if n not in bare]
        elif len(pixels) == len(matches):
            return None
    if not is_square(len(pixels)):
        raise DatasetError(
            f"{path} has {len(pixels):,} pixel columns, and a square image has 784 or the like; "
            "if it lists files and their labels, give it as --labels, with the folder as the source"
        )
    others = [names[n] for n, match in matches.items() if not match and plain(names[n]) not in ID_NAMES]
    if label is None and not one_hot and others:
        raise DatasetError(f"{path} has the column {others[0]!r}; if that is the label, give it as --label-column")
    # Some tools sort columns as text, which puts pixel10 before pixel2.
    numbers = {n: [int(part) for part in re.findall(r"\d{1,18}", names[n])] for n in pixels}
    return Layout(sorted(pixels, key=numbers.__getitem__), label, key, one_hot, split)


def by_values(rows: NDArray[Any], chosen: str | None, path: Path, names: Sequence[str] = ()) -> Layout:
    """The layout of a table without telling names, from its first rows [N, columns]; what is not a number is NaN."""
    key, split = find(names, ID_NAMES), find(names, SPLIT_NAMES)
    columns = [n for n in range(rows.shape[1]) if n not in (key, split)]
    if not len(rows):
        raise DatasetError(f"{path} has no whole row of {rows.shape[1]:,} cells")
    return replace(_by_values(rows, columns, chosen, path), key=key, split=split)


def _by_values(rows: NDArray[Any], columns: list[int], chosen: str | None, path: Path) -> Layout:
    if is_square(len(columns)) and chosen is None:
        first, second = (np.unique(rows[:, n]) for n in columns[:2])
        if len(first) > 3 and len(second) == 1 and _like_labels(rows[:, columns[0]], rows[:, columns[1]]):
            raise DatasetError(f"{path} starts with a column of labels, and so lacks one of its {len(columns)} pixels")
        return Layout(columns, None)
    if not is_square(len(columns) - 1):
        for count in (n for n in range(2, _MOST_CLASSES + 1) if is_square(len(columns) - n)):
            blocks = {"first": columns[:count], "last": columns[-count:]}
            hot = [block for end, block in blocks.items() if chosen in (None, end) and is_one_hot(rows[:, block])]
            if len(hot) == 1:
                classes = {n: str(place) for place, n in enumerate(hot[0])}
                return Layout([n for n in columns if n not in classes], None, one_hot=classes)
        raise DatasetError(f"{path} has {len(columns):,} columns; a square image has 784 or the like, and its label 1")
    ends = {"first": columns[:2], "last": columns[:-3:-1]}
    if chosen is None:
        likely = [end for end, (column, beside) in ends.items() if _like_labels(rows[:, column], rows[:, beside])]
        chosen = likely[0] if len(likely) == 1 else None
    if chosen not in ends:
        raise DatasetError(
            f"{path} does not show whether its label is first or last; say so with --label-column first or last"
        )
    return Layout([n for n in columns if n != ends[chosen][0]], ends[chosen][0])


def _like_labels(column: NDArray[Any], beside: NDArray[Any]) -> bool:
    """Words, or small whole numbers that do not follow the next column as a corner pixel follows its neighbour."""
    numbers = column[~np.isnan(column)]
    if len(numbers) < len(column) / 2:
        return True
    small = bool(((numbers >= 0) & (numbers <= _MOST_CLASSES) & (numbers % 1 == 0)).all())
    return small and bool(np.mean(column != beside) > 0.25)
