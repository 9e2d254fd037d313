"""What the training loop, calibration and the figures need of a task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenet.model.card import Calibration
from lenet.readers import READERS, Answers, Prepared
from lenet_training.examples import Examples
from lenet_training.inference import outputs_of
from lenet_training.network import Network
from lenet_training.recipe import Recipe
from lenet_training.source import Source
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.specimens import Specimens

Strength = Callable[[float], float]  # of the distortions, from the share of the epoch that is done


@dataclass(frozen=True)
class Batch:
    pixels: Tensor  # floats from 0 to 255
    targets: Any


@dataclass(frozen=True)
class Verdicts:
    """For each example."""

    right: NDArray[np.bool_]
    accepted: NDArray[np.bool_]
    confidences: NDArray[np.float64]

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Verdicts":
        return Verdicts(self.right[rows], self.accepted[rows], self.confidences[rows])

    def figures(self) -> dict[str, float]:
        return {
            "count": len(self.right),
            "accuracy": round(float(self.right.mean()), 5),
            "coverage": round(float(self.accepted.mean()), 5),
            "accepted_error": round(int((self.accepted & ~self.right).sum()) / max(int(self.accepted.sum()), 1), 5),
        }


@dataclass(frozen=True)
class Task(ABC):
    recipe: Recipe

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.recipe.data.labels)

    @abstractmethod
    def synthesise(self, specimens: Specimens, dice: Dice, count: int) -> Examples: ...

    @abstractmethod
    def batches(
        self, examples: Examples, rng: np.random.Generator, device: torch.device, strength: Strength
    ) -> Iterator[Batch]:
        """One epoch, shuffled and distorted."""

    @abstractmethod
    def loss(self, network: Network, targets: Any, values: Tensor) -> Tensor: ...

    @abstractmethod
    def are_rubbish(self, examples: Examples) -> NDArray[np.bool_]:
        """What must not be accepted."""

    @abstractmethod
    def most_likely(self, network: Network, examples: Examples) -> tuple[float, float | None]:
        """The temperature, and the rubbish distance if there is one, under which the targets are likeliest."""

    @abstractmethod
    def judge(self, network: Network, calibration: Calibration, examples: Examples) -> Verdicts:
        """The network's labels need not be the task's."""


class Reading(Task):
    """A task whose networks answer users, and so are judged by the reader that users get."""

    @abstractmethod
    def labels_for(self, source: Source, known: list[str]) -> list[str]:
        """The classes for some data, given those of the model that training starts from."""

    @abstractmethod
    def examples(self, inputs: Sequence[Any], truths: Sequence[str], all_truths: Counter[str]) -> Examples:
        """From a user's prepared images, and their labels as written."""

    @abstractmethod
    def check_enough(self, examples: Examples, source: Source) -> None: ...

    @abstractmethod
    def truths(self, examples: Examples) -> list[str]: ...

    def are_right(self, examples: Examples, answers: Answers) -> NDArray[np.bool_]:
        return np.asarray(answers.guesses == np.array(self.truths(examples), object))

    def specimens(self, real: Examples) -> Specimens:
        """The single characters among the real examples."""
        return Specimens()

    def answers(self, network: Network, calibration: Calibration, examples: Examples) -> Answers:
        prepared = Prepared(self.recipe.preprocessing, examples.images, examples.doubts)
        return READERS[self.recipe.preprocessing].answer(
            prepared, lambda batch: outputs_of(network, batch, calibration.temperature), network.card(calibration)
        )

    def judge(self, network: Network, calibration: Calibration, examples: Examples) -> Verdicts:
        answers = self.answers(network, calibration, examples)
        return Verdicts(self.are_right(examples, answers), answers.accepted, answers.confidences)


def shuffled(count: int, batch: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Without a last batch of one, which batch normalisation cannot take."""
    return rng.permutation(count)[: count - (batch > 1 and count % batch == 1)]


def on(device: torch.device, array: NDArray[Any]) -> Tensor:
    """Without waiting for the work that a GPU has in hand."""
    return torch.from_numpy(array).to(device, non_blocking=True)
