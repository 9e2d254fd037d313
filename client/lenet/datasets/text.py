"""A table as lines of delimited text, however programs and spreadsheets saved it."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lenet.datasets import formats, records
from lenet.datasets.base import reading, start_of, unzipped
from lenet.errors import DatasetError

SAMPLE = 200  # lines from which the form of a table is judged
_DELIMITERS = "\t;|, "  # a comma may also be a decimal mark, and a space mere padding, so they come last
_LONGEST_LINE = 16 << 20
# What Excel saves: CSV UTF-8, Unicode Text and, in the West, plain CSV. A few names are too little text to tell more
# code pages apart.
_ANSI = "cp1252"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", _ANSI)
_JUDGED_BYTES = 8 << 20


def _encoding_of(path: Path) -> str:
    import chardet  # slow to import

    with unzipped(path) as stream:
        start = stream.read(_JUDGED_BYTES).removesuffix(b"\x1a")
    found = chardet.detect(start, max_bytes=_JUDGED_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)


class Text:
    def __init__(self, path: Path) -> None:
        self.path, start = path, start_of(path)
        self._records = records.reader_for(path, start)
        if not self._records:
            formats.refuse_if_known(path, start)
        self._encoding = "" if self._records else _encoding_of(path)
        self.is_ansi = bool(self._encoding) and codecs.lookup(self._encoding).name == _ANSI
        sample = [line for _, line in islice(self.lines(), SAMPLE)]
        if not sample:
            raise DatasetError(f"{path} is empty")
        # The delimiter is on nearly every line that counts; a title or a note may lack it.
        longest = sorted(sample, key=len)[len(sample) // 2 :] if len(sample) < 8 else sample
        likely = (d for d in _DELIMITERS if self._parts_most(longest, d))
        self.delimiter = records.DELIMITER if self._records else next(likely, ",")
        widths = Counter(len(self.cells(line)) for line in sample)
        self.width = max(widths, key=lambda width: (widths[width] * width, width))

    @staticmethod
    def _parts_most(lines: list[str], delimiter: str) -> bool:
        parted = sum(len(next(csv.reader([line[:100_000]], delimiter=delimiter))) > 1 for line in lines)
        return parted > len(lines) / 2 and (delimiter != " " or all(line.count(" ") > 60 for line in lines))

    def _all_lines(self) -> Iterator[str]:
        if self._records:
            yield from records.as_lines(self._records())
            return
        with unzipped(self.path) as stream, io.TextIOWrapper(stream, self._encoding) as text:
            try:
                while line := text.readline(_LONGEST_LINE):
                    if len(line) == _LONGEST_LINE or "\0" in line:
                        raise DatasetError(f"{self.path} is not text, nor in another format that is read")
                    yield "\n" if line.lower().startswith("sep=") else line  # Excel's hint, which we do without
            except UnicodeError as error:
                raise DatasetError(
                    f"{self.path} is not text in an encoding that is read; if it is a table, save it as CSV UTF-8"
                ) from error

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, but for empty rows."""
        numbered = enumerate(self._all_lines(), 1)
        return ((number, line.strip(" \n")) for number, line in numbered if line.strip(_DELIMITERS + '"\n\x1a'))

    def rows(self, lines: Iterable[str] | None = None) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells, without padding or the empty cells that a spreadsheet adds at the end."""
        reader = csv.reader(lines or self._all_lines(), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield reader.line_num, cells
        except csv.Error as error:
            raise DatasetError(f"line {reader.line_num} of {self.path} is not a row of a table: {error}") from error

    def exact_rows(self) -> Iterator[list[str]]:
        """As a program wrote them: with each cell's spaces, and the empty cells at the end."""
        rows: Iterable[list[str]] = csv.reader(self._all_lines(), delimiter=self.delimiter)
        if self._records:
            rows = ([cell if type(cell) is str else records.as_cell(cell) for cell in row] for row in self._records())
        with reading(self.path, csv.Error):
            yield from (row for row in rows if "".join(row).strip())

    def cells(self, line: str) -> list[str]:
        if '"' not in line and " " not in line and (bare := line.strip("\n").rstrip(self.delimiter)):
            return bare.split(self.delimiter)  # far quicker, for a long row
        return next(self.rows([line]), (0, list[str]()))[1]
