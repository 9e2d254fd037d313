"""CSV with a row for each image and a column for each pixel: Kaggle's, OpenML's, or with no header."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.datasets import columns
from lenet.datasets.base import Chunk, Dataset, as_text, numbered, rows_per_chunk
from lenet.datasets.text import SAMPLE, Text
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike

# A cell that is a number, at the start of the line or beside another: "March 2026" is none.
_HAS_NUMBER = re.compile(r'^"?\d[\d.]*"?([,;\t|]|$)|\d"?[,;\t| ]+"?\d')


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


class PixelCsv(Dataset):
    def __init__(self, path: Path, label_column: str | None) -> None:
        self.source, self._text = path, Text(path)
        width = self._text.width
        sample = [(number, self._text.cells(line)) for number, line in islice(self._text.lines(), SAMPLE)]
        # A title has far fewer cells than a row. A first row that is merely damaged is not passed over.
        sample = sample[next(n for n, (_, cells) in enumerate(sample) if len(cells) > width / 2) :]
        first_line, first = sample[0]
        values = np.array([_number(cell) for cell in first])
        counting = values[~np.isnan(values)]
        self._header = first if len(counting) < width / 2 or (np.diff(counting) == 1).all() else None
        self._first_line = first_line + bool(self._header)
        self._width = len(first) if self._header else width
        if self._header and len(sample) == 1:
            raise DatasetError(f"{path} holds no images, only a header")

        layout = columns.by_names(first, label_column, path) if self._header else None
        if layout is None:
            rows = [list(map(_number, cells)) for _, cells in sample[bool(self._header) :] if len(cells) == self._width]
            key = columns.find(first, columns.ID_NAMES) if self._header else None
            layout = columns.by_values(np.array(rows).reshape(-1, self._width), label_column, path, key)
        self._layout, self.part = layout, f"label {layout.label}"
        if layout.label is not None:
            self.labels_from = f"column {first[layout.label]!r}" if self._header else f"column {layout.label + 1}"

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Lines without any number are notes if they come before or after the images, and bad rows if among them."""
        notes: list[tuple[int, str]] = []
        last = None
        for number, line in self._text.lines():
            if number < self._first_line:
                continue
            if not _HAS_NUMBER.search(line) and len(notes) < SAMPLE:
                notes += [(number, line)] * bool(last)
                continue
            yield from notes
            notes, last = [], (number, line)
            yield last
        if last and len(self._text.cells(last[1])) <= max(self._layout.pixels) + self._label_is_last:
            raise DatasetError(
                f"{self.source} is cut off, or its last row lacks a value at the end of line {last[0]:,}"
            )

    def chunks(self) -> Iterator[Chunk]:
        lines, size, done = self._lines(), min(rows_per_chunk(self._layout.shape, 4), 512), 0
        while part := list(islice(lines, size)):
            if chunk := self._plainly(part, done) or self._cell_by_cell(part, done):
                yield chunk
                done += len(chunk)
        if not done:
            raise DatasetError(f"{self.source} holds no images, only a header")

    @property
    def _label_is_last(self) -> bool:
        return self._layout.label == self._width - 1

    def _chunk(self, images: NDArray[Any] | list[ImageLike | InputError], rows: list[list[str]], done: int) -> Chunk:
        key, label = self._layout.key, self._layout.label
        ids = numbered(done, len(rows)) if key is None else [cells[key].strip() for cells in rows]
        return Chunk(ids, images, None if label is None else [as_text(cells[label]) for cells in rows])

    def _plainly(self, part: list[tuple[int, str]], done: int) -> Chunk | None:
        """The quick way, for rows that are all whole and hold only bare numbers and words."""
        delimiter = self._text.delimiter
        lines = [line for _, line in part]
        if any(line.count(delimiter) != self._width - 1 or '"' in line for line in lines):
            return None
        rows = [line.split(delimiter) for line in lines]
        if self._header and any(cells[-1] == self._header[-1] and cells == self._header for cells in rows):
            return None
        try:
            pixels = np.loadtxt(lines, np.float32, None, delimiter, usecols=self._layout.pixels, ndmin=2)
        except ValueError:
            return None
        return self._chunk(pixels.reshape(-1, *self._layout.shape), rows, done)

    def _cell_by_cell(self, part: list[tuple[int, str]], done: int) -> Chunk:
        images: list[ImageLike | InputError] = []
        rows = []
        for number, line in part:
            cells = self._text.cells(line)
            if cells == self._header:  # files that were joined end to end
                continue
            if len(cells) not in (self._width, self._width - self._label_is_last):
                images.append(InputError(f"line {number} has {len(cells)} cells, not {self._width}"))
                cells = [cell if n == self._layout.key else "" for n, cell in enumerate(cells[: self._width])]
            else:
                pixels = np.array([_number(cells[n]) for n in self._layout.pixels], np.float32)
                bad = [cells[self._layout.pixels[n]] for n in np.flatnonzero(np.isnan(pixels))]
                images.append(
                    InputError(f"line {number} has the pixel {bad[0]!r}") if bad else pixels.reshape(self._layout.shape)
                )
            rows.append(cells + [""] * (self._width - len(cells)))
        return self._chunk(images, rows, done)
