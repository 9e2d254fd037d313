"""`lenet train`, which needs the `train` extra."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lenet_cli.options import Parser, number
from lenet_cli.terminal import SOME_UNREADABLE, print_table, progress_bars, say

if TYPE_CHECKING:
    from lenet_training import Run

_RECIPES = (
    "fine-tune, digits, field, field-1998, fast, modern, colour, paper, paper-distorted, "
    "character-finder, quick-finder, line-finder, polish"
)


def train(arguments: list[str]) -> int:
    """Train a network. After a kill, the same command goes on from the last finished epoch."""
    parser = Parser(train)
    add = parser.add_argument
    add("--recipe", required=True, metavar="NAME|FILE.toml", help=f"{_RECIPES}, or a file of your own")
    add("--out", type=Path, metavar="RUN", help="the run folder to make, or to go on with; optional for results")
    add("--data", type=Path, metavar="SOURCE", help="any that `score` reads, or reviewed results. Default: MNIST")
    parser.add_labels()
    add("--from", dest="start", metavar="RUN", help="start from this run, or from the shipped `digits` or `field`")
    add("--specimens", type=Path, metavar="FOLDER", help="more handwriting to compose synthetic examples from")
    add("--passes", type=number(int, 1), metavar="N", help="the number of epochs, in place of the recipe's")
    add("--seed", type=number(int, 0), metavar="N", help="in place of the recipe's")
    parser.add_device()
    add("--json", action="store_true", help="print the progress and the figures as JSON lines")
    options = vars(parser.parse(arguments))
    as_json, data = options.pop("json"), options["data"]

    from lenet.scoring.origin import are_results

    is_review = bool(data) and are_results(data.expanduser())
    if not options["out"] and not is_review:
        parser.error("the following arguments are required: --out")

    import lenet_training

    with nullcontext(_print_progress) if as_json else progress_bars() as progress:
        run = lenet_training.train(**options, progress=progress)
    record = run.record
    if as_json:
        print(json.dumps({key: record[key] for key in ("before", "validation", "review") if key in record}))
    else:
        print_table(_rows(record), right=(1, 2, 3, 4))
    for line in _review_lines(record["review"], data) if is_review else _lines(run, options["out"]):
        say(line)
    return SOME_UNREADABLE if record["left_out"]["unreadable"] else 0


def _print_progress(task: str, done: int, total: int | None) -> None:
    print(json.dumps({"progress": {"task": task, "done": done, "total": total}}), flush=True)


def _lines(run: "Run", out: Path) -> Iterator[str]:
    if run.record.get("kept_start"):
        yield "training did not improve on the starting model, so the run has that model's weights"
    yield f"saved model {run.card.fingerprint}, trained on {run.record['environment']['device']}, in {out}"


def _review_lines(outcome: dict[str, Any], results: Path) -> Iterator[str]:
    if not outcome["is_better"]:
        yield "the new model is no better, so the old one and its answers stay"
        return
    yield f"saved the new model in {outcome['run']}"
    yield (
        f"it accepts {outcome['accepted']:,} of the {outcome['open_before']:,} open items, and doubts "
        f"{outcome['reopened']:,} that had been accepted; `lenet review {results}` has them"
    )


def _rows(record: dict[str, Any]) -> list[tuple[str, ...]]:
    if "review" in record:  # of the model that was trained, even if that was not kept
        record = {
            "before": {"held out": record["review"]["before"]},
            "validation": {"held out": record["review"]["after"]},
        }
    stages = {" before": "before", " after": "validation"} if "before" in record else {"": "validation"}
    rows: list[tuple[str, ...]] = [("validation", "images", "accuracy", "ok", "wrong among ok")]
    for name in record["validation"]:
        for when, stage in stages.items():
            part = record[stage][name]
            right, wrong = (f"{part[key]:.2%}" if name != "rubbish" else "" for key in ("accuracy", "accepted_error"))
            rows.append((name + when, f"{part['count']:,}", right, f"{part['coverage']:.2%}", wrong))
    return rows
