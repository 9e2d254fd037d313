"""The passes over the data."""

import logging
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lenet.errors import TrainingError
from lenet.fields.batching import places_in
from lenet.progress import Progress
from lenet_training.batches import Batch, batches
from lenet_training.checkpoints import Checkpoint, History
from lenet_training.evaluation import error_rate
from lenet_training.examples import Examples
from lenet_training.levenberg_marquardt import LevenbergMarquardt
from lenet_training.losses import character_loss, ctc_loss
from lenet_training.muon import Muon
from lenet_training.network import Network
from lenet_training.recipe import Recipe

log = logging.getLogger(__name__)

_OPTIMISERS: dict[str, type[Muon | LevenbergMarquardt]] = {"muon": Muon, "levenberg_marquardt": LevenbergMarquardt}
_LAYERS = 3  # the stream of random numbers for dropout, crops and jitter
_SHOWN_EVERY = 128  # images


@dataclass(frozen=True)
class Material:
    real: Examples
    synthetic: Examples
    per_pass: int  # of the synthetic ones
    validation: Examples


def _strength(progress: float, final: float) -> float:
    """Distortion fades over the last third of training, so that the end is spent on images more like real ones."""
    return min(1.0, final + (1 - final) * 3 * (1 - progress))


class Trainer:
    def __init__(self, network: Network, recipe: Recipe, device: torch.device, checkpoint: Checkpoint) -> None:
        self._recipe, self._device, self._checkpoint = recipe, device, checkpoint
        # With so few maps, the CPU's convolutions are quicker when the channels come last, except on one image.
        layout = torch.channels_last if recipe.schedule.batch > 1 else torch.contiguous_format
        self.network = network.to(device, memory_format=layout)  # type: ignore[call-overload]
        schedule = recipe.schedule
        self._optimiser = _OPTIMISERS[schedule.optimiser](self.network, schedule.rate, schedule.weight_decay)
        self._state = self.network.state_dict() | self._optimiser.state
        self.history: History = checkpoint.restore(self._state)

    def finish(self, material: Material, progress: Progress) -> None:
        schedule = self._recipe.schedule
        for number in range(len(self.history), schedule.passes):
            started = time.monotonic()
            loss = self._one_pass(number, material, progress)
            if not all(tensor.isfinite().all() for tensor in (loss, *self._state.values())):
                kept = f" and repeat the command: it goes on from the checkpoint after pass {number}" * (number > 0)
                raise TrainingError(f"the loss became NaN in pass {number + 1}; lower schedule.rate{kept}")
            error = error_rate(self.network.eval(), material.validation, self._recipe.loss.temperature)
            figures = {"loss": round(loss.item(), 5), "validation_error": round(error, 5), "rate": schedule.rate}
            self.history.append(figures | {"seconds": round(time.monotonic() - started, 1)})
            self._checkpoint.save(self._state, self.history)
            log.info(
                "pass %d of %d: loss %.4f, validation error %.2f%%", number + 1, schedule.passes, loss, 100 * error
            )
        self.network.eval()

    def _one_pass(self, number: int, material: Material, progress: Progress) -> Tensor:
        recipe, passes = self._recipe, self._recipe.schedule.passes
        # The passes go round the pool in turn, so that all of it is used equally.
        taken = np.arange(number * material.per_pass, (number + 1) * material.per_pass)
        examples = Examples.joined([material.real, material.synthetic[taken % max(len(material.synthetic), 1)]])

        def strength(share: float) -> float:
            return _strength((number + share) / passes, recipe.distortion.fade_to)

        self.network.train()
        torch.manual_seed(np.random.default_rng([recipe.seed, _LAYERS, number]).integers(2**62))
        self._optimiser.start_pass(
            number, (batch.pixels for batch in batches(examples, recipe, number, self._device, strength))
        )
        total, done, shown = torch.zeros((), device=self._device), 0, 0
        for batch in batches(examples, recipe, number, self._device, strength):
            loss, count = self._loss(batch), len(batch.pixels)
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step((number + (done + count / 2) / len(examples)) / passes, count)
            total.add_(loss.detach(), alpha=count)
            done += count
            if done >= shown + _SHOWN_EVERY:
                progress("training", number * len(examples) + (shown := done), passes * len(examples))
                if self._device.type == "cpu" and not total.isfinite():  # on a GPU, asking would stall it
                    break
        progress("training", (number + 1) * len(examples), passes * len(examples))
        return total / done

    def _loss(self, batch: Batch) -> Tensor:
        values, settings = self.network(batch.pixels), self._recipe.loss
        if batch.widths is None:
            return character_loss(values, batch.classes, settings)
        logits = -values / settings.temperature if self.network.gives_distances else values
        places = [min(places_in(width), values.shape[1]) for width in batch.widths]
        return ctc_loss(logits, places, batch.classes, self.network.labels)
