"""Learning from a review: fine-tuning on what a person has answered, and reading the rest again."""

import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.errors import TrainingError
from lenet.files.writing import locked
from lenet.progress import Progress
from lenet.readers import READERS, LineReader
from lenet.readers.alphabet import without_marks
from lenet.review.lessons import Lessons, is_mostly_lines, lessons_of
from lenet.review.rereading import is_a_loss, reread
from lenet.review.results import Results
from lenet.review.review import Review
from lenet_training.recipe import Recipe
from lenet_training.runs import RECORD, Run, current, load_run, save_run
from lenet_training.source import Source

_SHIPPED = {True: "field", False: "digits"}  # by whether it reads lines


@dataclass(frozen=True)
class _Reviewed(Source):
    lessons: Lessons | None = None
    omits_marks: bool = False  # the person typed none, as is usual for cheques; the model is not taught to lose them

    @cached_property
    def dataset(self) -> Dataset:
        assert self.lessons is not None
        return self.lessons

    @cached_property
    def texts(self) -> Counter[str]:
        found = super().texts
        return Counter(map(without_marks, found.elements())) if self.omits_marks else found


def learned(
    path: Path,
    recipe_for: Callable[[Callable[[], str]], Recipe],
    train: Callable[[Recipe, Source, Path], Run],
    out: Path | None,
    device: str,
    progress: Progress,
) -> Run:
    """`recipe_for` takes what names the run to start from. Without `out`, a better run goes in the review's folder."""
    review = Review(Results(path, progress=progress))
    with locked(review.results.folder / ".learning", TrainingError(f"another process is learning from {path}")):
        recipe = recipe_for(lambda: _model_that_read(review, lines=is_mostly_lines(review)))
        if not recipe.start:
            raise TrainingError("a review is too little to train a new network on; use the recipe fine-tune")
        start = load_run(recipe.start)
        card, lines = start.card, isinstance(READERS.get(start.card.preprocessing), LineReader)
        _check_is_alike(review.results, card.labels)
        taught, held_out = lessons_of(review, card.labels, lines=lines)
        omits_marks = lines and all(one.text == without_marks(one.text) for one in review.answers.values())
        source = _Reviewed(path, hard_cases=_Reviewed(path, lessons=held_out), lessons=taught, omits_marks=omits_marks)
        data = recipe.data.model_copy(update={"labels": list(card.labels), "composed": False})
        folder = out.absolute() if out else _free_folder(review.results.folder)
        run = train(recipe.model_copy(update={"data": data}), source, folder)

        review = Review(review.results)  # a person may have gone on meanwhile
        changes, models = {}, review.results.learned.get("models", {})
        if is_better := not run.record["kept_start"]:
            with Client(folder, device=device, min_confidence=review.results.origin.min_confidence) as client:
                changes = reread(review, client, progress)
            if is_a_loss(review, changes):
                is_better, changes = False, {}
                run.network.take_over(start.network)
                record = run.record | {"kept_start": True, "validation": run.record["before"]}
                run = current(replace(run, record=record))
                if out:
                    save_run(run, folder)
        if is_better:
            models = models | {_SHIPPED[lines]: str(folder) if out else folder.name}
        elif not out:
            shutil.rmtree(folder)
        outcome = {
            "is_better": is_better,
            "run": str(folder) if is_better or out else "",
            "before": run.record["before"]["real"],
            "after": run.record["trained"],
            "open_before": review.left,
            "accepted": sum(not row["reason"] for row in changes.values()),
            "reopened": sum(not review.is_open(number) for number in changes),
        }
        review.results.save_reread(changes, {"models": models, "outcome": outcome})
    return replace(run, record=run.record | {"review": outcome})


def _model_that_read(review: Review, *, lines: bool) -> str:
    """The latest run of that kind: the one that learned last, or the job's own."""
    results, origin, shipped = review.results, review.results.origin, _SHIPPED[lines]
    if (latest := results.learned.get("models", {}).get(shipped)) and (results.folder / latest / RECORD).is_file():
        return str((results.folder / latest).absolute())
    if origin.model is None or load_run(shipped).card.fingerprint in origin.fingerprints:
        return shipped
    if isinstance(origin.model, Path) and (origin.model / RECORD).is_file():
        return str(origin.model)
    raise TrainingError(
        f"{results.path.name} was read by {origin.model}, and learning needs that model's run folder; "
        f"run `lenet train --recipe fine-tune --data {results.path} --from RUN`"
    )


def _check_is_alike(results: Results, labels: tuple[str, ...]) -> None:
    """Results of 0.2.0 do not say which model read them, but their classes may show that it was another."""
    if "characters" in results.table.column_names:
        return
    if odd := set(results.table["guess"].unique().to_pylist()) - {"", *labels}:
        raise TrainingError(
            f"{results.path.name} has the class {min(odd)!r}, which the starting model lacks; "
            "name the run that read it with --from"
        )


def _free_folder(folder: Path) -> Path:
    """An unfinished run is not taken up, since there will be other answers by now."""
    free = next(run for number in count(1) if not ((run := folder / f"run-{number}") / RECORD).exists())
    shutil.rmtree(free, ignore_errors=True)
    return free.absolute()
