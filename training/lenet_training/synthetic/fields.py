"""Whole fields: a line of writing on a form, passed through the same `normalise_field` as a user's picture."""

from collections.abc import Iterator
from string import digits

import cv2
import numpy as np
from numpy.random import Generator

from lenet.arrays import Pixels
from lenet.readers.decoding import OTHER
from lenet.vision.fields.strip import MARGIN, normalise_field
from lenet.vision.handwriting import Box, fit
from lenet_training.examples import Examples, Text
from lenet_training.recipe import Synthetic
from lenet_training.synthetic import pens, scenes, stationery
from lenet_training.synthetic.pens import HEIGHT
from lenet_training.synthetic.writing import Writer

_HANDS = ("native", "real", "drawn", "printed")
_NATIVE = 0.82  # of the fields of real digits, this share takes them as they are


class Fields:
    def __init__(self, real: Examples, labels: list[str], settings: Synthetic, rng: Generator) -> None:
        self.labels, self.settings, self.rng, self.writer = labels, settings, rng, Writer(real, labels, rng)

    def examples(self) -> Iterator[tuple[Pixels, Text]]:
        rng, mix = self.rng, self.settings.mix
        weights = np.array([_NATIVE * mix.real, (1 - _NATIVE) * mix.real, mix.drawn, mix.printed])
        rubbish = mix.rubbish / (weights.sum() + mix.rubbish)
        if not len(self.writer.real) or not weights.any():
            weights = np.array([0, 0, mix.drawn + mix.real or 1, mix.printed])
        while True:
            hand, is_rubbish = _HANDS[rng.choice(len(_HANDS), p=weights / weights.sum())], rng.random() < rubbish
            if is_rubbish and rng.random() < 0.2:
                picture, label = self._nothing_to_read()
                if (strip := normalise_field(picture)) and strip.alone and strip.pixels.shape[1] < 400:
                    yield strip.pixels, Text(label)
                continue
            text = self.writer.spelling(strangers=is_rubbish)
            ink, gaps = self.writer.line(text, hand)
            strip = normalise_field(self._picture(ink, gaps, hand))
            # Where the normaliser lost much of the writing, or took in much else, the label would be wrong.
            expected = ink.shape[1] / HEIGHT * fit.BOX
            if strip and strip.alone and 0.55 * expected < strip.pixels.shape[1] - 2 * MARGIN < 1.7 * expected + 30:
                yield strip.pixels, Text("".join(c if c in self.labels else OTHER for c in text))

    def _picture(self, ink: Pixels, gaps: list[int], hand: str) -> Pixels:
        rng = self.rng
        if not gaps and hand != "native" and rng.random() < 0.45:
            ink = pens.leaning(ink, rng.uniform(0.05, 0.25 if hand == "printed" else 0.8))
        height, width = ink.shape
        left, right, top, bottom = (HEIGHT * rng.uniform(0, 0.7, 4) ** 1.5 * (1.4, 1.4, 1, 1)).astype(int).tolist()
        page = np.zeros((top + height + bottom + 4, left + width + right + 4), np.uint8)
        scenes.stamp(page, ink, left + 2, top + 2)
        if rng.random() >= self.settings.photographed * (0.2 if hand == "native" else 1):
            zoom = rng.choice([fit.BOX / HEIGHT, rng.uniform(0.42, 1)])
            return ~np.asarray(cv2.resize(page, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), np.uint8)
        printing = None
        if rng.random() < self.settings.cluttered:
            writing = Box(left, top, left + width, top + height)
            printing = stationery.printing(page.shape, writing, [left + x for x in gaps], rng)
        return scenes.on_paper(page, rng.uniform(0.3 if rng.random() < 0.2 else 0.5, 0.9), rng, printing)

    def _nothing_to_read(self) -> tuple[Pixels, str]:
        """Printed paper with no writing; a scribble; or two lines that touch."""
        rng, luck = self.rng, self.rng.random()
        if luck < 0.55:
            page = np.zeros((rng.integers(60, 100), rng.integers(120, 320)), np.uint8)
            left, top = int(rng.integers(5, 30)), (len(page) - HEIGHT) // 2
            writing = Box(left, top, page.shape[1] - left, top + HEIGHT)
            zoom = rng.uniform(0.5, 0.9)
            return scenes.on_paper(page, zoom, rng, stationery.printing(page.shape, writing, [], rng)), ""
        if luck < 0.75:
            count = int(rng.integers(1, 4))
            scribbles = [cv2.resize(pens.scribbled(rng), (int(rng.integers(40, 70)), HEIGHT)) for _ in range(count)]
            return self._picture(np.hstack(scribbles), [], "drawn"), OTHER * count
        upper, lower = self._digits(), self._digits()
        top = len(upper) - int(rng.integers(4, 16))
        page = np.zeros((top + len(lower), max(upper.shape[1], lower.shape[1])), np.uint8)
        scenes.stamp(page, upper, 0, 0)
        scenes.stamp(page, lower, 0, top)
        return self._picture(page, [], "native"), OTHER * max(round(page.shape[1] / len(page) * 1.2), 1)

    def _digits(self) -> Pixels:
        text = [self.writer.pick(digits) for _ in range(self.rng.integers(2, 7))]
        return self.writer.line(text, self.writer.pick(["drawn", "real"]))[0]
