"""The images that a report shows: which ones, and small copies of them."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from lenet.arrays import Pixels
from lenet.datasets import Dataset
from lenet.errors import InputError
from lenet.files.images import ImageLike, decode_with_zoom
from lenet.progress import Progress
from lenet.readers import LineReader, Reader
from lenet.results import Status
from lenet.vision.box import Box

_THUMBNAIL, _WIDEST_FIELD = 96, 480


@dataclass
class Gallery:
    title: str
    caption: str
    belongs: Callable[[pa.RecordBatch], pa.Array]
    most: int
    order: str = "descending"  # of confidence
    count: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)

    def consider(self, batch: pa.RecordBatch) -> None:
        found = batch.filter(self.belongs(batch))
        self.count += len(found)
        best = found.sort_by([("confidence", self.order)]).slice(0, self.most).to_pylist()
        sign = -1 if self.order == "descending" else 1
        self.rows = sorted(self.rows + best, key=lambda row: sign * row["confidence"])[: self.most]


def _with_status(status: Status) -> Callable[[pa.RecordBatch], pa.Array]:
    return lambda batch: pc.equal(batch["status"], status.value)


def _is_mistake(batch: pa.RecordBatch) -> pa.Array:
    comparable = pc.and_(pc.not_equal(batch["truth"], ""), pc.not_equal(batch["guess"], ""))
    return pc.and_not(comparable, batch["right"])


def galleries(judged: Iterable[pa.RecordBatch], dataset: Dataset, reader: Reader, progress: Progress) -> list[Gallery]:
    """The job keeps no pictures, so those of the chosen rows are read from the source again."""
    shown = [Gallery("Mistakes", "The surest first: look for wrong labels here.", _is_mistake, 200)] * bool(
        dataset.labels_from
    )
    shown += [
        Gallery(
            "Right but for a mark",
            "The label lacks a mark that was read. The exact figures count these as wrong.",
            lambda batch: batch["only_marks_differ"],
            100,
        ),
        Gallery(
            "For review",
            "Too close to call, or not alone in the picture.",
            _with_status(Status.REVIEW),
            200,
            "ascending",
        ),
        Gallery("Rejected", "Like no class; the nearest to one first.", _with_status(Status.REJECTED), 100),
        Gallery(
            "Least sure of the accepted",
            "If these are right, the rest very likely are.",
            _with_status(Status.OK),
            30,
            "ascending",
        ),
        Gallery("Blank", "Nothing was found written.", _with_status(Status.BLANK), 30),
        Gallery("Unreadable", "", _with_status(Status.ERROR), 100),
    ]
    done = 0
    for batch in judged:
        batch = batch.append_column("row", pa.array(np.arange(done, done + len(batch))))
        for gallery in shown:
            gallery.consider(batch)
        done += len(batch)

    rows = {row["row"]: row for gallery in shown for row in gallery.rows if row["status"] != Status.ERROR}
    wanted = sorted(rows, reverse=True)
    pictures, done, total = {}, 0, len(wanted)
    for chunk in dataset.chunks() if wanted else ():
        while wanted and wanted[-1] < done + len(chunk):
            number = wanted.pop()
            pictures[number] = _pictures(chunk.images[number - done], reader, rows[number].get("characters"))
            progress("report", len(pictures), total)
        done += len(chunk)
        if not wanted:
            break
    for gallery in shown:
        for row in gallery.rows:
            row |= pictures.get(row["row"], {})
    return [gallery for gallery in shown if gallery.count]


def _pictures(image: ImageLike | InputError, reader: Reader, characters: list[Any] | None) -> dict[str, Any]:
    try:
        picture, zoom = decode_with_zoom(image)
    except InputError:  # it was readable when it was scored
        return {}
    prepared, width = reader.prepare([picture]), _WIDEST_FIELD if isinstance(reader, LineReader) else _THUMBNAIL
    if (seen := prepared.seen().get(0)) is None:
        return {"original": _inline(picture, width)}
    found: dict[str, Any] = {"seen": _inline(seen, width)}
    # Small writing on a large photo would vanish in a thumbnail of the whole.
    if characters:
        boxes = [Box(*(round(side / zoom) for side in character["box"])) for character in characters]
        writing = reduce(Box.joined, boxes)
        crop = writing.widened(writing.height // 3 + 1)
        picture = picture[crop.slices]
        found["view"] = picture.shape[1], len(picture)
        found["drawn"] = [
            one | {"box": box.moved(-crop.left, -crop.top)} for one, box in zip(characters, boxes, strict=True)
        ]
    elif not isinstance(reader, LineReader):
        corners = np.array([[(0, 0), (seen.shape[1], len(seen))]], float)
        covered = Box(
            *cv2.perspectiveTransform(corners, prepared.placements[0].to_original).astype(int).ravel().tolist()
        )
        picture = picture[covered.widened(covered.size // 2).slices]
    return found | {"original": _inline(picture, width)}


def _inline(pixels: Pixels, width: int = _THUMBNAIL) -> str:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((width, _THUMBNAIL))
    kind = "png" if picture.height <= 32 and (picture.width <= 32 or width > _THUMBNAIL) else "jpeg"
    picture.save(file, kind, quality=88)
    return data_url(file.getvalue(), kind)


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
