"""Examples that MNIST lacks: other hands and pens, photographs of them, and things that are not digits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lenet.arrays import Pixels
from lenet.handwriting import fit, normalise
from lenet.progress import Progress
from lenet.workers import in_parallel
from lenet_training.examples import Examples
from lenet_training.recipe import Synthetic
from lenet_training.synthetic import pens, scenes

_LOT = 2000  # examples made from one seed, so that the result does not depend on the number of workers
# A photograph is kept only if the normaliser found this much of the character. Otherwise its label would be wrong.
_MIN_OVERLAP, _MIN_OVERLAP_IN_CLUTTER = 0.75, 0.45

# Real digits turned into things that are none, so that rubbish also comes in a real hand. Mirrored, a 3 is an E and
# a 9 a P; on their sides, digits are m, w and the like. A 0, 1 or 8 would often stay what it is.
_MIRRORED, _UPSIDE_DOWN, _SIDEWAYS = "3479", "47", "2345679"


@dataclass(frozen=True)
class _Source:
    real: Examples
    labels: list[str]
    settings: Synthetic
    rng: Generator

    def pick(self, options: str | list[str]) -> str:
        return options[self.rng.integers(len(options))]

    def character(self, kind: str) -> tuple[Pixels, int]:
        if kind == "rubbish":
            return self.rubbish(), len(self.labels)
        if kind == "real":
            row = self.rng.integers(len(self.real))
            return pens.redrawn(self.real.images[row, 0], self.rng), int(self.real.classes[row])
        label = self.pick(self.labels)
        return (pens.drawn if kind == "drawn" else pens.printed)(label, self.rng), self.labels.index(label)

    def neighbour(self) -> Pixels:
        return self.character(self.pick(["real", "drawn"]))[0]

    def rubbish(self) -> Pixels:
        others = [name for name, forms in pens.forms().items() if not name.isdigit() for _ in forms]
        luck = self.rng.random()
        if luck < 0.70:
            return pens.drawn(self.pick(others), self.rng)
        if luck < 0.80:
            return pens.printed(self.pick([name for name in others if name.isascii() and name.isalpha()]), self.rng)
        if luck < 0.85:
            return pens.scribbled(self.rng)
        if luck < 0.89:
            return self.pair()
        ink, number = self.character("real")
        label = self.labels[number]
        turns = [ink[:, ::-1]] * (label in _MIRRORED) + [ink[::-1]] * (label in _UPSIDE_DOWN)
        turns += [np.rot90(ink), np.rot90(ink, 3)] * (label in _SIDEWAYS)
        return np.ascontiguousarray(turns[self.rng.integers(len(turns))]) if turns else self.pair()

    def pair(self) -> Pixels:
        """Two whole digits side by side are a number, not a digit."""
        first, second = self.neighbour(), self.neighbour()
        height, gap = max(len(first), len(second)), int(self.rng.integers(0, 10))
        return np.hstack(
            [np.pad(ink, ((height - len(ink), 0), (0, room))) for ink, room in ((first, gap), (second, 0))]
        )

    def examples(self) -> Iterator[tuple[Pixels, int]]:
        kinds, weights = zip(*self.settings.mix.model_dump().items(), strict=True)
        while True:
            kind = kinds[self.rng.choice(len(kinds), p=np.divide(weights, sum(weights)))]
            ink, number = self.character(kind)
            if self.rng.random() >= self.settings.photographed:
                yield fit.fitted(np.divide(ink, 255, dtype=np.float32)), number
                continue
            cluttered = kind != "rubbish" and self.rng.random() < self.settings.cluttered
            picture, box = scenes.photographed(ink, self.rng, self.neighbour if cluttered else None)
            glyph = normalise(picture)
            if glyph and glyph.box.overlap(box) >= (_MIN_OVERLAP_IN_CLUTTER if cluttered else _MIN_OVERLAP):
                yield glyph.pixels, number


def _make_lot(shared: tuple[Examples, list[str], Synthetic], job: tuple[list[int], int]) -> Examples:
    seed, count = job
    examples = _Source(*shared, np.random.default_rng(seed)).examples()
    images, classes = zip(*(next(examples) for _ in range(count)), strict=True)
    return Examples(np.stack(images)[:, None], np.array(classes, np.int64))


def synthesise(
    real: Examples, labels: list[str], settings: Synthetic, count: int, seed: list[int], task: str, progress: Progress
) -> Examples:
    """`count` examples, of which those from real images come from `real` alone. Rubbish is class `len(labels)`."""
    jobs = [([*seed, start], min(_LOT, count - start)) for start in range(0, count, _LOT)]
    lots = [real[:0]]
    for lot in in_parallel(_make_lot, (real, labels, settings), jobs):
        lots.append(lot)
        progress(task, sum(map(len, lots)), count)
    return Examples.joined(lots)
