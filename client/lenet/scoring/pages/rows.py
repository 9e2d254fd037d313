"""Pages as a job stores them: a row for each, which holds the rows of its cells and fields."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import pyarrow as pa

from lenet.arrays import Pixels
from lenet.client import Client
from lenet.datasets import Chunk
from lenet.files.pages import page_name
from lenet.pages import extraction
from lenet.pages.extraction import Extractor, Plan, PreparedPage, Preparer
from lenet.pages.outlines import cut_out
from lenet.pages.results import Located, Page
from lenet.results import Reading, Status
from lenet.scoring.results import CHARACTER, as_structs
from lenet.scoring.work import Work
from lenet.vision.thumbnails import scaled

Row = dict[str, Any]

_ROW = pa.struct(
    {"file": pa.string()}
    | dict.fromkeys(("page", "table", "row", "column"), pa.int32())
    | dict.fromkeys(("field", "status", "label", "guess"), pa.string())
    | {"confidence": pa.float64(), "reason": pa.string(), "error": pa.string(), "id": pa.string()}
    | {"box": pa.list_(pa.int32()), "outline": pa.list_(pa.list_(pa.float64())), "characters": pa.list_(CHARACTER)}
    | {"picture": pa.binary()}  # JPEG, for a workbook
)
_PICTURE_SIZE = 480, 64  # at most
_PICTURE_MARGIN = 0.06


@dataclass(frozen=True)
class PageWork(Work):
    plan: Plan
    keeps_pictures: bool

    task, unit = "reading", "pages"

    def models(self, client: Client) -> list[Client]:
        return client.for_pages(self.plan)

    def choices(self) -> dict[str, Any]:
        template, pattern = self.plan.template, self.plan.pattern
        return {"command": "extract", "template": template and template.digest, "pattern": pattern and str(pattern)}

    def further_versions(self, client: Client) -> list[int]:
        return [extraction.VERSION, *(model.reader.version for model in self.models(client)[1:])]

    def preparer(self, client: Client) -> Preparer:
        return replace(Extractor.of(self.plan, self.models(client)).preparer, keeps_pictures=self.keeps_pictures)

    def rows(self, client: Client, chunk: Chunk, prepared: list[PreparedPage]) -> pa.RecordBatch:
        extractor = Extractor.of(self.plan, self.models(client))
        pages = [
            list(_rows(extractor.read(name, one), one.picture)) for name, one in zip(chunk.ids, prepared, strict=True)
        ]
        return pa.record_batch({"rows": pa.array(pages, pa.list_(_ROW))})


def _rows(page: Page, picture: tuple[Pixels, float] | None) -> Iterator[Row]:
    """A page that lacks what was looked for has a row of its own, with no place."""

    def row(reading: Reading, **place: object) -> Row:
        within = "".join(f"&{key}={value}" for key, value in place.items() if key != "field" or "table" not in place)
        found = place | {
            "file": page.file,
            "page": page.number,
            "id": page_name(page.file, page.number) + within,
            "status": reading.status.value,
            "label": reading.label,
            "guess": reading.guess,
            "confidence": reading.confidence,
            "reason": reading.reason.value,
            "error": reading.error.encode(errors="backslashreplace").decode(),
            "characters": as_structs(reading.characters),
        }
        if isinstance(reading, Located):
            found |= {"box": reading.box, "outline": [[round(x, 1), round(y, 1)] for x, y in reading.outline]}
            if picture and reading.status not in (Status.OK, Status.BLANK):
                found["picture"] = _small(cut_out(picture[0], reading.outline, picture[1], _PICTURE_MARGIN))
        return {"field": ""} | found

    if page.reason:
        yield row(Reading("", page.reason.status, error=page.error, reason=page.reason))
    for name, field in page.fields.items():
        yield row(field, field=name)
    for number, table in enumerate(page.tables, 1):
        for cell in table.cells:
            yield row(cell, table=number, row=cell.row, column=cell.column, field=cell.id)


def _small(picture: Pixels) -> bytes:
    height, width = picture.shape
    zoom = min(_PICTURE_SIZE[0] / width, _PICTURE_SIZE[1] / height)
    small = scaled(picture, max(round(zoom * width), 1), max(round(zoom * height), 1))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()


def cell_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """What users get: a row for each cell or field."""
    return pa.RecordBatch.from_struct_array(batch["rows"].flatten()).drop_columns("picture")


def pages_of(batches: Iterable[pa.RecordBatch]) -> Iterator[list[Row]]:
    """Each page's rows, of which there is at least one."""
    return (page.as_py() for batch in batches for page in batch["rows"])


def trouble_of(page: list[Row]) -> Row | None:
    """The page's own row."""
    return page[0] if page[0]["box"] is None else None


def title_of(page: list[Row]) -> str:
    return f"{page[0]['file']}, page {page[0]['page']}"
