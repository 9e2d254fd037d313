"""From a recipe and a dataset to a run folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lenet.errors import TrainingError
from lenet.files.writing import locked
from lenet.model.card import Calibration
from lenet.preprocessing import HANDWRITING
from lenet.progress import Progress, silent
from lenet_training import plan
from lenet_training.calibration import calibrate
from lenet_training.checkpoints import Checkpoint
from lenet_training.devices import torch_device
from lenet_training.evaluation import are_rubbish, judge
from lenet_training.examples import Examples
from lenet_training.loop import Material, Trainer
from lenet_training.network import Network
from lenet_training.recipe import Recipe
from lenet_training.runs import CHECKPOINT, RECORD, WEIGHTS, Run, card_for, load_run, save_run
from lenet_training.source import Source
from lenet_training.synthetic import synthesise

log = logging.getLogger(__name__)

_TRAINING, _VALIDATION = 1, 2  # streams of random numbers
_MOST_RECORDED = 100  # of the causes for unreadable images


def train(
    recipe: Recipe, out: Path, data: Source | Path | None = None, *, device: str = "auto", progress: Progress = silent
) -> Run:
    """Train, calibrate and save. If `out` holds an unfinished run of the same recipe and data, go on with it."""
    where, source = torch_device(device), data if isinstance(data, Source) else Source(data)
    start = load_run(recipe.start) if recipe.start else None
    if start and source.path is None and not recipe.data.composed:
        raise TrainingError("to go on from another run, give the images with --data")
    with locked(out / ".lock", TrainingError(f"another process is training in {out}")), _tuned_for(recipe):
        if (out / RECORD).exists() or ((out / WEIGHTS).exists() and not (out / CHECKPOINT).exists()):
            raise TrainingError(f"{out} already holds a finished run; choose another --out")
        recipe = plan.settled(recipe, source, start)
        labels = list(recipe.data.labels)
        torch.manual_seed(recipe.seed)
        network = Network(recipe.layers, labels, recipe.preprocessing)
        if start:
            network.take_over(start.network)
        log.info("%d classes, from %s: %s", len(labels), source.dataset.labels_from, " ".join(labels)[:300])

        loaded = source.load(labels, HANDWRITING if recipe.data.composed else recipe.preprocessing, progress)
        real, held_out = plan.split(loaded.examples, recipe, source, labels)
        if not start:
            network.initialise(_mean_pixel(real), as_in_paper=recipe.schedule.first_weights == "paper")
        setting = {
            "recipe": recipe.model_dump(),
            "data": {"sha256": loaded.examples.sha256(), "training": len(real), "validation": len(held_out)},
            "start": start and start.card.fingerprint,
        }
        trainer = Trainer(network, recipe, where, Checkpoint(out / CHECKPOINT, setting))
        if trainer.history:
            log.info("going on after pass %d", len(trainer.history))

        material, checks = _material(real, held_out, recipe, progress)
        trainer.finish(material, progress)
        held_out = held_out[:0] if recipe.data.composed else held_out
        calibration = calibrate(network, held_out, checks, recipe)
        is_rubbish = are_rubbish(checks, network.labels)
        parts = {"real": held_out, "synthetic": checks[~is_rubbish], "rubbish": checks[is_rubbish]}
        record: dict[str, Any] = setting | {
            "left_out": {
                "blank": loaded.blank,
                "unreadable": len(loaded.unreadable),
                "causes": loaded.unreadable[:_MOST_RECORDED],
            },
            "validation": _figures(network, calibration, parts, network.labels),
            "environment": {"device": where.type, "lenet-triton": version("lenet-triton"), "torch": torch.__version__},
            "history": trainer.history,
        }
        if start and start.card.preprocessing == recipe.preprocessing:
            record["before"] = _figures(start.network, start.card.calibration, parts, network.labels)
        save_run(Run(network, card_for(network, calibration), record), out)
        (out / CHECKPOINT).unlink()
    return load_run(out)


def _material(real: Examples, held_out: Examples, recipe: Recipe, progress: Progress) -> tuple[Material, Examples]:
    """What is trained on, and the synthetic examples to validate on, which owe nothing to the training part."""
    settings, passes = recipe.synthetic, recipe.schedule.passes
    per_real = settings.per_real * recipe.is_for_writing
    per_pass = round(per_real * len(real))
    made = synthesise(real, recipe, min(settings.pool, passes * per_pass), _TRAINING, "synthesising", progress)
    # A threshold that lets in one in a hundred of the rubbish needs some hundreds of it.
    count = max(round(per_real * len(held_out)), min(len(made) // 4, 3000))
    checks = synthesise(held_out, recipe, count, _VALIDATION, "synthesising for validation", progress)
    if recipe.data.composed:
        return Material(made[:0], made, per_pass, checks[:1000]), checks
    return Material(real, made, per_pass, held_out), checks


def _mean_pixel(examples: Examples) -> torch.Tensor:
    if examples.are_fields:
        return torch.tensor(np.mean([image.mean() for image in examples.images]))
    return torch.tensor(examples.images.mean(axis=(0, 2, 3)))


def _figures(
    network: Network, calibration: Calibration, parts: dict[str, Examples], labels: tuple[str, ...]
) -> dict[str, dict[str, float]]:
    return {name: judge(network, calibration, part, labels).figures() for name, part in parts.items() if len(part)}


@contextmanager
def _tuned_for(recipe: Recipe) -> Iterator[None]:
    before = torch.get_num_threads(), torch.backends.mkldnn.enabled
    torch.set_num_threads(recipe.threads or before[0])
    # On one image at a time, oneDNN spends longer setting a convolution up than PyTorch's own takes to run.
    torch.backends.mkldnn.enabled = before[1] and recipe.schedule.batch > 1  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        torch.backends.mkldnn.enabled = before[1]
