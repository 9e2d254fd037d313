"""The shape of one character: as the path of a pen, as the skeleton of a real one, or as a picture.

Paths and skeletons are points x + iy in heights of the character, from x = 0 on, and from y = -1 at the top to 0.
"""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lenet.arrays import Pixels
from lenet.vision.box import Box
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.specimens import Points, Strokes

_STEPS = 5  # line segments between two points of a form's stroke
_GRID = (np.arange(100) // 10 + 1j * (np.arange(100) % 10)) / 9
# Matplotlib's own fonts, so that a recipe gives the same examples on every machine.
_FONTS = ("DejaVuSans.ttf", "DejaVuSans-*", "DejaVuSansMono*", "DejaVuSerif.ttf", "DejaVuSerif-*", "STIXGeneral*")
_LETTERS_ONLY = ("cmb10.ttf", "cmr10.ttf", "cmss10.ttf", "cmti10.ttf", "cmtt10.ttf")  # other signs stand for ASCII's
_TYPE_SIZE, _BASELINE = 56, 72
_SKELETON_ROWS = 56
_BLOT = 0.125  # of its height: a stroke of a larger radius may be a loop that has filled up
# The segments of a display, clockwise from the top and then the middle, and those that each digit lights.
_SEGMENTS = (-1j, 1 - 1j), (1 - 1j, 1 - 0.5j), (1 - 0.5j, 1), (1, 0), (0, -0.5j), (-0.5j, -1j), (-0.5j, 1 - 0.5j)
_LIT = ("012345", "12", "01346", "01236", "1256", "02356", "023456|23456", "012|0125", "0123456", "012356|01256")


@cache
def forms() -> dict[str, list[list[NDArray[np.int64]]]]:
    """Each character's forms in `strokes.txt`, and each form's strokes."""
    found = defaultdict(list)
    for line in files(__package__).joinpath("strokes.txt").read_text(encoding="utf-8").splitlines():
        if line[1:3] == "  ":
            found[line[0]].append([np.array(stroke.split(), np.int64) for stroke in line[1:].split("|")])
    return dict(found)


def can_write(label: str) -> bool:
    """Whether there is a font or a pen path for it."""
    return len(label) == 1 and ("!" <= label <= "~" or label in forms())


def unknown_to(labels: tuple[str, ...]) -> list[str]:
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


def curve(*points: complex) -> Points:
    return np.asarray(_spline(len(points)) @ np.array(points, complex))


def form(character: str, dice: Dice) -> Strokes:
    """One of the character's forms. A point moves as one in all strokes that share it, so corners stay closed."""
    x, y = (dice.noise(2, 100) * dice.uniform(0.01, 0.042)) + (_GRID.real, _GRID.imag)
    # The waist is higher or lower, the middle left or right, and the top or the foot wider.
    x += dice.jitter(0.05) * np.sin(np.pi * x) + (x - 0.5) * (y - 0.5) * dice.jitter(0.25)
    y += dice.jitter(0.06) * np.sin(np.pi * y)
    width = dice.uniform(0.5, 0.8) if character.isdigit() else dice.uniform(0.6, 1.05)
    grid = x * width * (0.4 if character in "()" else 1) + 1j * (y - 1)
    return [_spline(len(stroke)) @ grid[stroke] for stroke in dice.choice(forms()[character])]


def straight_form(character: str, dice: Dice) -> Strokes:
    """With every point in its place; and strokes that are nearly level or upright, exactly so."""
    grid, strokes = _GRID.real * dice.uniform(0.55, 0.85) + 1j * (_GRID.imag - 1), Strokes()
    if character == "1" and dice.chance(0.5):
        return [np.array([-1j, 0])]
    are_curved = dice.chance(0.7)
    for stroke in dice.choice(forms()[character]):
        points = grid[stroke]
        across, down = np.ptp(points.real), np.ptp(points.imag)
        if min(across, down) < 0.22 * max(across, down):
            points = points.real + 1j * points[0].imag if down < across else points[0].real + 1j * points.imag
        strokes.append(curve(*points) if are_curved else np.asarray(points, complex))
    return strokes


def scribble(dice: Dice) -> Strokes:
    """Too many turns to be a digit by chance."""
    counts = [dice.randint(4, 6) for _ in range(dice.randint(3, 4))] if dice.chance(0.5) else [dice.randint(11, 19)]
    width = dice.uniform(0.7, 1.4)
    return [curve(*(complex(width * dice.random(), -dice.random()) for _ in range(count))) for count in counts]


def of_unit_height(strokes: Strokes) -> Strokes:
    points = np.concatenate(strokes)
    corner, height = complex(points.real.min(), points.imag.max()), float(np.ptp(points.imag))
    return [(stroke - corner) / height for stroke in strokes]


def segments(digit: str, shortened: float, dice: Dice) -> Strokes:
    """Of a seven-segment display, one unit wide. Each is shortened at both ends by that share."""
    ends = (_SEGMENTS[int(number)] for number in dice.choice(_LIT[int(digit)].split("|")))
    return [
        np.array([start + shortened * (end - start), end - shortened * (end - start)], complex) for start, end in ends
    ]


def stretched(ink: Pixels) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(ink, alpha=255 / max(int(ink.max()), 1)), np.uint8)


def cropped(image: MatLike) -> Pixels:
    """Cut to its ink, which is stretched to 255."""
    return stretched(np.asarray(image[Box.around((image >= 0.2 * image.max()).view(np.uint8)).slices], np.uint8))


@cache
def _thinning() -> tuple[NDArray[np.float32], list[Pixels]]:
    """Zhang and Suen's rules: a kernel that numbers a pixel's neighbourhood, and for each of the two half steps
    whether a pixel with that neighbourhood stays.
    """
    kernel = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)
    ring = (np.arange(256)[:, None] >> np.arange(8)) & 1  # clockwise from north
    north, east, south, west = ring[:, ::2].T
    count, rises = ring.sum(axis=1), (np.roll(ring, -1, axis=1) > ring).sum(axis=1)
    on_outline = (count >= 3) & (count <= 6) & (rises == 1)
    sides = (east * south * (north + west), north * west * (east + south))
    return kernel, [(~(on_outline & (side == 0))).astype(np.uint8) for side in sides]


def skeleton(ink: Pixels) -> Points | None:
    """The middle of a cropped character's strokes, for another pen to draw. Nothing if they are thick or broken."""
    size = max(round(ink.shape[1] * _SKELETON_ROWS / len(ink)), 1), _SKELETON_ROWS
    large = cv2.resize(ink, size, interpolation=cv2.INTER_CUBIC)
    mask = np.pad(np.asarray(large > 105, np.uint8), 1)
    radius = float(cv2.distanceTransform(mask, cv2.DIST_L2, 3).max())
    is_broken = cv2.connectedComponents(mask)[0] > 2
    if is_broken or radius > _BLOT * _SKELETON_ROWS or size[0] > 1.5 * _SKELETON_ROWS:
        return None
    kernel, tables = _thinning()
    for table in tables * (int(radius) + 2):
        cv2.bitwise_and(mask, cv2.LUT(cv2.filter2D(mask, -1, kernel, borderType=cv2.BORDER_CONSTANT), table), mask)
    ys, xs = np.nonzero(mask)
    return of_unit_height([xs + 1j * ys])[0] if len(ys) and ys[-1] - ys[0] > 0.6 * _SKELETON_ROWS else None


@cache
def _fonts() -> list[ImageFont.FreeTypeFont]:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    paths = [path for pattern in _FONTS + _LETTERS_ONLY for path in sorted(folder.glob(pattern))]
    return [ImageFont.truetype(path, _TYPE_SIZE, layout_engine=ImageFont.Layout.BASIC) for path in paths]


def any_font(dice: Dice) -> int:
    return dice.randrange(len(_fonts()))


@cache
def typeset(character: str, font: int) -> tuple[Pixels, float, float]:
    """The character cut to its ink; and its height, and how far it reaches below the baseline, in heights of a 0."""
    if not (character.isascii() and character.isalnum()):
        font %= len(_fonts()) - len(_LETTERS_ONLY)
    page = Image.new("L", (2 * _TYPE_SIZE, 2 * _TYPE_SIZE))
    ImageDraw.Draw(page).text((_TYPE_SIZE, _BASELINE), character, 255, _fonts()[font], anchor="ms")
    box, unit = Box.around(np.asarray(page)), -_fonts()[font].getbbox("0", anchor="ls")[1]
    return np.array(page)[box.slices], box.height / unit, (box.bottom - _BASELINE) / unit
