"""From the strokes and pictures of a line to its ink. Lengths are in heights of a digit, and y grows downwards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet_training.synthetic.hands import Hand
from lenet_training.synthetic.specimens import Points

UNIT = 40  # pixels for the height of a digit
_STEP = 0.7 / UNIT  # between the points of a stroke
_BORDER = 8  # pixels

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Piece:
    points: Points
    tone: float = 1.0
    meant: bool = True
    picture: Pixels | None = None  # which fills the box from the first point to the second
    flows: bool = False  # it is a part of the pen's one movement, through the air between strokes
    joined: float = 0.0  # the pen's pressure on its way here from the last stroke


@dataclass(frozen=True)
class Writing:
    ink: Pixels  # all that was written, as dark as it came out; bright on black
    shape: Pixels  # what is meant, in full ink
    origin: complex  # where the line's x = 0 and y = 0 lie, in pixels
    faintest: float  # the tone of the palest part that is meant
    crowding: float  # the pen's width over a digit's: the more, the sooner a blur closes its loops


class _Trace(NamedTuple):
    """For each point that the pen passes."""

    points: Points
    pressure: Numbers
    tone: Numbers
    meant: Numbers
    descent: Numbers  # 1 where the pen goes straight down


def evenly(stroke: Points) -> Points:
    """With no gap between its points."""
    along, steps = _distances(stroke)
    return np.asarray(np.interp(steps, along, stroke), complex)


def inked(pieces: Sequence[Piece], hand: Hand, slope: float) -> Writing:
    """The line is laid out upright, and gets its slant and its slope here."""
    lean = np.array([1 + 1j * slope, -hand.slant + 1j]) * UNIT  # where steps along x and y lead

    def to_pixels(points: Points) -> Points:
        return np.asarray(points.real * lean[0] + points.imag * lean[1], complex)

    pictures, trace = [(p, p.picture) for p in pieces if p.picture is not None], _trace(pieces, hand)
    corners = [complex(x, y) for piece, _ in pictures for x in piece.points.real for y in piece.points.imag]
    reach = to_pixels(np.concatenate([trace.points, corners, [0]]))
    origin = complex(_BORDER - math.floor(reach.real.min()), _BORDER - math.floor(reach.imag.min()))
    size = int(reach.imag.max() + origin.imag) + _BORDER, int(reach.real.max() + origin.real) + _BORDER
    at = reach[: len(trace.points)] + origin
    rows, columns = np.rint(at.imag).astype(int), np.rint(at.real).astype(int)

    def layer(strength: Numbers) -> Pixels:
        page, order = np.zeros(size, np.uint8), np.argsort(strength > 0.5, kind="stable")
        for width, where in {hand.heavy: strength * (trace.descent > 0.45), hand.pen: strength}.items():
            tips, used = np.zeros(size, np.uint8), order[where[order] > 0.05]
            tips[rows[used], columns[used]] = 255 * strength[used]
            cv2.max(page, cv2.dilate(tips, _nib(max(round(width * UNIT), 1))), page)
        return np.asarray(cv2.GaussianBlur(page, (3, 3), 0.7), np.uint8)

    ink, is_plain = layer(trace.pressure * trace.tone), all(piece.meant and piece.tone == 1 for piece in pieces)
    shape = ink if is_plain else layer(trace.pressure * trace.meant)
    for piece, picture in pictures:
        (height, width), (start, end) = picture.shape, piece.points
        steps = lean * ((end - start).real / width, (end - start).imag / height)
        corner = to_pixels(np.array(start)) + origin + steps.sum() / 2
        first = max(int(corner.real - 2 * abs(lean[1].real)) - 4, 0)
        own = np.s_[:, first : int(corner.real + (end - start).real * UNIT + 2 * abs(lean[1].real)) + 4]
        matrix = np.array([[*steps.real, corner.real - first], [*steps.imag, corner.imag]])
        stamp = cv2.warpAffine(picture, matrix, ink[own].shape[::-1])
        np.maximum(ink[own], cv2.convertScaleAbs(stamp, alpha=piece.tone), out=ink[own])
        if piece.meant and not is_plain:
            np.maximum(shape[own], stamp, out=shape[own])
    faintest = min((piece.tone for piece in pieces if piece.meant), default=1)
    return Writing(ink, shape, origin, faintest, hand.heavy / hand.breadth)


@cache
def _nib(pixels: int) -> Pixels:
    y, x = np.mgrid[:pixels, :pixels] - (pixels - 1) / 2
    return np.asarray(np.hypot(x, y) <= pixels / 2, np.uint8)


def _distances(points: Points) -> tuple[Numbers, Numbers]:
    """How far along a path each of its points is, and the same for points at even steps."""
    along = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    return along, np.arange(0, along[-1] + _STEP, _STEP)


def _trace(pieces: Sequence[Piece], hand: Hand) -> _Trace:
    apart = [piece for piece in pieces if piece.picture is None and not piece.flows]
    values = np.array([(1, piece.tone, piece.meant, 0.5) for piece in apart]).reshape(-1, 4)
    points = np.concatenate([np.zeros(0, complex), *(piece.points for piece in apart)])
    trace = _Trace(points, *np.repeat(values, [len(piece.points) for piece in apart], axis=0).T)
    if flowing := [piece for piece in pieces if piece.flows]:
        return _Trace._make(map(np.concatenate, zip(trace, _flow(flowing, hand), strict=True)))
    return trace


def _flow(pieces: list[Piece], hand: Hand) -> _Trace:
    """The strokes as one path. Rounding it as a whole gives them the hooks of a pen that lands and lifts."""
    path, counts = np.concatenate([piece.points for piece in pieces]), [len(piece.points) for piece in pieces]
    along, steps = _distances(path)
    pressures = np.ones(len(path))  # on the way to each point
    pressures[np.cumsum(counts[:-1], dtype=int)] = [piece.joined for piece in pieces[1:]]
    ahead = np.searchsorted(along, steps).clip(max=len(path) - 1)
    moving = np.column_stack(
        [np.interp(steps + hand.lag, along, path.real), np.interp(steps, along, path.imag), pressures[ahead]]
    )
    x, y, pressure = cv2.GaussianBlur(moving, (1, 0), 1e-3, None, hand.haste / _STEP, cv2.BORDER_REPLICATE).T
    tones, are_meant = np.repeat([(piece.tone, piece.meant) for piece in pieces], counts, axis=0).T
    meant = are_meant[ahead] * are_meant[np.maximum(ahead - 1, 0)]
    return _Trace(x + 1j * y, np.minimum(1.3 * pressure, 1), tones[ahead], meant, np.diff(y, prepend=y[0]) / _STEP)
