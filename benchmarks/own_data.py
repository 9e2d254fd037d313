"""Training on half of a set of real images with a built-in recipe, and scoring the other half."""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fields import CHEQUES, cheque_labels
from benchmarks.halves import is_unseen
from benchmarks.timing import print_table
from lenet import Client
from lenet.datasets import open_dataset
from lenet.scoring import score
from lenet_export.export import export_file
from lenet_training.recipes import load_recipe
from lenet_training.source import LABELS_FILE, Source
from lenet_training.train import train

Labels = dict[Path, str]


def _by_folder(folder: Path, prefix: str = "") -> Labels:
    return {file: file.parent.name.removeprefix(prefix) for file in sorted(folder.glob(f"{prefix}*/*"))}


@dataclass(frozen=True)
class Case:
    recipe: str
    labels: Callable[[Path], Labels]


CASES = {
    "dida": Case("fine-tune", lambda data: _by_folder(data / "digits/dida")),
    "letters": Case(
        "fine-tune",
        lambda data: _by_folder(data / "digits/photo_pen") | _by_folder(data / "non_digits/photo_letters", "CAP_"),
    ),
    "cheques": Case("fine-tune", lambda data: cheque_labels(data / CHEQUES)),
    "colour": Case("colour", lambda data: _by_folder(data / "digits/dida")),
}


def _linked(labels: Labels, folder: Path) -> Path:
    folder.mkdir()
    rows = ["file,label"]
    for number, (file, label) in enumerate(labels.items()):
        (folder / f"{number}{file.suffix}").symlink_to(file.absolute())
        rows.append(f"{number}{file.suffix},{label}")
    (folder / LABELS_FILE).write_text("\n".join(rows), encoding="utf-8")
    return folder


def _scored(model: Path | None, folder: Path, *, fields: bool) -> list[str]:
    with Client(model, fields=fields) as client:
        dataset = open_dataset(folder, folder / LABELS_FILE, fields=fields)
        summary = score(client, dataset, folder.with_name("scores.csv"), overwrite=True)
    return [f"{summary[key]:.1%}" for key in ("accuracy", "coverage", "accepted_error")]


def measured(name: str, data: Path, scratch: Path) -> list[str]:
    case, labels = CASES[name], CASES[name].labels(data)
    seen, unseen = (
        _linked(
            {file: label for file, label in labels.items() if is_unseen(file.relative_to(data)) == half},
            scratch / str(half),
        )
        for half in (False, True)
    )
    source, started = Source(seen), time.monotonic()
    run = train(load_recipe(case.recipe, usual_start=source.shipped_start), scratch / "run", source)
    seconds, fields = time.monotonic() - started, name == "cheques"
    export_file(run, scratch / "model.onnx")
    before = _scored(None, unseen, fields=fields)[0] if run.recipe.start else ""
    after = _scored(scratch / "model.onnx", unseen, fields=fields)
    return [name, str(source.texts.total()), f"{seconds:.0f}", before, *after]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measuring sets; docs/accuracy.md gives its layout")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    rows = []
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measured(name, arguments.data, Path(scratch)))
    header = ["data", "images given", "seconds", "right before", "right after", "`ok`", "wrong among `ok`"]
    print_table("On the unseen half", header, rows)


if __name__ == "__main__":
    main()
