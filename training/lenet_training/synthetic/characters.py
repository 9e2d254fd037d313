"""Single characters, and things that are none of the classes. Rubbish is class `len(labels)`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from string import digits

import numpy as np
from numpy.random import Generator

from lenet.arrays import Pixels
from lenet.vision.handwriting import fit, normalise
from lenet_training.examples import Examples
from lenet_training.recipe import Synthetic
from lenet_training.synthetic import pens, scenes

# A photograph is kept only if the normaliser found this much of the character. Otherwise its label would be wrong.
_MIN_OVERLAP, _MIN_OVERLAP_IN_CLUTTER = 0.75, 0.45

# Real digits turned into things that are none, so that rubbish also comes in a real hand. Mirrored, a 3 is an E and
# a 9 a P; on their sides, digits are m, w and the like. A 0, 1 or 8 would often stay what it is.
_MIRRORED, _UPSIDE_DOWN, _SIDEWAYS = "3479", "47", "2345679"


@dataclass(frozen=True)
class Characters:
    real: Examples
    labels: list[str]
    settings: Synthetic
    rng: Generator

    @cached_property
    def writable(self) -> list[str]:
        return [label for label in self.labels if pens.can_write(label)]

    @cached_property
    def strangers(self) -> list[str]:
        """None if a class has no known shape: one called "tick" may look like any of them."""
        return pens.strangers_to(self.labels) if self.writable == self.labels else []

    def pick(self, options: str | list[str]) -> str:
        return options[self.rng.integers(len(options))]

    def character(self, kind: str) -> tuple[Pixels, int]:
        if kind == "rubbish":
            return self.rubbish(), len(self.labels)
        if kind == "real" or not self.writable:
            row = self.rng.integers(len(self.real))
            return pens.redrawn(self.real.images[row, 0], self.rng), int(self.real.classes[row])
        label = self.pick(self.writable)
        pen = pens.drawn if kind == "drawn" and label in pens.forms() else pens.printed
        return pen(label, self.rng), self.labels.index(label)

    def neighbour(self) -> Pixels:
        return self.character(self.pick(["real", "drawn"]))[0]

    def rubbish(self) -> Pixels:
        luck = self.rng.random()
        if luck < 0.70 and self.strangers:
            return pens.drawn(self.pick(self.strangers), self.rng)
        if luck < 0.80 and (letters := [name for name in self.strangers if name.isascii() and name.isalpha()]):
            return pens.printed(self.pick(letters), self.rng)
        if luck < 0.85:
            return pens.scribbled(self.rng)
        if luck < 0.89 or not set(self.labels) <= set(digits):
            return self.pair()
        ink, number = self.character("real")
        label = self.labels[number]
        turns = [ink[:, ::-1]] * (label in _MIRRORED) + [ink[::-1]] * (label in _UPSIDE_DOWN)
        turns += [np.rot90(ink), np.rot90(ink, 3)] * (label in _SIDEWAYS)
        return np.ascontiguousarray(turns[self.rng.integers(len(turns))]) if turns else self.pair()

    def pair(self) -> Pixels:
        """Two whole characters side by side are not one."""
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
