"""A line of writing, as ink on nothing: what it says, and its characters set side by side."""

from dataclasses import dataclass
from functools import cached_property
from string import digits

import cv2
import numpy as np
from numpy.random import Generator

from lenet.arrays import Pixels
from lenet.vision.handwriting import Box, fit
from lenet_training.examples import Examples
from lenet_training.synthetic import pens, scenes
from lenet_training.synthetic.pens import HEIGHT, Pen

_MARKS = ".,-"
_SIGNS = "==::/'"  # strangers that are common in numbers, and that have no pen path of a character's size
_WITH_MARKS = 0.33
# The least and the most room between characters, in MNIST's pixels: crowded, usual, or one to a box.
_SPACINGS, _SPACING_SHARES = [(-2.8, 4), (-0.5, 4), (1, 9), (7, 22)], [0.52, 0.12, 0.31, 0.05]

Piece = tuple[Pixels, float]  # a tight crop, and where its middle lies below the line's, in heights of the writing


@dataclass(frozen=True)
class Writer:
    """Its hands are "native" (real characters as they are), "real" (those redrawn), "drawn" and "printed"."""

    real: Examples  # single characters, or none
    labels: list[str]
    rng: Generator

    @cached_property
    def _characters(self) -> list[str]:
        return [label for label in self.labels if label.isalnum() and pens.can_write(label)]

    @cached_property
    def _strangers(self) -> list[str]:
        signs = [sign for sign in _SIGNS if sign not in self.labels]
        return [name for name in pens.strangers_to(self.labels) if name not in "~" + _MARKS] + 4 * signs

    @cached_property
    def _rows(self) -> dict[str, np.ndarray]:
        rows = {label: np.flatnonzero(self.real.classes == n) for n, label in enumerate(self.labels)}
        return {label: found for label, found in rows.items() if len(self.real) and len(found)}

    def pick(self, options: str | list[str]) -> str:
        return options[self.rng.integers(len(options))]

    def spelling(self, *, strangers: bool) -> list[str]:
        rng, pool = self.rng, self._characters if self.rng.random() < 0.3 else list(digits)
        text = [self.pick(pool) for _ in range(rng.choice([1, 2, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9]))]
        if rng.random() < 0.2:  # round amounts and runs of one digit, which chance seldom gives
            start = int(rng.integers(len(text)))
            text[start : start + 3] = self.pick(["0", "0", "1", self.pick(pool)]) * len(text[start : start + 3])
        if rng.random() < _WITH_MARKS:
            for _ in range(rng.choice([0, 1, 1, 1, 2]) * (len(text) > 1)):
                if (text[place := int(rng.integers(1, len(text)))] + text[place - 1]).isalnum():
                    text.insert(place, self.pick("....,,-"))
            text[:0] = self.pick(["", "", "", "", "", "-", "-", "."])
            text += self.pick(["", "", "", "", "", "-", "-", ".", ".", ".-", ",-", ","])
        if strangers:
            for _ in range(rng.choice([1, 1, 1, 2, len(text)])):
                place = int(rng.choice([0, len(text), int(rng.integers(len(text) + 1))]))
                text[place : place + int(rng.random() < 0.5)] = [self.pick(self._strangers)]
        return [character for character in text if character not in _MARKS or character in self.labels]

    def _piece(self, character: str, hand: str, pen: Pen, font: int) -> Piece:
        rng = self.rng
        if character in _MARKS + _SIGNS:
            return _mark(character, pen.thickness, rng)
        if hand in ("real", "native") and character in self._rows:
            image = self.real.images[rng.choice(self._rows[character]), 0]
            if hand == "real":
                return pens.redrawn(image, rng), rng.normal(0, 0.04)
            box, zoom = Box.around(image), HEIGHT / fit.BOX
            ink = cv2.resize(image[box.slices], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            return np.asarray(ink, np.uint8), ((box.top + box.bottom) / 2 - 16.5) / fit.BOX
        if character.isascii() and character.isalnum() and (hand == "printed" or character not in pens.forms()):
            ink = pens.typeset(character, font)
            return ink, 0.5 - len(ink) / HEIGHT / 2
        ink = pens.drawn(character, rng, pen)
        if rng.random() < (0.35 if character == "0" else 0.5 if not character.isdigit() else 0.06):
            zoom = rng.uniform(0.6, 0.85)  # zeros and small letters are often low
            return np.asarray(cv2.resize(ink, None, fx=(1 + zoom) / 2, fy=zoom), np.uint8), rng.uniform(-0.1, 0.2)
        if rng.random() < (0.25 if character in "14579" else 0.06):
            zoom = rng.uniform(1.1, 1.45)  # and long strokes run on above or below the line
            down = (zoom - 1) / 2 * (1 if rng.random() < (0.7 if character in "479" else 0.3) else -1)
            return np.asarray(cv2.resize(ink, None, fx=1, fy=zoom), np.uint8), down
        return ink, rng.normal(0.1 * (character in "479") * rng.random(), 0.05)

    def line(self, text: list[str], hand: str) -> tuple[Pixels, list[int]]:
        """The writing, tightly cropped, and the places between its characters if there is room at all of them."""
        rng, font = self.rng, pens.any_font(self.rng)
        pen = Pen.any(rng) if hand == "drawn" else Pen(int(rng.integers(3, 7)), 1.0)
        pieces = [self._piece(character, hand, pen, font) for character in text]
        low, high = _SPACINGS[rng.choice(len(_SPACINGS), p=_SPACING_SHARES)]
        low = max(low, {"printed": 0.3, "drawn": -1.8}.get(hand, low))
        page = np.zeros((2 * HEIGHT + 32, sum(ink.shape[1] for ink, _ in pieces) + len(text) * 56 + 24), np.uint8)
        right, gaps, drift = 8, [], rng.normal(0, 0.025) * (hand in ("real", "drawn"))
        for number, (ink, down) in enumerate(pieces):
            gap = round(rng.uniform(low, high) * HEIGHT / fit.BOX)
            is_mark, after_mark = (text[n] in _MARKS + _SIGNS for n in (number, max(number - 1, 0)))
            # Nobody can see a dot that lies in a digit, or tell two ones that lie on each other.
            slim, broad = sorted((ink.shape[1], pieces[number - 1][0].shape[1]))
            if not number:
                gap = 0
            elif is_mark or after_mark:
                gap = max(gap, int(rng.integers(1, 8)))
            else:
                gap = max(gap, 1 if broad < 16 else -slim // 2 if hand == "native" else 7 - slim // 2)
            top = round(len(page) / 2 + HEIGHT * (down + drift * (number - len(text) / 2)) - len(ink) / 2)
            scenes.stamp(page, ink, right + gap, top)
            if hand == "drawn" and number and gap < 14 and not (is_mark or after_mark):
                joins = 0.35 if text[number] == "0" and text[number - 1] in "05" else 0.03
                if rng.random() < joins:  # the pen runs on from the character before
                    start = right - slim // 2, top + int(rng.integers(0, 14) if joins > 0.1 else rng.integers(len(ink)))
                    end = right + gap + ink.shape[1] // 2, top + int(rng.integers(0, 5))
                    cv2.line(page, start, end, (rng.uniform(130, 255),), max(pen.thickness - 1, 1), cv2.LINE_AA)
            gaps += [right + gap // 2] * (number > 0)
            right += gap + ink.shape[1]
        box = Box.around(page)
        return page[box.slices], [x - box.left for x in gaps] if low > 5 else []


def _mark(character: str, thickness: int, rng: Generator) -> Piece:
    canvas = np.zeros((2 * HEIGHT, 2 * HEIGHT + 16), np.uint8)

    def stroke(x: float, y: float, across: float, down: float, width: int = thickness) -> None:
        """In heights of the writing, from the middle of the line."""
        points = np.array([(x, y), (x + across / 2, y + down / 2), (x + across, y + down)])
        points[1] += rng.normal(0, 0.04) * np.array([down, -across])
        points = points * HEIGHT + (16, HEIGHT)
        cv2.polylines(canvas, [np.rint(points).astype(np.int32)], False, (rng.uniform(200, 255),), width, cv2.LINE_AA)

    def dot(y: float) -> None:
        across, down = rng.uniform(-0.06, 0.06, 2)
        stroke(0, y, across, down, thickness + int(rng.choice([0, 1, 1, 2, 3, 5])))

    if character == ".":
        dot(rng.uniform(0.28, 0.55) if rng.random() < 0.88 else rng.uniform(-0.05, 0.28))
    elif character in ",'":
        length = rng.uniform(0.2, 0.45)
        stroke(0.1, rng.uniform(0.28, 0.48) if character == "," else -0.68, -length * rng.uniform(-0.1, 0.7), length)
    elif character == ":":
        dot(rng.uniform(-0.3, -0.1))
        dot(rng.uniform(0.2, 0.45))
    elif character == "/":
        stroke(0, rng.uniform(0.62, 0.8), rng.uniform(0.55, 0.95), rng.uniform(-1.6, -1.35))
    else:
        length = rng.uniform(0.25, 0.75) if rng.random() < 0.85 else rng.uniform(0.75, 1.6)
        y = rng.normal(0.02, 0.14) - 0.12 * (character == "=")
        for down in (0, rng.uniform(0.22, 0.35))[: 1 + (character == "=")]:
            stroke(rng.uniform(0, 0.08), y + down, length, length * rng.normal(-0.05, 0.1))
    box = Box.around(canvas)
    return canvas[box.slices], (box.top + box.bottom) / 2 / HEIGHT - 1
