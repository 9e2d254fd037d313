"""Pictures of one character, and of what must not pass for one."""

from dataclasses import astuple, replace
from functools import cached_property
from string import digits

import cv2
import numpy as np

from lenet.vision.finder import Verdict
from lenet.vision.thumbnails import scaled
from lenet_training.synthetic import glyphs
from lenet_training.synthetic.hands import Hand, Style
from lenet_training.synthetic.pad import Pad
from lenet_training.synthetic.scenes import BARE_STROKES, Composer, Margins, Scene
from lenet_training.synthetic.stationery import Area

RUBBISH = "\0"  # the text of a scene whose writing is none of the labels


class Characters(Composer):
    @cached_property
    def _writable(self) -> list[str]:
        return [label for label in self.labels if glyphs.can_write(label)]

    @cached_property
    def _unknown(self) -> list[str]:
        """None if a class has no known shape: one called "tick" may look like any of them."""
        return glyphs.unknown_to(self.labels) if len(self._writable) == len(self.labels) else []

    @cached_property
    def _pictured(self) -> tuple[list[str], list[int]]:
        labels = [label for label in self.labels if label in self.specimens.pictures]
        return labels, [len(self.specimens.pictures[label][0]) for label in labels]

    def _pad_and_label(self) -> tuple[Pad, str]:
        style, dice = self.style(), self.dice
        if self._pictured[0] and (style in (Style.PICTURES, Style.SKELETONS) or not self._writable):
            label = dice.choices(*self._pictured)[0]
            style = style if style is Style.SKELETONS and label in set(digits) else Style.PICTURES
        else:
            label = dice.choice(self._writable)
        pad = self.pad(style)
        # A lone character has no line to show its slant, and a strong one would turn it into another.
        hand = replace(pad.hand, haste=pad.hand.haste * 0.8, joining=pad.hand.joining / 2)
        pad.hand = replace(hand, slant=hand.slant * 0.75, breadth=hand.breadth**0.8)
        return pad, label

    def _other(self, pad: Pad) -> str:
        return self.dice.choice(self._pictured[0] if pad.hand.style is Style.PICTURES else self._writable or digits)

    def _neighbour(self, pad: Pad) -> str:
        """Half of a 1 is still a 1, and so a second character."""
        other = self._other(pad)
        return "7" if other == "1" else other

    def written(self) -> tuple[Pad, str]:
        """One character or one piece of rubbish, with nothing around it."""
        pad, label = self._pad_and_label()
        if not self.is_rubbish():
            pad.write(label)
            return pad, label
        dice, are_digits = self.dice, set(self.labels) <= set(digits)
        kinds = {"unknown": 74 * bool(self._unknown), "scribble": 5, "pair": 5 * (not self.roomy)}
        match dice.weighted(
            kinds | {"struck": 3 * are_digits * (not self.roomy), "fraction": 4 * are_digits * (not self.roomy)}
        ):
            case "unknown":
                marks = [sign for sign in "?✓□" if sign in self._unknown]  # common in cells, and like 7, 1 and 0
                name = dice.choice(marks if marks and dice.chance(0.08) else self._unknown)
                style = dice.weighted(
                    {Style.PATHS: 78, Style.STRAIGHT: 10 * (name != "□"), Style.TYPE: 12 * name.isalpha()}
                )
                hand = Hand.any(style, dice)
                pad.hand = replace(hand, haste=hand.haste / 2, slant=hand.slant / 2)
                pad.write(name)
            case "scribble":
                pad.place(glyphs.scribble(dice), 0)
            case "pair":
                pad.write(label)
                pad.write(self._other(pad), gap=dice.uniform(-0.05, 0.25))
            case "struck":
                self.strike(pad, *pad.write(label))
            case _:
                pad.hand = Hand.any(Style.PATHS, dice)
                self.fraction(pad)
        return pad, RUBBISH

    def scene(self) -> Scene:
        """Those that are to be doubted come only in roomy scenes, which are the finder's."""
        dice, margins = self.dice, self.margins()
        if self.roomy and dice.chance(BARE_STROKES):
            return self.bare_strokes()
        kinds = {"alone": 70, "crowded": 40 * self.settings.cluttered, "icon": 12}
        if self.roomy:
            kinds |= {"several": 22, "struck": 5, "cut off": 3, "empty": 19, "page": 1.5}
        if (kind := dice.weighted(kinds)) in ("empty", "page"):
            return self.empty() if kind == "empty" else self.page()
        if kind == "icon":
            return self._icon()
        verdicts = set()
        pad, label = self.written() if kind == "alone" else self._pad_and_label()
        if kind == "crowded":
            margins = self._crowd(pad, label)
        elif kind == "several":
            self._several(pad, label)
            tight = dice.chance(0.15)
            margins = Margins(*(dice.uniform(0, 0.08) if tight else max(side, 0) for side in astuple(margins)))
            verdicts = {Verdict.SEVERAL}
        elif kind == "struck":
            (self.strike if dice.chance(0.85) else self.scribble_out)(pad, *pad.write(label))
            verdicts = {Verdict.STRUCK_OUT}
        elif kind == "cut off":
            left, right = pad.write(label if label != "1" else "8")
            side = dice.choice(("left", "top", "right", "bottom"))
            lost = dice.uniform(0.35, 0.55) * (right - left if side in ("left", "right") else 1)
            margins = replace(Margins(*(dice.uniform(0.25, 1) for _ in range(4))), **{side: -lost})
            verdicts = {Verdict.CUT_OFF}
        elif dice.chance(0.03):  # a full stop
            pad.meant = False
            pad.write(".")
        elif dice.chance(0.02):  # an underline
            pad.meant, y = False, dice.uniform(0.3, 0.55)
            pad.draw(complex(-0.2, y), complex(pad.x + 0.4, y))
        laid = self.lay(
            pad.inked(dice.jitter(0.06) * (pad.hand.style is not Style.STRAIGHT)), margins, whole=kind == "several"
        )
        return self.finished(laid, label, verdicts)

    def _icon(self) -> Scene:
        """As data sets hold them: small, often bold, filling a square, and as often light as dark."""
        dice, (pad, label) = self.dice, self.written()
        ink = np.pad(pad.inked().shape, 3)
        ink = glyphs.cropped(cv2.dilate(ink, np.ones([dice.choice((1, 1, 2, 3, 4, 5))] * 2, np.uint8)))
        side, (height, width) = dice.choice((12, 14, 16, 16, 16, 20, 24, 28, 32)), ink.shape
        if width > 0.4 * height:
            width = round(width + (height - width) * dice.random() * dice.chance(0.4))
        zoom = side * dice.choice((1, 1, dice.uniform(0.7, 1))) / max(height, width)
        small = scaled(ink, max(round(zoom * width), 2), max(round(zoom * height), 2))
        shape = np.pad(small, [((side - length) // 2, (side - length + 1) // 2) for length in small.shape])
        shape = glyphs.stretched(np.asarray(cv2.GaussianBlur(shape, (3, 3), dice.uniform(0.3, 0.7)), np.uint8))
        return self.as_it_is(shape, label, Area(0, 0, side, side, side), side, light=dice.chance(0.5))

    def _crowd(self, pad: Pad, label: str) -> Margins:
        """Cut from a line: the picture's edges go through its neighbours."""
        dice = self.dice
        pad.hand = replace(pad.hand, slant=pad.hand.slant * 1.3, gap=dice.uniform(-0.06, 0.3), zeros=1)
        margins, pad.meant = Margins(*(dice.uniform(-0.04, 0.4) for _ in range(4))), False
        before = pad.write(self._neighbour(pad)) if dice.chance(0.6) else None
        pad.meant = True
        left, right = pad.write(label)
        pad.meant, lean = False, max(pad.hand.slant, 0)
        if before:
            margins.left = left - before[1] + (before[1] - before[0]) * dice.uniform(0.15, 0.65) - lean * 0.3
        if dice.chance(0.3):
            margins.right = max(pad.write(dice.choice("..,"))[1] - right + dice.uniform(-0.1, 0.25), 0)
        elif dice.chance(0.7):
            start, end = pad.write(self._neighbour(pad))
            margins.right = start - right + (end - start) * dice.uniform(0.15, 0.65) - lean * 0.3
        if dice.chance(0.15):  # and through the line above or below
            rise = dice.choice((1, -1)) * dice.uniform(1.05, 1.3)
            pad.write(self._other(pad), rise=rise, middle=(left + right) / 2 + dice.jitter(0.3))
        return replace(margins, left=max(margins.left, -0.03), right=max(margins.right, -0.03))

    def _several(self, pad: Pad, label: str) -> None:
        """More than one character shows whole. Below, x is the one that is meant, o another, s a smaller one, _ a gap,
        % a fraction, and ^ a character above it.
        """
        dice, gap, middle = self.dice, None, 0.0
        shapes = {
            "xo": 10,
            "x_o": 1,
            "oxo": 2,
            "ooxoo": 1.5,
            ".x": 2.5,
            ",x": 0.5,
            "-x": 2,
            "x.s": 2.5,
            "x1": 1.5,
            "1x": 1,
            "x%": 1,
            "%": 1,
            "x.o": 0.7,
            "x^": 0.4,
        }
        for kind in dice.weighted(shapes):
            pad.meant = kind == "x"
            if kind == "_":
                gap = dice.uniform(0.4, 2)
            elif kind == "%":
                pad.meant, pad.hand = True, replace(Hand.any(Style.PATHS, dice), slant=pad.hand.slant)
                self.fraction(pad)
            elif kind == "^":
                pad.write(self._other(pad), size=dice.uniform(0.7, 1), rise=dice.uniform(1.2, 1.8), middle=middle)
            else:
                character = label if kind == "x" else self._other(pad) if kind in "os" else kind
                middle = sum(pad.write(character, size=dice.uniform(0.38, 0.8) if kind == "s" else 1, gap=gap)) / 2
