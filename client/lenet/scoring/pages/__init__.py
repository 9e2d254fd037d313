"""The job that turns a stack of pages into a spreadsheet."""

import os
from collections.abc import Sequence
from pathlib import Path

from lenet.client import Client
from lenet.datasets.stack import Stack
from lenet.files.writing import StrPath
from lenet.pages.extraction import Plan
from lenet.progress import Progress, silent
from lenet.scoring import engines, results, workbook
from lenet.scoring.origin import Origin, record
from lenet.scoring.pages import report, sheets
from lenet.scoring.pages.rows import PageWork, cell_rows, pages_of
from lenet.scoring.pages.summary import summarise
from lenet.scoring.running import Outputs, finished_job, with_progress
from lenet.scoring.summary import Summary


def extract(
    client: Client,
    sources: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    template: StrPath | Plan | None = None,
    pattern: str | None = None,
    summary: StrPath | None = None,
    html: StrPath | None = None,
    engine: engines.Engine = engines.local,
    overwrite: bool = False,
    restart: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write what `Client.extract` gives to `out`, in the manner of `score`, and return the figures."""
    outputs, plan = (
        Outputs.of(out, summary, html),
        template if isinstance(template, Plan) else Plan.of(template, pattern),
    )
    stack = Stack([sources] if isinstance(sources, str | os.PathLike) else sources)
    client, is_workbook = client.pinned().for_pages(plan)[0], workbook.is_workbook(outputs.out)
    work, inputs = PageWork(plan, keeps_pictures=is_workbook), plan.template.files if plan.template else ()
    with finished_job(
        client,
        stack,
        work,
        outputs,
        inputs=inputs,
        engine=engine,
        overwrite=overwrite,
        restart=restart,
        progress=progress,
    ) as job:
        figures = summarise(job, stack, work.fingerprint(client), client.min_confidence)
        if is_workbook:
            figures["notes"] += sheets.notes(figures)

        def write_report(draft: Path) -> None:
            report.write(draft, figures, job, stack, progress)

        def write_out(draft: Path) -> None:
            if is_workbook:
                sheets.write(
                    draft, pages_of(with_progress(job, progress)), plan, figures["tables"] + sheets.tableless(figures)
                )
            else:
                results.WRITERS[outputs.out.suffix.lower()](map(cell_rows, job.batches()), draft, True)

        outputs.publish(job, figures, write_report, write_out)
        cells = map(cell_rows, job.batches()) if is_workbook else ()
        record(outputs.out, Origin.of(stack, work.models(client), plan), stack, cells)
    return figures
