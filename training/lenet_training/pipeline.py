"""From a recipe and a dataset to a run folder."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lenet.errors import TrainingError
from lenet.files.writing import StrPath, locked
from lenet.model.card import Calibration
from lenet.progress import Progress
from lenet.workers import ahead
from lenet_training import fine_tuning, plan, supply
from lenet_training.calibration import calibrate
from lenet_training.checkpoints import Checkpoint, recipe_of_earlier_release
from lenet_training.devices import own_stream, torch_device
from lenet_training.examples import Examples
from lenet_training.loading import load
from lenet_training.loop import Trainer
from lenet_training.network import Network
from lenet_training.recipe import Recipe
from lenet_training.runs import CHECKPOINT, CURVES, RECORD, WEIGHTS, Run, card_for, load_run, save_run
from lenet_training.source import Source
from lenet_training.synthetic.specimens import Specimens, read_specimens
from lenet_training.tasks import Task, task_of

log = logging.getLogger(__name__)

_MOST_RECORDED = 100  # of the causes for unreadable images
# Of the synthetic examples to validate on. A threshold that lets in a hundredth of the rubbish needs hundreds of it.
_CHECKS = 3000, 20_000
_WATCHED = 1000  # of those, after each epoch


def trained(
    recipe: Recipe,
    data: Source,
    folder: Path,
    *,
    specimens: StrPath | None,
    device: str,
    progress: Progress,
) -> Run:
    """Train, calibrate, and save the run in `folder`. If that holds an unfinished run of the same, go on with it."""
    where = torch_device(device)
    if recipe.start and data.path is None and not recipe.data.composed:
        raise TrainingError("to go on from another run, give the images with --data")
    with locked(folder / ".lock", TrainingError(f"another process is training in {folder}")):
        is_unfinished = (folder / CHECKPOINT).exists() and not (folder / RECORD).exists()
        if not is_unfinished and (taken := [name for name in (RECORD, WEIGHTS, CURVES) if (folder / name).exists()]):
            held = "a finished run" if taken != [CURVES] else CURVES
            raise TrainingError(f"{folder} already holds {held}; choose another --out")
        if earlier := recipe_of_earlier_release(folder / CHECKPOINT):
            log.info("%s was begun by an earlier release, and goes on with the recipe that it had", folder)
        origin = load_run(recipe.start) if recipe.start and not earlier else None
        recipe = earlier or plan.settled(recipe, data, origin)
        checkpoint = partial(Checkpoint, folder / CHECKPOINT, inherited=earlier is not None)
        with _tuned_for(recipe), own_stream(where):
            save_run(_run(recipe, data, specimens, origin, checkpoint, where, progress), folder)
        (folder / CHECKPOINT).unlink()
    return load_run(folder)


def _run(
    recipe: Recipe,
    source: Source,
    specimens: StrPath | None,
    start: Run | None,
    checkpoint: Callable[[dict[str, Any]], Checkpoint],
    device: torch.device,
    progress: Progress,
) -> Run:
    task = task_of(recipe)
    torch.manual_seed(recipe.seed)
    network = Network(recipe.layers, task.labels, recipe.preprocessing)
    if start:
        network.take_over(start.network)
    log.info("%d classes, from %s: %s", len(task.labels), source.dataset.labels_from, " ".join(task.labels)[:300])
    others, hashes = read_specimens(Path(specimens).expanduser()) if specimens else (Specimens(), {})

    reading = plan.task_of_the_data(task)
    loaded = load(source, reading, progress)
    if hard := source.hard_cases:
        real, held_out = loaded.examples, load(hard, reading, progress).examples
    else:
        real, held_out = plan.split(loaded.examples, reading, source)
    setting = {
        "recipe": recipe.model_dump(),
        "data": {"sha256": loaded.examples.sha256(), "training": len(real), "validation": len(held_out)},
        "specimens": hashes,
        "start": start and start.card.fingerprint,
    }
    # Only a model that takes the same inputs can be compared with this one.
    peer = start if start and start.card.preprocessing == recipe.preprocessing and not recipe.data.composed else None
    if hard and not peer:
        raise TrainingError("to learn from a review, the recipe must keep its model's preprocessing, as fine-tune does")
    if peer:
        fine_tuning.check_labels(peer, reading, loaded.examples, source.dataset.source)

    # What is validated on owes nothing to the training part.
    per_real = recipe.synthetic.per_real * recipe.is_for_writing
    per_epoch, own = round(per_real * len(real)), (reading.specimens(part) for part in (real, held_out))
    to_train, to_validate = map(Specimens.joined, zip(own, others.split(recipe.data.validation), strict=True))
    made = min(recipe.synthetic.pool, per_epoch * recipe.schedule.passes)
    count = max(min(round(per_real * len(held_out)), _CHECKS[1]), min(made // 4, _CHECKS[0]))
    checks = Examples.joined([held_out[:0], *supply.for_validation(task, to_validate, 0 if hard else count, progress)])
    if recipe.data.composed:
        real = held_out = checks[:0]
    if not start:
        network.initialise(_mean_pixel(real or checks), as_in_paper=recipe.schedule.first_weights == "paper")

    trainer = Trainer(network, task, device, saved := checkpoint(setting))
    if trainer.history:
        log.info("going on after epoch %d", len(trainer.history))
    with closing(ahead(supply.for_epochs(task, to_train, per_epoch, len(trainer.history), progress))) as epochs:
        watched = held_out or checks[~task.are_rubbish(checks)][:_WATCHED]
        trainer.finish((Examples.joined([real, *lots]) for lots in epochs), watched, progress)

    if start and recipe.schedule.keep:
        network.take_over(start.network, recipe.schedule.keep)
    record: dict[str, Any] = dict(setting)
    if peer and hard:
        record["kept_start"], record["trained"] = fine_tuning.keep_only_a_gain(network, peer, task, held_out)
    elif peer:
        try:
            record["kept_start"] = fine_tuning.keep_the_better(network, peer, task, held_out)
        except TrainingError:
            saved.path.unlink()  # or the next attempt would go on from these weights, with no epoch left to do
            raise
    if peer:
        record["before"] = _figures(peer.network, peer.card.calibration, task, held_out, checks)
    # Fitted to hard cases, the confidences would come out too low and the threshold too high for all the others.
    calibration = peer.card.calibration if peer and hard else calibrate(network, held_out, checks, task, peer)
    causes = loaded.unreadable[:_MOST_RECORDED]
    record |= {
        "left_out": {"blank": loaded.blank, "unreadable": len(loaded.unreadable), "causes": causes},
        "validation": _figures(network, calibration, task, held_out, checks),
        "environment": {"device": device.type, "lenet-triton": version("lenet-triton"), "torch": torch.__version__},
        "history": trainer.history,
    }
    return Run(network, card_for(network, calibration), record)


def _mean_pixel(examples: Examples) -> torch.Tensor:
    """Of each channel."""
    return torch.tensor(np.mean([image.mean(axis=(-2, -1)) for image in examples.images], axis=0))


def _figures(
    network: Network, calibration: Calibration, task: Task, real: Examples, synthetic: Examples
) -> dict[str, dict[str, float]]:
    is_rubbish = task.are_rubbish(synthetic)
    parts = {"real": real, "synthetic": synthetic[~is_rubbish], "rubbish": synthetic[is_rubbish]}
    return {name: task.judge(network, calibration, part).figures() for name, part in parts.items() if len(part)}


@contextmanager
def _tuned_for(recipe: Recipe) -> Iterator[None]:
    backends = torch.backends
    before = torch.get_num_threads(), backends.mkldnn.enabled, backends.cudnn.deterministic
    torch.set_num_threads(recipe.threads or before[0])
    # On one image at a time, oneDNN spends longer setting a convolution up than PyTorch's own takes to run.
    backends.mkldnn.enabled = before[1] and recipe.schedule.batch > 1  # type: ignore[assignment]
    backends.cudnn.deterministic = not recipe.schedule.half_precision
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        backends.mkldnn.enabled, backends.cudnn.deterministic = before[1:]
