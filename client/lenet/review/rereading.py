"""Reading the results' images again, with a model that has learned from their review."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from lenet.client import Client
from lenet.datasets.base import Changed, Chunk
from lenet.files.pages import page_name
from lenet.pages.rows import Row
from lenet.progress import Progress
from lenet.readers.alphabet import canonical
from lenet.results import Reason, Status
from lenet.review.review import Review
from lenet.review.source import FIRST_PAGE
from lenet.scoring import engines
from lenet.scoring.pages.rows import PageWork, cell_rows
from lenet.scoring.work import Work

# An accepted answer goes back to review where the new model is less sure of it than this. With the threshold itself,
# chance would send back many that lay just over it.
_STILL_TRUSTED = 0.8
_MOST_LOST = 0.03  # of the accepted answers, beyond those that are gained; about so many may be wrong


def reread(review: Review, client: Client, progress: Progress) -> dict[int, Row]:
    """By row: a new answer for each open item, and for each accepted one that is now in doubt. None for a person's."""
    results, changes = review.results, dict[int, Row]()
    doubtful, accepted = results.doubtful(), results.accepted()
    wanted = doubtful | accepted
    wanted[list(review.answers)] = False
    images = set(map(results.image_of, np.flatnonzero(wanted).tolist()))
    for image, new in _rows_again(review, client, images, progress):
        number = results.row_at(image, new.get("box"))
        if number is None or not wanted[number] or new["status"] == Status.ERROR:
            continue
        old = results.row(number)
        if results.is_line(old) != client.reads_fields:
            continue
        if doubtful[number]:
            # What the job's grid or page said against it still holds, should a later release cut the page otherwise.
            is_placed = all(old.get(key) == new.get(key) for key in ("table", "row", "column", "field"))
            changes[number] = new if is_placed and new["guess"] else _in_doubt(old)
        elif _is_in_doubt(old, new):
            changes[number] = _in_doubt(new if new["guess"] else old)
    return changes


def is_a_loss(review: Review, changes: dict[int, Row]) -> bool:
    """The held-out answers are hard ones, and do not show a model that has got worse on the easy ones."""
    accepted = review.results.accepted()
    lost = sum(int(accepted[number]) - (not row["reason"]) for number, row in changes.items())
    return bool(lost > _MOST_LOST * accepted.sum())


def _is_in_doubt(old: Row, new: Row) -> bool:
    is_unsure = bool(new["reason"]) and new["confidence"] < _STILL_TRUSTED
    return is_unsure or canonical(new["guess"]) != canonical(old["guess"])


def _in_doubt(row: Row) -> Row:
    return row | {"status": Status.REVIEW.value, "label": "", "reason": row["reason"] or Reason.UNSURE.value}


def _rows_again(review: Review, client: Client, images: set[int], progress: Progress) -> Iterator[tuple[int, Row]]:
    """By the job's own steps, so that its patterns, grids and sums all count again."""
    results, origin, names = review.results, review.results.origin, {review.results.images[n] for n in images}

    def only_wanted(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if any(mask := [name in names or name + FIRST_PAGE in names for name in chunk.ids]):
                yield chunk.only(mask)

    work, done = Work(), 0
    if results.is_of_pages:
        work, client = PageWork(results.plan, keeps_pictures=False), client.for_pages(results.plan)[0]
    elif client.reads_fields:
        client = client.for_fields(origin.length, origin.pattern)
    with closing(engines.local(client, Changed(results.source.dataset, only_wanted), 0, work)) as batches:
        for batch, _ in batches:
            for row in (cell_rows(batch) if results.is_of_pages else batch).to_pylist():
                name = page_name(row["file"], row["page"]) if results.is_of_pages else row["id"]
                yield results.by_name[name], row
            progress("reading again", done := done + len(batch), len(names))
