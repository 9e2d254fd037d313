"""`lenet train`, which needs the `train` extra."""

from pathlib import Path
from typing import Any

from lenet_cli.options import Parser, number
from lenet_cli.terminal import SOME_UNREADABLE, print_table, progress_bars, say

_RECIPES = (
    "fine-tune, digits, field, field-1998, fast, modern, colour, paper, paper-distorted, "
    "character-finder, line-finder, polish"
)


def train(arguments: list[str]) -> int:
    """Train a network. After a kill, the same command goes on from the last finished epoch."""
    parser = Parser(train)
    add = parser.add_argument
    add("--recipe", required=True, metavar="NAME|FILE.toml", help=f"{_RECIPES}, or a file of your own")
    add("--out", type=Path, required=True, metavar="RUN", help="the run folder to make, or to go on with")
    add("--data", type=Path, metavar="SOURCE", help="any that `score` reads. Default: MNIST, downloaded once")
    parser.add_labels()
    add("--from", dest="start", metavar="RUN", help="start from this run, or from the shipped `digits` or `field`")
    add("--specimens", type=Path, metavar="FOLDER", help="more handwriting to compose synthetic examples from")
    add("--passes", type=number(int, 1), metavar="N", help="the number of epochs, in place of the recipe's")
    add("--seed", type=number(int, 0), metavar="N", help="in place of the recipe's")
    parser.add_device()
    given = parser.parse(arguments)

    import lenet_training

    with progress_bars() as progress:
        run = lenet_training.train(**vars(given), progress=progress)
    print_table(_rows(run.record), right=(1, 2, 3, 4))
    if run.record.get("kept_start"):
        say("training did not improve on the starting model, so the run has that model's weights")
    say(f"saved model {run.card.fingerprint}, trained on {run.record['environment']['device']}, in {given.out}")
    return SOME_UNREADABLE if run.record["left_out"]["unreadable"] else 0


def _rows(record: dict[str, Any]) -> list[tuple[str, ...]]:
    stages = {" before": "before", " after": "validation"} if "before" in record else {"": "validation"}
    rows: list[tuple[str, ...]] = [("validation", "images", "accuracy", "ok", "wrong among ok")]
    for name in record["validation"]:
        for when, stage in stages.items():
            part = record[stage][name]
            right, wrong = (f"{part[key]:.2%}" if name != "rubbish" else "" for key in ("accuracy", "accepted_error"))
            rows.append((name + when, f"{part['count']:,}", right, f"{part['coverage']:.2%}", wrong))
    return rows
