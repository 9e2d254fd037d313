"""The course of a job, be it `score` or `extract`.

Chunks flow from the dataset through an engine into the job's folder. Only when all are there are the table, the
summary and the report made from it, so none of them ever exists half done.
"""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.errors import ModelError
from lenet.files.writing import StrPath, output_path
from lenet.progress import Progress
from lenet.scoring import results, workbook
from lenet.scoring.engines import Engine
from lenet.scoring.job import Job, open_job
from lenet.scoring.setting import Setting
from lenet.scoring.summary import Summary
from lenet.scoring.work import Work

log = logging.getLogger(__name__)


class Outputs(NamedTuple):
    out: Path
    summary: Path | None
    html: Path | None

    @classmethod
    def of(cls, out: StrPath, summary: StrPath | None, html: StrPath | None) -> Self:
        return cls(
            output_path(out, results.WRITERS),
            None if summary is None else output_path(summary, [".json"]),
            None if html is None else output_path(html, [".html", ".htm"]),
        )

    def publish(
        self, job: Job, figures: Summary, write_report: Callable[[Path], None], write_out: Callable[[Path], None]
    ) -> None:
        def write_summary(draft: Path) -> None:
            draft.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")

        for path, write in ((self.html, write_report), (self.summary, write_summary), (self.out, write_out)):
            if path:
                with job.publishing(path) as draft:
                    write(draft)


@contextmanager
def finished_job(
    client: Client,
    dataset: Dataset,
    work: Work,
    outputs: Outputs,
    *,
    inputs: Sequence[Path] = (),
    engine: Engine,
    overwrite: bool,
    restart: bool,
    progress: Progress,
) -> Iterator[Job]:
    """The job with all its rows, for the block to publish. `client` is pinned: a job never switches its model."""
    out = outputs.out
    workbook.check_room(out, dataset.count or 0)
    setting = Setting(client, dataset, work)
    read = [*inputs, *dataset.files(), *(Path(model.model.target) for model in work.models(client))]
    with open_job([path for path in outputs if path], read, setting, overwrite=overwrite, restart=restart) as job:
        if job.rows:
            log.info("going on after %s %s", f"{job.rows:,}", work.unit)
        progress(work.task, job.rows, dataset.count)
        workbook.check_room(out, job.rows, job.folder)
        since = time.monotonic()
        with closing(engine(client, dataset, job.rows, work)) as batches:
            for batch, device in batches:
                now = time.monotonic()
                job.add(batch, device, now - since)
                workbook.check_room(out, job.rows, job.folder)
                since = now
                progress(work.task, job.rows, dataset.count)
        job.save()
        progress(work.task, job.rows, job.rows)
        if setting.model_has_changed():
            job.discard()
            raise ModelError(f"the graph of {client.model.target} was replaced during the job; run the job again")
        yield job


def with_progress(job: Job, progress: Progress) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in job.batches():
        yield batch
        progress("writing", done := done + len(batch), job.rows)
