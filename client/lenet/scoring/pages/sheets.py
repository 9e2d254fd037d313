"""Pages as a workbook: each table as on the paper, each form as a row, and a list of the pages.

Only an accepted answer is ever a number. Any other cell is coloured, and holds its picture and a text that ends in `?`.
"""

import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image

from lenet.pages.amounts import amount_of
from lenet.pages.extraction import Plan
from lenet.pages.rows import Row
from lenet.results import Reason, Status
from lenet.scoring import workbook
from lenet.scoring.pages.rows import title_of, trouble_of
from lenet.scoring.summary import Summary
from lenet.scoring.workbook import ANSWERED_BY, COLOURS, PERSON, PERSONS, TEXT, write_text

MOST_SHEETS = 100  # further tabs are no use, and each holds a file open; more tables go one below the other
MOST_PICTURES = 10_000  # XlsxWriter holds each in memory, and spreadsheets crawl with more
_DIGITS = 15  # that a spreadsheet's number keeps
_TABLE_ROW, _FORM_ROW, _PAD = 36, 52, 2  # heights and room in pixels, as are all sizes here
_GUESS_WIDTH, _NARROWEST, _WIDEST = 48, 48, 240
_RULED = {"border": 1, "border_color": "#BFBFBF", "valign": "vcenter", "align": "right"}
_WORDS = {"bg_color": "#EDEDED"}  # in a table, what is no number is mostly a heading or a name, and no cause for alarm
_BOLD = {"bold": True}


def notes(figures: Summary) -> list[str]:
    doubtful = figures["count"] - figures["statuses"][Status.OK] - figures["statuses"][Status.BLANK]
    many = f"only the first {MOST_PICTURES:,} doubtful cells hold their picture; for all, extract fewer pages at a time"
    return [many] * (doubtful > MOST_PICTURES)


def write(path: Path, pages: Iterable[list[Row]], plan: Plan, count: int) -> None:
    """`count` is that of the tables, and of the pages that lack theirs."""
    with workbook.opened(path) as book:
        cells, fields = _Cells(book, plan), [field.name for field in plan.template.fields] if plan.template else []
        forms = _Forms(cells, fields) if fields else None
        tables = _Tables(cells, is_stacked=count > MOST_SHEETS) if plan.has_tables else None
        index, corrections = _Index(cells) if tables else None, _Corrections(cells)
        for page in pages:
            corrections.add(page)
            if forms:
                forms.add(page)
            if tables and index:
                index.add(page, tables.add(page))
        _put_last(book, [part.sheet for part in (index, corrections) if part and part.sheet])


def _put_last(book: Any, last: list[Any]) -> None:
    """They were filled alongside the tables, and belong behind them."""
    sheets = book.worksheets()
    sheets[:] = [sheet for sheet in sheets if sheet not in last] + last
    for number, sheet in enumerate(sheets):
        sheet.index = number


def tableless(figures: Summary) -> int:
    return sum(count for reason, count in figures["troubled_pages"].items() if reason != Reason.CHECK)


def as_number(text: str, decimal_mark: str, *, is_quantity: bool) -> tuple[float, str] | None:
    """The number, and the format that shows it as it was written; or nothing, if that would lose something."""
    if (amount := amount_of(text, decimal_mark)) is None or len(re.sub(r"\D", "", text)) > _DIGITS:
        return None
    padded = re.match(r"-?(0\d+)", text)
    if padded and len(padded[1]) > 2 and not is_quantity:  # 007 is a code, where 07 is a count or a day
        return None
    decimals = -int(amount.as_tuple().exponent)
    shown = "0" * (len(padded[1]) if padded else 1) + ("." + "0" * decimals) * bool(decimals)
    return float(amount), "General" if shown == "0" and abs(amount) < 1e11 else shown


class _Cells:
    def __init__(self, book: Any, plan: Plan) -> None:
        self.book, self._styles, self._pictures = book, dict[str, Any](), 0
        self._quantities = plan.template.quantities() if plan.template else set()
        self._decimal_mark = plan.template.decimal_mark if plan.template else ""

    def style(self, **properties: Any) -> Any:
        if (key := repr(properties)) not in self._styles:
            self._styles[key] = self.book.add_format(properties)
        return self._styles[key]

    def text(self, sheet: Any, row: int, column: int, text: str, **properties: Any) -> None:
        write_text(sheet, row, column, text, self.style(num_format=TEXT, valign="vcenter", **properties))

    def heading(self, sheet: Any, names: Sequence[str], widths: Sequence[int]) -> None:
        for column, (name, width) in enumerate(zip(names, widths, strict=True)):
            sheet.set_column_pixels(column, column, width)
            self.text(sheet, 0, column, name, align="center" if 0 < column < len(names) - 1 else "left", **_BOLD)
        sheet.freeze_panes(1, 0)

    def answer(self, sheet: Any, row: int, column: int, cell: Row, width: int) -> None:
        status, theirs = Status(cell["status"]), PERSONS if cell.get(ANSWERED_BY) == PERSON else {}
        if status is Status.OK:
            if number := as_number(cell["label"], self._decimal_mark, is_quantity=cell["field"] in self._quantities):
                sheet.write_number(row, column, number[0], self.style(num_format=number[1], **_RULED, **theirs))
            else:
                write_text(sheet, row, column, cell["label"], self.style(num_format=TEXT, **_RULED, **theirs))
            return
        # Not formatted as text, so that a correction that is typed over it counts in a sum.
        is_words = status is Status.REJECTED and not cell["field"] and not theirs
        style = self.style(**_RULED, **(_WORDS if is_words else COLOURS.get(status, theirs)))
        has_picture = bool(cell["picture"]) and self._pictures < MOST_PICTURES
        if status is Status.BLANK or (is_words and has_picture):
            sheet.write_blank(row, column, None, style)
        else:
            write_text(sheet, row, column, f"{cell['guess'].rstrip('?') if status is Status.REVIEW else ''}?", style)
        if has_picture:
            self._pictures += 1
            spare = 0 if is_words else min(8 * len(cell["guess"]) + 14, width // 2)
            self._insert(sheet, row, column, cell, width - spare - 2 * _PAD)

    def _insert(self, sheet: Any, row: int, column: int, cell: Row, room: int) -> None:
        picture = io.BytesIO(cell["picture"])
        width, height = Image.open(picture).size
        row_height = _TABLE_ROW if cell["table"] else _FORM_ROW
        zoom = min(room / width, (row_height - 2 * _PAD) / height)
        place = {"x_offset": _PAD, "y_offset": int(row_height - zoom * height) // 2, "x_scale": zoom, "y_scale": zoom}
        moves_with_its_cell = {"object_position": 1}
        options = {"image_data": picture, "description": cell["reason"]} | place | moves_with_its_cell
        sheet.insert_image(row, column, "cell.jpg", options)


def _width_of(cell: Row) -> int:
    """As wide as its picture is in a row, with room for a guess beside that."""
    top_left, top_right, _, bottom_left = cell["outline"]
    shape = math.dist(top_left, top_right) / max(math.dist(top_left, bottom_left), 1)
    return min(max(round(_TABLE_ROW * shape), _NARROWEST), _WIDEST) + _GUESS_WIDTH


def _sheet(book: Any, name: str, row_height: int) -> Any:
    """With rows of one height: that is how XlsxWriter places a picture without adding up all rows above it."""
    sheet = book.add_worksheet(name)
    sheet.set_default_row(0.75 * row_height)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    return sheet


class _Forms:
    _FIELD_WIDTH = 170

    def __init__(self, cells: _Cells, fields: list[str]) -> None:
        self._cells, self._fields, self._sheet, self._row = cells, fields, _sheet(cells.book, "forms", _FORM_ROW), 0
        widths = [200, 48, *[self._FIELD_WIDTH] * len(fields), 480]
        cells.heading(self._sheet, ["file", "page", *fields, "to look at"], widths)

    def add(self, page: list[Row]) -> None:
        self._row += 1
        cells, sheet, row = self._cells, self._sheet, self._row
        cells.text(sheet, row, 0, page[0]["file"])
        sheet.write_number(row, 1, page[0]["page"], cells.style(align="center", valign="vcenter"))
        found = {cell["field"]: cell for cell in page if cell["box"] and cell["table"] is None}
        missing = {"status": Status.ERROR, "field": "", "guess": "", "picture": None}
        for column, name in enumerate(self._fields, 2):
            cells.answer(sheet, row, column, found.get(name, missing), self._FIELD_WIDTH)
        doubts: dict[str, list[str]] = {}
        for name, cell in found.items():
            if cell["status"] not in (Status.OK, Status.BLANK):
                words = "a sum does not hold" if cell["reason"] == Reason.CHECK else cell["reason"].replace("_", " ")
                doubts.setdefault(words, []).append(name)
        remarks = [trouble["error"]] if (trouble := trouble_of(page)) else []
        remarks += [f"{words}: {', '.join(names)}" for words, names in doubts.items()]
        cells.text(sheet, row, 2 + len(self._fields), "; ".join(remarks), indent=1)


class _Tables:
    def __init__(self, cells: _Cells, *, is_stacked: bool) -> None:
        self._cells, self._is_stacked = cells, is_stacked
        self._sheet: Any = None
        self._row, self._widths = 0, list[int]()

    def add(self, page: list[Row]) -> str:
        """Where the page begins in the workbook."""
        places = []
        if trouble := trouble_of(page):
            places.append(self._begin(page, "", 1))
            told = f"{title_of(trouble)}: {trouble['error']}"
            self._cells.text(self._sheet, self._row, 0, told, font_color="#9C0006")
            self._row += 2
        tables = [list(cells) for number, cells in groupby(page, lambda cell: cell["table"]) if number]
        for number, cells in enumerate(tables, 1):
            places.append(self._begin(page, f"table {number}" * (len(tables) > 1), cells[-1]["row"]))
            for cell in cells[len(self._widths) : cells[-1]["column"]]:
                self._widths.append(_width_of(cell))
                self._sheet.set_column_pixels(cell["column"] - 1, cell["column"] - 1, self._widths[-1])
            for cell in cells:
                column = cell["column"] - 1
                self._cells.answer(self._sheet, self._row + cell["row"] - 1, column, cell, self._widths[column])
            self._row += cells[-1]["row"] + 1
        return places[0]

    def _begin(self, page: list[Row], part: str, rows: int) -> str:
        book = self._cells.book
        if not self._is_stacked or self._sheet is None or self._row + rows >= workbook.MAX_ROWS:
            ending = f" p{page[0]['page']}" + part.replace("table ", " t")
            name = "tables" if self._is_stacked else Path(page[0]["file"]).stem
            self._sheet = _sheet(book, _free_name(book, name, "" if self._is_stacked else ending), _TABLE_ROW)
            self._row, self._widths = 0, []
        place = f"'{self._sheet.name}'!A{self._row + 1}"
        if self._is_stacked and (part or rows > 1 or not trouble_of(page)):
            self._cells.text(self._sheet, self._row, 0, ", ".join(filter(None, [title_of(page[0]), part])), **_BOLD)
            self._row += 1
        return place


def _free_name(book: Any, name: str, ending: str) -> str:
    """A sheet's name is short, lacks some signs, and differs from the others in more than case."""
    name = "".join(
        char if char.isprintable() and char not in "[]:*?/\\'" and ord(char) < 0xFFFF else "_" for char in name
    )
    taken = {sheet.name.lower() for sheet in book.worksheets()}
    endings = (ending + f" ({number})" * (number > 1) for number in range(1, len(taken) + 2))
    names = (name[len(end) - 31 :] + end for end in endings)
    return next(name for name in names if name.lower() not in taken)


class _Index:
    _COUNTED = (Status.OK, Status.REVIEW, Status.REJECTED, Status.BLANK, Status.ERROR)

    def __init__(self, cells: _Cells) -> None:
        self._cells, self.sheet, self._row = cells, cells.book.add_worksheet("pages"), 0
        names = ["file", "page", "tables", *map(str, self._COUNTED), "where", "to look at"]
        cells.heading(self.sheet, names, [240, *[64] * (2 + len(self._COUNTED)), 200, 480])

    def add(self, page: list[Row], place: str) -> None:
        self._row += 1
        trouble, statuses = trouble_of(page), Counter(cell["status"] for cell in page if cell["box"])
        colour = COLOURS[Status.ERROR] if trouble else {}
        counts = [page[0]["page"], page[-1]["table"] or 0, *(statuses[status] for status in self._COUNTED)]
        self._cells.text(self.sheet, self._row, 0, page[0]["file"], **colour)
        self.sheet.write_row(self._row, 1, counts, self._cells.style(align="center", **colour))
        has_failed = any(cell["reason"] == Reason.CHECK for cell in page)
        remark = trouble["error"] if trouble else "a sum does not hold" * has_failed
        self._cells.text(
            self.sheet, self._row, len(counts) + 1, place.removesuffix("!A1").replace("'", ""), indent=1, **colour
        )
        self._cells.text(self.sheet, self._row, len(counts) + 2, remark, **colour)
        if trouble:
            self.sheet.set_tab_color("red")


class _Corrections:
    """A person's answers beside the model's guesses. Without any, there is no such sheet."""

    _WIDTHS = {"file": 240} | dict.fromkeys(("page", "table", "row", "column"), 64)
    _WIDTHS |= dict.fromkeys(("field", "status", "label", "guess"), 120)

    def __init__(self, cells: _Cells) -> None:
        self._cells, self._row = cells, 0
        self.sheet: Any = None

    def add(self, page: list[Row]) -> None:
        for cell in (cell for cell in page if cell.get(ANSWERED_BY) == PERSON):
            if not self.sheet:
                self.sheet = self._cells.book.add_worksheet("corrections")
                names = [{"label": "person's answer", "guess": "model's guess"}.get(key, key) for key in self._WIDTHS]
                self._cells.heading(self.sheet, names, list(self._WIDTHS.values()))
                self.sheet.ignore_errors(workbook.NUMBERS_AS_TEXT)
            self._row += 1
            for column, value in enumerate(cell[key] or "" for key in self._WIDTHS):
                if isinstance(value, int):
                    self.sheet.write_number(self._row, column, value, self._cells.style(align="center"))
                else:
                    self._cells.text(self.sheet, self._row, column, value, align="center" if 0 < column < 8 else "left")
