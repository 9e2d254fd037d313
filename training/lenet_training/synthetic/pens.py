"""Ink on nothing: characters drawn along pen paths, printed from fonts, or redrawn from real ones.

Each function returns a tight crop, bright on black, about `HEIGHT` pixels high.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Self

import cv2
import matplotlib
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lenet.arrays import Pixels

HEIGHT = 48
_CANVAS = 112
_STEPS = 5  # line segments between two points of a stroke
# Matplotlib's own fonts, so that a recipe gives the same examples on every machine.
_FONTS = ("DejaVuSans.ttf", "DejaVuSans-*", "DejaVuSansMono*", "DejaVuSerif.ttf", "DejaVuSerif-*", "STIXGeneral*")
_MORE_FONTS = ("cmb10.ttf", "cmr10.ttf", "cmss10.ttf", "cmti10.ttf", "cmtt10.ttf")

Stroke = NDArray[np.int64]  # each point as one number, 10 x + y
_THICKNESSES = (1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8)


@dataclass(frozen=True)
class Pen:
    """What the characters of one field share."""

    thickness: int
    breadth: float

    @classmethod
    def any(cls, rng: Generator) -> Self:
        return cls(int(rng.choice(_THICKNESSES[1:-1])), rng.uniform(0.7, 1.35))

    def shape(self, width: float, rng: Generator) -> NDArray[np.float64]:
        """As `_hand`, but upright: the line is slanted as a whole."""
        width = min(self.breadth * (0.66 + 0.6 * (width - 0.66)), 1.35)
        skewed = np.array([[width, rng.normal(0, 0.09)], [rng.normal(-0.03, 0.08) * width, 1]])
        return np.asarray(skewed * rng.uniform(0.86, 1.1), np.float64)


@cache
def forms() -> dict[str, list[list[Stroke]]]:
    """Each character's forms in `strokes.txt`, and each form's strokes."""
    found = defaultdict(list)
    for line in files(__package__).joinpath("strokes.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            found[line[0]].append([np.array(stroke.split(), np.int64) for stroke in line[1:].split("|")])
    return dict(found)


def can_write(label: str) -> bool:
    """Whether there is a font or a pen path for it."""
    return len(label) == 1 and ("!" <= label <= "~" or label in forms())


def strangers_to(labels: list[str]) -> list[str]:
    """The letters and signs that are no class, each once for each of its forms. A capital often looks like its small
    letter, so both are left out.
    """
    taken = {label.lower() for label in labels}
    return [name for name in forms() if not name.isdigit() and name.lower() not in taken for _ in forms()[name]]


@cache
def _spline(points: int) -> NDArray[np.float64]:
    """The matrix that takes a stroke's points to samples of the Catmull-Rom curve through them."""
    knots = np.eye(points)
    slopes = np.gradient(knots, axis=0)
    t = np.linspace(0, 1, _STEPS, endpoint=False)[:, None, None]
    curve = (
        (2 * t**3 - 3 * t**2 + 1) * knots[:-1]
        + (t**3 - 2 * t**2 + t) * slopes[:-1]
        + (3 * t**2 - 2 * t**3) * knots[1:]
        + (t**3 - t**2) * slopes[1:]
    )
    return np.vstack([curve.transpose(1, 0, 2).reshape(-1, points), knots[-1]])


def _hand(rng: Generator, width: float) -> NDArray[np.float64]:
    """One writer's proportions, slant and tilt, as a 2x2 matrix. Most hands lean to the right, a few by far."""
    slant = rng.uniform(0.2, 0.7) if rng.random() < 0.2 else rng.normal(0.08, 0.13)
    return np.array([[width, -slant], [rng.normal(-0.03, 0.08) * width, 1]])


def drawn(character: str, rng: Generator, pen: Pen | None = None) -> Pixels:
    """With no `pen`, in a hand of its own."""
    options = forms()[character]
    # A point moves as one in all strokes that share it, so corners stay closed.
    grid = np.stack(np.divmod(np.arange(100), 10), axis=1) / 9
    grid = grid + rng.normal(0, rng.uniform(0.01, 0.04), grid.shape)
    grid += rng.normal(0, 0.055, 2) * np.sin(np.pi * grid)  # the waist is higher or lower, the middle left or right
    grid[:, 0] += (grid[:, 0] - 0.5) * (grid[:, 1] - 0.5) * rng.normal(0, 0.25)  # wider at the top or at the foot
    strokes = []
    for stroke in options[rng.integers(len(options))]:
        curve = _spline(len(stroke)) @ grid[stroke]
        strokes.append(_carried_on(_carried_on(curve, rng)[::-1], rng))
    width = rng.triangular(0.35, 0.62, 1.2) if character.isdigit() else rng.uniform(0.55, 1.35)
    return _traced(strokes, width, rng, pen)


def _carried_on(curve: NDArray[np.float64], rng: Generator) -> NDArray[np.float64]:
    """The pen stops a little early or late; now and then it runs on into a hook or a curl."""
    step = complex(*(curve[-1] - curve[-2]))
    if len(curve) < 3 * _STEPS or rng.random() > 0.2:
        tail = np.array([step * rng.uniform(-0.8, 0.8)])
    else:
        bend = np.sign(np.angle(step / complex(*(curve[-_STEPS] - curve[-_STEPS - 1])))) * rng.uniform(0.2, 0.7)
        tail = np.cumsum(step / abs(step) * rng.uniform(0.04, 0.07) * np.exp(1j * bend * np.arange(rng.integers(2, 7))))
    return np.vstack([curve[:-1], curve[-1] + np.column_stack([tail.real, tail.imag])])


def scribbled(rng: Generator) -> Pixels:
    """Too many turns to be a digit by chance."""
    counts = rng.integers(4, 7, rng.integers(3, 5)) if rng.random() < 0.5 else rng.integers(10, 20, 1)
    return _traced([_spline(count) @ rng.random((count, 2)) for count in counts.tolist()], rng.uniform(0.7, 1.6), rng)


def _traced(strokes: list[NDArray[np.float64]], width: float, rng: Generator, pen: Pen | None = None) -> Pixels:
    hand = (_hand(rng, width) if pen is None else pen.shape(width, rng)) * HEIGHT
    # OpenCV takes coordinates in sixteenths of a pixel.
    lines = [np.rint(16 * ((stroke - 0.5) @ hand.T + _CANVAS / 2)).astype(np.int32) for stroke in strokes]
    canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
    thickness = int(rng.choice(_THICKNESSES)) if pen is None else pen.thickness
    cv2.polylines(canvas, lines, False, (255,), thickness, cv2.LINE_AA, shift=4)
    if pen is None and thickness < 3 and rng.random() < 0.4:  # a broad nib: heavy down strokes, fine ones across
        canvas = np.asarray(cv2.dilate(canvas, np.ones((1, rng.integers(3, 7)), np.uint8)))
    return cropped(canvas)


@cache
def _fonts() -> list[ImageFont.FreeTypeFont]:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    paths = sorted(path for pattern in _FONTS + _MORE_FONTS for path in folder.glob(pattern))
    return [ImageFont.truetype(path, HEIGHT * 4 // 3, layout_engine=ImageFont.Layout.BASIC) for path in paths]


@cache
def typeset(character: str, font: int) -> Pixels:
    page = Image.new("L", (_CANVAS, _CANVAS))
    ImageDraw.Draw(page).text((_CANVAS / 2, _CANVAS / 2), character, 255, _fonts()[font], anchor="mm")
    return cropped(np.asarray(page))


def any_font(rng: Generator) -> int:
    return int(rng.integers(len(_fonts())))


def printed(character: str, rng: Generator) -> Pixels:
    # Apart from letters and digits, Computer Modern keeps other signs in the places of ASCII's.
    font = any_font(rng) % (len(_fonts()) - (0 if character.isalnum() else len(_MORE_FONTS)))
    return _slanted(typeset(character, font), rng)


def redrawn(image: Pixels, rng: Generator) -> Pixels:
    """A real character [32, 32] as if written larger, by another hand and with a finer or broader pen."""
    ink = _slanted(cropped(image), rng)
    # Cutting the soft edge at another height moves the outline, and unlike erosion keeps thin strokes whole.
    level = rng.uniform(0.2, 0.7) * int(ink.max())
    return cropped(np.clip((ink - np.float32(level)) * 4 + 128, 0, 255).astype(np.uint8) * (ink > 16))


def _slanted(ink: Pixels, rng: Generator) -> Pixels:
    hand = _hand(rng, rng.uniform(0.72, 1.3))
    hand[0, 1] *= 0.6  # these have a slant of their own already
    hand *= HEIGHT / max(ink.shape)
    offset = _CANVAS / 2 - hand @ (np.array(ink.shape[::-1]) / 2)
    return cropped(np.asarray(cv2.warpAffine(ink, np.column_stack([hand, offset]), (_CANVAS, _CANVAS))))


def leaning(ink: Pixels, slant: float) -> Pixels:
    height, width = ink.shape
    shear = np.array([[1, -slant, slant * height], [0, 1, 0]], np.float64)
    return cropped(np.asarray(cv2.warpAffine(ink, shear, (width + round(slant * height) + 1, height))))


def cropped(ink: Pixels) -> Pixels:
    x, y, width, height = cv2.boundingRect((ink > 24).view(np.uint8))
    return np.ascontiguousarray(ink[y : y + height, x : x + width])
