"""One pass's examples as shuffled and distorted batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lenet.fields.batching import padded
from lenet_training.distortions import distort, distort_fields
from lenet_training.examples import Examples
from lenet_training.recipe import Recipe

# Images are distorted this many batches at a time, since small calls cost more in overhead than in work.
_BATCHES_AT_ONCE, _LEAST_AT_ONCE = 4, 256


@dataclass(frozen=True)
class Batch:
    pixels: Tensor  # floats from 0 to 255
    classes: Any  # a tensor of class numbers, or for fields an array of `Text`
    widths: list[int] | None = None  # of each field, without its padding


def batches(
    examples: Examples, recipe: Recipe, number: int, device: torch.device, strength: Callable[[float], float]
) -> Iterator[Batch]:
    """The same for the same pass `number`. `strength` gives the distortion's from the share of the pass done."""
    rng = np.random.default_rng([recipe.seed, number])
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    order, size = rng.permutation(len(examples)), recipe.schedule.batch
    if size > 1 and len(order) % size == 1:
        order = order[:-1]  # batch normalisation cannot take a last batch of one
    if examples.are_fields:
        # A batch is as wide as its widest field, so like widths go together.
        widths = np.array([image.shape[1] for image in examples.images])
        order = order[np.argsort(widths[order] * rng.uniform(0.96, 1.04, len(order)))]
        starts = rng.permutation(np.arange(0, len(order), size))
        for done, start in enumerate(starts):
            fields = examples[order[start : start + size]]
            pixels = torch.from_numpy(padded(list(fields.images))).to(device)
            wide = distort_fields(pixels, recipe.distortion, generator, strength(done / len(starts)))
            stretch = wide.shape[3] / pixels.shape[3]
            yield Batch(wide, fields.classes, [round(stretch * image.shape[1]) for image in fields.images])
        return

    distorted = recipe.is_for_writing and any(recipe.distortion.model_dump(exclude={"fade_to"}).values())
    at_once = size * max(_BATCHES_AT_ONCE, _LEAST_AT_ONCE // size)
    for start in range(0, len(order), at_once):
        lot = examples[order[start : start + at_once]]
        pixels = torch.from_numpy(lot.images).to(device)
        pixels = distort(pixels, recipe.distortion, generator, strength(start / len(order))) if distorted else pixels
        classes = torch.from_numpy(lot.classes).to(device)
        yield from map(Batch, torch.split(pixels.float(), size), torch.split(classes, size))
