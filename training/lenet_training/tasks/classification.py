"""One class for each picture. Images are [N, C, 32, 32], and targets class numbers, one past the last for rubbish."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenet.arrays import Pixels
from lenet.datasets.base import as_class
from lenet.errors import DatasetError
from lenet.vision.glyphs import fitted
from lenet.vision.normalisers import find_characters
from lenet_training import likelihood
from lenet_training.distortions import distort
from lenet_training.examples import Examples
from lenet_training.inference import values_of
from lenet_training.losses import character_loss
from lenet_training.network import Network
from lenet_training.recipe import FOUND, MOST_CLASSES
from lenet_training.source import LEAST_OF_A_CLASS, Source
from lenet_training.synthetic.character_scenes import RUBBISH, Characters
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.glyphs import can_write, cropped
from lenet_training.synthetic.scenes import made
from lenet_training.synthetic.specimens import Specimens
from lenet_training.tasks.base import Batch, Reading, Strength, on, shuffled

# Images are distorted this many batches at a time, since small calls cost more in overhead than in work.
_BATCHES_AT_ONCE, _LEAST_AT_ONCE = 8, 256
_LIKENESS = 0.72  # of what the finder found to what was written. With less, the label would be wrong.


def _as_in_mnist(ink: Pixels) -> Pixels:
    return fitted(cropped(ink))


def _likeness(first: Pixels, second: Pixels) -> float:
    return cv2.matchTemplate(cv2.blur(first, (3, 3)), cv2.blur(second, (3, 3)), cv2.TM_CCORR_NORMED).item()


def _natural(label: str) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]{1,18})", label))]


def _check_enough(counts: Mapping[str, int], source: Source) -> None:
    if few := sorted((n, label) for label, n in counts.items() if n < LEAST_OF_A_CLASS):
        listed = ", ".join(f"{label!r} has {n}" for n, label in few[:8]) + ", ..." * (len(few) > 8)
        raise DatasetError(
            f"{source.dataset.source} has too few usable images of a class: {listed}, and each needs "
            f"{LEAST_OF_A_CLASS}; add some, or take that class out"
            + "; for whole numbers, add --from field"
            * any(sum(map(str.isdigit, label)) > 1 for _, label in few)
        )


class Classification(Reading):
    def labels_for(self, source: Source, known: list[str]) -> list[str]:
        recipe, counts, name = self.recipe, source.classes, source.dataset.source
        if len(counts) == 1:
            raise DatasetError(f"{name} has only one class, {next(iter(counts))!r}; training needs at least two")
        if recipe.data.labels != FOUND:
            if unknown := sorted(set(counts) - set(recipe.data.labels)):
                raise DatasetError(
                    f"{name} has the labels {unknown[:12]}, which the recipe's data.labels lacks; list them there, "
                    f'or write labels = "{FOUND}" as the recipe fine-tune does'
                )
            return list(recipe.data.labels)
        _check_enough(counts, source)
        if len(counts) > MOST_CLASSES:
            raise DatasetError(f"{name} has {len(counts):,} classes, and the limit is {MOST_CLASSES:,}")
        if odd := [label for label in counts if not label.isprintable()]:
            raise DatasetError(f"{name} has the label {odd[0]!r}; a label is one line of printable text")
        # Data that share a class with the model extend it: scans of 0 to 7 do not mean that there are no eights.
        kept = known if set(known) & set(counts) else []
        return kept + sorted(set(counts) - set(kept), key=_natural)

    def check_enough(self, examples: Examples, source: Source) -> None:
        """A class that can be drawn or printed does without real images."""
        recipe, counts = self.recipe, np.bincount(examples.targets, minlength=len(self.labels)).tolist()
        mix = recipe.synthetic.mix
        makes = recipe.is_for_writing and recipe.synthetic.per_real and (mix.drawn or mix.printed)
        needed = {label: n for label, n in zip(self.labels, counts, strict=True) if not (makes and can_write(label))}
        _check_enough(needed, source)

    def examples(self, inputs: Sequence[Any], truths: Sequence[str], all_truths: Counter[str]) -> Examples:
        numbers = {label: number for number, label in enumerate(self.labels)}
        return Examples.of(np.array(inputs, np.uint8), np.array([numbers[as_class(one)] for one in truths], np.int64))

    def specimens(self, real: Examples) -> Specimens:
        return Specimens.of(real.images[:, 0], np.array(self.labels)[real.targets].tolist())

    def synthesise(self, specimens: Specimens, dice: Dice, count: int) -> Examples:
        composer, pairs = Characters(specimens, self.labels, self.recipe.synthetic, dice), []

        def plain() -> tuple[Pixels, str]:
            pad, label = composer.written()
            return _as_in_mnist(pad.inked().shape), label

        scenes = list(made(composer.scene, round(self.recipe.synthetic.photographed * count)))
        for scene, found in zip(scenes, find_characters([scene.picture for scene in scenes]), strict=True):
            if found and scene.shape.any() and _likeness(found.pixels, _as_in_mnist(scene.shape)) > _LIKENESS:
                pairs.append((found.pixels, scene.text))
        images, labels = zip(*pairs, *made(plain, count - len(pairs)), strict=True)
        numbers = {label: number for number, label in enumerate((*self.labels, RUBBISH))}
        examples = Examples.of(np.stack(images)[:, None], np.array([numbers[label] for label in labels], np.int64))
        return examples[dice.arrays.permutation(count)]

    def batches(
        self, examples: Examples, rng: np.random.Generator, device: torch.device, strength: Strength
    ) -> Iterator[Batch]:
        limits, size = self.recipe.distortion, self.recipe.schedule.batch
        generator, order = torch.Generator().manual_seed(int(rng.integers(2**62))), shuffled(len(examples), size, rng)
        distorted = self.recipe.is_for_writing and any(limits.model_dump(exclude={"fade_to"}).values())
        at_once = size * max(_BATCHES_AT_ONCE, _LEAST_AT_ONCE // size)
        for start in range(0, len(order), at_once):
            lot = examples[order[start : start + at_once]]
            pixels = on(device, lot.images)
            pixels = distort(pixels, limits, generator, strength(start / len(order))) if distorted else pixels
            yield from map(Batch, torch.split(pixels.float(), size), torch.split(on(device, lot.targets), size))

    def loss(self, network: Network, targets: Tensor, values: Tensor) -> Tensor:
        return character_loss(values, targets, self.recipe.loss)

    def are_rubbish(self, examples: Examples) -> NDArray[np.bool_]:
        return np.asarray(examples.targets == len(self.labels))

    def most_likely(self, network: Network, examples: Examples) -> tuple[float, float | None]:
        values = values_of(network, examples.images).double()
        return likelihood.for_classes(values, torch.from_numpy(examples.targets), self.recipe.loss)

    def truths(self, examples: Examples) -> list[str]:
        return list(np.array([*self.labels, RUBBISH], object)[examples.targets])
