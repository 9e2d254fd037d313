"""`lenet score`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from lenet import Client
from lenet_cli.options import Device, DeviceName, MinConfidence, Model
from lenet_cli.terminal import SOME_UNREADABLE, print_table, progress_bars


def score(
    source: Annotated[Path, typer.Argument(help="An IDX images file, gzipped or not.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table of results: .csv")],
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: those beside the images.")] = None,
    summary: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Also write the figures here.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a finished result.")] = False,
    model: Model = None,
    device: Device = DeviceName.auto,
    min_confidence: MinConfidence = None,
) -> None:
    """Read every image of a dataset into a table."""
    from lenet import scoring
    from lenet.datasets import open_dataset
    from lenet.files import replacing

    dataset = open_dataset(source, labels)
    with Client(model, device=device.value, min_confidence=min_confidence) as client, progress_bars() as progress:
        figures = scoring.score(client, dataset, out, overwrite=overwrite, progress=progress)
    if summary:
        with replacing(summary) as draft:
            draft.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
    print_table(_rows(figures))
    raise typer.Exit(SOME_UNREADABLE if figures["statuses"]["error"] else 0)


def _rows(figures: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("images", f"{figures['count']:,}, at {figures['images_per_second']:,.0f} a second"),
        ("model", f"{figures['model']} on {figures['device']}"),
        ("statuses", ", ".join(f"{count:,} {status}" for status, count in figures["statuses"].items() if count)),
    ]
    if "accuracy" in figures:
        rows.append(("accuracy", f"{figures['accuracy']:.2%} of all guesses ({1 - figures['accuracy']:.2%} error)"))
        rows.append(
            ("ok", f"{figures['coverage']:.2%} of the images, and {figures['accepted_error']:.2%} of those wrong")
        )
    return rows
