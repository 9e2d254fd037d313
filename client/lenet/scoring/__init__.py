"""Scoring a whole dataset into a table."""

import csv
import time
from dataclasses import fields
from pathlib import Path

from lenet.client import Client, prepare
from lenet.datasets import IdxDataset
from lenet.errors import InputError
from lenet.files import replacing
from lenet.prediction import Prediction
from lenet.progress import Progress, silent
from lenet.scoring.summary import Summary, Tally

__all__ = ["Summary", "score"]


def score(
    client: Client, dataset: IdxDataset, out: Path, *, overwrite: bool = False, progress: Progress = silent
) -> Summary:
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} must end in .csv")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    columns = [field.name for field in fields(Prediction)]
    tally, started = Tally(), time.monotonic()
    with replacing(out) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(columns + ["truth"] * bool(dataset.labels))
        for chunk in dataset.chunks():
            predictions = client.answer(chunk.ids, [prepare(image) for image in chunk.images])
            for row, prediction in enumerate(predictions):
                truth = chunk.truths[row : row + 1] if chunk.truths else []
                table.writerow([getattr(prediction, column) for column in columns] + truth)
                tally.add(prediction, *truth)
            progress("scoring", tally.count, dataset.count)
    return tally.summary(client, time.monotonic() - started)
