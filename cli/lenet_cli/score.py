"""`lenet score`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from lenet import Client
from lenet.client import TIMEOUT
from lenet_cli.options import CaFile, Device, DeviceName, Headers, MinConfidence, Model, Timeout, connection
from lenet_cli.terminal import SOME_UNREADABLE, print_table, progress_bars, say


class EngineName(StrEnum):
    local = "local"
    ray = "ray"


def score(
    source: Annotated[str, typer.Argument(help="A folder, quoted glob, zip, tar, IDX, npy, npz, CSV or Parquet file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The results: .csv, .jsonl or .parquet.")],
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of file,label; an array of labels; or `folders`.")
    ] = None,
    summary: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Also write the figures.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page of charts.")] = None,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Which part, as train or test.")] = None,
    label_column: Annotated[str | None, typer.Option(metavar="NAME|first|last", help="Where it is unclear.")] = None,
    transposed: Annotated[
        bool | None, typer.Option("--transposed/--no-transposed", help="Default: only for files named emnist-*.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a finished result.")] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Discard an unfinished job for this --out.")] = False,
    engine: Annotated[
        EngineName, typer.Option(help="`ray` uses RAY_ADDRESS, or starts a Ray here.")
    ] = EngineName.local,
    model: Model = None,
    device: Device = DeviceName.auto,
    min_confidence: MinConfidence = None,
    timeout: Timeout = TIMEOUT,
    ca_file: CaFile = None,
    headers: Headers = None,
) -> None:
    """Read every image of a dataset into a table. After any interruption, the same command goes on."""
    from lenet import scoring
    from lenet.datasets import open_dataset
    from lenet.scoring.engines import local
    from lenet.scoring.ray_engine import on_ray

    with (
        Client(
            model, device=device.value, min_confidence=min_confidence, **connection(timeout, ca_file, headers)
        ) as client,
        progress_bars() as progress,
    ):
        dataset = open_dataset(
            source, labels, split=split, label_column=label_column, transposed=transposed, classes=client.card.labels
        )
        figures = scoring.score(
            client,
            dataset,
            out,
            summary=summary,
            html=report,
            engine=on_ray if engine is EngineName.ray else local,
            overwrite=overwrite,
            restart=restart,
            progress=progress,
        )
    for note in figures["notes"]:
        say(f"note: {note}")
    print_table(_rows(figures))
    raise typer.Exit(SOME_UNREADABLE if figures["statuses"]["error"] else 0)


def _rows(figures: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("images", f"{figures['count']:,}, at {figures['images_per_second']:,.0f} a second"),
        ("model", f"{figures['model']} on {figures['device']}"),
        ("statuses", ", ".join(f"{count:,} {status}" for status, count in figures["statuses"].items() if count)),
        ("labels", f"from {figures['labels_from']}" if figures["labels_from"] else "none"),
    ]
    if "accuracy" in figures:
        rows.append(("accuracy", f"{figures['accuracy']:.2%} of all guesses ({1 - figures['accuracy']:.2%} error)"))
        rows.append(
            ("ok", f"{figures['coverage']:.2%} of the images, and {figures['accepted_error']:.2%} of those wrong")
        )
    return rows
