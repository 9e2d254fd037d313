"""A text for each line, learnt by CTC. Images are [32, W], and each target is a `Text`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenet.arrays import Pixels, as_shares
from lenet.errors import DatasetError
from lenet.model.preprocessing import LINE
from lenet.readers import Answers
from lenet.readers.alphabet import LAYOUT, UNKNOWN, canonical, without_marks
from lenet.readers.batching import batched, padded, unbatched
from lenet.vision.box import Box
from lenet.vision.finder import Verdict
from lenet.vision.frames import Frame, grey_crop
from lenet.vision.strips import ink_strip
from lenet_training import likelihood
from lenet_training.distortions import distort_lines
from lenet_training.examples import Examples
from lenet_training.inference import logits_of, values_of
from lenet_training.losses import ctc_loss
from lenet_training.network import Network
from lenet_training.recipe import FOUND
from lenet_training.source import LEAST_OF_A_CLASS, Source
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.line_scenes import Lines
from lenet_training.synthetic.scenes import Scene, made
from lenet_training.synthetic.specimens import Specimens
from lenet_training.tasks.base import Batch, Reading, Strength, on, shuffled

_LEAST_LINES = 20


@dataclass(frozen=True, slots=True)
class Text:
    """What a line says."""

    characters: str
    has_all_marks: bool = True  # false where the labels leave out dots and dashes, as those of cheques often do

    def is_read_as(self, guess: str) -> bool:
        return canonical(self.characters) == canonical(guess if self.has_all_marks else without_marks(guess))


def _as_a_finder_might(scene: Scene, dice: Dice) -> Frame:
    """The writing's own frame, a little off."""
    area, view = scene.area, Box(0, 0, *scene.shape.shape[::-1])
    frame = Frame(area.left, area.right, (area.top + area.bottom) / 2, 0, scene.unit)
    frame = Frame.of(as_shares(scene.shape), view) if scene.shape.any() else frame
    # Now and then it takes in a rule or a neighbour, or misses a sign or a 1. Margins prove nothing.
    errors = {(-0.08, 0.14): 78, (0.14, 1.3): 9, (-0.62, -0.08): 13}
    left, right = (dice.uniform(*dice.weighted(errors)) for _ in range(2))
    height = frame.height * dice.factor(0.07 if dice.chance(0.9) else 0.16)
    return Frame(
        frame.left - left * frame.height,
        max(frame.right + right * frame.height, frame.left - left * frame.height + 2),
        frame.middle + dice.jitter(0.05) * frame.height,
        frame.slope + dice.jitter(0.04) * min(height / (frame.right - frame.left), 0.5),
        height,
    )


class Transcription(Reading):
    def labels_for(self, source: Source, known: list[str]) -> list[str]:
        """A character that the model lacks gets a class if it occurs often enough, and else counts as unknown."""
        if self.recipe.data.labels != FOUND:
            return list(self.labels)
        counts = Counter(character for text in source.texts.elements() for character in "".join(text.split()))
        new = sorted(character for character, n in counts.items() if n >= LEAST_OF_A_CLASS and character not in known)
        return [*known[:-1], *new, known[-1]]

    def check_enough(self, examples: Examples, source: Source) -> None:
        if len(examples) < _LEAST_LINES:
            raise DatasetError(f"{len(examples)} usable fields are too few to train on; it takes {_LEAST_LINES}")

    def examples(self, inputs: Sequence[Any], truths: Sequence[str], all_truths: Counter[str]) -> Examples:
        has_all_marks = any(without_marks(text) != "".join(text.split()) for text in all_truths)
        spelt = ("".join(c if c in self.labels else UNKNOWN for c in "".join(text.split())) for text in truths)
        # Among a review's labels, the model's own have their marks even where the person's lack them.
        texts = (Text(text, has_all_marks or text.replace(UNKNOWN, "") != without_marks(text)) for text in spelt)
        return Examples.of_any_shape(inputs, texts)

    def synthesise(self, specimens: Specimens, dice: Dice, count: int) -> Examples:
        composer = Lines(specimens, self.labels, self.recipe.synthetic, dice)

        def example() -> tuple[Pixels, Text]:
            scene = composer.scene()
            if Verdict.SEVERAL in scene.verdicts and dice.chance(0.3):  # a finder may take two lines for one
                scene = replace(scene, shape=scene.ink, text=UNKNOWN)
            frame = _as_a_finder_might(scene, dice)
            if self.recipe.preprocessing == LINE:
                return grey_crop(scene.picture, frame, light=Verdict.LIGHT in scene.verdicts).pixels, Text(scene.text)
            frame = replace(frame, left=scene.area.left, right=scene.area.right)
            view = Box(0, 0, *scene.shape.shape[::-1])
            return ink_strip(as_shares(scene.shape), view, frame).pixels, Text(scene.text)

        return Examples.of_any_shape(*zip(*made(example, count), strict=True))

    def batches(
        self, examples: Examples, rng: np.random.Generator, device: torch.device, strength: Strength
    ) -> Iterator[Batch]:
        size, generator = self.recipe.schedule.batch, torch.Generator().manual_seed(int(rng.integers(2**62)))
        # A batch is as wide as its widest line, so like widths go together.
        order, widths = shuffled(len(examples), size, rng), np.array([image.shape[1] for image in examples.images])
        order = order[np.argsort(widths[order] * rng.uniform(0.96, 1.04, len(order)))]
        starts = rng.permutation(np.arange(0, len(order), size))
        for done, start in enumerate(starts):
            rows = order[start : start + size]
            pixels = on(device, padded(examples.images[rows].tolist()))
            distorted, stretch = distort_lines(pixels, self.recipe.distortion, generator, strength(done / len(starts)))
            yield Batch(distorted, (examples.targets[rows].tolist(), np.ceil(stretch * widths[rows]).astype(int)))

    def loss(self, network: Network, targets: tuple[list[Text], NDArray[np.int64]], values: Tensor) -> Tensor:
        assert network.geometry
        texts, widths = targets
        steps = [min(network.geometry.steps_in(width), values.shape[1]) for width in widths.tolist()]
        return self._ctc(
            logits_of(values, self.recipe.loss.temperature, distances=network.gives_distances), steps, texts
        )

    def _ctc(self, logits: Tensor, steps: list[int], texts: list[Text]) -> Tensor:
        omit_marks = [not text.has_all_marks for text in texts]
        return ctc_loss(logits, steps, [text.characters for text in texts], self.labels, omit_marks)

    def are_rubbish(self, examples: Examples) -> NDArray[np.bool_]:
        texts, doubtful = (text.characters for text in examples.targets), set(UNKNOWN + LAYOUT)
        return np.array([not without_marks(text) or not doubtful.isdisjoint(text) for text in texts], bool)

    def most_likely(self, network: Network, examples: Examples) -> tuple[float, float | None]:
        assert network.geometry
        lines = examples.images.tolist()
        outputs = (values_of(network, batch).numpy() for batch in batched(lines))
        rows = unbatched(outputs, [line.shape[1] for line in lines], network.geometry)
        values = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True).double()
        steps, texts = list(map(len, rows)), examples.targets.tolist()

        def cost(temperature: Tensor) -> Tensor:
            return self._ctc(logits_of(values, temperature, distances=network.gives_distances), steps, texts)

        return likelihood.fitted(cost, [self.recipe.loss.temperature], len(examples))[0], None

    def truths(self, examples: Examples) -> list[str]:
        return [text.characters for text in examples.targets]

    def are_right(self, examples: Examples, answers: Answers) -> NDArray[np.bool_]:
        return np.array(list(map(Text.is_read_as, examples.targets, answers.guesses)), bool)
