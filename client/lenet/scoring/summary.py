"""The figures of a scoring job, counted in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.prediction import Status
from lenet.scoring.job import Job

Summary = dict[str, Any]

LEVELS = 1000  # confidence is counted in this many steps
_MOST_TRUTHS = 100  # further labels are counted as one
OTHER = "(other)"
_MARKS = r"[^\pL\pN]"


class Cell(NamedTuple):
    status: str
    guess: str
    truth: str  # empty where there is no label


class Judge:
    """Says which guesses are right. Labels of fields often leave out dots and dashes; if none has any, those that
    were read do not count.
    """

    def __init__(self, job: Job, *, fields: bool) -> None:
        self._job, self._ignored = job, ""
        if fields:
            truths = (batch["truth"] for batch in job.batches() if "truth" in batch.schema.names)
            marked = any(pc.any(pc.match_substring_regex(column, r"[^\pL\pN\s]")).as_py() for column in truths)
            self._ignored = r"\s" if marked else _MARKS

    @property
    def ignores_marks(self) -> bool:
        return self._ignored == _MARKS

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The job's rows, each with a `truth`, which may be empty, and with `right`."""
        for batch in self._job.batches():
            if "truth" not in batch.schema.names:
                batch = batch.append_column("truth", pa.repeat("", len(batch)))
            guess, truth = (
                pc.replace_substring_regex(batch[name], self._ignored, "") if self._ignored else batch[name]
                for name in ("guess", "truth")
            )
            yield batch.append_column("right", pc.and_(pc.equal(guess, truth), pc.not_equal(batch["truth"], "")))


class Tally:
    def __init__(self) -> None:
        self.cells: Counter[Cell] = Counter()
        # For each level of confidence: rows with a guess, those of them with a label, and those that are right.
        self.guessed, self.labelled, self.right = np.zeros((3, LEVELS), np.int64)

    @classmethod
    def of(cls, judged: Iterable[pa.RecordBatch], *, fields: bool) -> Self:
        """Fields have too many texts to count each, so their cells say only whether guess and truth agree."""
        tally, truths = cls(), {""}
        for batch in judged:
            guess, truth = batch["guess"], batch["truth"]
            guessed, labelled = pc.not_equal(guess, ""), pc.not_equal(truth, "")
            if fields:
                guess, truth = pc.if_else(batch["right"], "same", "other"), pc.if_else(labelled, "same", "")
            for group in pc.value_counts(pc.binary_join_element_wise(batch["status"], guess, truth, "\0")).to_pylist():
                status, guess, truth = group["values"].split("\0", 2)
                if len(truths) <= _MOST_TRUTHS or truth == guess:
                    truths.add(truth)
                tally.cells[Cell(status, guess, truth if truth in truths else OTHER)] += group["counts"]
            levels = np.minimum(batch["confidence"].to_numpy() * LEVELS, LEVELS - 1).astype(int)
            guessed, labelled, right = (
                mask.to_numpy(zero_copy_only=False) for mask in (guessed, labelled, batch["right"])
            )
            for counts, mask in (
                (tally.guessed, guessed),
                (tally.labelled, guessed & labelled),
                (tally.right, guessed & right),
            ):
                counts += np.bincount(levels[mask], minlength=LEVELS)
        return tally

    def summary(self, client: Client, dataset: Dataset, job: Job) -> Summary:
        statuses = {
            status.value: sum(n for cell, n in self.cells.items() if cell.status == status) for status in Status
        }
        figures: Summary = {
            "count": job.rows,
            "statuses": statuses,
            "model": client.card.fingerprint,
            "min_confidence": client.min_confidence,
            "device": "+".join(sorted(job.devices)),
            "images_per_second": round(job.rows / max(job.seconds, 1e-9), 1),
            "labels_from": dataset.labels_from,
            "notes": list(dataset.notes),
        }
        labelled = {cell: n for cell, n in self.cells.items() if cell.truth}
        if labelled:
            accepted = {cell: n for cell, n in labelled.items() if cell.status == Status.OK}
            figures["labelled"] = sum(labelled.values())
            figures["accuracy"] = (
                sum(n for cell, n in labelled.items() if cell.guess == cell.truth) / figures["labelled"]
            )
            figures["coverage"] = statuses[Status.OK] / job.rows
            wrong = sum(n for cell, n in accepted.items() if cell.guess != cell.truth)
            figures["accepted_error"] = wrong / max(sum(accepted.values()), 1)
            foreign = sorted({cell.truth for cell in labelled} - set(client.card.labels))
            if foreign and not client.reads_fields:
                figures["notes"].append(
                    f"the model has no class for the labels {', '.join(foreign[:12])}; they count as wrong"
                )
        return figures
