"""The epochs."""

import logging
import time
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lenet.errors import TrainingError
from lenet.model.card import Calibration
from lenet.progress import Progress
from lenet_training.checkpoints import Checkpoint, History
from lenet_training.examples import Examples
from lenet_training.levenberg_marquardt import LevenbergMarquardt
from lenet_training.muon import Muon
from lenet_training.network import Network
from lenet_training.stepping import ReplayedStep, Step
from lenet_training.tasks import Batch, Task

log = logging.getLogger(__name__)

_OPTIMISERS: dict[str, type[Muon | LevenbergMarquardt]] = {"muon": Muon, "levenberg_marquardt": LevenbergMarquardt}
_LAYERS = 3  # the stream of random numbers for dropout, crops and jitter
_SHOWN_EVERY = 128  # images


def _strength(progress: float, final: float) -> float:
    """Distortion fades over the last third of training, so that the end is spent on images more like real ones."""
    return min(1.0, final + (1 - final) * 3 * (1 - progress))


class Trainer:
    def __init__(self, network: Network, task: Task, device: torch.device, checkpoint: Checkpoint) -> None:
        self._task, self._recipe, self._device, self._checkpoint = task, task.recipe, device, checkpoint
        schedule = self._recipe.schedule
        # With so few maps, the CPU's convolutions are quicker when the channels come last, except on one image.
        layout = torch.channels_last if schedule.batch > 1 else torch.contiguous_format
        self.network = network.to(device, memory_format=layout)  # type: ignore[call-overload]
        self._optimiser = _OPTIMISERS[schedule.optimiser](self.network, schedule.rate, schedule.weight_decay)
        self._step = Step(self.network, self._optimiser.update)
        if device.type == "cuda":
            self._step = ReplayedStep(self.network, self._optimiser.update, schedule.half_precision)
        self._state = self.network.state_dict() | self._optimiser.state
        self.history: History = checkpoint.restore(self._state)

    def finish(self, epochs: Iterable[Examples], validation: Examples, progress: Progress) -> None:
        """`epochs` has the examples for each that is still to do."""
        schedule, started = self._recipe.schedule, time.monotonic()
        for number, examples in enumerate(epochs, len(self.history)):
            loss = self._one_epoch(number, examples, progress)
            if not torch.stack([tensor.isfinite().all() for tensor in (loss, *self._state.values())]).all():
                kept = f" and repeat the command: it goes on from the checkpoint after epoch {number}" * (number > 0)
                raise TrainingError(f"the loss became NaN in epoch {number + 1}; lower schedule.rate{kept}")
            as_trained = Calibration(self._recipe.loss.temperature, None, 0)
            error = 1 - float(self._task.judge(self.network.eval(), as_trained, validation).right.mean())
            figures = {"loss": round(loss.item(), 5), "validation_error": round(error, 5), "rate": schedule.rate}
            self.history.append(figures | {"seconds": round(time.monotonic() - started, 1)})
            started = time.monotonic()
            self._checkpoint.save(self._state, self.history)
            log.info(
                "epoch %d of %d: loss %.4f, validation error %.2f%%", number + 1, schedule.passes, loss, 100 * error
            )
        self.network.eval()

    def _one_epoch(self, number: int, examples: Examples, progress: Progress) -> Tensor:
        recipe, epochs = self._recipe, self._recipe.schedule.passes

        def batches() -> Iterator[Batch]:
            """The same each time."""
            return self._task.batches(
                examples,
                np.random.default_rng([recipe.seed, number]),
                self._device,
                lambda share: _strength((number + share) / epochs, recipe.distortion.fade_to),
            )

        self.network.train()
        if recipe.start:  # a few small batches would spoil the statistics of a long run
            for layer in self.network.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    layer.eval()
        torch.manual_seed(np.random.default_rng([recipe.seed, _LAYERS, number]).integers(2**62))
        self._optimiser.start_epoch(number, (batch.pixels for batch in batches()))
        total, done, shown = torch.zeros((), device=self._device), 0, 0
        for batch in batches():
            count = len(batch.pixels)
            self._optimiser.start_step((number + (done + count / 2) / len(examples)) / epochs, count)
            total.add_(self._step(batch.pixels, partial(self._task.loss, self.network, batch.targets)), alpha=count)
            done += count
            if done >= shown + _SHOWN_EVERY:
                progress("training", number * len(examples) + (shown := done), epochs * len(examples))
                if self._device.type == "cpu" and not total.isfinite():  # on a GPU, asking would stall it
                    break
        progress("training", (number + 1) * len(examples), epochs * len(examples))
        return total / done
