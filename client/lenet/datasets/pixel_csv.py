"""CSV with a row for each image and a column for each pixel: Kaggle's, OpenML's, or with no header."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.datasets import columns
from lenet.datasets.base import Chunk, Dataset, numbered, rows_per_chunk
from lenet.datasets.text import SAMPLE, Text
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike

# A cell that is a number, at the start of the line or beside another: "March 2026" is none.
_HAS_NUMBER = re.compile(r'^"?\d[\d.]*"?([,;\t|]|$)|\d"?[,;\t| ]+"?\d')
_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?")
_PARTING = "\x01"  # between cells, once they are free of quotes and padding


class PixelCsv(Dataset):
    def __init__(self, path: Path, label_column: str | None) -> None:
        self.source, self._text = path, Text(path)
        width = self._text.width
        sample = [(number, self._text.cells(line)) for number, line in islice(self._text.lines(), SAMPLE)]
        if width < 2:
            raise DatasetError(f"{path} is not a table with a column for each pixel, nor another source that is read")
        # A title has far fewer cells than a row. A first row that is merely damaged is not passed over.
        sample = sample[next(n for n, (_, cells) in enumerate(sample) if len(cells) > width / 2) :]
        first_line, first = sample[0]
        values = np.array([columns.number(cell) for cell in first])
        counting = values[~np.isnan(values)]
        self._header = first if len(counting) < width / 2 or (np.diff(counting) == 1).all() else None
        self._first_line = first_line + bool(self._header)
        self._width = len(first) if self._header else width
        if self._header and len(sample) == 1:
            raise DatasetError(f"{path} holds no images, only a header")

        layout = columns.by_names(first, label_column, path) if self._header else None
        if layout is None:
            rows = [
                list(map(columns.number, cells))
                for _, cells in sample[bool(self._header) :]
                if len(cells) == self._width
            ]
            layout = columns.by_values(np.array(rows).reshape(-1, self._width), label_column, path, self._header or ())
        self._layout, self.part = layout, f"label {layout.label}"
        self.labels_from, self.ids_are_rows = layout.labels_from(self._header), layout.key is None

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
        if last and len(self._text.cells(last[1])) <= max(self._layout.pixels + self._layout.label_columns):
            raise DatasetError(
                f"{self.source} is cut off, or its last row lacks a value at the end of line {last[0]:,}"
            )

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """But for the header again, in files that were joined end to end."""
        return ((number, cells) for number, line in self._lines() if (cells := self._text.cells(line)) != self._header)

    def splits(self) -> Iterator[str] | None:
        if (column := self._layout.split) is None:
            return None
        return (_cell(cells, column) for _, cells in self._rows())

    def chunks(self) -> Iterator[Chunk]:
        layout, rows, done = self._layout, self._rows(), 0
        while part := list(islice(rows, min(rows_per_chunk(layout.shape, 4), 512))):
            images: NDArray[Any] | list[ImageLike | InputError] | None = self._pixels([cells for _, cells in part])
            if images is None:
                images = [self._image(number, cells) for number, cells in part]
            key = layout.key
            ids = numbered(done, len(part)) if key is None else [_cell(cells, key) for _, cells in part]
            yield Chunk(ids, images, [self._truth(cells) for _, cells in part] if self.labels_from else None)
            done += len(part)
        if not done:
            raise DatasetError(f"{self.source} holds no images, only a header")

    def _is_whole(self, cells: list[str]) -> bool:
        """A label that is last may be left empty."""
        return len(cells) in (self._width, self._width - (self._layout.label == self._width - 1))

    def _truth(self, cells: list[str]) -> str:
        return (
            self._layout.truth([_cell(cells, n) for n in self._layout.label_columns]) if self._is_whole(cells) else ""
        )

    def _pixels(self, rows: list[list[str]]) -> NDArray[Any] | None:
        """[N, H, W], or nothing if any row is bad."""
        if not all(map(self._is_whole, rows)):
            return None
        lines = [unicodedata.normalize("NFKC", _PARTING.join(cells)).replace(",", ".") for cells in rows]
        try:
            pixels = np.loadtxt(lines, np.float32, None, _PARTING, usecols=self._layout.pixels, ndmin=2)
        except ValueError:
            return None
        return pixels.reshape(len(rows), *self._layout.shape)

    def _image(self, number: int, cells: list[str]) -> ImageLike | InputError:
        if (pixels := self._pixels([cells])) is not None:
            return np.asarray(pixels[0])
        if not self._is_whole(cells):
            return InputError(f"line {number} has {len(cells)} cells, not {self._width}")
        bad = (cell for n in self._layout.pixels if not _NUMBER.fullmatch(cell := _cell(cells, n)))
        return InputError(f"line {number} has the pixel {next(bad, '')!r}")


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
