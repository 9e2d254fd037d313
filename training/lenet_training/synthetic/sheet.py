"""A piece of paper, and what is printed and written on it. Places are x + iy, in its pixels."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.inking import UNIT, Writing

_FINE = 4  # OpenCV's bits for fractions of a pixel


@dataclass(frozen=True)
class Rule:
    """How a printed line looks."""

    width: float  # pixels
    tone: float  # 1 is as dark as the writing
    dashes: float = 0.0  # pixels from one to the next

    @classmethod
    def any(cls, unit: float, dice: Dice) -> Self:
        width = unit * (dice.scale(0.02, 0.09) if dice.chance(0.85) else dice.uniform(0.09, 0.2))
        return cls(width, dice.uniform(0.2, 1.5), max(unit * dice.uniform(0.1, 0.4), 3) * dice.chance(0.16))


class Sheet:
    def __init__(self, width: float, height: float, unit: float) -> None:
        """`unit` is the height of a digit."""
        self.width, self.height, self.unit = max(round(width), 6), max(round(height), 6), unit
        self.faintest, self.crowding = 1.0, 0.1  # as of the `Writing` that is meant
        # All bright on black. In `printing` 128 is as dark as the writing.
        self.ink, self.shape, self.printing, self.outside = np.zeros((4, self.height, self.width), np.uint8)

    def write(
        self, writing: Writing, origin: complex, *, size: float = 1, tone: float = 1, meant: bool = False
    ) -> None:
        """With the line's own origin at `origin`. What falls beyond the edge is lost."""
        if meant:
            self.faintest, self.crowding = writing.faintest, writing.crowding
        zoom = size * self.unit / UNIT
        corner = origin - zoom * writing.origin
        left, top = round(corner.real), round(corner.imag)
        sides = [max(round(zoom * side), 1) for side in writing.ink.shape[::-1]]
        for source, page, strength in ((writing.ink, self.ink, tone), (writing.shape, self.shape, 1))[: 1 + meant]:
            small = cv2.resize(source, sides, interpolation=cv2.INTER_AREA if zoom < 0.8 else cv2.INTER_LINEAR)
            part = small[max(0, -top) : max(0, self.height - top), max(0, -left) : max(0, self.width - left)]
            if part.size:
                place = page[max(0, top) :, max(0, left) :][: len(part), : part.shape[1]]
                np.maximum(place, cv2.convertScaleAbs(part, alpha=strength), out=place)

    def rule(self, start: complex, end: complex, look: Rule) -> None:
        if not look.dashes:
            return self.curves(np.array([[start, end]]), look)
        marks = np.arange(0, 1, look.dashes / max(abs(end - start), 1))[:, None]
        return self.curves(
            start + (end - start) * (marks + np.array([0, 0.38 * look.dashes / max(abs(end - start), 1)])), look
        )

    def box(self, corner: complex, opposite: complex, look: Rule) -> None:
        corners = [corner, complex(opposite.real, corner.imag), opposite, complex(corner.real, opposite.imag)]
        for side in range(4):
            self.rule(corners[side - 1], corners[side], look)

    def curves(self, points: np.ndarray, look: Rule) -> None:
        """[curves, points]. OpenCV's smooth lines come out a pixel wider than asked, so thin ones are made paler."""
        lines = np.rint(np.stack([points.real, points.imag], axis=-1) * 2**_FINE).astype(np.int32)
        level = min(128 * look.tone * min(0.35 + look.width / 1.3, 1), 255)
        drawn = cv2.polylines(
            np.zeros_like(self.printing),
            list(lines),
            False,
            (level,),
            max(round(look.width - 0.8), 1),
            cv2.LINE_AA,
            _FINE,
        )
        np.maximum(self.printing, drawn, out=self.printing)

    def cover(self, corners: list[complex], *, inside: bool) -> None:
        """What is not paper: a scanner's margin inside the corners, or a desk outside them."""
        mask = np.zeros_like(self.outside)
        points = np.rint(np.array([(z.real, z.imag) for z in corners]) * 2**_FINE).astype(np.int32)
        cv2.fillPoly(mask, [points], (255,), cv2.LINE_AA, _FINE)
        np.maximum(self.outside, mask if inside else ~mask, out=self.outside)

    def turn(self, degrees: float) -> None:
        matrix = cv2.getRotationMatrix2D((self.width / 2, self.height / 2), degrees, 1)
        for page in (self.ink, self.shape, self.printing, self.outside):
            border = cv2.BORDER_REPLICATE if page is self.printing or page is self.outside else cv2.BORDER_CONSTANT
            page[:] = cv2.warpAffine(page, matrix, (self.width, self.height), borderMode=border)

    @property
    def diagonal(self) -> float:
        return math.hypot(self.width, self.height)


def cloud(shape: tuple[int, ...], cell: float, dice: Dice) -> np.ndarray:
    """A smooth random field of unit spread, whose features are about `cell` pixels wide."""
    coarse = dice.noise(*(int(side / max(cell, 1)) + 2 for side in shape))
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)) * np.float32(1.4)
