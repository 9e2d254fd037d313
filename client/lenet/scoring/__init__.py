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
from lenet.files import replacing
from lenet.progress import Progress, silent
from lenet.scoring import engines, report, results
from lenet.scoring.job import Job, open_job
from lenet.scoring.summary import Summary, Tally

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
    Workers are started afresh, so a script that calls this needs `if __name__ == "__main__":`.
    """
    _check_targets(dataset, [(out, tuple(results.WRITERS)), (summary, (".json",)), (html, (".html", ".htm"))])
    client = client.pinned()  # a server may switch its model, but a job never does
    setting = {
        "source": dataset.identity(),
        "way of reading": [dataset.labels_from is not None, dataset.transposed],
        "model": client.card.fingerprint,
        "least confidence": client.min_confidence,
    }
    with open_job(out, setting, overwrite=overwrite, restart=restart) as job:
        if job.rows:
            log.info("going on after %s rows", f"{job.rows:,}")
        _fill(job, client, dataset, engine, progress)
        tally = Tally.of(job.batches())
        figures = tally.summary(client, dataset, job)
        if html:
            page = report.render(figures, tally, report.galleries(job, dataset, progress), dataset.source.name)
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
