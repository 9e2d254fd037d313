"""One HTML page, with no script and no outside file, that shows how a job went and which images need a look."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from lenet.arrays import Pixels
from lenet.datasets import Dataset
from lenet.errors import InputError
from lenet.handwriting import normalise
from lenet.images import ImageLike, decode
from lenet.prediction import Status
from lenet.progress import Progress
from lenet.scoring.charts import charts, confusion
from lenet.scoring.job import Job
from lenet.scoring.summary import Summary, Tally

_THUMBNAIL = 96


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
    return pc.and_(comparable, pc.not_equal(batch["guess"], batch["truth"]))


def galleries(job: Job, dataset: Dataset, progress: Progress) -> list[Gallery]:
    """The job keeps no pictures, so those of the chosen rows are read from the source again."""
    shown = [Gallery("Mistakes", "The surest first: look for wrong labels here.", _is_mistake, 200)] * bool(
        dataset.labels_from
    )
    shown += [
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
    for batch in job.batches():
        batch = batch.append_column("row", pa.array(np.arange(done, done + len(batch))))
        for gallery in shown:
            gallery.consider(batch)
        done += len(batch)

    wanted = sorted(
        {row["row"] for gallery in shown for row in gallery.rows if row["status"] != Status.ERROR}, reverse=True
    )
    pictures, done, total = {}, 0, len(wanted)
    for chunk in dataset.chunks() if wanted else ():
        while wanted and wanted[-1] < done + len(chunk):
            number = wanted.pop()
            pictures[number] = _pictures(chunk.images[number - done])
            progress("report", len(pictures), total)
        done += len(chunk)
        if not wanted:
            break
    for gallery in shown:
        for row in gallery.rows:
            row |= pictures.get(row["row"], {})
    return [gallery for gallery in shown if gallery.count]


def _pictures(image: ImageLike | InputError) -> dict[str, str]:
    try:
        if isinstance(image, InputError):
            raise image
        picture = decode(image)
    except InputError:  # it was readable when it was scored
        return {}
    if (glyph := normalise(picture)) is None:
        return {"original": _inline(picture)}
    # A small character on a large photo would vanish in a thumbnail of the whole.
    return {"original": _inline(picture[glyph.box.widened(glyph.box.size).slices]), "seen": _inline(glyph.pixels)}


def _inline(pixels: Pixels) -> str:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    kind = "png" if max(picture.size) <= 32 else "jpeg"
    picture.save(file, kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def render(figures: Summary, tally: Tally, shown: list[Gallery], source: str) -> str:
    import jinja2  # most jobs have no report

    loader = jinja2.PackageLoader("lenet.scoring", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"thousands": "{:,.0f}".format, "percent": lambda share, digits=2: f"{share:.{digits}%}"}
    guesses, matrix = confusion(tally)
    answers: dict[str, int] = {}
    for cell, count in sorted(tally.cells.items()):
        if cell.status == Status.OK:
            answers[cell.guess] = answers.get(cell.guess, 0) + count
    page = pages.get_template("report.html").render(
        source=source,
        figures=figures,
        charts=charts(tally, figures["min_confidence"]),
        guesses=guesses,
        matrix=matrix,
        answers=answers,
        galleries=shown,
    )
    return page.encode(errors="backslashreplace").decode()
