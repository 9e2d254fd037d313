"""What a reader is: the way from images to batches, and from a network's outputs to answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from lenet.arrays import Outputs, Pixels
from lenet.errors import InputError
from lenet.model.card import ModelCard
from lenet.model.preprocessing import PREPROCESSINGS
from lenet.readers.answers import Answers
from lenet.readers.constraints import Length, Pattern
from lenet.readers.prepared import Images, Prepared, prepare_each
from lenet.vision.found import Normaliser


@dataclass(frozen=True)
class Rules:
    """What a caller asks of an answer, beyond the card."""

    min_confidence: float | None = None  # None for the card's own
    length: Length | None = None  # of a line
    pattern: Pattern | None = None  # likewise

    def __post_init__(self) -> None:
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence is a probability, from 0 to 1, not {self.min_confidence}")

    def threshold(self, card: ModelCard) -> float:
        return card.calibration.min_confidence if self.min_confidence is None else self.min_confidence


@dataclass(frozen=True)
class Reader(ABC):
    """It holds no model, so it can be sent to another process. Only `decide` needs a card: that of whichever model,
    or version of one, gave the outputs.
    """

    preprocessing: str
    normaliser: Normaliser

    @property
    def version(self) -> int:
        """Of the preprocessing that runs, which may be later than the one that a model was trained with."""
        return PREPROCESSINGS[self.preprocessing].version

    def thorough(self) -> Self:
        """The same without shortcuts, for pictures that are known to be hard."""
        return self

    def prepare(self, images: Images) -> Prepared:
        """Decode and normalise each image. One that is unreadable is noted, not raised."""
        return prepare_each(images, self.preprocessing, self.normaliser)

    def prepare_at_once(self, images: Images) -> Prepared | None:
        """What `prepare` gives, where that is less work than sending the images to another process."""
        return None

    @abstractmethod
    def batch(self, prepared: Prepared) -> list[Pixels]:
        """What the network is to be run on: arrays [N, C, 32, W], none of them empty, but of any size."""

    @abstractmethod
    def decide(self, prepared: Prepared, outputs: Sequence[Outputs], card: ModelCard, rules: Rules) -> Answers:
        """An answer for each image, from the outputs for each array of `batch`."""

    def answer(
        self, prepared: Prepared, run: Callable[[Pixels], Outputs], card: ModelCard, rules: Rules | None = None
    ) -> Answers:
        """`batch` and `decide` around any network, such as one that is being trained."""
        return self.decide(prepared, list(map(run, self.batch(prepared))), card, rules or Rules())
