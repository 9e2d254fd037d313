"""Results as an Excel workbook, in which every answer stays the text that was read and doubtful rows stand out."""

import tempfile
import traceback
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from lenet.errors import InputError
from lenet.results import Status

SUFFIX = ".xlsx"
MAX_ROWS = 1_048_575  # Excel's limit, less the header
_YELLOW, _RED = {"bg_color": "#FFEB9C"}, {"bg_color": "#FFC7CE"}  # those of Excel's own styles "Neutral" and "Bad"
COLOURS = {Status.REVIEW: _YELLOW, Status.REJECTED: _RED, Status.ERROR: _RED}
ANSWERED_BY, PERSON, MODEL = "answered_by", "person", "model"  # a column of reviewed results, and its values
PERSONS = {"bg_color": "#DDEBF7"}  # the colour of a person's answer
NUMBERS_AS_TEXT = {"number_stored_as_text": "A1:XFD1048576"}  # which is no error here
_WIDTHS, _USUAL_WIDTH = {"id": 32, "error": 24}, 14  # in characters
TEXT, _CONFIDENCE = "@", "0.000"  # in a cell formatted as text, a correction that is typed keeps its zeros too


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def check_room(path: Path, rows: int, job: Path | None = None) -> None:
    """`job` is the folder of the rows so far, for a source whose length shows only as it is read."""
    if is_workbook(path) and rows > MAX_ROWS:
        csv = path.with_suffix(".csv")
        keep = f", after renaming {job} to {csv}{job.suffix} to keep the rows so far" if job else ""
        raise InputError(f"an Excel sheet holds {MAX_ROWS:,} rows, and there are more images; write to {csv}{keep}")


def write(batches: Iterable[pa.RecordBatch], path: Path) -> None:
    with opened(path) as book:
        _fill(book, book.add_worksheet("results"), batches)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Rows go to a private folder beside `path` as they come, so memory does not grow with them."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(".part", ".", path.parent) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        try:
            yield book
            book.close()
        except FileCreateError as error:
            _close_archive(cause := error.args[0])
            raise cause from None
        finally:  # XlsxWriter closes these only when it packs the workbook, which a failure skips
            for sheet in book.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()


def _close_archive(cause: OSError) -> None:
    """On a full disk XlsxWriter leaves its zip file open, which would print a traceback when Python collects it."""
    for frame, _ in traceback.walk_tb(cause.__traceback__):
        for value in frame.f_locals.values():
            if isinstance(value, zipfile.ZipFile):
                with suppress(OSError):
                    value.close()


def _fill(book: Any, sheet: Any, batches: Iterable[pa.RecordBatch]) -> None:
    row = 0
    names: list[str] = []
    styles = {
        (status.value, who, kind): book.add_format({"num_format": kind} | COLOURS.get(status, own))
        for status in Status
        for who, own in ((False, {}), (True, PERSONS))
        for kind in (TEXT, _CONFIDENCE)
    }
    for batch in batches:
        if not names:
            names, bold = batch.schema.names, book.add_format({"bold": True})
            for column, name in enumerate(names):
                sheet.set_column(column, column, _WIDTHS.get(name, _USUAL_WIDTH))
                sheet.write_string(0, column, name, bold)
        for values in batch.to_pylist():
            row, look = row + 1, (values["status"], values.get(ANSWERED_BY) == PERSON)
            for column, value in enumerate(values.values()):
                if isinstance(value, float):
                    sheet.write_number(row, column, value, styles[*look, _CONFIDENCE])
                else:
                    write_text(sheet, row, column, value, styles[*look, TEXT])
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row, len(names) - 1)
    sheet.ignore_errors(NUMBERS_AS_TEXT)


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if not text:
        sheet.write_blank(row, column, None, style)
    elif text.startswith("<r>"):
        # XlsxWriter takes <r>...</r> for XML of its own, and would copy it unescaped. In pieces it is text.
        sheet.write_rich_string(row, column, *text[:2], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)
