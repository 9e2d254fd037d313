"""The grids of a page: which traced lines are rules, where each table ends, and what is in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Pixels
from lenet.pages import ruling
from lenet.pages.flattening import Flat, Points, flattened
from lenet.pages.ruling import Mask

_NARROWEST = 9  # pixels of a cell; see `ruling` for their size
_DOUBLE = 0.4  # of a cell's shorter side: closer lines are one double rule
_SURE, _POSSIBLE = 0.55, 0.3  # the share of a line that must be drawn, for it to be a rule and for it to raise a doubt
_BESIDE = 0.15  # of a cell's side: its ends, which a rule reaches and writing seldom does
_EVEN = 0.15  # how much rows may differ in height, and still be evenly spaced
_WRITTEN = 0.01  # of an area, that writing covers at least
_THROUGH = 0.6  # a line runs through the writing, if that is this dense on both its sides, against the densest nearby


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
        corners, written, doubtful = (np.rot90(one, turns) for one in (self.corners, self.written, self.doubtful))
        return type(self)(corners, written, doubtful, (rows, columns))


def find_grids(grey: Pixels) -> list[Grid]:
    """Each as it lies, to within 45 degrees: the page may still be on its side, or upside down."""
    grids: list[Grid] = []

    def is_taken(points: Points) -> bool:
        """By a table that it lies in, or that it frames."""
        hull = cv2.convexHull(points.astype(np.float32))
        outlines = (cv2.convexHull(grid.corners.reshape(-1, 2).astype(np.float32)) for grid in grids)
        return any(
            cv2.intersectConvexConvex(hull, outline)[0] > min(cv2.contourArea(hull), cv2.contourArea(outline)) / 2
            for outline in outlines
        )

    for flat in flattened(grey, is_taken):
        ink = cv2.blur(flat.dark, (2, 2)) > ruling.INK
        upright = np.asarray(cv2.transpose(flat.dark), np.uint8)
        grids += _grids(flat, [_Lines.traced(flat.dark, ink), _Lines.traced(upright, ink.T)])
    return grids


@dataclass(frozen=True)
class _Lines:
    """Those of one direction, from the top down. The upright ones are in the transposed picture."""

    crests: Pixels  # [H, W]
    ink: Mask  # [H, W]
    paths: Floats  # [K, W]
    unsure: Mask  # [K]

    @classmethod
    def traced(cls, dark: Pixels, ink: Mask) -> Self:
        paths, crests = ruling.traced(dark), ruling.crests(dark)
        paths = paths[paths.mean(axis=1).argsort()]
        lines = cls(crests, ink, paths, np.zeros(len(paths), bool))
        return lines.apart(_NARROWEST)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, which: slice | Mask) -> Self:
        return replace(self, paths=self.paths[which], unsure=self.unsure[which])

    @cached_property
    def drawn(self) -> Mask:
        """[K, W]"""
        return ruling.drawn(ruling.along(self.crests, self.paths))

    @cached_property
    def places(self) -> Floats:
        return np.asarray(self.paths.mean(axis=1))

    @cached_property
    def pitch(self) -> float:
        """The usual distance between two, whatever double rules there are."""
        gaps = np.diff(self.places)
        return float(np.median(gaps[gaps > 0.15 * np.median(gaps)])) if len(gaps) else np.inf

    def adding(self, path: Floats, *, unsure: bool = False) -> Self:
        at = int(self.places.searchsorted(path.mean()))
        return replace(self, paths=np.insert(self.paths, at, path, axis=0), unsure=np.insert(self.unsure, at, unsure))

    def crossings(self, others: "_Lines") -> Floats:
        """[K, others]: how far along each line the others cross it."""
        at = np.tile(others.places, (len(self), 1))
        for _ in range(2):
            down = np.take_along_axis(self.paths, _index(at, self.paths.shape[1]), axis=1)
            at = np.take_along_axis(others.paths, _index(down.T, others.paths.shape[1]), axis=1).T
        return at

    def apart(self, least: float) -> Self:
        """Of lines that come closer than that, the boldest."""
        boldness = np.sqrt(ruling.along(self.crests, self.paths), dtype=np.float32).mean(axis=1)
        paths, is_kept = self.paths[:, :: self.paths.shape[1] // 32 + 1], np.zeros(len(self), bool)
        is_close = (np.abs(paths[:, None] - paths) < least).mean(axis=2) > _POSSIBLE
        for line in np.argsort(-boldness).tolist():
            is_kept[line] = not (is_close[line] & is_kept).any()
        return self[is_kept]


def _index(places: Floats, length: int) -> NDArray[np.intp]:
    return np.clip(np.rint(places), 0, length - 1).astype(np.intp)


def _shares(marked: Mask, starts: Floats, stops: Floats) -> Floats:
    """[K, N]: how much of each of N stretches of each line [K, W] is marked."""
    sums = np.pad(marked.cumsum(axis=1), ((0, 0), (1, 0)))
    first = _index(starts, marked.shape[1])
    last = np.maximum(_index(stops, marked.shape[1] + 1), first + 1)
    return np.asarray((np.take_along_axis(sums, last, 1) - np.take_along_axis(sums, first, 1)) / (last - first))


def _sides(lines: _Lines, others: _Lines) -> Floats:
    """[K, others - 1]: how much of each cell's side is drawn; or of its ends, if that is less. So a column of ones is
    no rule, however well they line up.
    """
    at, drawn = lines.crossings(others), lines.drawn
    starts, stops = at[:, :-1] + 2, at[:, 1:] - 1
    end = _BESIDE * np.minimum(stops - starts, 2 * min(lines.pitch, others.pitch) + 40)
    ends = (_shares(drawn, starts, starts + end) + _shares(drawn, stops - end, stops)) / 2
    return np.asarray(np.minimum(_shares(drawn, starts, stops), ends))


def _merits(lines: _Lines, others: _Lines) -> Floats:
    """[K]: how much of a rule each line is, from 0 to 1."""
    return np.asarray((_sides(lines, others) if len(others) > 1 else lines.drawn).mean(axis=1))


def _grids(flat: Flat, traced: list[_Lines], partings: int = 2) -> Iterator[Grid]:
    if not all(traced):
        return
    # The boldest lines are rules. All are then judged by how they meet the rules across them, and once more.
    rules = [lines[(share := lines.drawn.mean(axis=1)) >= 0.8 * share.max()] for lines in traced]
    for axis in (0, 1, 0, 1):
        rules[axis] = traced[axis][_merits(traced[axis], rules[1 - axis]) >= _SURE]
        if not rules[axis]:
            return
    if (side := min(lines.pitch for lines in rules)) == np.inf:
        return
    rules = [lines.apart(_DOUBLE * side) for lines in rules]
    writing = _writing(traced[0].ink, *rules)
    rules = [replace(lines, ink=mask) for lines, mask in zip(rules, (writing, writing.T), strict=True)]
    runs = [_runs(lines, rules[1 - axis]) for axis, lines in enumerate(rules)]
    for run in product(*runs):
        if not partings or list(map(len, run)) == list(map(len, rules)):
            if grid := _grid(flat, list(run), traced, side):
                yield grid
        else:  # what is a rule is judged again, within this table alone
            within = [_within(*each) for each in zip(traced, run, rules, strict=True)]
            yield from _grids(flat, within, partings - 1)


def _within(traced: _Lines, run: _Lines, rules: _Lines) -> _Lines:
    first = run.places[0] if run.places[0] > rules.places[0] else -np.inf
    last = run.places[-1] if run.places[-1] < rules.places[-1] else np.inf
    return traced[(first <= traced.places) & (traced.places <= last)]


def _grid(flat: Flat, rules: list[_Lines], traced: list[_Lines], side: float) -> Grid | None:
    for axis in (0, 1):
        rules[axis] = _closed(rules[axis], rules[1 - axis], side)
    if min(map(len, rules)) < 2 or max(map(len, rules)) < 3:
        return None
    struck = [_runs_through_writing(lines, side) for lines in rules]
    crossing = [lines[mask] for lines, mask in zip(rules, struck, strict=True)]
    rules = [lines[~mask] for lines, mask in zip(rules, struck, strict=True)]
    for axis in (0, 1):
        rules[axis] = _evened(rules[axis], rules[1 - axis], traced[axis], crossing[axis])
    level, upright = rules
    corners = np.stack([level.crossings(upright), upright.crossings(level).T], axis=-1).astype(float)
    if not flat.holds(corners.mean(axis=(0, 1))):
        return None
    doubtful = _doubtful(level, upright, crossing[0], flat.is_beyond, side)
    doubtful |= _doubtful(upright, level, crossing[1], flat.is_beyond.T, side).T
    miscounted = level.unsure[:-1] | level.unsure[1:], upright.unsure[:-1] | upright.unsure[1:]
    return Grid(flat.in_page(corners), _density(level, upright) > _WRITTEN, doubtful, miscounted)


def _writing(ink: Mask, level: _Lines, upright: _Lines) -> Mask:
    """The ink without the rules. This only serves to judge the grid: cells are read with all their ink."""
    writing = ink.copy()
    for lines, mask in ((level, writing), (upright, writing.T)):
        rows, columns = _index(lines.paths, len(mask)), np.arange(mask.shape[1])
        for way in (-1, 1):
            is_rule = np.ones(len(lines), bool)
            for offset in range(ruling.THICKEST):
                mask[np.clip(rows[is_rule] + way * offset, 0, len(mask) - 1), columns] = False
                if offset:
                    is_rule &= ruling.along(lines.ink, lines.paths, way * (offset - 1)).mean(axis=1) > 0.5
    return writing


def _density(lines: _Lines, others: _Lines, start: float = 0, stop: float = 1) -> Floats:
    """[K - 1, others - 1]: how much of each cell the writing covers, between those shares of its height."""
    sums = cv2.integral(np.ascontiguousarray(lines.ink).view(np.uint8))
    xs, ys = lines.crossings(others), others.crossings(lines).T
    xs, ys = (xs[:-1] + xs[1:]) / 2, (ys[:, :-1] + ys[:, 1:]) / 2
    left, right = _index(xs[:, :-1], sums.shape[1]), _index(xs[:, 1:], sums.shape[1])
    top, bottom = (_index(ys[:-1] + share * np.diff(ys, axis=0), len(sums)) for share in (start, stop))
    inked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(inked / np.maximum((bottom - top) * (right - left), 1))


def _runs(lines: _Lines, others: _Lines) -> list[_Lines]:
    """The lines that rules across them join. That parts a table from the next, from a frame and from a heading."""
    if len(lines) < 2:
        return [lines]
    sides = _sides(others, lines)
    inner = (sides[1:-1] if len(others) > 2 else sides).mean(axis=0)
    is_joined = inner >= max(_POSSIBLE, np.median(inner) / 2)
    if len(others) > 1:  # a title has only the two outer sides, and a row that is worn may have none
        is_boxed = sides[[0, -1]].min(axis=0) >= _SURE
        is_usual = np.abs(np.diff(lines.places) / lines.pitch - 1) < _EVEN
        is_usual[[0, -1]] = False
        is_joined |= (is_boxed | is_usual) & (_density(lines, others, 0.2, 0.8).max(axis=1) > _WRITTEN)
    ends = np.flatnonzero(np.diff(is_joined, prepend=False, append=False)).reshape(-1, 2)
    return [lines[first : last + 1] for first, last in ends]


def _closed(lines: _Lines, others: _Lines, side: float) -> _Lines:
    """With a border where the table has none: where the rules across run on for another cell, and end."""
    drawn, at = np.pad(others.drawn, ((0, 0), (1, 1))), others.crossings(lines) + 1
    for end, way in ((0, -1), (-1, 1)):
        onwards = _index(at[:, [end]] + way * np.arange(drawn.shape[1], dtype=np.float32), drawn.shape[1])
        # As far as enough of them are drawn, on the whole: across a small gap, but not to the next table.
        gain = np.cumsum(np.take_along_axis(drawn, onwards, axis=1).mean(axis=0) - _POSSIBLE)
        has_ended = np.logical_or.accumulate(np.maximum.accumulate(gain) - gain > _POSSIBLE * _DOUBLE * side)
        length = float(gain[~has_ended].argmax())
        if length < _DOUBLE * side:
            continue
        outer = lines.paths[end]
        band = replace(lines, paths=np.sort([outer, outer + way * length], axis=0))
        is_written = len(others) < 2 or (_density(band, others, 0.2, 0.8) > _WRITTEN).any()
        is_whole = length > 0.75 * side
        if is_written or is_whole:  # or else the pen just overshot
            lines = lines.adding(outer + way * length, unsure=not is_whole)
    return lines


def _runs_through_writing(lines: _Lines, side: float) -> Mask:
    """[K]: as a fold does, a stroke through a row, or the paper's own squares. Such a line is no rule."""
    reach = min(round(side / 2), 40) + 4
    offsets = range(-reach, reach + 1)
    profiles = np.array([ruling.along(lines.ink, lines.paths, offset).mean(axis=1) for offset in offsets]).T
    near = 3 + reach // 4
    above, below = profiles[:, reach - near : reach].max(axis=1), profiles[:, reach + 1 : reach + near + 1].max(axis=1)
    through = np.minimum(above, below) > np.maximum(_THROUGH * profiles.max(axis=1), 3 * _WRITTEN)
    gaps = np.diff(lines.places)
    through[1:-1] &= gaps[:-1] + gaps[1:] < 1.5 * np.quantile(gaps, 0.75)
    through[[0, -1]] = False
    return np.asarray(through)


def _evened(lines: _Lines, others: _Lines, traced: _Lines, crossing: _Lines) -> _Lines:
    """With the rules that are barely there or that even spacing calls for, and a doubt where the count may be off."""
    pitch, side = lines.pitch, min(lines.pitch, others.pitch)
    merits = _merits(traced, others)
    for line in np.argsort(-merits)[: int((merits >= _POSSIBLE).sum())]:
        place, places = traced.places[line], lines.places
        if not places[0] < place < places[-1] or np.abs(np.r_[places, crossing.places] - place).min() < _DOUBLE * side:
            continue
        after = places.searchsorted(place)
        steps = np.array([place - places[after - 1], places[after] - place]) / pitch
        if np.abs(steps - np.maximum(steps.round(), 1)).max() < 1.5 * _EVEN:
            lines = lines.adding(traced.paths[line])
        elif (
            1 < after < len(lines) - 1
            and steps.min() > 0.7
            and not _runs_through_writing(lines.adding(traced.paths[line]), side)[after]
        ):
            lines = lines.adding(traced.paths[line], unsure=True)

    steps = np.diff(lines.places) / lines.pitch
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
        on_cuts = np.max([_density(band, others, cut - 0.08 / count, cut + 0.08 / count) for cut in cuts], axis=0)
        parts = np.array([_density(band, others, part / count, (part + 1) / count) for part in range(count)])
        is_parted = on_cuts.mean() <= _THROUGH * parts.max(axis=0).mean()
        if is_parted and (are_rows or (parts > _WRITTEN).all(axis=0).mean() > 0.5):
            for cut in cuts:
                found = found.adding(band.paths[0] * (1 - cut) + band.paths[1] * cut, unsure=True)
    return found


def _doubtful(lines: _Lines, others: _Lines, crossing: _Lines, is_beyond: Mask, side: float) -> Mask:
    """[K - 1, others - 1]: the cells that a line runs through, and those with writing at a side that is not drawn."""
    at = lines.crossings(others)
    starts, stops = at[:, :-1], at[:, 1:]
    is_open = _sides(lines, others) < _SURE
    reach = max(round(_BESIDE * side), 3)
    near = [
        np.any([ruling.along(lines.ink, lines.paths, way * n) for n in range(reach + 1)], axis=0) for way in (-1, 1)
    ]
    above, below = (_shares(marks, starts + reach, stops - reach) > 0 for marks in near)
    at_edge = ruling.along(is_beyond, lines.paths, -reach) | ruling.along(is_beyond, lines.paths, reach)
    is_cut = is_open & np.where(_shares(at_edge, starts, stops) > 0, above | below, above & below)
    doubtful = is_cut[:-1] | is_cut[1:]
    doubtful[lines.places.searchsorted(crossing.places) - 1] = True
    return np.asarray(doubtful)
