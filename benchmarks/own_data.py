"""Training on half of a set of real images with a built-in recipe, and scoring the other half."""

import argparse
import operator
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fields import labels_of, same_digits, verdicts
from benchmarks.halves import is_unseen
from benchmarks.timing import print_table
from lenet import Client

_LABELS_FILE = "labels.csv"

Labels = dict[Path, str]


def _by_folder(folder: Path, prefix: str = "") -> Labels:
    return {file: file.parent.name.removeprefix(prefix) for file in sorted(folder.glob(f"{prefix}*/*"))}


@dataclass(frozen=True)
class Case:
    recipe: str
    labels: Callable[[Path], Labels]
    fields: bool = False


CASES = {
    "dida": Case("fine-tune", lambda data: _by_folder(data / "digits/dida")),
    "letters": Case(
        "fine-tune",
        lambda data: _by_folder(data / "digits/photo_pen") | _by_folder(data / "non_digits/photo_letters", "CAP_"),
    ),
    "cheques": Case("fine-tune", lambda data: labels_of(data / "fields/orand_car_b"), fields=True),
    "colour": Case("colour", lambda data: _by_folder(data / "digits/dida")),
}


def _linked(labels: Labels, folder: Path) -> Path:
    folder.mkdir()
    rows = ["file,label"]
    for number, (file, label) in enumerate(labels.items()):
        (folder / f"{number}{file.suffix}").symlink_to(file.absolute())
        rows.append(f"{number}{file.suffix},{label}")
    (folder / _LABELS_FILE).write_text("\n".join(rows), encoding="utf-8")
    return folder


def _lenet(*arguments: str | Path) -> None:
    """What the command prints goes beside its progress, away from the table."""
    subprocess.run([sys.executable, "-m", "lenet_cli", *map(str, arguments)], stdout=sys.stderr, check=True)


def _scored(model: Path | None, labels: Labels, *, fields: bool) -> list[str]:
    """Fields are judged by their digits, since the cheques' labels omit marks."""
    with Client(model, fields=fields) as client:
        answers = list((client.read_many if fields else client.predict_many)(list(labels)))
    same = same_digits if fields else operator.eq
    return verdicts(answers, [same(a.guess, label) for a, label in zip(answers, labels.values(), strict=True)])


def measured(name: str, data: Path, scratch: Path) -> list[str]:
    """The seconds are those of the whole `lenet train` command, from its start."""
    case, labels = CASES[name], CASES[name].labels(data)
    unseen = {file: label for file, label in labels.items() if is_unseen(file.relative_to(data))}
    seen = {file: label for file, label in labels.items() if file not in unseen}
    folder, run, model = _linked(seen, scratch / "data"), scratch / "run", scratch / "model.onnx"
    started = time.monotonic()
    _lenet("train", "--recipe", case.recipe, "--data", folder, "--labels", folder / _LABELS_FILE, "--out", run)
    seconds = time.monotonic() - started
    _lenet("export", run, "--out", model)
    before = _scored(None, unseen, fields=case.fields)[0] if case.recipe == "fine-tune" else ""
    return [name, str(len(seen)), f"{seconds:.0f}", before, *_scored(model, unseen, fields=case.fields)]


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
