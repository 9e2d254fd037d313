"""The finders: for each thumbnail [H, W], the ink that is meant and the verdicts. A target is a `Truth`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lenet.arrays import Pixels
from lenet.model.card import Calibration
from lenet.model.preprocessing import LINE_THUMBNAIL
from lenet.readers.alphabet import BLANK, LAYOUT, UNKNOWN
from lenet.vision.box import Box
from lenet.vision.finder import CHARACTER_SIGHT, FEWEST_ROWS, INK_MAPS, LINE_SIGHT, STRIP_SIGHT, Verdict
from lenet.vision.thumbnails import scaled, thumbnail
from lenet_training.examples import Examples
from lenet_training.inference import values_of
from lenet_training.network import Network
from lenet_training.synthetic.character_scenes import Characters
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.line_scenes import Lines
from lenet_training.synthetic.scenes import made
from lenet_training.synthetic.specimens import Specimens
from lenet_training.tasks.base import Batch, Strength, Task, Verdicts, on

_DIGITS = tuple("0123456789")
_LINE_LABELS = (*_DIGITS, *".,-/:", UNKNOWN, *LAYOUT, BLANK)
_BATCH_AREA = 48 * 48  # the recipe's batch is of thumbnails so large; of larger ones, fewer
_FINER = {88 * 88: 2, 128 * 128: 1}  # areas for writing that would be lost, and how often each is taken
_INK_WEIGHT, _LEAST_INK = 2.5, 30  # the ink's loss is taken per pixel of ink, so that small writing counts as much
_RAREST = 0.0015  # a rarer shape would make batches too small to learn from
_OVERLAP = 0.5  # of the found ink with the true, for it to count as right


@dataclass(frozen=True, slots=True)
class Truth:
    ink: Pixels
    verdicts: tuple[bool, ...]


def _by_shape(examples: Examples, order: NDArray[np.int64]) -> dict[tuple[int, ...], list[int]]:
    groups = defaultdict(list)
    for row, image in zip(order.tolist(), examples.images[order], strict=True):
        groups[image.shape].append(row)
    return groups


def _stacked(examples: Examples, device: torch.device) -> Batch:
    truths = examples.targets.tolist()
    ink, verdicts = np.array([truth.ink for truth in truths]), np.array([truth.verdicts for truth in truths])
    pixels = on(device, np.array(examples.images.tolist())[:, None]).float()
    return Batch(pixels, (on(device, ink) / 255, on(device, verdicts).float()))


def _parts(values: Tensor) -> tuple[Tensor, Tensor]:
    """The logits of the ink, [N, H, W], and of the verdicts."""
    return F.pixel_shuffle(values[:, : len(INK_MAPS)], 2)[:, 0], values[:, len(INK_MAPS) :].amax(dim=(2, 3))


class Segmentation(Task):
    def synthesise(self, specimens: Specimens, dice: Dice, count: int) -> Examples:
        composer: Lines | Characters = Characters(specimens, _DIGITS, self.recipe.synthetic, dice, roomy=True)
        sights = {CHARACTER_SIGHT: 1}
        if self.recipe.preprocessing == LINE_THUMBNAIL:
            composer = Lines(specimens, _LINE_LABELS, self.recipe.synthetic, dice, roomy=True)
            sights = {LINE_SIGHT: 80, STRIP_SIGHT: 20}

        def example() -> tuple[Pixels, Truth]:
            scene, sight = composer.scene(), dice.weighted(sights)
            # A closer look has the full area, however small its view is.
            area = sight.first_area(Box(0, 0, *scene.picture.shape[::-1])) if dice.chance(0.7) else sight.area
            is_tiny = scene.unit * (area / scene.picture.size) ** 0.5 < FEWEST_ROWS
            small = thumbnail(
                scene.picture,
                dice.weighted(_FINER) if dice.chance(0.6 if is_tiny else 0.01 if scene.text else 0.15) else area,
            )
            ink = scaled(scene.shape, *small.shape[::-1])
            ink = np.minimum(ink * np.float32(290 / max(int(ink.max()), 1)), 255).astype(np.uint8)
            return small, Truth(ink, tuple(verdict in scene.verdicts for verdict in Verdict))

        return Examples.of_any_shape(*zip(*made(example, count), strict=True))

    def batches(
        self, examples: Examples, rng: np.random.Generator, device: torch.device, strength: Strength
    ) -> Iterator[Batch]:
        """Of one shape each. Sizes are powers of two, since cuDNN makes a plan for every new one."""
        batches = []
        for (height, width), rows in _by_shape(examples, rng.permutation(len(examples))).items():
            most = min(max(self.recipe.schedule.batch * _BATCH_AREA // (height * width), 1), len(rows))
            size = 1 << (most.bit_length() - 1)
            if len(rows) >= _RAREST * len(examples):
                batches += [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]
        return (_stacked(examples[np.array(batches[number])], device) for number in rng.permutation(len(batches)))

    def loss(self, network: Network, targets: tuple[Tensor, Tensor], values: Tensor) -> Tensor:
        (ink, verdicts), (true_ink, true_verdicts) = _parts(values), targets
        of_ink = F.binary_cross_entropy_with_logits(ink, true_ink, reduction="none").sum(dim=(1, 2))
        of_verdicts = F.binary_cross_entropy_with_logits(verdicts, true_verdicts, reduction="none").sum(dim=1)
        return (_INK_WEIGHT * of_ink / (true_ink.sum(dim=(1, 2)) + _LEAST_INK) + of_verdicts).mean()

    def are_rubbish(self, examples: Examples) -> NDArray[np.bool_]:
        return np.zeros(len(examples), bool)

    def most_likely(self, network: Network, examples: Examples) -> tuple[float, float | None]:
        return 1.0, None

    def judge(self, network: Network, calibration: Calibration, examples: Examples) -> Verdicts:
        """Right, if every verdict is, and if the ink is found wherever there is no doubt."""
        right = np.zeros(len(examples), bool)
        for rows in _by_shape(examples, np.arange(len(examples))).values():
            batch = _stacked(examples[np.array(rows)], torch.device("cpu"))
            (ink, verdicts), (true_ink, true_verdicts) = _parts(values_of(network, batch.pixels.numpy())), batch.targets
            shared, either = (join(ink.sigmoid(), true_ink).sum(dim=(1, 2)) for join in (torch.minimum, torch.maximum))
            is_clear = (true_verdicts[:, 0] > 0) & (true_verdicts[:, 2:].sum(dim=1) == 0)
            right[rows] = ((verdicts > 0) == true_verdicts).all(dim=1) & (~is_clear | (shared > _OVERLAP * either))
        return Verdicts(right, np.ones_like(right), np.ones(len(right)))
