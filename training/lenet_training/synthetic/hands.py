"""A writer: what all the characters of one line have in common. Lengths are in heights of a digit."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from lenet_training.synthetic import glyphs
from lenet_training.synthetic.dice import Dice


class Style(Enum):
    PATHS = auto()  # recorded pen paths, and the forms of `strokes.txt`
    STRAIGHT = auto()  # those forms with no tremor, as from a mouse or in block letters. Its strokes are like rules.
    SKELETONS = auto()  # real characters, drawn again with this hand's pen
    PICTURES = auto()  # real characters as they are
    TYPE = auto()
    SEGMENTS = auto()


@dataclass(frozen=True)
class Hand:
    style: Style
    pen: float  # the width of its stroke
    heavy: float  # and of a down stroke, which a pointed or a broad nib makes wider
    slant: float = 0.0  # to the right, for each unit upwards
    breadth: float = 1.0
    gap: float = 0.2  # between characters
    spacing: float = 0.0  # by how much that varies
    care: float = 0.0  # from 0, for print, to about 1: how much the characters differ in size and place
    haste: float = 0.0  # the length over which corners are rounded
    lag: float = 0.0  # of the pen's sideways motion, which turns a corner into a loop
    joining: float = 0.0  # how often the pen stays down between strokes
    flourish: float = 0.0  # how often it runs on at the end of a character
    zeros: float = 1.0  # their size, after another digit
    forms: float = 0.5  # the share of pen paths that are forms and not recordings
    first_set: float = 0.4  # how often a real character is from the training data proper, if there are other sets
    font: int = 0

    @property
    def is_pen(self) -> bool:
        return self.style in (Style.PATHS, Style.STRAIGHT, Style.SKELETONS)

    @classmethod
    def any(cls, style: Style, dice: Dice) -> Self:
        if style is Style.TYPE:
            return cls(style, 0.1, 0.1, 0, dice.factor(0.14), dice.uniform(0.04, 0.26), font=glyphs.any_font(dice))
        if style is Style.SEGMENTS:
            pen, slant = dice.uniform(0.06, 0.15), dice.choice((0, dice.uniform(0.05, 0.2)))
            return cls(style, pen, pen, slant, dice.uniform(0.45, 0.62), pen + dice.uniform(0.08, 0.25))
        gap = dice.uniform(*dice.weighted({(-0.06, 0.1): 28, (0.06, 0.3): 52, (0.3, 0.55): 16, (0.55, 1.0): 4}))
        if style is Style.PICTURES:
            pen, as_they_are = dice.uniform(0.07, 0.15), dice.chance(0.6)
            slant, breadth = (0, 1) if as_they_are else (dice.gauss(0.03, 0.13), dice.factor(0.15))
            care = dice.uniform(0, 0.4 if as_they_are else 1)
            return cls(
                style,
                pen,
                pen,
                slant,
                breadth,
                gap,
                dice.uniform(0.04, 0.11),
                care,
                first_set=0.95 if as_they_are else 0.4,
            )
        if style is Style.STRAIGHT:
            pen, slant = dice.scale(0.02, 0.17), dice.choice((0, 0, 0, dice.gauss(0.05, 0.12)))
            care, haste = dice.uniform(0.01, 0.8), dice.uniform(0.005, 0.03)
            return cls(style, pen, pen, slant, 1.1 * dice.factor(0.2), max(gap, 0.1) + pen, 0.04, care, haste, forms=1)
        pen = dice.scale(0.03, 0.13) if dice.chance(0.95) else dice.uniform(0.13, 0.19)
        breadth = min(max(1.05 * dice.factor(0.27), 0.5 + 2.8 * pen), 1.9)
        return cls(
            style,
            pen,
            heavy=pen + dice.uniform(0.03, 0.09) * (pen < 0.08 and dice.chance(0.25)),
            slant=dice.uniform(0.2, 0.8) if dice.chance(0.38) else dice.gauss(0.05, 0.14),
            breadth=breadth,
            gap=gap + pen / 2,
            spacing=dice.uniform(0.04, 0.09),
            care=dice.uniform(0.3, 1.25),
            haste=dice.uniform(0.01, 0.09),
            lag=dice.jitter(0.022),
            joining=dice.random() ** 2.2,
            flourish=dice.random() ** 2 * 0.6,
            zeros=dice.uniform(0.5, 0.9) if dice.chance(0.35) else 1,
            forms=dice.choice((0.15, 0.5, 0.7, 0.95)),
        )
