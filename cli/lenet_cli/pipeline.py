"""`lenet train`, `lenet export` and `lenet verify`, which need the `train` extra."""

from pathlib import Path
from typing import Annotated

import typer

from lenet import shipped
from lenet.client import TIMEOUT
from lenet_cli.options import CaFile, Device, DeviceName, Headers, RunFolder, Timeout, connection
from lenet_cli.terminal import FAILED, print_table, printable, progress_bars, say


def train(
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE.toml", help="`digits` made the shipped model.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to make, or to go on with.")],
    data: Annotated[Path | None, typer.Option(metavar="SOURCE", help="Default: MNIST, downloaded once.")] = None,
    passes: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the recipe's.")] = None,
    device: Device = DeviceName.auto,
) -> None:
    """Train a network. After a kill, the same command goes on from the last finished pass."""
    import lenet_training.train
    from lenet_training.recipe import load_recipe

    chosen = load_recipe(recipe, seed=seed, passes=passes)
    with progress_bars() as progress:
        run = lenet_training.train.train(chosen, out, data, device=device.value, progress=progress)
    rows = [("validation", "images", "accuracy", "ok", "wrong among ok")]
    for name, part in run.record["validation"].items():
        accuracy, wrong = (f"{part[key]:.2%}" if name != "rubbish" else "" for key in ("accuracy", "accepted_error"))
        rows.append((name, f"{part['count']:,}", accuracy, f"{part['coverage']:.2%}", wrong))
    print_table(rows, right=(1, 2, 3, 4))
    say(f"saved model {run.card.fingerprint}, trained on {run.record['environment']['device']}, in {out}")


def export(
    run: RunFolder = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.onnx", help="Write one ONNX file.")] = None,
    repository: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add a version to a Triton repository.")
    ] = None,
    name: Annotated[str, typer.Option(help="The model's name in the repository.")] = shipped.MODEL_NAME,
    switch: Annotated[bool, typer.Option(help="Make the new version the live one.")] = True,
) -> None:
    """Lower a run to standard ONNX. Nothing is written unless the result agrees with PyTorch."""
    if (out is None) == (repository is None):
        raise typer.BadParameter("give either --out FILE.onnx or --repository DIR")
    if out and out.suffix.lower() != ".onnx":
        raise typer.BadParameter("--out must end in .onnx")
    from lenet_export.export import export_file
    from lenet_export.repository import export_repository
    from lenet_training.runs import load_run

    loaded = load_run(run)
    if out:
        export_file(loaded, out)
    elif repository:
        out = export_repository(loaded, repository, name, switch=switch)
    print(printable(str(out)))


def verify(
    run: RunFolder = None,
    data: Annotated[Path | None, typer.Option(metavar="SOURCE", help="Default: 500 bundled MNIST digits.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="TARGET", help="An .onnx file or a server's URL. May be repeated.")
    ] = None,
    timeout: Timeout = TIMEOUT,
    ca_file: CaFile = None,
    headers: Headers = None,
) -> None:
    """Send the same bytes through every backend, and fail if one disagrees with the run in float64."""
    from lenet_export import parity
    from lenet_export.graphs import graph_of
    from lenet_training.runs import load_run

    loaded = load_run(run)
    with progress_bars() as progress:
        results = parity.verify(
            loaded, graph_of(loaded), model or [], data, progress, **connection(timeout, ca_file, headers)
        )
    rows = [("backend", "device", "images", "largest difference", "class changes", "result")]
    for result in results:
        figures = (f"{result.images:,}", f"{result.difference:.1e}", str(result.class_changes))
        verdict = (
            f"FAILED: {result.fault}" if result.fault else f"not run: {result.not_run}" if result.not_run else "ok"
        )
        rows.append((result.backend, result.device, *(figures if result.images else ("", "", "")), verdict))
    say(f"against model {loaded.card.fingerprint} in PyTorch float64, with a tolerance of {parity.TOLERANCE:g}")
    print_table(rows, right=(2, 3, 4))
    raise typer.Exit(FAILED if any(result.fault for result in results) else 0)
