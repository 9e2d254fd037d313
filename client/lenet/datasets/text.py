"""Delimited text, as programs and spreadsheets save it."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lenet.datasets.base import unzipped
from lenet.errors import DatasetError

SAMPLE = 200  # lines from which the form of a table is judged
_DELIMITERS = "\t;|, "  # a comma may also be a decimal mark, and a space mere padding, so they come last
_LONGEST_LINE = 16 << 20


class Text:
    def __init__(self, path: Path) -> None:
        self.path = path
        sample = [line for _, line in islice(self.lines(), SAMPLE)]
        if not sample:
            raise DatasetError(f"{path} is empty")
        # The delimiter is on nearly every line that counts; a title or a note may lack it.
        longest = sorted(sample, key=len)[len(sample) // 2 :] if len(sample) < 8 else sample
        self.delimiter = next((d for d in _DELIMITERS if self._parts_most(longest, d)), ",")
        widths = Counter(len(self.cells(line)) for line in sample)
        self.width = max(widths, key=lambda width: (widths[width] * width, width))

    @staticmethod
    def _parts_most(lines: list[str], delimiter: str) -> bool:
        parted = sum(len(next(csv.reader([line[:100_000]], delimiter=delimiter))) > 1 for line in lines)
        return parted > len(lines) / 2 and (delimiter != " " or all(line.count(" ") > 60 for line in lines))

    def _all_lines(self) -> Iterator[str]:
        with unzipped(self.path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            try:
                while line := text.readline(_LONGEST_LINE):
                    if len(line) == _LONGEST_LINE or "\0" in line:
                        raise DatasetError(f"{self.path} is not a table in UTF-8 text; save it as CSV UTF-8")
                    yield "\n" if line.lower().startswith("sep=") else line  # Excel's hint, which we do without
            except UnicodeDecodeError as error:
                raise DatasetError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from error

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, but for empty rows."""
        numbered = enumerate(self._all_lines(), 1)
        return ((number, line.strip(" \n")) for number, line in numbered if line.strip(_DELIMITERS + '"\n\x1a'))

    def rows(self, lines: Iterable[str] | None = None) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells, without padding or the empty cells that a spreadsheet adds at the end."""
        reader = csv.reader(lines or self._all_lines(), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield reader.line_num, cells
        except csv.Error as error:
            raise DatasetError(f"line {reader.line_num} of {self.path} is not a row of a table: {error}") from error

    def cells(self, line: str) -> list[str]:
        return next(self.rows([line]), (0, list[str]()))[1]
