"""Scoring a whole dataset: streamed, on all cores, and resumable.

Chunks flow from the dataset through an engine into the job's folder. Only when all are there are the table, the
summary and the report made from it, so none of them ever exists half done.
"""

import json
import logging
import time
from contextlib import closing
from pathlib import Path

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.errors import InputError
from lenet.files.writing import replacing
from lenet.progress import Progress, silent
from lenet.scoring import engines, report, results
from lenet.scoring.galleries import galleries
from lenet.scoring.job import Job, open_job
from lenet.scoring.summary import Judge, Summary, Tally

__all__ = ["Summary", "score"]

log = logging.getLogger(__name__)


def score(
    client: Client,
    dataset: Dataset,
    out: Path,
    *,
    summary: Path | None = None,
    html: Path | None = None,
    engine: engines.Engine = engines.local,
    overwrite: bool = False,
    restart: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write a row for each image to `out`, a `.csv`, `.jsonl` or `.parquet` file, and return the figures.

    An unfinished job for `out` is continued, unless `restart`. A finished `out` is replaced only with `overwrite`.
    For fields, pass `client.for_fields()`, and a dataset opened with `fields=True`.
    Workers are started afresh, so a script that calls this needs `if __name__ == "__main__":`.
    """
    _check_targets(dataset, [(out, tuple(results.WRITERS)), (summary, (".json",)), (html, (".html", ".htm"))])
    client = client.pinned()  # a server may switch its model, but a job never does
    setting = {
        "source": dataset.identity(),
        "way of reading": [dataset.labels_from is not None, dataset.transposed],
        "model": client.card.fingerprint,
        "least confidence": client.min_confidence,
        "length": client.length and str(client.length),
    }
    with open_job(out, setting, overwrite=overwrite, restart=restart) as job:
        if job.rows:
            log.info("going on after %s rows", f"{job.rows:,}")
        _fill(job, client, dataset, engine, progress)
        judge = Judge(job, fields=client.reads_fields)
        tally = Tally.of(judge.batches(), fields=client.reads_fields)
        figures = tally.summary(client, dataset, job)
        if judge.ignores_marks and "accuracy" in figures:
            figures["notes"].append("no label has a mark such as a dot or a dash, so only the digits were compared")
        if html:
            shown = galleries(judge.batches(), dataset, client.card.preprocessing, progress)
            page = report.render(figures, tally, shown, dataset.source.name, fields=client.reads_fields)
            with replacing(html) as draft:
                draft.write_text(page, encoding="utf-8")
        if summary:
            with replacing(summary) as draft:
                draft.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
        with job.publishing() as draft:
            results.WRITERS[out.suffix.lower()](job.batches(), draft, dataset.ids_are_names)
    return figures


def _check_targets(dataset: Dataset, targets: list[tuple[Path | None, tuple[str, ...]]]) -> None:
    """Before the work, not after it."""
    for path, suffixes in targets:
        if path is None:
            continue
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise InputError(f"{path} must be a file whose name ends in {' or '.join(suffixes)}")
        if path.exists() and any(map(path.samefile, dataset.files())):
            raise InputError(f"{path} is what is being read; write to another file")
        path.parent.mkdir(parents=True, exist_ok=True)


def _fill(job: Job, client: Client, dataset: Dataset, engine: engines.Engine, progress: Progress) -> None:
    progress("scoring", job.rows, dataset.count)
    since = time.monotonic()
    with closing(engine(client, dataset, job.rows)) as batches:
        for batch, device in batches:
            now = time.monotonic()
            job.add(batch, device, now - since)
            since = now
            progress("scoring", job.rows, dataset.count)
    job.save()
    progress("scoring", job.rows, job.rows)
