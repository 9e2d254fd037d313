"""A page as rows: one for each cell or field."""

from collections.abc import Iterator
from typing import Any

from lenet.files.pages import page_name
from lenet.pages.results import Located, Page
from lenet.results import Reading

Row = dict[str, Any]

_NO_PLACE = {"table": None, "row": None, "column": None, "field": ""}


def rows_of(page: Page) -> Iterator[Row]:
    """A page that lacks what was looked for has a row of its own, with no place."""

    def row(reading: Reading, **place: object) -> Row:
        within = "".join(f"&{key}={value}" for key, value in place.items() if key != "field" or "table" not in place)
        located = reading if isinstance(reading, Located) else None
        return {
            "file": page.file,
            "page": page.number,
            **(_NO_PLACE | place),
            "status": reading.status.value,
            "label": reading.label,
            "guess": reading.guess,
            "confidence": reading.confidence,
            "reason": reading.reason.value,
            "error": reading.error.encode(errors="backslashreplace").decode(),
            "id": page_name(page.file, page.number) + within,
            "box": located and located.box,
            "outline": located and [[round(x, 1), round(y, 1)] for x, y in located.outline],
            "characters": [
                {"text": one.text, "confidence": one.confidence, "box": one.box} for one in reading.characters
            ],
        }

    if page.reason:
        yield row(Reading("", page.reason.status, error=page.error, reason=page.reason))
    for name, field in page.fields.items():
        yield row(field, field=name)
    for number, table in enumerate(page.tables, 1):
        for cell in table.cells:
            yield row(cell, table=number, row=cell.row, column=cell.column, field=cell.id)
