"""Punctuation, and the flourishes that close an amount. Lengths are in heights of a digit, and y grows downwards."""

import numpy as np

from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.glyphs import curve
from lenet_training.synthetic.specimens import Points, Strokes

FLOURISH = "="  # in any of its forms. It says nothing.
MARKS = frozenset(".,:-/" + FLOURISH)
_SMALLEST_DOT = 0.1  # across, with the pen's width; a smaller one is lost in a small picture


def strokes_of(mark: str, pen: float, dice: Dice, *, closing: bool, by_hand: bool) -> Strokes:
    """A `closing` mark ends an amount, and is written with less care."""
    if mark == ".":
        raised = by_hand and dice.chance(0.12)
        return [_dot(-dice.uniform(0.2, 0.55) if raised else dice.gauss(-0.06, 0.06 * by_hand), pen, dice)]
    if mark == ":":
        return [_dot(dice.gauss(y, 0.06), pen, dice) for y in (-0.12, -0.68)]
    if mark == ",":
        top, lean = dice.uniform(-0.3, 0.05), dice.uniform(-0.05, 0.55)
        length = max(dice.uniform(0.25, 0.55) if dice.chance(0.75) else dice.uniform(0.55, 0.9), 0.15 - 1.6 * top)
        middle = complex(length * (dice.uniform(0, 0.22) - lean / 2), top + length / 2)
        return [curve(1j * top, middle, complex(-lean * length, top + length))]
    if mark == "/":
        height = dice.uniform(0.97, 1.15) if dice.chance(0.3) else dice.uniform(1.15, 1.6)
        lean, middle = dice.uniform(0.27, 0.65), dice.gauss(-0.48, 0.04)
        return [np.array([complex(lean * height, middle - height / 2), complex(0, middle + height / 2)])]
    if mark == FLOURISH:
        return _flourish(dice)
    if closing:
        return [_dash(-dice.uniform(0.05, 0.7), dice.uniform(0.25, 0.85), dice.gauss(-0.15, 0.22), 0.05, dice)]
    return [_dash(-dice.uniform(0.3, 0.62), dice.uniform(0.27, 0.8), dice.gauss(-0.04, 0.08) * by_hand, 0.015, dice)]


def _dot(y: float, pen: float, dice: Dice) -> Points:
    radius, turns = max(dice.uniform(0.015, 0.05), (_SMALLEST_DOT - pen) / 1.6), np.linspace(0, 1, 12)
    drawn_out = complex(dice.jitter(0.04), dice.jitter(0.025))
    return np.asarray(1j * y + radius * turns * np.exp(13j * turns) + drawn_out * turns, complex)


def _dash(y: float, length: float, slope: float, waviness: float, dice: Dice) -> Points:
    along = (complex(1, slope) * length * share for share in (0, 0.33, 0.67, 1))
    return curve(*(point + 1j * (y + dice.jitter(waviness * length)) for point in along))


def _flourish(dice: Dice) -> Strokes:
    y, length, slope = -dice.uniform(0.05, 0.5), dice.uniform(0.2, 0.95), dice.gauss(-0.12, 0.2)
    kind = dice.weighted({"two dashes": 6, "joined": 2, "two slashes": 1, "wave": 1})
    if kind == "two slashes":
        height, lean = dice.uniform(0.35, 0.65), dice.uniform(0.5, 1)
        return [np.array([x + 0.2j, complex(x + lean * height, 0.2 - height)]) for x in (0, dice.uniform(0.15, 0.3))]
    if kind == "wave":
        return [_dash(y, dice.uniform(0.9, 1.4), slope / 2, 0.1, dice)]
    lower = _dash(y, length, slope, 0.04, dice) + dice.jitter(0.07)
    upper = _dash(y - dice.uniform(0.16, 0.36), length * dice.uniform(0.5, 1.2), slope + dice.jitter(0.1), 0.04, dice)
    return [np.concatenate([upper, lower])] if kind == "joined" and length > 0.4 else [upper, lower]
