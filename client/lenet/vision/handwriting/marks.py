"""Choosing, among the marks on the paper, those that make up the character."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Pixels
from lenet.vision.box import Box
from lenet.vision.found import Doubt
from lenet.vision.handwriting.morphology import above, grown

_EDGE = 0.24  # a mark ends where the ink falls to this share of its full darkness
_MOST_MARKS = 64  # only the heaviest are weighed, so that a page of specks costs no more than a clean one
_CONTENDERS = 12  # and only these many for the main one
_NOISY = 24  # this many marks of like weight are a texture, not writing


@dataclass(frozen=True, slots=True)
class _Mark:
    numbers: tuple[int, ...]
    box: Box
    mass: float
    at_side: bool  # it touches the picture's left or right border, as a bit of a neighbour does
    at_border: bool

    def joined(self, part: Self) -> Self:
        return replace(
            self, numbers=self.numbers + part.numbers, box=self.box.joined(part.box), mass=self.mass + part.mass
        )


@dataclass(frozen=True, slots=True)
class Character:
    ink: Floats  # inside the box, from 0 to 1
    box: Box
    doubt: Doubt

    def is_speck(self, *, small: bool) -> bool:
        """Too small to have a shape, or a solid dot that is `small` for its picture."""
        size = self.box.size
        return size < 6 or (small and min(self.ink.shape) > 0.7 * size and _is_solid(self.ink))


def _is_solid(ink: Floats) -> bool:
    """Whether the ink fills its own outline, with no hole or bay such as even the boldest digit has."""
    mask = (ink > 0.4).view(np.uint8)
    if not mask.any():
        return False
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(cv2.findNonZero(mask)), (1,))
    return bool(mask.sum() > 0.88 * hull.sum())


def _is_bare_stroke(ink: Floats) -> bool:
    sides = cv2.minAreaRect(cv2.findNonZero((ink > 0).view(np.uint8)))[1]
    return min(sides) < 0.3 * max(sides)


def find_character(ink: Pixels, floor: float) -> Character | None:
    peak = int(ink.max())
    if peak <= floor:
        return None
    # A black speck or box must not set the scale for faint pencil, so the main mark is first found at a low level.
    # There, a broad smudge or shadow must not win over dark writing either.
    level = max(0.6 * floor, 0.1 * peak)
    marks, numbers = _marks(ink, level)
    main = (
        marks[0]
        if len(marks) == 1
        else max(
            marks[:_CONTENDERS], key=lambda mark: _prominence(mark, ink.shape) * _darkest(mark, ink, numbers) ** 1.5
        )
    )
    values = np.sort(ink[main.box.slices][numbers[main.box.slices] == main.numbers[0]], kind="stable")
    if values[-1] <= floor:
        return None
    full = int(values[len(values) * 9 // 10])
    edge = min(max(0.5 * floor, _EDGE * full), full - 1)
    # A lone mark that is clear of the border needs no second search: all of it is the character.
    if main.at_border or numbers.max() > 1 or edge < level:
        marks, numbers = _marks(np.minimum(ink, full), edge)
    # So many marks of like weight are the paper's texture, unless they are large and clear: a page of writing.
    many = len(marks) >= _NOISY and marks[_NOISY - 1].mass > 0.15 * marks[0].mass
    if many and (marks[_NOISY - 1].box.size < 4 or full < 3 * floor):
        return None

    whole = max(marks, key=lambda mark: _prominence(mark, ink.shape))
    others = [mark for mark in marks if mark is not whole]
    while part := next((mark for mark in others if _belongs(mark, whole, ink.shape)), None):
        others.remove(part)
        whole = whole.joined(part)
    if _is_scrap_of_edge(whole, ink.shape):
        return None

    around = whole.box.widened(1)
    kept = ink[around.slices]
    if numbers.max() > 1:
        member = np.zeros(numbers.max() + 1, np.uint8)
        member[list(whole.numbers)] = 1
        kept = kept * grown(member[numbers[around.slices]], 3, 3)
    shaded = np.clip((kept - 0.45 * edge) / (full - 0.45 * edge), 0, 1).astype(np.float32)
    box = Box.around(above(kept, edge))
    cut_off = whole.at_side and abs(whole.box.left + whole.box.right - ink.shape[1]) > 0.75 * ink.shape[1]
    bare = bool(others) and _is_bare_stroke(shaded)
    several = any(_matters(mark, whole, bare=bare) for mark in others)
    doubt: Doubt = "several_characters" if several else "cut_off" if cut_off else ""
    return Character(shaded[box.slices], box.moved(around.left, around.top), doubt)


def _marks(ink: Pixels, level: float) -> tuple[list[_Mark], NDArray[np.int32]]:
    """The connected patches darker than `level`, heaviest first, and each pixel's patch number."""
    mask = above(ink, level)
    count, numbers = cv2.connectedComponents(mask)
    if count == 2:  # the usual case, for which there are quicker ways
        stats, masses = np.array([(0,) * 4, cv2.boundingRect(mask)]), np.array([0, cv2.sumElems(ink & mask)[0]])
    else:
        stats = cv2.connectedComponentsWithStats(mask)[2][:, :4]
        masses = np.bincount(numbers[mask > 0], ink[mask > 0])
    marks = []
    for number in (np.argsort(-masses[1:], kind="stable")[:_MOST_MARKS] + 1).tolist():
        x, y, width, height = stats[number].tolist()
        box = Box(x, y, x + width, y + height)
        at_side = x == 0 or box.right == ink.shape[1]
        marks.append(_Mark((number,), box, float(masses[number]), at_side, at_side or y == 0 or box.bottom == len(ink)))
    return [mark for mark in marks if not any(_encloses(mark, other) for other in marks[:4])], np.asarray(numbers)


def _encloses(outer: _Mark, inner: _Mark) -> bool:
    """Whether `outer` is a box, a ring or a form's open-topped comb around the character `inner`."""
    a, b = outer.box, inner.box
    margin = min(b.left - a.left, a.right - b.right)
    inside = margin > 0.08 * a.width and a.top < b.bottom - 0.3 * b.height and b.bottom < a.bottom
    return inside and b.height > 0.24 * a.height and inner.mass > 0.07 * outer.mass and not outer.at_border


def _darkest(mark: _Mark, ink: Pixels, numbers: NDArray[np.int32]) -> float:
    return float(ink[mark.box.slices][numbers[mark.box.slices] == mark.numbers[0]].max())


def _prominence(mark: _Mark, shape: tuple[int, ...]) -> float:
    """Large, not cut off, and near the middle; but on a picture far larger than the mark, any place is as good."""
    box = mark.box
    across, down = (box.left + box.right) / shape[1] - 1, (box.top + box.bottom) / shape[0] - 1
    off_centre = (2.5 * across**2 + down**2) * (1 if mark.at_border else min(1, 3 * box.size / min(shape)))
    extent = min(box.size, 2 * box.height)  # a scrap of a ruled line is long but flat
    return math.sqrt(mark.mass) * extent * math.exp(-off_centre) * (0.5 if mark.at_side else 1)


def _belongs(mark: _Mark, whole: _Mark, shape: tuple[int, ...]) -> bool:
    """Whether a mark is a part of the character so far: the flag of a 5, or a piece of a broken stroke."""
    box, size, share = mark.box, whole.box.size, mark.mass / whole.mass
    (sideways, upwards), both = box.gaps(whole.box), box.joined(whole.box)
    if both.width <= whole.box.width + 1 and both.height <= whole.box.height + 1:
        return share > 0.015
    is_underline = box.top > whole.box.top and box.width > max(1.1 * size, 1.4 * whole.box.width, 4 * box.height)
    if share < 0.035 or is_underline or (mark.at_border and box.size > 1.3 * size):
        return False
    # What runs out of the side of the picture is a neighbour, unless it is flat like the flag of a 5, or the
    # character is cropped so tightly that its other pieces run out too.
    is_flag = box.width > 1.5 * box.height and box.top <= whole.box.top + 0.1 * size
    if mark.at_side and not is_flag and not (whole.at_border and -sideways > 0.5 * box.width):
        return False
    if -sideways >= 0.5 * min(box.width, whole.box.width):  # one over the other, as in 5, = and a division sign
        if mark.at_border and whole.box.height < 0.6 * shape[0]:
            return upwards < 0.08 * size
        is_sign = share > 0.4 or whole.box.width > 2 * whole.box.height
        return upwards < size * (0.6 if is_sign else 0.25 if share > 0.1 else 0.1)
    if sideways > 0 and box.width > 2 * box.height and box.top > whole.box.top + 0.25 * size:
        return False  # a minus sign
    is_stroke = box.size > 0.3 * size
    if not is_stroke and box.top > whole.box.top + 0.6 * whole.box.height and sideways > -0.5 * box.width:
        return False  # a full stop
    near = max(sideways, upwards) < both.height * (0.2 if is_stroke else 0.06)
    return near and both.width <= max(1.25 * both.height, 1.2 * whole.box.width)


def _is_scrap_of_edge(mark: _Mark, shape: tuple[int, ...]) -> bool:
    """Whether a mark is a sliver along the border: what is left of a box's edge, or of the desk."""
    box, (height, width) = mark.box, shape
    upright = box.height > 2 * box.width and (box.right < 0.14 * width or box.left > 0.86 * width)
    level = box.width > 2 * box.height and (box.bottom < 0.14 * height or box.top > 0.86 * height)
    return mark.at_border and (upright or level)


def _matters(mark: _Mark, whole: _Mark, *, bare: bool) -> bool:
    """Whether a mark that was left out may change the answer, as a speck or a bit of a neighbour does not."""
    box, size, share = mark.box, whole.box.size, mark.mass / whole.mass
    sideways, upwards = box.gaps(whole.box)
    if bare and max(sideways, upwards) < 0.12 * size and share > 0.25:
        return True  # any character that falls to pieces leaves a bare stroke, which reads as a sure 1
    if mark.at_border:
        return box.height > 0.6 * whole.box.height and share > (0.5 if box.width > 0.5 * box.height else 0.75)
    is_character = box.height > 0.6 * whole.box.height and share > 0.25
    is_sign = box.size > 0.3 * size and share > 0.08 and sideways < size and -upwards >= box.height
    return is_character or is_sign
