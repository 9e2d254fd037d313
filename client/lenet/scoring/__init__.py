"""Scoring a whole dataset: streamed, on all cores, and resumable.

Chunks flow from the dataset through an engine into the job's folder. Only when all are there are the table, the
summary and the report made from it, so none of them ever exists half done.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.errors import ModelError
from lenet.files.writing import StrPath, output_path
from lenet.progress import Progress, silent
from lenet.scoring import engines, report, results, workbook
from lenet.scoring.galleries import galleries
from lenet.scoring.job import Job, open_job
from lenet.scoring.setting import Setting
from lenet.scoring.summary import Judge, Summary, Tally

__all__ = ["Summary", "score"]

log = logging.getLogger(__name__)


def score(
    client: Client,
    dataset: Dataset,
    out: StrPath,
    *,
    summary: StrPath | None = None,
    html: StrPath | None = None,
    engine: engines.Engine = engines.local,
    overwrite: bool = False,
    restart: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write a row for each image to `out`, a `.csv`, `.xlsx`, `.jsonl` or `.parquet` file, and return the figures.

    An unfinished job for `out` is continued, unless `restart`. No file is replaced without `overwrite`.
    For fields, pass `client.for_fields()`, and a dataset opened with `fields=True`.
    """
    out = output_path(out, results.WRITERS)
    summary = None if summary is None else output_path(summary, [".json"])
    html = None if html is None else output_path(html, [".html", ".htm"])
    workbook.check_room(out, dataset.count or 0)
    client = client.pinned()  # a server may switch its model, but a job never does
    setting = Setting(client, dataset)
    outputs, inputs = [path for path in (out, summary, html) if path], [*dataset.files(), Path(client.model.target)]
    with open_job(outputs, inputs, setting, overwrite=overwrite, restart=restart) as job:
        if job.rows:
            log.info("going on after %s rows", f"{job.rows:,}")
        _fill(job, out, client, dataset, engine, progress)
        if setting.model_has_changed():
            job.discard()
            raise ModelError(f"the graph of {client.model.target} was replaced during the job; run the job again")
        judge = Judge(job, fields=client.reads_fields)
        tally = Tally.of(judge.batches(), fields=client.reads_fields)
        figures = tally.summary(client, dataset, job)
        if judge.ignores_marks and "accuracy" in figures:
            tally.add_exact_figures(figures)
        if html:
            shown = galleries(judge.batches(), dataset, client.reader, progress)
            page = report.render(figures, tally, shown, dataset.source.name, fields=client.reads_fields)
            with job.publishing(html) as draft:
                draft.write_text(page, encoding="utf-8")
        if summary:
            with job.publishing(summary) as draft:
                draft.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
        with job.publishing(out) as draft:
            batches = _with_progress(job, progress) if workbook.is_workbook(out) else job.batches()  # others are quick
            results.WRITERS[out.suffix.lower()](batches, draft, dataset.ids_are_names)
    return figures


def _with_progress(job: Job, progress: Progress) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in job.batches():
        yield batch
        progress("writing", done := done + len(batch), job.rows)


def _fill(job: Job, out: Path, client: Client, dataset: Dataset, engine: engines.Engine, progress: Progress) -> None:
    progress("scoring", job.rows, dataset.count)
    workbook.check_room(out, job.rows, job.folder)
    since = time.monotonic()
    with closing(engine(client, dataset, job.rows)) as batches:
        for batch, device in batches:
            now = time.monotonic()
            job.add(batch, device, now - since)
            workbook.check_room(out, job.rows, job.folder)
            since = now
            progress("scoring", job.rows, dataset.count)
    job.save()
    progress("scoring", job.rows, job.rows)
