"""`lenet score`"""

import argparse
import shlex
from pathlib import Path
from typing import Any

from lenet.workers import warm_up
from lenet_cli.options import Parser
from lenet_cli.terminal import SOME_UNREADABLE, print_table, progress_bars, say


def score(arguments: list[str]) -> int:
    """Read every image of a dataset into a table. After any interruption, the same command goes on."""
    parser = Parser(score)
    add = parser.add_argument
    add(
        "source", metavar="SOURCE", help="a folder, quoted glob, zip, tar, IDX, npy, npz, CSV, workbook or Parquet file"
    )
    parser.add_job("also write a page of charts and pictures")
    add("--fields", action="store_true", help="each image is a whole number, as for `read`")
    parser.add_constraints()
    parser.add_labels()
    parser.add_model()
    given = parser.parse(arguments)

    start_workers(given)
    from lenet import scoring
    from lenet.datasets import open_dataset

    with parser.client(given, fields=given.fields) as client, progress_bars() as progress:
        if (given.length or given.pattern) and not client.reads_fields:
            parser.error(f"--{'length' if given.length else 'pattern'} is for fields; add --fields")
        dataset = open_dataset(
            given.source,
            given.labels,
            split=given.split,
            label_column=given.label_column,
            transposed=given.transposed,
            classes=() if client.reads_fields else client.card.labels,
            fields=client.reads_fields,
        )
        reading = client.for_fields(given.length, given.pattern) if client.reads_fields else client
        figures = scoring.score(reading, dataset, given.out, progress=progress, **job_options(given))
    return finish(figures, _rows(figures), given.out)


def start_workers(given: argparse.Namespace, *modules: str) -> None:
    if given.engine != "ray":
        warm_up("lenet.readers", "lenet.runtime.embedded", *modules)


def job_options(given: argparse.Namespace) -> dict[str, Any]:
    """The options of `Parser.add_job` as arguments of a job."""
    from lenet.scoring.engines import local
    from lenet.scoring.ray_engine import on_ray

    options = {"summary": given.summary, "html": given.report, "overwrite": given.overwrite, "restart": given.restart}
    return options | {"engine": on_ray if given.engine == "ray" else local}


def finish(figures: dict[str, Any], rows: list[tuple[str, str]], out: Path) -> int:
    for note in figures["notes"]:
        say(f"note: {note}")
    print_table(rows)
    if figures["statuses"]["review"]:
        say(f"to settle the doubtful ones: lenet review {shlex.quote(str(out))}")
    return SOME_UNREADABLE if figures["statuses"]["error"] else 0


def model_and_statuses(figures: dict[str, Any]) -> list[tuple[str, str]]:
    statuses = ", ".join(f"{count:,} {status}" for status, count in figures["statuses"].items() if count)
    return [("model", f"{figures['model']} on {figures['device']}"), ("statuses", statuses)]


def _rows(figures: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("images", f"{figures['count']:,}, at {figures['images_per_second']:,.0f} a second"),
        *model_and_statuses(figures),
        ("labels", f"from {figures['labels_from']}" if figures["labels_from"] else "none"),
    ]
    if "exact_accuracy" in figures:
        right = f"{figures['accuracy']:.2%} of all guesses in their digits, {figures['exact_accuracy']:.2%} exactly"
        wrong = f"{figures['accepted_error']:.2%} of those wrong in their digits"
        wrong += f", {figures['exact_accepted_error']:.2%} counting marks"
    elif "accuracy" in figures:
        right = f"{figures['accuracy']:.2%} of all guesses ({1 - figures['accuracy']:.2%} error)"
        wrong = f"{figures['accepted_error']:.2%} of those wrong"
    else:
        return rows
    return [*rows, ("accuracy", right), ("ok", f"{figures['coverage']:.2%} of the images, and {wrong}")]
