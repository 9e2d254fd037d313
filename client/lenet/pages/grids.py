"""The grids of a page: which traced lines are rules, where each table ends, and what is in doubt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.pages import ruling
from lenet.pages.flattening import Flat, Points, flattened
from lenet.pages.lines import (
    BESIDE,
    Lines,
    by_chance,
    density_of,
    erased,
    index,
    merits_of,
    shares_of,
    sides_of,
    writing_of,
)
from lenet.pages.ruling import Mask

# Pixels at which a page is looked at: those of an A4 sheet at 60 to the inch, at 144, and if need be at 288.
_LEAST_AREA, _AREA, _MOST_AREA = 3.5e5, 2e6, 8e6
_CRAMPED, _ROOMY = 24, 32  # pixels of a cell: in less, writing runs into the rules, and the page is enlarged
_FEW_CELLS = 20  # a headline's strokes make no more
_DOUBLE = 0.4  # of a cell's shorter side: closer lines are one double rule
_SHORT = 0.75  # of that side: less is hardly a row
_SURE, _POSSIBLE = 0.55, 0.3  # the share of a line that must be drawn, for it to be a rule and for it to raise a doubt
_WHOLE, _RAGGED = 0.85, 0.65  # the share that is drawn of rules that are not worn, and of those that make no grid
_EVEN = 0.15  # how much rows may differ in height, and still be evenly spaced
_WRITTEN = 0.01  # of an area, that writing covers at least
_CLOSE = 5  # pixels from a line's middle
_THROUGH = 0.6  # of its greatest density nearby: writing that crosses a line so densely is run through by it


@dataclass(frozen=True)
class Grid:
    corners: Points  # [rows + 1, columns + 1, 2]: where the rules cross, from the page's top left corner
    written: Mask  # [rows, columns], roughly
    doubtful: Mask  # [rows, columns]: the cell may be a part of a larger one
    miscounted: tuple[Mask, Mask]  # [rows] and [columns]: there may be one more or one fewer here

    @property
    def sides(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The columns' widths and the rows' heights."""
        widths, heights = (np.linalg.norm(np.diff(self.corners, axis=n), axis=2).mean(axis=1 - n) for n in (1, 0))
        return widths, heights

    @property
    def cell_size(self) -> tuple[float, float]:
        """The usual width and height."""
        widths, heights = self.sides
        return float(np.median(widths)), float(np.median(heights))

    def turned(self, turns: int) -> Self:
        """By quarters, anticlockwise."""
        rows, columns = self.miscounted
        for _ in range(turns):
            rows, columns = columns[::-1], rows
        written, doubtful = np.rot90(self.written, turns), np.rot90(self.doubtful, turns)
        return type(self)(np.rot90(self.corners, turns), written, doubtful, (rows, columns))


def find_grids(grey: Pixels) -> list[Grid]:
    """Each as it lies, to within 45 degrees: the page may still be on its side, or upside down."""
    zoom = max(math.sqrt(grey.size / min(max(grey.size, _LEAST_AREA), _AREA)), 0.5)
    if grids := _found(grey, zoom):
        side = min(max(grids, key=lambda grid: math.prod(map(sum, grid.sides))).cell_size)
        if side < _CRAMPED * zoom:
            return _found(grey, max(side / _ROOMY, math.sqrt(grey.size / _MOST_AREA))) or grids
    return grids


def _found(grey: Pixels, zoom: float) -> list[Grid]:
    grids: list[Grid] = []

    def is_taken(points: Points) -> bool:
        """By a table that it lies in, or that it frames."""
        hull = cv2.convexHull(points.astype(np.float32))
        outlines = (cv2.convexHull(grid.corners.reshape(-1, 2).astype(np.float32)) for grid in grids)
        return any(
            cv2.intersectConvexConvex(hull, outline)[0] > min(cv2.contourArea(hull), cv2.contourArea(outline)) / 2
            for outline in outlines
        )

    for flat in flattened(grey, zoom, is_taken):
        grids += [replace(grid, corners=flat.in_page(grid.corners)) for grid in _in_part(flat)]
    return grids


def _in_part(flat: Flat) -> list[Grid]:
    """A large table's rules outvote those of a small one beside it, so each is wiped out once it is found."""
    dark, grids = flat.dark.copy(), list[Grid]()
    while flat.is_ruled_beyond([grid.corners for grid in grids]) or not grids:
        ink, upright = cv2.blur(dark, (2, 2)) > ruling.INK, np.asarray(cv2.transpose(dark), np.uint8)
        traced = [Lines.traced(dark, ink), Lines.traced(upright, ink.T)]
        if not (found := list(_grids(flat, traced, traced))):
            break
        for grid in found:
            hull = cv2.convexHull(grid.corners.reshape(-1, 2).round().astype(np.int32))
            cv2.polylines(cv2.fillConvexPoly(dark, hull, (0,)), [hull], True, (0,), ruling.THICKEST)
        grids += found
    return grids


def _grids(flat: Flat, traced: list[Lines], everywhere: list[Lines], partings: int = 2) -> Iterator[Grid]:
    """From the `traced` lines. A table may turn out to reach further, and then to need some of those `everywhere`."""
    if not all(traced):
        return
    # The boldest lines are rules. All are then judged by how they meet the rules across them, and once more.
    rules = [lines.boldest() for lines in traced]
    for axis in (0, 1, 0, 1):
        rules[axis] = traced[axis][merits_of(traced[axis], rules[1 - axis]) >= _SURE]
        if not rules[axis]:
            return
    # A cell's shorter side. A lone rule halves those that cross it.
    side = min(
        lines.pitch if len(lines) > 1 else float(others.drawn.sum(axis=1).max()) / 2
        for lines, others in (rules, rules[::-1])
    )
    rules = [lines.apart(_DOUBLE * side) for lines in rules]
    writing = writing_of(traced[0].ink, *rules)
    rules = [replace(lines, ink=mask) for lines, mask in zip(rules, (writing, writing.T), strict=True)]
    runs = [_runs(lines, rules[1 - axis]) for axis, lines in enumerate(rules)]
    for run in product(*runs):
        if not partings or list(map(len, run)) == list(map(len, rules)):
            if grid := _grid(flat, list(run), everywhere, side):
                yield grid
        else:  # what is a rule is judged again, within this table alone
            within = [_within(*each) for each in zip(traced, run, rules, strict=True)]
            yield from _grids(flat, within, everywhere, partings - 1)


def _within(traced: Lines, run: Lines, rules: Lines) -> Lines:
    first = run.places[0] if run.places[0] > rules.places[0] else -np.inf
    last = run.places[-1] if run.places[-1] < rules.places[-1] else np.inf
    return traced[(first <= traced.places) & (traced.places <= last)]


def _grid(flat: Flat, rules: list[Lines], traced: list[Lines], side: float) -> Grid | None:
    drawn = (sides_of(*rules).mean() + sides_of(*rules[::-1]).mean()) / 2 if min(map(len, rules)) > 1 else 1
    for axis in (0, 1):
        rules[axis] = _closed(_trimmed(rules[axis], rules[1 - axis], side), rules[1 - axis], side)
    if min(map(len, rules)) < 2 or max(map(len, rules)) < 3:
        return None
    sifted = [_sifted(lines, others, side) for lines, others in (rules, rules[::-1])]
    rules, crossing = map(list, zip(*sifted, strict=True))
    for axis in (0, 1):
        rules[axis] = _evened(_with_faint(rules[axis], rules[1 - axis], traced[axis], crossing[axis]), rules[1 - axis])
    level, upright = rules
    corners = np.stack([level.crossings(upright), upright.crossings(level).T], axis=-1).astype(float)
    if not flat.holds(corners.mean(axis=(0, 1))):
        return None
    written = density_of(level, upright) > _WRITTEN
    is_faint = side < _CRAMPED or np.median(ruling.along(level.crests, level.paths)) < ruling.INK
    is_texture = (drawn < _WHOLE and side < _ROOMY and is_faint) or by_chance(level, upright) + by_chance(
        upright, level
    ) > _WHOLE
    is_letter = side < _CRAMPED and written.size < _FEW_CELLS and sides_of(level, upright).mean() < _WHOLE
    if is_texture or is_letter or (min(written.shape) == 1 and not written.any()):  # a tint, or a bar
        return None
    # Where most rules are worn, the few that were sure at first are only the best of them.
    inner = [sides_of(lines[1:-1], others).ravel() for lines, others in (rules, rules[::-1]) if len(lines) > 2]
    is_ragged = min(drawn, np.concatenate(inner).mean() if inner else 1) < _RAGGED
    doubtful = _doubtful(level, upright, crossing[0], flat.is_beyond, side) | is_ragged
    doubtful |= _doubtful(upright, level, crossing[1], flat.is_beyond.T, side).T
    doubtful |= density_of(replace(level, ink=flat.is_beyond), upright) > BESIDE
    miscounted = level.unsure[:-1] | level.unsure[1:], upright.unsure[:-1] | upright.unsure[1:]
    return Grid(corners, written, doubtful, miscounted)


def _runs(lines: Lines, others: Lines) -> list[Lines]:
    """The lines that rules across them join. That parts a table from the next, from a frame and from a heading."""
    if len(lines) < 2:
        return [lines]
    sides = sides_of(others, lines)
    inner = (sides[1:-1] if len(others) > 2 else sides).mean(axis=0)
    is_joined = inner >= max(_POSSIBLE, np.median(inner) / 2)
    if len(others) > 1:  # a title has only the two outer sides, and a row that is worn may have none
        is_boxed = sides[[0, -1]].min(axis=0) >= _SURE
        is_usual = np.abs(lines.steps - 1) < _EVEN
        is_usual[[0, -1]] = False
        is_joined |= (is_boxed | is_usual) & (density_of(lines, others, 0.2, 0.8).max(axis=1) > _WRITTEN)
    ends = np.flatnonzero(np.diff(is_joined, prepend=False, append=False)).reshape(-1, 2)
    return [lines[first : last + 1] for first, last in ends]


def _trimmed(lines: Lines, others: Lines, side: float) -> Lines:
    """Without an outer strip that is bare and too narrow to write in, as where the rules run on to the paper's edge."""
    if len(lines) < 4 or len(others) < 2:
        return lines
    is_bare = (density_of(lines, others, 0.2, 0.8) > _WRITTEN).mean(axis=1) < _POSSIBLE
    is_strip = is_bare & (np.diff(lines.places) < _SHORT * side)
    return lines[int(is_strip[0]) : len(lines) - int(is_strip[-1])]


def _closed(lines: Lines, others: Lines, side: float) -> Lines:
    """With a border where the table has none: where the rules across run on for another cell, and end."""
    drawn, at = np.pad(others.drawn, ((0, 0), (1, 1))), others.crossings(lines) + 1
    is_worn = len(lines) > 1 and merits_of(others, lines).mean() < _WHOLE
    # In a worn table a long gap may be wear. In a whole one it is the way to the next table.
    least, longest_gap = (_POSSIBLE / 2, side) if is_worn else (_POSSIBLE, _DOUBLE * side)
    for end, way in ((0, -1), (-1, 1)):
        onwards = index(at[:, [end]] + way * np.arange(drawn.shape[1], dtype=np.float32), drawn.shape[1])
        gain = np.cumsum(np.take_along_axis(drawn, onwards, axis=1).mean(axis=0) - least)
        length = int(gain[~np.logical_or.accumulate(np.maximum.accumulate(gain) - gain > least * longest_gap)].argmax())
        share = least + gain[length] / max(length, 1)
        runs_on = length >= _DOUBLE * side and (share >= 0.5 or is_worn)
        outer, border = lines.paths[end], lines.paths[end] + way * (length if runs_on else min(lines.pitch, 3 * side))
        band = replace(lines, paths=np.sort([outer, border], axis=0))
        written = (density_of(band, others, 0.2, 0.8) > _WRITTEN).mean() if len(others) > 1 else 1
        is_sure = runs_on and length > _SHORT * side and share > _POSSIBLE
        # Without writing, a short way on is the pen's overshoot. With much, worn rules may have vanished.
        if is_sure or (written and runs_on) or (written > 0.5 and is_worn):
            lines = lines.adding(border, unsure=not is_sure)
    return lines


def _runs_through_writing(lines: Lines, side: float) -> Mask:
    """[K]: as a fold does, a stroke through a row, or the paper's own squares."""
    reach = min(round(side / 2), 40) + _CLOSE
    near = np.array([ruling.along(lines.ink, lines.paths, offset) for offset in range(-reach, reach + 1)])
    above, below = near[reach - _CLOSE : reach].any(axis=0), near[reach + 1 : reach + _CLOSE + 1].any(axis=0)
    below = cv2.dilate(np.asarray(below, np.uint8), np.ones((1, 2 * _CLOSE + 1), np.uint8)).view(bool)  # strokes slant
    return np.asarray((above & below).mean(axis=1) > np.maximum(_THROUGH * near.mean(axis=2).max(axis=0), _WRITTEN))


def _sifted(lines: Lines, others: Lines, side: float) -> tuple[Lines, Lines]:
    """The rules, and the lines that run through a row of writing and are none."""
    through = _runs_through_writing(lines, side)
    through[[0, -1]] = False
    if not through.any():
        return lines, lines[through]
    merits = merits_of(lines, others)  # a ragged line is only the writing itself
    gaps = np.diff(lines.places)
    halves_a_row = np.r_[False, gaps[:-1] + gaps[1:] < (1 + 2 * _EVEN) * np.quantile(gaps, 0.75), False]
    is_no_rule = through & ((merits < _RAGGED) | halves_a_row)
    return lines[~is_no_rule], lines[is_no_rule & (merits >= _WHOLE)]


def _with_faint(lines: Lines, others: Lines, traced: Lines, crossing: Lines) -> Lines:
    """With the rules that are barely there. One that the spacing does not call for is unsure."""
    pitch, side = lines.pitch, min(lines.pitch, others.pitch)
    merits, usual = merits_of(traced, others), np.median(merits_of(lines, others))
    for line in np.argsort(-merits)[: int((merits >= _POSSIBLE).sum())]:
        place, places = traced.places[line], lines.places
        if not places[0] < place < places[-1] or np.abs(np.r_[places, crossing.places] - place).min() < _DOUBLE * side:
            continue
        after = places.searchsorted(place)
        steps = np.array([place - places[after - 1], places[after] - place]) / pitch
        is_even = np.abs(steps - np.maximum(steps.round(), 1)).max() < 1.5 * _EVEN
        is_as_worn = usual < _WHOLE and merits[line] > _SURE * usual
        if is_even or is_as_worn or (1 < after < len(lines) - 1 and steps.min() > _SHORT):
            # What is left of a broken rule is dark, and would pass for the writing that it runs through.
            with_it = replace(lines, ink=erased(lines.ink, traced[line : line + 1]))
            with_it = with_it.adding(traced.paths[line], unsure=not is_even)
            lines = lines if _runs_through_writing(with_it[after : after + 1], side)[0] else with_it
    return lines


def _evened(lines: Lines, others: Lines) -> Lines:
    """With the lost rules that even spacing calls for. Those are unsure, as is one that halves a row."""
    steps = lines.steps
    is_usual, found = np.abs(steps - 1) < _EVEN, lines
    if is_usual.sum() < max(3, len(steps) / 2):
        return lines
    are_rows = lines.pitch < (1 + _EVEN) * others.pitch  # columns differ in width far more often
    if are_rows:
        halved = np.r_[False, (steps[:-1] + steps[1:] < 1 + 2 * _EVEN), False]
        halved[[1, -2]] = False  # a heading and its units
        found = replace(lines, unsure=lines.unsure | halved)
    for row in np.flatnonzero((steps > 1.5) & (np.abs(steps - steps.round()) < 2 * _EVEN)).tolist():
        count, band = round(steps[row]), lines[row : row + 2]
        if not 0 < row < len(steps) - 1:  # a heading is often higher; the reading tells
            continue
        cuts = np.arange(1, count) / count
        on_cuts = np.max([density_of(band, others, cut - 0.08 / count, cut + 0.08 / count) for cut in cuts], axis=0)
        parts = np.array([density_of(band, others, part / count, (part + 1) / count) for part in range(count)])
        is_parted = on_cuts.mean() <= _THROUGH * parts.max(axis=0).mean()
        if is_parted and (are_rows or (parts > _WRITTEN).all(axis=0).mean() > 0.5):
            for cut in cuts:
                found = found.adding(band.paths[0] * (1 - cut) + band.paths[1] * cut, unsure=True)
    return found


def _doubtful(lines: Lines, others: Lines, crossing: Lines, is_beyond: Mask, side: float) -> Mask:
    """[K - 1, others - 1]: the cells that a line runs through, and those with writing at a side that is not drawn or
    that mostly runs through writing.
    """
    at = lines.crossings(others)
    starts, stops = at[:, :-1], at[:, 1:]
    is_open = (sides_of(lines, others) < _SURE) | _runs_through_writing(lines, side)[:, None]
    reach = max(round(BESIDE * side), 3)
    near = [
        np.any([ruling.along(lines.ink, lines.paths, way * n) for n in range(reach + 1)], axis=0) for way in (-1, 1)
    ]
    above, below = (shares_of(marks, starts + reach, stops - reach) > 0 for marks in near)
    at_edge = ruling.along(is_beyond, lines.paths, -reach) | ruling.along(is_beyond, lines.paths, reach)
    is_cut = is_open & np.where(shares_of(at_edge, starts, stops) > 0, above | below, above & below)
    doubtful = is_cut[:-1] | is_cut[1:]
    doubtful[lines.places.searchsorted(crossing.places) - 1] = True
    return np.asarray(doubtful)
