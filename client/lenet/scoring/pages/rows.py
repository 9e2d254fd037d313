"""Pages as a job stores them: a row for each, which holds the rows of its cells and fields."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import pyarrow as pa
import pyarrow.compute as pc

from lenet.arrays import Pixels
from lenet.client import Client
from lenet.datasets import Chunk
from lenet.pages import extraction
from lenet.pages.extraction import Extractor, Plan, PreparedPage, Preparer
from lenet.pages.outlines import cut_out
from lenet.pages.rows import Row, rows_of
from lenet.results import Status
from lenet.scoring.results import CHARACTER
from lenet.scoring.work import Work
from lenet.vision.thumbnails import scaled

ROW = pa.struct(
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
        named = zip(chunk.ids, prepared, strict=True)
        pages = [list(with_pictures(rows_of(extractor.read(name, one)), one.picture)) for name, one in named]
        return pa.record_batch({"rows": pa.array(pages, pa.list_(ROW))})


def with_pictures(rows: Iterable[Row], picture: tuple[Pixels, float] | None) -> Iterator[Row]:
    """Each that is doubtful with its own, from the page's in grey and its zoom."""
    for row in rows:
        if picture and wants_picture(row):
            row["picture"] = _small(cut_out(picture[0], row["outline"], picture[1], _PICTURE_MARGIN))
        yield row


def wants_picture(row: Row) -> bool:
    return bool(row["box"]) and row["status"] not in (Status.OK, Status.BLANK)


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


def title_of(row: Row) -> str:
    """Of its page."""
    return f"{row['file']}, page {row['page']}"


def tables_in(cells: pa.RecordBatch | pa.Table) -> int:
    return len(cells.filter((pc.field("row") == 1) & (pc.field("column") == 1)))
