"""The passes over the data."""

import logging
import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from lenet.errors import TrainingError
from lenet.progress import Progress
from lenet_training.checkpoints import Checkpoint, History
from lenet_training.distortions import distort
from lenet_training.examples import Examples
from lenet_training.inference import distances_of
from lenet_training.losses import distance_loss, map_loss
from lenet_training.network import LeNet5
from lenet_training.optimiser import Optimiser
from lenet_training.recipe import Recipe

log = logging.getLogger(__name__)

# Images are distorted this many batches at a time, since small calls cost more in overhead than in work.
_BATCHES_AT_ONCE = 4


@dataclass(frozen=True)
class Material:
    real: Examples
    synthetic: Examples
    validation: Examples


def _strength(progress: float, final: float) -> float:
    """Distortion fades over the last third of training, so that the end is spent on images more like real ones."""
    return min(1.0, final + (1 - final) * 3 * (1 - progress))


class Trainer:
    def __init__(self, recipe: Recipe, device: torch.device, checkpoint: Checkpoint) -> None:
        self._recipe, self._device, self._checkpoint = recipe, device, checkpoint
        torch.manual_seed(recipe.seed)
        # With so few maps, the CPU's convolutions are quicker when the channels come last.
        self.network = LeNet5(recipe.data.labels).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(self.network, recipe.schedule.rate, recipe.schedule.weight_decay)
        self._state = self.network.state_dict() | self._optimiser.state
        self.history: History = checkpoint.restore(self._state)

    def finish(self, material: Material, progress: Progress) -> None:
        passes = self._recipe.schedule.passes
        for number in range(len(self.history), passes):
            started = time.monotonic()
            loss = self._one_pass(number, material, progress)
            if not math.isfinite(loss):
                raise TrainingError(f"the loss became {loss} in pass {number + 1}; lower schedule.rate")
            guesses = distances_of(self.network, material.validation.images).argmin(dim=1).numpy()
            error = float(np.mean(guesses != material.validation.classes))
            seconds = round(time.monotonic() - started, 1)
            self.history.append({"loss": round(loss, 5), "validation_error": round(error, 5), "seconds": seconds})
            self._checkpoint.save(self._state, self.history)
            log.info("pass %d of %d: loss %.4f, validation error %.2f%%", number + 1, passes, loss, 100 * error)

    def _one_pass(self, number: int, material: Material, progress: Progress) -> float:
        recipe, schedule = self._recipe, self._recipe.schedule
        rng = np.random.default_rng([recipe.seed, number])
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        # The passes go round the pool in turn, so that all of it is used equally.
        share = round(recipe.synthetic.per_real * len(material.real))
        taken = np.arange(number * share, (number + 1) * share) % max(len(material.synthetic), 1)
        examples = Examples.joined([material.real, material.synthetic[taken]])
        examples = examples[rng.permutation(len(examples))]

        total, done = torch.zeros((), device=self._device), 0
        for start in range(0, len(examples), _BATCHES_AT_ONCE * schedule.batch):
            lot = examples[start : start + _BATCHES_AT_ONCE * schedule.batch]
            strength = _strength((number + start / len(examples)) / schedule.passes, recipe.distortion.fade_to)
            images = distort(torch.from_numpy(lot.images).to(self._device), recipe.distortion, generator, strength)
            truths = torch.from_numpy(lot.classes).to(self._device)
            for pixels, classes in zip(*(torch.split(part, schedule.batch) for part in (images, truths)), strict=True):
                distances = self.network(pixels)
                loss = map_loss(distances, classes, recipe.loss.rubbish_distance, recipe.loss.temperature)
                (loss + recipe.loss.pull * distance_loss(distances, classes)).backward()  # type: ignore[no-untyped-call]
                self._optimiser.step((number + (done + len(classes) / 2) / len(examples)) / schedule.passes)
                total += loss.detach() * len(classes)
                done += len(classes)
            progress("training", number * len(examples) + done, schedule.passes * len(examples))
        return total.item() / done
