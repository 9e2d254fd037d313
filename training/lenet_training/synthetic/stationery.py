"""What a form has on it besides the writing: patterns, rules, borders, specks, and the end of the paper."""

import cmath
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.sheet import Rule, Sheet, cloud


@dataclass(frozen=True)
class Area:
    """Where the writing is, or would be, in the sheet's pixels."""

    left: float
    top: float
    right: float
    bottom: float
    baseline: float


def furnish(sheet: Sheet, area: Area, dice: Dice, amount: float, *, bordered: bool = True) -> None:
    """`amount` scales the chance of each thing. Without `bordered`, the writing has its own dividers or neighbours."""
    chances = {_pattern: 0.3, _baseline: 0.3, _ruled: 0.16, _specks: 0.25}
    if bordered:
        chances |= {_borders: 0.42, _box: 0.1, _ring: 0.015, _margin: 0.1, _desk: 0.08}
    for add, share in chances.items():
        if dice.chance(share * amount):
            add(sheet, area, dice)


def stand_in(sheet: Sheet, area: Area, dice: Dice) -> None:
    """In the place of the writing: its box, a small sheet on a desk, dirt, a frame, or the edge of a shadow."""
    middle, look = complex(area.left + area.right, area.top + area.bottom) / 2, Rule.any(sheet.unit * 0.7, dice)
    offsets = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    corners = (offsets.real * (area.right - area.left) + 1j * offsets.imag * (area.bottom - area.top)) / 2
    match dice.weighted({"box": 3, "desk": 3, "dirt": 2.5, "frame": 1, "shadow": 1.5}):
        case "box":
            turned = middle + corners * cmath.rect(1, dice.jitter(0.035))
            sheet.curves(turned[None, [0, 1, 2, 3, 0]], look)
        case "desk":
            sheet.cover(list(middle + corners * dice.uniform(1, 1.4) * cmath.rect(1, dice.jitter(0.12))), inside=False)
        case "dirt":
            across, down = dice.arrays.random((2, dice.randint(3, 25)))
            spots, size = across * sheet.width + 1j * down * sheet.height, dice.uniform(0.3, 2)
            sheet.curves(np.column_stack([spots, spots + 0.1]), Rule(size, dice.uniform(0.6, 1.5)))
        case "frame":
            inset = dice.uniform(0, 1.5) * (1 + 1j)
            sheet.box(inset, complex(sheet.width - 1, sheet.height - 1) - inset, look)
        case _:
            along = cmath.rect(sheet.diagonal, dice.uniform(0, 6.283))
            edge = middle + along * 1j * dice.uniform(-0.25, 0.25)
            sheet.cover([edge - along, edge + along, edge + along * (1 + 1j), edge + along * (1j - 1)], inside=True)
            sheet.outside[:] = cv2.GaussianBlur(sheet.outside, (0, 0), sheet.diagonal * dice.uniform(0.005, 0.05))


def _pattern(sheet: Sheet, area: Area, dice: Dice) -> None:
    """Against forgery: waves, hatching, or a screen of dots."""
    tone, step = dice.uniform(0.08, 0.42) * sheet.faintest, max(sheet.unit * dice.uniform(0.1, 0.38), 2.5)
    if dice.chance(0.25):
        y, x = np.ogrid[: sheet.height, : sheet.width]
        turn = cmath.rect(2 * np.pi / max(step * 0.7, 2.3), dice.choice((0, 0.785, dice.uniform(0, 3))))
        screen = np.sin(x * turn.real + y * turn.imag, dtype=np.float32) + np.sin(
            y * turn.real - x * turn.imag, dtype=np.float32
        )
        cv2.add(sheet.printing, cv2.convertScaleAbs(np.maximum(screen, 0), alpha=45 * tone), sheet.printing)
        return
    reach, middle = sheet.diagonal / 2 + step, complex(sheet.width, sheet.height) / 2
    along, apart = np.linspace(-reach, reach, 18), np.arange(-reach, reach, step)[:, None]
    for _ in range(dice.choice((1, 1, 2))):
        waves = np.sin(along / (sheet.unit * dice.uniform(0.4, 2)) + apart * dice.jitter(0.04) + 7 * dice.random())
        points = along + 1j * (apart + waves * sheet.unit * dice.uniform(0, 0.4) * dice.chance(0.75))
        sheet.curves(middle + points * cmath.rect(1, dice.jitter(0.55)), Rule(sheet.unit * 0.035, tone))


def _across(sheet: Sheet, y: float, look: Rule, dice: Dice) -> None:
    tilt = dice.jitter(min(0.008 * sheet.width, 0.1 * sheet.unit))
    sheet.rule(complex(-2, y - tilt), complex(sheet.width + 2, y + tilt), look)


def _baseline(sheet: Sheet, area: Area, dice: Dice) -> None:
    """The line to write on, which the writing may stand on or cross."""
    look, y = Rule.any(sheet.unit, dice), area.baseline + sheet.unit * dice.uniform(-0.1, 0.25)
    if dice.chance(0.2):
        y -= sheet.unit * dice.uniform(0.05, 0.25)
        look = replace(look, width=min(look.width, 0.06 * sheet.unit), tone=min(look.tone, 1))
    elif dice.chance(0.25):
        ends = area.left - sheet.unit * dice.uniform(0.2, 1.5), area.right + sheet.unit * dice.uniform(0.2, 1.5)
        return sheet.rule(complex(ends[0], y), complex(ends[1], y), look)
    if dice.chance(0.15):
        _across(sheet, y + sheet.unit * dice.uniform(0.1, 0.25), look, dice)
    return _across(sheet, y, look, dice)


def _ruled(sheet: Sheet, area: Area, dice: Dice) -> None:
    """A notebook's lines or squares, which pay no heed to the writing, and so are paler."""
    step, tilt = max(sheet.unit * dice.uniform(0.55, 2.2), 4), cmath.rect(1, dice.jitter(0.015))
    look = Rule(sheet.unit * dice.uniform(0.02, 0.07), dice.uniform(0.1, 0.6) * sheet.faintest**0.5)
    rows = np.arange(-step * dice.random(), sheet.height + step, step)[:, None]
    sheet.curves((1j * rows + np.array([-5, sheet.width + 5])) * tilt, look)
    if dice.chance(0.35):
        columns = np.arange(-step * dice.random(), sheet.width + step, step)[:, None]
        sheet.curves((columns + np.array([-5j, (sheet.height + 5) * 1j])) * tilt, replace(look, tone=look.tone * 0.7))


def _borders(sheet: Sheet, area: Area, dice: Dice) -> None:
    """Of a table's cell, as far as the crop shows them."""
    look, shown = Rule.any(sheet.unit, dice), dice.uniform(0.35, 1.3)
    rooms = area.left, sheet.width - area.right, area.top, sheet.height - area.bottom
    for side, room in enumerate(rooms):
        if not dice.chance(shown) or (side < 2 and room < 0.12 * sheet.unit):
            continue
        length, breadth = (sheet.height, sheet.width) if side < 2 else (sheet.width, sheet.height)
        deepest = min(room - 0.12 * sheet.unit * (side < 2), 0.2 * breadth)
        for _ in range(1 + dice.chance(0.12)):
            inset = dice.uniform(-0.5, max(deepest, 0) * dice.choice((0.3, 1)))
            at, tilt = breadth - 1 - inset if side % 2 else inset, dice.jitter(min(0.012 * length, 0.06 * sheet.unit))
            start, end = -2.0, length + 2.0
            if inset < 0.12 * sheet.unit and dice.chance(0.25):  # it leaves the picture on its way
                start, end = dice.choice(((start, length * dice.random()), (length * dice.random(), end)))
            ends = complex(at - tilt, start), complex(at + tilt, end)
            ends = ends if side < 2 else (complex(start, at - tilt), complex(end, at + tilt))
            sheet.rule(*ends, replace(look, tone=look.tone * dice.uniform(0.6, 1.1)))


def _around(sheet: Sheet, area: Area, dice: Dice, least: float, most: float) -> tuple[complex, complex]:
    left, top, right, bottom = (sheet.unit * dice.uniform(least, most) for _ in range(4))
    return complex(area.left - 1.4 * left, area.top - top), complex(area.right + 1.4 * right, area.bottom + bottom)


def _box(sheet: Sheet, area: Area, dice: Dice) -> None:
    sheet.box(*_around(sheet, area, dice, 0.12, 0.75), Rule.any(sheet.unit, dice))


def _ring(sheet: Sheet, area: Area, dice: Dice) -> None:
    corner, opposite = _around(sheet, area, dice, 0.4, 1.1)
    angles, half = np.linspace(0, dice.uniform(6, 6.8), 40) + 7 * dice.random(), (opposite - corner) / 2
    ring = corner + half + half.real * np.cos(angles) + 1j * half.imag * np.sin(angles)
    sheet.curves(ring[None], Rule(sheet.unit * dice.uniform(0.03, 0.1), dice.uniform(0.6, 1.1)))


def _specks(sheet: Sheet, area: Area, dice: Dice) -> None:
    """Smaller or paler than a point, or not where one would stand."""
    count = dice.randint(1, 14)
    spots = dice.arrays.random(count) * sheet.width + 1j * dice.arrays.random(count) * sheet.height
    look = Rule(sheet.unit * dice.uniform(0.01, 0.035), dice.uniform(0.2, 0.8))
    if dice.chance(0.4):
        look = Rule(sheet.unit * dice.uniform(0.04, 0.1), dice.uniform(0.5, 1.2))
        beside = np.maximum(area.left - spots.real, spots.real - area.right) > 0.9 * sheet.unit
        spots = spots[beside | (np.abs(spots.imag - area.baseline + 0.35 * sheet.unit) > 0.75 * sheet.unit)]
    steps = dice.noise(len(spots), 2) @ np.array([1, 1j]) * 0.015 * sheet.unit
    sheet.curves(np.column_stack([spots, spots + steps]), look)


def _margin(sheet: Sheet, area: Area, dice: Dice) -> None:
    """Where the page ends under a scanner, often with the edges of the leaves below it."""
    side = dice.choice((0, 0, 0, 1, 1, 2, 3))
    room = (area.left, sheet.width - area.right, area.top, sheet.height - area.bottom)[side] - 0.2 * sheet.unit
    if room < 1:
        return
    corner, inwards = ((0, 1), (sheet.width, -1), (0, 1j), (1j * sheet.height, -1j))[side]
    along, depth = inwards * 1j * sheet.diagonal * cmath.rect(1, dice.jitter(0.012)), room * dice.uniform(0.2, 0.95)
    edge, beyond = corner + inwards * depth, corner - inwards * 30
    sheet.cover([edge - along, edge + along, beyond + along, beyond - along], inside=True)
    for _ in range(dice.choice((0, 0, 1, 2))):
        leaf = edge + inwards * min(dice.uniform(1, 0.7 * sheet.unit), room - depth)
        sheet.rule(leaf - along, leaf + along, Rule.any(sheet.unit, dice))
    if dice.chance(0.3):
        frayed = cv2.blur(sheet.outside, (5, 5)) * (1 + 0.5 * cloud(sheet.outside.shape, 2, dice))
        np.maximum(sheet.outside, frayed.clip(0, 255).astype(np.uint8), out=sheet.outside)


def _desk(sheet: Sheet, area: Area, dice: Dice) -> None:
    rooms = np.array([area.left, area.top, sheet.width - area.right, sheet.height - area.bottom]) - 0.4 * sheet.unit
    left, top, right, bottom = (np.maximum(rooms, 0) * dice.arrays.uniform(0.2, 0.85, 4)).tolist()
    corners = (
        np.array([left, sheet.width - right])[[0, 1, 1, 0]] + 1j * np.array([top, sheet.height - bottom])[[0, 0, 1, 1]]
    )
    turn = cmath.rect(1, dice.uniform(-1, 1) * min(0.6 * max(rooms.min(), 0) / sheet.diagonal, 0.2))
    sheet.cover(list((corners - corners.mean()) * turn + corners.mean()), inside=False)
