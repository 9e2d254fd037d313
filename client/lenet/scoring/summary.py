"""The figures of a scoring job, counted in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.results import Status
from lenet.scoring.job import Job

Summary = dict[str, Any]

LEVELS = 1000  # confidence is counted in this many steps
_MOST_TRUTHS = 100  # further labels are counted as one
OTHER = "(other)"
_MARKS, _SPACES = r"[^\pL\pN]", r"\s"


class Cell(NamedTuple):
    status: str
    guess: str
    truth: str  # empty where there is no label


class Judge:
    """Says which guesses are right. Labels of fields often leave out dots and dashes; if none has any, those that
    were read do not count. But a minus sign may be a real mistake, so such guesses are counted apart.
    """

    def __init__(self, job: Job, *, fields: bool) -> None:
        self._job, self._ignored = job, ""
        if fields:
            truths = (batch["truth"] for batch in job.batches() if "truth" in batch.schema.names)
            marked = any(pc.any(pc.match_substring_regex(column, r"[^\pL\pN\s]")).as_py() for column in truths)
            self._ignored = _SPACES if marked else _MARKS

    @property
    def ignores_marks(self) -> bool:
        return self._ignored == _MARKS

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The job's rows, each with a `truth`, which may be empty, `right`, and `only_marks_differ`."""
        for batch in self._job.batches():
            if "truth" not in batch.schema.names:
                batch = batch.append_column("truth", pa.repeat("", len(batch)))
            right = _agree(batch, self._ignored)
            exact = _agree(batch, _SPACES) if self.ignores_marks else right
            yield batch.append_column("right", right).append_column("only_marks_differ", pc.and_not(right, exact))


def _agree(batch: pa.RecordBatch, ignored: str) -> pa.Array:
    guess, truth = (
        pc.replace_substring_regex(batch[name], ignored, "") if ignored else batch[name] for name in ("guess", "truth")
    )
    return pc.and_(pc.equal(guess, truth), pc.not_equal(batch["truth"], ""))


class Tally:
    def __init__(self) -> None:
        self.cells: Counter[Cell] = Counter()
        self.only_marks_differ: Counter[str] = Counter()  # by status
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
            tally.only_marks_differ.update(batch["status"].filter(batch["only_marks_differ"]).to_pylist())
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
            "device": job.device,
            "images_per_second": job.rate,
            "labels_from": dataset.labels_from,
            "notes": [*dataset.notes, *job.notes],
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

    def add_exact_figures(self, figures: Summary) -> None:
        """Beside those that forgive marks, the figures that count them as mistakes."""
        labelled = [(cell, n) for cell, n in self.cells.items() if cell.truth]
        right = sum(n for cell, n in labelled if cell.guess == cell.truth)
        accepted = sum(n for cell, n in labelled if cell.status == Status.OK)
        wrong = sum(n for cell, n in labelled if cell.status == Status.OK and cell.guess != cell.truth)
        forgiven = self.only_marks_differ
        figures["exact_accuracy"] = (right - forgiven.total()) / figures["labelled"]
        figures["exact_accepted_error"] = (wrong + forgiven[Status.OK]) / max(accepted, 1)
        figures["notes"].append(
            "no label has a mark such as a dot or a dash, so only the digits were compared; "
            f"the exact figures count as wrong the {forgiven.total():,} guesses that differ only in marks"
        )
