"""A sheet of paper to compose test pictures on. It shares no code with the synthesis of training data."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from lenet.arrays import Floats, Pixels

Digits = Mapping[str, Sequence[Pixels]]  # for each digit, its examples: bright on black, as in MNIST
Point = tuple[float, float]

_UNIT = 48  # pixels in a digit's height, while composing
_ORIGIN = (4, 3)  # the room to the left of the writing and above it, in digit heights
_SIZE = (20, 5)
_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral", "cmss10", "cmtt10")
_INKS = ((20, 20, 22), (45, 45, 50), (25, 40, 125), (15, 25, 80), (130, 25, 30))
_PAPERS = ((250, 250, 250), (236, 236, 236), (240, 232, 208), (205, 205, 200), (218, 230, 240), (186, 178, 165))
# The corners of a seven-segment digit are numbered row by row; each digit is one or two walks along them.
_SEGMENTS = ("0135420", "135", "013245", "0132 354", "023 135", "102354", "1024532", "0135", "0135420 23", "3201354")


@cache
def _font(name: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), 2 * _UNIT)


class Sheet:
    """Lengths are in digit heights. Writing goes rightwards from x = 0, between y = -1 and the baseline at y = 0.

    A `strength` is the share of the ink's full contrast.
    """

    def __init__(self, digits: Digits, rng: Generator) -> None:
        self.digits, self.rng = digits, rng
        self.ink: Floats = np.zeros((_SIZE[1] * _UNIT, _SIZE[0] * _UNIT), np.float32)
        self.x = 0.0  # where the ink of the last character ends
        self.height = float(np.exp(rng.uniform(np.log(20), np.log(80))))  # of a digit in the picture, in pixels
        self.margins = rng.uniform(0.2, 0.7, 4)  # left, top, right and bottom
        self.pen, self.gap = rng.uniform(0.07, 0.12), rng.uniform(0.08, 0.28)
        self.colour, self.paper = np.array(rng.choice(_INKS), np.float32), np.array(rng.choice(_PAPERS), np.float32)
        self.shading, self.noise, self.blur = rng.uniform(-0.08, 0.08), rng.uniform(0.5, 4), rng.uniform(0.3, 0.8)

    def number(self, least: int, most: int | None = None) -> str:
        """So many random digits, the first of which is not 0."""
        count = int(self.rng.integers(least, (most or least) + 1))
        return str(self.rng.integers(10 ** (count - 1), 10**count))

    def write(self, text: str, *, strength: float = 1, size: float = 1, rise: float = 0) -> str:
        for character in text:
            self.x += self.gap * size * self.rng.uniform(0.7, 1.3)
            if character.isdigit():
                height, baseline = size * self.rng.uniform(0.94, 1.06), self.rng.uniform(-0.03, 0.03) - rise
                self._paste(self.example(character), height, baseline, strength)
            else:
                self._punctuate(character, strength)
        return text

    def example(self, digit: str) -> Pixels:
        return self.digits[digit][int(self.rng.integers(len(self.digits[digit])))]

    def typeset(self, text: str) -> str:
        image = Image.new("L", (2 * _UNIT * (len(text) + 1), 3 * _UNIT))
        ImageDraw.Draw(image).text((_UNIT // 2, 0), text, 255, _font(self.rng.choice(_FONTS)))
        self._paste(np.asarray(image), 1, 0, 1)
        return text

    def display(self, text: str) -> str:
        """In seven segments."""
        width, slant, joint = self.rng.uniform(0.45, 0.58), self.rng.uniform(0, 0.15), self.rng.uniform(0.1, 0.2)
        for digit in text:
            corners = np.array([(self.x + side * width - slant * y, y) for y in (-1, -0.5, 0) for side in (0, 1)])
            for walk in _SEGMENTS[int(digit)].split():
                points = corners[[int(corner) for corner in walk]]
                for start, stop in pairwise(points):
                    self.line(tuple(start + joint * (stop - start)), tuple(stop - joint * (stop - start)))
            self.x += width + 0.15 + self.gap
        return text

    def line(self, start: Point, stop: Point, width: float | None = None, strength: float = 1) -> None:
        layer = np.zeros(self.ink.shape, np.uint8)
        thickness = max(round((width or self.pen) * _UNIT), 1)
        cv2.line(layer, self._pixel(*start), self._pixel(*stop), (round(255 * strength),), thickness, cv2.LINE_AA)
        np.maximum(self.ink, layer / np.float32(255), out=self.ink)

    def boxes(self, sides: Sequence[float]) -> None:
        """Printed cells around the writing, with an upright line at each x."""
        top, bottom, width = -self.rng.uniform(1.2, 1.45), self.rng.uniform(0.2, 0.45), self.rng.uniform(0.03, 0.06)
        for y in (top, bottom):
            self.line((sides[0], y), (sides[-1], y), width)
        for x in sides:
            self.line((x, top), (x, bottom), width)

    def cropped(self) -> Floats:
        """The ink with its margins, from 0 to 1, at the picture's size."""
        left, top, width, height = cv2.boundingRect((self.ink > 0.1).astype(np.uint8))
        before, above, after, below = (self.margins * _UNIT).astype(int)
        ink = np.pad(self.ink[top : top + height, left : left + width], ((above, below), (before, after)))
        zoom = self.height / _UNIT
        way = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=way), np.float32)

    def scanned(self, ink: Floats | None = None) -> Pixels:
        """The ink, by default what was written, on its paper: [rows, columns, RGB]."""
        ink = np.asarray(cv2.GaussianBlur(self.cropped() if ink is None else ink, (0, 0), self.blur), np.float32)
        light = 1 + self.shading * np.linspace(-1, 1, ink.shape[1], dtype=np.float32)[:, None]
        noise = self.noise * self.rng.standard_normal((*ink.shape, 1), np.float32)
        picture = (self.paper + ink[..., None] * (self.colour - self.paper)) * light + noise
        return np.asarray(picture.clip(0, 255), np.uint8)

    def _punctuate(self, mark: str, strength: float) -> None:
        x, dot, uniform = self.x + self.pen, 1.5 * self.pen, self.rng.uniform
        across, y = uniform(0.3, 0.55), uniform(-0.58, -0.42)
        strokes = {
            ".": [((x, -0.06), (x, -0.06), dot)],
            ",": [((x + 0.08, -0.1), (x, 0.22), self.pen)],
            ":": [((x, -0.7), (x, -0.7), dot), ((x, -0.2), (x, -0.2), dot)],
            "-": [((x, y), (x + across, y + uniform(-0.04, 0.04)), self.pen)],
            "/": [((x, 0.2), (x + across + 0.15, -1.2), self.pen)],
        }[mark]
        for start, stop, width in strokes:
            self.line(start, stop, width, strength)
        self.x = max(point[0] for stroke in strokes for point in stroke[:2]) + self.pen

    def _paste(self, image: Pixels, height: float, baseline: float, strength: float) -> None:
        left, top, columns, rows = cv2.boundingRect((image > 32).astype(np.uint8))
        zoom = height * _UNIT / max(rows, min(columns, 20))  # a digit of MNIST that is wider than tall stays so
        way = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        glyph = cv2.resize(image[top : top + rows, left : left + columns], None, fx=zoom, fy=zoom, interpolation=way)
        x, y = self._pixel(self.x, baseline)
        region = self.ink[y - len(glyph) : y, x : x + glyph.shape[1]]
        np.maximum(region, glyph * np.float32(strength / 255), out=region)
        self.x += glyph.shape[1] / _UNIT

    @staticmethod
    def _pixel(x: float, y: float) -> tuple[int, int]:
        return round((x + _ORIGIN[0]) * _UNIT), round((y + _ORIGIN[1]) * _UNIT)
