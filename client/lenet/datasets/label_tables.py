"""Which columns of a table of labels name the file and hold its label, whatever its header calls them."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from lenet.datasets import columns
from lenet.datasets.base import as_text
from lenet.datasets.image_files import IMAGE_NAME
from lenet.datasets.labels import ByName, InOrder, Row
from lenet.datasets.records import DATE
from lenet.datasets.text import SAMPLE, Text
from lenet.errors import DatasetError

_KEY_NAMES = (
    *("file", "filename", "filepath", "path", "imagepath", "image", "img"),
    *("datei", "dateiname", "bild", "fichier", "archivo", "arquivo", "imagen", "imagem", "immagine", "bestand"),
    *columns.ID_NAMES,
)
_LESSER_LABEL_NAMES = ("text", "value", "number", "answer")  # too common to count in a table of pixels
_REST_OF_NUMBER = re.compile(r"[\d.-]+")
_NUMBER = re.compile(r"[^\w]*\d[\d\W]*")
_Sample = list[tuple[int, list[str]]]


class LabelTable:
    """`file,label` with or without a header and further columns, or labels alone."""

    def __init__(self, path: Path, chosen: str | None, *, fields: bool) -> None:
        self._path, self._text, self._fields = path, Text(path), fields
        if not (sample := list(islice(self._text.rows(), SAMPLE))):
            raise DatasetError(f"{path} is empty")
        self._header, self._start = _header_of(sample, chosen, self._text.width)
        self._width = max(len(self._header), self._text.width)
        self._names = self._header + [""] * (self._width - len(self._header))
        self._columns = list(zip(*(cells[: self._width] for _, cells in islice(self._rows(), SAMPLE)), strict=True))
        if not self._columns:
            raise DatasetError(f"{path} holds no labels, only a header")
        self._key = self._key_column()
        self._split = columns.find(self._header, columns.SPLIT_NAMES)
        self._label = columns.label_among(self._names, chosen, path)
        if self._label is None:
            self._label = columns.find(self._header, _LESSER_LABEL_NAMES)
        self._one_hot = self._one_hot_columns() if self._label is None else {}
        self.names_its_label = self._label is not None or bool(self._one_hot)
        self.is_results = {"guess", "confidence", "status"} <= set(self._header)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        for line, cells in self._text.rows():
            if line >= self._start and cells != self._header:
                yield line, cells + [""] * self._width

    def _key_column(self) -> int | None:
        named = columns.find(self._header, _KEY_NAMES)
        with_files = [n for n, cells in enumerate(self._columns) if _are_files(cells)]
        return with_files[0] if with_files and named not in with_files else named

    def _one_hot_columns(self) -> dict[int, str]:
        rest = [n for n in range(self._width) if n not in (self._key, self._split)]
        if len(rest) < 2 or not columns.is_one_hot(
            np.array([[*map(columns.number, self._columns[n])] for n in rest]).T
        ):
            return {}
        return columns.class_columns(self._header) or {n: self._names[n] or str(place) for place, n in enumerate(rest)}

    def _settle_columns(self) -> tuple[str, ...]:
        """Find by their values what no name tells. Returns a note, if there was a choice."""
        key, label = self._key, self._label
        if self._one_hot or (key is not None and label is not None and key != label):
            return ()
        if self._width == 2:
            # Where nothing else tells, the file is the longer of the two.
            lengths = [sum(map(len, cells)) for cells in self._columns]
            self._label = (
                label if label is not None else 1 - key if key is not None else int(lengths[0] * 2 >= lengths[1])
            )
            self._key = 1 - self._label
            return ()
        likely = [n for n, cells in enumerate(self._columns) if n not in (key, self._split) and _are_labels(cells)]
        likely = [n for n in likely if columns.plain(self._names[n]) not in set(columns.ID_NAMES) - {""}]
        likely = [n for n in likely if len(set(self._columns[n]) - {""}) > 1] or likely
        if key is None or label is not None or len(likely) != 1:
            listed = f" among {', '.join(map(repr, self._header[:12]))}" if self._header else ""
            raise DatasetError(
                f"{self._path} does not show which columns are the file and the label{listed}; "
                "call them `file` and `label`, or name the label with --label-column"
            )
        self._label = likely[0]
        name = repr(self._names[self._label]) if self._header else self._label + 1
        return (f"column {name} of {self._path} was taken as the label; for another, add --label-column",)

    def _truth(self, line: int, cells: list[str]) -> str:
        if self._one_hot:
            return columns.hot_class([cells[n] for n in self._one_hot], list(self._one_hot.values()))
        # The comma of 12,50 parts the cells, unless it is quoted, and what is left would be a wrong label.
        beyond = cells[len(self._header) or min(self._width, 2) :]
        if self._fields and self._text.delimiter == "," and any(map(_REST_OF_NUMBER.fullmatch, beyond)):
            raise DatasetError(f"line {line} of {self._path} has too many cells; put a label with a comma in quotes")
        if (label := cells[self._label or 0]).startswith(DATE):
            raise DatasetError(f"line {line} of {self._path} has {label} as its label; format the column as text")
        return as_text(label)

    def read(self) -> ByName | InOrder:
        if self._width == 1 or (self._one_hot and self._key is None):
            return InOrder(str(self._path), lambda: (self._truth(line, cells) for line, cells in self._rows()))
        notes, key, split = self._settle_columns(), self._key or 0, self._split
        rows = (
            Row(line, _unquoted(cells[key]), self._truth(line, cells), "" if split is None else cells[split])
            for line, cells in self._rows()
        )
        table = ByName(self._path, rows)
        table.notes = notes
        if self._text.is_ansi:
            table.notes += (f"{self._path} was read as Western European text; if it is not, save it as CSV UTF-8",)
        return table


def _unquoted(name: str) -> str:
    """Without what keeps 0012 text in a spreadsheet."""
    return match[1] or match[2] if (match := re.fullmatch(r"'(\d+)|=\"(.+)\"", name)) else name


def _are_files(cells: Sequence[str]) -> bool:
    return sum(bool(IMAGE_NAME.search(cell)) for cell in cells) > len(cells) / 2


def _are_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in map(as_text, cells) if cell]
    return sum(bool(_NUMBER.fullmatch(cell)) or not math.isnan(columns.number(cell)) for cell in filled) > 0.8 * len(
        filled
    )


def _are_labels(cells: Sequence[str]) -> bool:
    """Numbers or single characters, in most rows: a column of remarks is neither."""
    return sum(map(bool, cells)) > len(cells) / 2 and (_are_numbers(cells) or all(len(cell) <= 1 for cell in cells))


def _header_of(sample: _Sample, chosen: str | None, width: int) -> tuple[list[str], int]:
    """The header, which may be empty, and the line at which the rows start. Titles may come before either."""
    full = [(line, cells) for line, cells in sample if len(cells) >= min(width, 2)] or sample
    # A "y" may be a label, and an empty cell a missing one.
    known = {*_KEY_NAMES, *columns.LABEL_NAMES, *_LESSER_LABEL_NAMES, columns.plain(chosen or "")} - {"", "y"}
    above = list(takewhile(lambda row: not any(map(IMAGE_NAME.search, row[1])), full[:10]))
    for line, cells in above:
        if any(columns.plain(cell) in known for cell in cells):
            return cells, line + 1
    # In any other language, a header is the last row before the files, or words above a column of numbers.
    below = [cells for _, cells in full[1:]]
    if 0 < len(above) < min(len(full), 10) and (len(above[-1][1]) >= width or width == 2):
        return above[-1][1], above[-1][0] + 1
    is_words = all(len(cell) > 1 and cell[0].isalpha() for cell in full[0][1])
    if above and is_words and any(map(_are_numbers, zip(*below, strict=False))):
        return full[0][1], full[0][0] + 1
    return [], full[0][0]
