"""The report of a job on pages: each page upright, with its answers drawn on it."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lenet.datasets.stack import Stack
from lenet.errors import InputError
from lenet.files.images import ImageLike, decode_with_zoom
from lenet.pages.outlines import upright
from lenet.pages.rows import Row
from lenet.progress import Progress
from lenet.results import Status
from lenet.scoring import report
from lenet.scoring.galleries import data_url
from lenet.scoring.job import Job
from lenet.scoring.pages.rows import pages_of, title_of, trouble_of
from lenet.scoring.summary import Summary

MOST_DRAWN = 300  # pages, of about 200 kB each; a browser chokes on many more
_SIDE = 1400  # pixels, the longer one


def write(path: Path, figures: Summary, job: Job, stack: Stack, progress: Progress) -> None:
    shown = _shown(job, stack, progress)
    report.write(path, "pages/report.html", source=stack.name, figures=figures, pages=shown, most=MOST_DRAWN)


def _shown(job: Job, stack: Stack, progress: Progress) -> Iterator[dict[str, Any]]:
    """The job keeps no whole pictures, so they are read from the source again."""
    images, drawn = chain.from_iterable(chunk.images for chunk in stack.chunks()), 0
    for done, (page, image) in enumerate(zip(pages_of(job.batches()), images, strict=False), 1):
        cells, trouble = [cell for cell in page if cell["box"]], trouble_of(page)
        doubts = Counter(cell["reason"] for cell in cells if cell["status"] in (Status.REVIEW, Status.ERROR))
        shown = {"title": title_of(page[0]), "trouble": trouble, "doubts": doubts}
        shown["statuses"] = Counter(cell["status"] for cell in cells)
        if drawn < MOST_DRAWN and (job.rows <= MOST_DRAWN or trouble or doubts):
            shown, drawn = shown | _drawn(image, cells), drawn + 1
        yield shown
        progress("report", done, job.rows)


def _drawn(image: ImageLike | InputError, cells: list[Row]) -> dict[str, Any]:
    try:
        picture, zoom = decode_with_zoom(image)
    except InputError:  # its row says so
        return {}
    small, outlines = upright(picture, zoom, [cell["outline"] for cell in cells], _SIDE if cells else _SIDE / 2)
    small = np.ascontiguousarray(small[..., ::-1] if small.ndim == 3 else small)
    content = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 55])[1].tobytes()
    marked = [
        cell | _marking(outline, is_field=not cell["table"]) for cell, outline in zip(cells, outlines, strict=True)
    ]
    return {"picture": data_url(content, "jpeg"), "width": small.shape[1], "height": len(small), "cells": marked}


def _marking(outline: Any, *, is_field: bool) -> dict[str, Any]:
    """A field's answer stands above it. A cell has neighbours, so its answer is in its corner."""
    size = 20 if is_field else min(max(0.42 * math.dist(outline[0], outline[3]), 8), 24)
    x, y = outline[1] + (-2, -3 if is_field else 0.85 * size)
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in outline)
    return {"points": points, "x": round(x), "y": round(y), "size": round(size)}
