"""A job's results with their images, as the model gave them or as a learned one has read them since."""

import json
import uuid
from bisect import bisect_right
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lenet.datasets.base import Opening, file_hash
from lenet.errors import InputError
from lenet.files.pages import page_name
from lenet.files.writing import StrPath
from lenet.pages.extraction import Plan
from lenet.pages.rows import Row
from lenet.pages.template import Field
from lenet.progress import Progress, silent
from lenet.results import Status
from lenet.review.source import FIRST_PAGE, Source
from lenet.review.table import is_of_pages, patched, read_results
from lenet.scoring.origin import Origin, folder_of, made_folder, read_batches, write_batches
from lenet.scoring.workbook import ANSWERED_BY, PERSON, is_workbook

Mask = NDArray[np.bool_]

REREAD = "reread.arrow"
_REREAD_FORMAT, _ROW = 1, "row number"
_READING = ("status", "label", "guess", "confidence", "reason", "characters")  # the columns that a model decides
_SAME_CELL = 0.6  # the overlap of two boxes, as a share of their union


class Results:
    """Rows are known by their number, from 0. `opening` and `template` say where those are now, and are remembered."""

    def __init__(
        self,
        path: StrPath,
        *,
        opening: Opening | None = None,
        template: StrPath | None = None,
        progress: Progress = silent,
    ) -> None:
        self.path, self.notes = Path(path).expanduser(), list[str]()
        self.folder, self._as_written = folder_of(self.path), read_results(self.path)
        self.is_of_pages, digest = is_of_pages(self._as_written), file_hash(self.path)
        recorded = Origin.load(self.folder)
        self.origin = _told(recorded, digest, opening and replace(opening, is_stack=self.is_of_pages), template)
        self.token = f"{self.origin.job}-{digest[:16]}"  # changes with the results
        self.plan, self.source = self._plan(), Source(self.path, self.origin, progress)
        self._starts, self.images = self._images()
        self._is_there = self._check_images()
        if self.origin != recorded:
            self.origin.save(made_folder(self.path))
        if digest != self.origin.results:
            is_laid_out = self.is_of_pages and is_workbook(self.path)
            then = "What was typed into it is not in this review." if is_laid_out else "It is taken as it is now."
            self.notes.append(f"{self.path.name} was changed after it was written. {then}")
        self._reread_at: int | None = -1
        self.refresh()

    def _plan(self) -> Plan:
        path, table = self.origin.template, self._as_written
        named = set(pc.unique(table["field"]).to_pylist()) - {""} if self.is_of_pages else set()
        if (path and not path.is_file()) or (named and not path):
            where = f"the template {path}, which is not there" if path else "a template"
            raise InputError(f"{self.path} was read by {where}; give its place with --template")
        plan = Plan.of(path, self.origin.pattern)
        if template := plan.template:
            if lost := named - {one.name for one in template.fields} - {one.name for one in template.columns}:
                raise InputError(f"{path} lacks {min(lost)!r}, which {self.path} has; give its own with --template")
            if self.origin.template_digest not in ("", template.digest):
                self.notes.append(f"The template {path} has changed. Answers are checked by it as it is now.")
        return plan

    def _images(self) -> tuple[list[int], list[str]]:
        """The first row of each image, and its id in the source."""
        table = self._as_written
        if not self.is_of_pages:
            return list(range(len(table))), table["id"].to_pylist()
        differs = [pc.not_equal(table[name][1:], table[name][:-1]) for name in ("file", "page")]
        starts = [0, *(np.flatnonzero(pc.or_(*differs).to_numpy()) + 1).tolist()]
        pages = zip(*(table[name].take(starts).to_pylist() for name in ("file", "page")), strict=True)
        return starts, [page_name(*page) for page in pages]

    def _check_images(self) -> Mask:
        """Which rows still have their image. The others are named."""
        source = self.source
        is_there = [name in source for name in self.images]
        gone = [name for name, there in zip(self.images, is_there, strict=True) if not there]
        if len(gone) == len(self.images):
            raise InputError(
                f"{source.place} holds none of the images of {self.path}, such as {gone[0]}; "
                "give what was read with --source"
            )
        table, starts = self._as_written, np.array(self._starts)
        is_lost = table["box"].is_null() if self.is_of_pages else pc.equal(table["status"], Status.ERROR.value)
        lost = [
            self.images[image].removesuffix(FIRST_PAGE) for image in np.flatnonzero(is_lost.to_numpy()[starts]).tolist()
        ]
        for names, words in (
            (lost, "Could not be read, or lack the table or form that was looked for"),
            (gone, f"No longer in {source.place}, and so not for review"),
            (list(source.changed), "Changed since they were read, and so not for review"),
            (source.touched, "Copied or saved again since they were read, and taken to be the same"),
        ):
            if names:
                self.notes.append(
                    f"{words}: {', '.join(names[:5])}" + f" and {len(names) - 5:,} more" * (len(names) > 5)
                )
        is_same = [not source.has_changed(name) for name in self.images] if source.changed else True
        return np.repeat(np.logical_and(is_there, is_same), np.diff([*self._starts, len(self)]))

    def refresh(self) -> bool:
        """Take up what a learned model has read since, perhaps in another process. Returns whether there was any."""
        path = self.folder / REREAD
        if (stamp := path.stat().st_mtime_ns if path.exists() else None) == self._reread_at:
            return False
        self._reread_at, self.table, self._reread = stamp, self._as_written, np.zeros(0, np.int64)
        self.learned: dict[str, Any] = {}
        if (rows := read_batches(path)) is not None:
            notes = json.loads(rows.schema.metadata[b"lenet"])
            if notes["format"] > _REREAD_FORMAT:
                raise InputError(f"{path} has a newer format than {_REREAD_FORMAT}; upgrade lenet-triton")
            if notes["token"] == self.token:
                self._reread, self.learned = rows[_ROW].to_numpy(), notes["learned"]
                self.table = patched(self.table, self._reread, rows.drop_columns(_ROW))
        self.statuses = self.table["status"].to_numpy()
        return True

    def save_reread(self, changes: dict[int, Row], learned: dict[str, Any]) -> None:
        """These answers replace those rows'. The file of the results stays as it is."""
        numbers, rows = list(changes), list(changes.values())
        schema = pa.schema(field for field in self.table.schema if field.name in _READING)
        table = patched(self.table.select(schema.names), numbers, pa.Table.from_pylist(rows, schema))
        all_numbers = np.union1d(self._reread, numbers).astype(np.int64)
        columns = [*(column.combine_chunks() for column in table.take(all_numbers).columns), all_numbers]
        notes = json.dumps({"format": _REREAD_FORMAT, "token": self.token, "learned": learned})
        write_batches(
            self.folder / REREAD, [pa.record_batch(columns, [*schema.names, _ROW], metadata={"lenet": notes})]
        )
        self._reread_at = -1
        self.refresh()

    def __len__(self) -> int:
        return len(self._as_written)

    def row(self, number: int) -> Row:
        return self.rows(range(number, number + 1))[number]

    def rows(self, numbers: range) -> dict[int, Row]:
        return dict(zip(numbers, self.table.slice(numbers.start, len(numbers)).to_pylist(), strict=True))

    def image_of(self, number: int) -> int:
        """A row's image or page, as an index in `images`."""
        return bisect_right(self._starts, number) - 1

    def rows_on(self, image: int) -> range:
        return range(self._starts[image], self._starts[image + 1] if image + 1 < len(self._starts) else len(self))

    @cached_property
    def by_name(self) -> dict[str, int]:
        return {name: image for image, name in enumerate(self.images)}

    def row_at(self, image: int, box: list[int] | None) -> int | None:
        """The cell or field that lies there. Its table, row and column may be counted otherwise by another job."""
        numbers = self.rows_on(image)
        if box is None or not self.is_of_pages:
            return numbers[0] if box is None and not self.is_of_pages else None
        boxes = self._boxes[numbers.start : numbers.stop]
        shared = np.prod((np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0), axis=1)
        areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) + (box[2] - box[0]) * (box[3] - box[1])
        overlaps = shared / np.maximum(areas - shared, 1)
        return numbers[int(overlaps.argmax())] if overlaps.max() > _SAME_CELL else None

    @cached_property
    def _boxes(self) -> NDArray[np.int64]:
        boxes = self._as_written["box"].fill_null([0, 0, 0, 0])
        return np.asarray(pc.list_flatten(boxes).to_numpy(), np.int64).reshape(-1, 4)

    @cached_property
    def answerable(self) -> Mask:
        """The rows that have a picture."""
        has_place = self._as_written["box"].is_valid().to_numpy() if self.is_of_pages else True
        return np.asarray(self._is_there & has_place & (self._as_written["status"].to_numpy() != Status.ERROR.value))

    @cached_property
    def _are_the_models(self) -> Mask:
        """Results that were downloaded from a review may be reviewed again."""
        if ANSWERED_BY not in self._as_written.column_names:
            return self.answerable
        return np.asarray(self.answerable & pc.not_equal(self._as_written[ANSWERED_BY], PERSON).to_numpy())

    @cached_property
    def _may_be_words(self) -> Mask:
        """In a table without rules: the headings, and the columns that are mostly not numbers."""
        table = self._as_written
        if not self.is_of_pages:
            return np.zeros(len(self), bool)
        tables, rows, columns = (table[name].fill_null(0).to_numpy() for name in ("table", "row", "column"))
        pages = np.searchsorted(self._starts, np.arange(len(self)), "right")
        own = np.unique((pages << 40) + (tables.astype(np.int64) << 20) + columns, return_inverse=True)[1]
        numbers, words = (
            np.bincount(own, pc.equal(table["status"], status.value).to_numpy())[own]
            for status in (Status.OK, Status.REJECTED)
        )
        return np.asarray(pc.equal(table["field"], "").to_numpy() & ((rows == 1) | (words > numbers)))

    def doubtful(self) -> Mask:
        is_rejected = (self.statuses == Status.REJECTED.value) & ~self._may_be_words
        return np.asarray(((self.statuses == Status.REVIEW.value) | is_rejected) & self._are_the_models)

    def accepted(self) -> Mask:
        return np.asarray((self.statuses == Status.OK.value) & self._are_the_models)

    def comb_of(self, row: Row) -> Field | None:
        fields = self.plan.template.fields if self.plan.template and row["table"] is None else ()
        return next((field for field in fields if field.name == row["field"] and field.boxes), None)

    def is_line(self, row: Row) -> bool:
        """Whether a model of fields read it, and not one of characters."""
        return "characters" in row and not self.comb_of(row)


def _told(origin: Origin, digest: str, opening: Opening | None, template: StrPath | None) -> Origin:
    if opening and origin.opening and replace(opening, paths=()) == Opening((), opening.is_stack):
        opening = replace(origin.opening, paths=opening.paths)  # it has only moved
    if opening and opening != origin.opening:
        # Where the job left no record, nothing shows that these are the images that earlier corrections were for.
        origin = replace(origin, opening=opening, job=uuid.uuid4().hex if origin.hashes is None else origin.job)
    if template:
        origin = replace(origin, template=Path(template).expanduser().absolute())
    return replace(origin, results=origin.results or digest)
