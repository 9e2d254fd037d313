"""Tables that are not delimited text: workbooks, JSON and Parquet. Each is read as rows, and handed on as lines."""

import csv
import datetime
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from lenet.datasets import formats
from lenet.datasets.base import ZIP_DAMAGE, reading, unzipped
from lenet.datasets.image_files import IMAGE_NAME
from lenet.errors import DatasetError

DELIMITER = "\t"
DATE = "the date "  # before a cell that a spreadsheet holds as one
PARQUET_MAGIC = b"PAR1"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"  # also of any workbook with a password
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*\"")
Rows = Iterable[Iterable[object]]


def is_workbook(members: Iterable[str]) -> bool:
    return not _WORKBOOK_MEMBERS.isdisjoint(members)


def reader_for(path: Path, start: bytes) -> Callable[[], Rows] | None:
    """Nothing for a file that may be delimited text."""
    if start.startswith(b"PK\3\4"):
        with reading(path, *ZIP_DAMAGE), zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        formats.refuse_if_known(path, start, members)
        if not is_workbook(members):
            raise DatasetError(f"{path} is an archive, and not a table; unpack it")
    if start.startswith((b"PK\3\4", _XLS_MAGIC)):
        return cache(partial(_workbook, path))
    if start.startswith(PARQUET_MAGIC):
        return partial(_parquet, path)
    return cache(partial(_json, path)) if _JSON.match(start) else None


def _workbook(path: Path) -> Rows:
    """Of the visible sheets, the first that names images, or else the largest: the others are covers and notes."""
    largest: list[Sequence[object]] = []
    for rows in _sheets(path):
        if any(IMAGE_NAME.search(str(cell)) for row in islice(filter(any, rows), 10) for cell in row):
            return rows
        largest = max(largest, rows, key=lambda sheet: sum(map(len, sheet)))
    return largest


def _sheets(path: Path) -> Iterator[list[Sequence[object]]]:
    import python_calamine as calamine

    with reading(path, calamine.CalamineError), path.open("rb") as file:
        try:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
        except calamine.PasswordError as error:
            raise DatasetError(f"{path} has a password; save a copy without one") from error
        for number, sheet in enumerate(workbook.sheets_metadata):
            if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet:
                try:
                    found = workbook.get_sheet_by_index(number, load_merged_cells=False)
                except calamine.CalamineError as error:
                    if "Cell limit" in str(error):
                        raise DatasetError(f"{path} spans over 100 million cells; clear those far out") from error
                    raise
                if found.start is not None:  # the empty rows above keep the lines' numbers those of the sheet
                    yield [*[()] * found.start[0], *found.to_python()]


def _json(path: Path) -> Rows:
    """A list of objects, or one on each line."""
    with reading(path, ValueError, RecursionError), unzipped(path) as stream:
        content = stream.read()
        is_list = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
        # As text, a number stays as it is written: 12.50 is not 12.5.
        parse = partial(json.loads, parse_float=str, parse_int=str)
        objects: list[Any] = (
            parse(content) if is_list else [parse(line) for line in content.splitlines() if line.strip()]
        )
    if not all(isinstance(found, dict) for found in objects):
        raise DatasetError(f"{path} is JSON, but not a list of objects")
    # Label Studio's full export nests both the file and its label.
    if any("annotations" in found and "data" in found for found in objects):
        raise DatasetError(f"{path} is Label Studio's full JSON; export as CSV or JSON-MIN")
    names = list(dict.fromkeys(name for found in objects for name in found))
    return [names, *([found.get(name) for name in names] for found in objects)]


def _parquet(path: Path) -> Rows:
    from lenet.datasets.parquet import opened  # PyArrow is slow to import

    with opened(path) as file:
        yield file.schema_arrow.names
        for batch in file.iter_batches(4096, use_threads=False):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def as_cell(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return f"{DATE}{value}"
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that a spreadsheet shows: 7 and not 7.0
    text = "" if value is None else " ".join(str(value).replace("\0", "").splitlines())
    return text.encode(errors="backslashreplace").decode()  # JSON can hold half a character


def as_lines(rows: Rows) -> Iterator[str]:
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=DELIMITER, lineterminator="\n").writerow(map(as_cell, row))
        yield line.getvalue()
