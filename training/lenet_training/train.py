"""From a recipe and a dataset to a run folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from lenet.card import ModelCard
from lenet.datasets import open_dataset
from lenet.errors import DatasetError, TrainingError
from lenet.files import locked
from lenet.prediction import decide
from lenet.preparing import Prepared
from lenet.progress import Progress, silent
from lenet_training.calibration import calibrate
from lenet_training.checkpoints import Checkpoint
from lenet_training.devices import torch_device
from lenet_training.examples import Examples, load_examples
from lenet_training.inference import distances_of, outputs_from
from lenet_training.loop import Material, Trainer
from lenet_training.mnist import fetch_mnist
from lenet_training.network import LeNet5
from lenet_training.recipe import Recipe
from lenet_training.runs import CHECKPOINT, RECORD, WEIGHTS, Run, card_for, load_run, save_run
from lenet_training.synthetic import synthesise

log = logging.getLogger(__name__)

_SPLIT, _TRAINING, _VALIDATION = range(3)  # streams of random numbers


def train(
    recipe: Recipe, out: Path, data: Path | None = None, *, device: str = "auto", progress: Progress = silent
) -> Run:
    """Train, calibrate and save. If `out` holds an unfinished run of the same recipe and data, go on with it."""
    where = torch_device(device)
    with locked(out / ".lock", TrainingError(f"another process is training in {out}")), _threads(recipe.threads):
        if (out / RECORD).exists() or ((out / WEIGHTS).exists() and not (out / CHECKPOINT).exists()):
            raise TrainingError(f"{out} already holds a finished run; choose another --out")
        labels = recipe.data.labels
        examples = load_examples(
            open_dataset(data or fetch_mnist(), usual_split="train", classes=labels), labels, progress
        )
        real, held_out = _split(examples, recipe)
        setting = {
            "recipe": recipe.model_dump(),
            "data": {"sha256": examples.sha256(), "training": len(real), "validation": len(held_out)},
        }
        trainer = Trainer(recipe, where, Checkpoint(out / CHECKPOINT, setting))
        if trainer.history:
            log.info("going on after pass %d", len(trainer.history))

        per_real = recipe.synthetic.per_real
        count = min(recipe.synthetic.pool, recipe.schedule.passes * round(per_real * len(real)))
        made = synthesise(real, labels, recipe.synthetic, count, [recipe.seed, _TRAINING], "synthesising", progress)
        trainer.finish(Material(real, made, held_out), progress)
        trainer.network.eval()

        count = round(per_real * len(held_out))
        made = synthesise(
            held_out, labels, recipe.synthetic, count, [recipe.seed, _VALIDATION], "calibrating", progress
        )
        validation = Examples.joined([held_out, made])
        distances, classes = distances_of(trainer.network, validation.images), torch.from_numpy(validation.classes)
        card = card_for(trainer.network, labels, calibrate(distances, classes, recipe.loss, recipe.thresholds))
        is_rubbish = made.classes == len(labels)
        parts = {"real": held_out, "synthetic": made[~is_rubbish], "rubbish": made[is_rubbish]}
        record = setting | {
            "validation": {name: _metrics(trainer.network, card, part) for name, part in parts.items() if len(part)},
            "environment": {"device": where.type, "lenet-triton": version("lenet-triton"), "torch": torch.__version__},
            "history": trainer.history,
        }
        save_run(Run(trainer.network, card, record), out)
        (out / CHECKPOINT).unlink()
    return load_run(out)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _split(examples: Examples, recipe: Recipe) -> tuple[Examples, Examples]:
    """The part to train on, and the part to validate on."""
    order = np.random.default_rng([recipe.seed, _SPLIT]).permutation(len(examples))
    held_out = round(recipe.data.validation * len(examples))
    if not 0 < held_out < len(examples):
        raise DatasetError(f"{len(examples)} images are too few to hold out {recipe.data.validation:.0%} of them")
    return examples[order[held_out:]], examples[order[:held_out]]


def _metrics(network: LeNet5, card: ModelCard, examples: Examples) -> dict[str, float]:
    outputs = outputs_from(distances_of(network, examples.images), card.calibration.temperature)
    prepared = Prepared(examples.images, np.zeros(len(examples), np.uint8), {})
    answers = decide(prepared, outputs, card, card.calibration.min_confidence)
    right, accepted = answers.classes == examples.classes, answers.accepted
    return {
        "count": len(examples),
        "accuracy": round(float(right.mean()), 5),
        "coverage": round(float(accepted.mean()), 5),
        "accepted_error": round(int((accepted & ~right).sum()) / max(int(accepted.sum()), 1), 5),
    }
