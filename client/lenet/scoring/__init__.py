"""Jobs: scoring a whole dataset, or extracting a stack of pages. Streamed, on all cores, and resumable."""

from pathlib import Path

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.files.writing import StrPath
from lenet.progress import Progress, silent
from lenet.scoring import engines, report, results, workbook
from lenet.scoring.galleries import galleries
from lenet.scoring.origin import Origin, record
from lenet.scoring.pages import extract
from lenet.scoring.running import Outputs, finished_job, with_progress
from lenet.scoring.summary import Judge, Summary, Tally
from lenet.scoring.work import Work

__all__ = ["Summary", "extract", "score"]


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
    outputs, client = Outputs.of(out, summary, html), client.pinned()
    with finished_job(
        client, dataset, Work(), outputs, engine=engine, overwrite=overwrite, restart=restart, progress=progress
    ) as job:
        judge = Judge(job, fields=client.reads_fields)
        tally = Tally.of(judge.batches(), fields=client.reads_fields)
        figures = tally.summary(client, dataset, job)
        if judge.ignores_marks and "accuracy" in figures:
            tally.add_exact_figures(figures)

        def write_report(draft: Path) -> None:
            shown = galleries(judge.batches(), dataset, client.reader, progress)
            report.write_scores(draft, figures, tally, shown, dataset.source.name, fields=client.reads_fields)

        def write_out(draft: Path) -> None:
            is_slow = workbook.is_workbook(outputs.out)
            batches = with_progress(job, progress) if is_slow else job.batches()
            results.WRITERS[outputs.out.suffix.lower()](batches, draft, dataset.ids_are_names)

        outputs.publish(job, figures, write_report, write_out)
        record(outputs.out, Origin.of(dataset, [client]), dataset)
    return figures
