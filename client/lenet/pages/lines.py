"""The traced lines of a flattened table, and how much is drawn on them and written between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Pixels
from lenet.pages import ruling
from lenet.pages.ruling import Mask

_NARROWEST = 9  # pixels of a cell; see `ruling` for their size
_LONGEST_STROKE = 150
BESIDE = 0.15  # of a cell's side: its ends, which a rule reaches and writing seldom does


@dataclass(frozen=True)
class Lines:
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

    @cached_property
    def steps(self) -> Floats:
        """[K - 1]: each distance over the usual one near it. In perspective, far rows are lower than near ones."""
        gaps = np.diff(self.places)
        nearby = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 3, "reflect"), 7)
        return np.asarray(gaps / np.median(nearby, axis=1) if len(gaps) > 7 else gaps / self.pitch)

    def boldest(self) -> Self:
        """Those that are about the longest, or unbroken for longer than any stroke of writing."""
        shares = self.drawn.mean(axis=1)
        unbroken = cv2.erode(self.drawn.view(np.uint8), np.ones((1, _LONGEST_STROKE), np.uint8), borderValue=(0,))
        return self[(shares >= 0.8 * shares.max()) | unbroken.any(axis=1)]

    def adding(self, path: Floats, *, unsure: bool = False) -> Self:
        at = int(self.places.searchsorted(path.mean()))
        return replace(self, paths=np.insert(self.paths, at, path, axis=0), unsure=np.insert(self.unsure, at, unsure))

    def crossings(self, others: "Lines") -> Floats:
        """[K, others]: how far along each line the others cross it."""
        at = np.tile(others.places, (len(self), 1))
        for _ in range(2):
            down = np.take_along_axis(self.paths, index(at, self.paths.shape[1]), axis=1)
            at = np.take_along_axis(others.paths, index(down.T, others.paths.shape[1]), axis=1).T
        return at

    def apart(self, least: float) -> Self:
        """Of lines that come closer than that, the boldest."""
        boldness = np.sqrt(ruling.along(self.crests, self.paths), dtype=np.float32).mean(axis=1)
        paths, is_kept = self.paths[:, :: self.paths.shape[1] // 32 + 1], np.zeros(len(self), bool)
        is_close = (np.abs(paths[:, None] - paths) < least).mean(axis=2) > 1 / 3
        for line in np.argsort(-boldness).tolist():
            is_kept[line] = not (is_close[line] & is_kept).any()
        return self[is_kept]


def index(places: Floats, length: int) -> NDArray[np.intp]:
    return np.clip(np.rint(places), 0, length - 1).astype(np.intp)


def shares_of(marked: Mask, starts: Floats, stops: Floats) -> Floats:
    """[K, N]: how much of each of N stretches of each line [K, W] is marked."""
    sums = np.pad(marked.cumsum(axis=1), ((0, 0), (1, 0)))
    first = index(starts, marked.shape[1])
    last = np.maximum(index(stops, marked.shape[1] + 1), first + 1)
    return np.asarray((np.take_along_axis(sums, last, 1) - np.take_along_axis(sums, first, 1)) / (last - first))


def sides_of(lines: Lines, others: Lines) -> Floats:
    """[K, others - 1]: how much of each cell's side is drawn; or of its ends, if that is less. So a column of ones is
    no rule, however well they line up.
    """
    at, drawn = lines.crossings(others), lines.drawn
    starts, stops = at[:, :-1] + 2, at[:, 1:] - 1
    end = BESIDE * np.minimum(stops - starts, 2 * min(lines.pitch, others.pitch) + 40)
    ends = (shares_of(drawn, starts, starts + end) + shares_of(drawn, stops - end, stops)) / 2
    return np.asarray(np.minimum(shares_of(drawn, starts, stops), ends))


def merits_of(lines: Lines, others: Lines) -> Floats:
    """[K]: how much of a rule each line is, from 0 to 1."""
    if len(others) > 1:
        sides = sides_of(lines, others)
        weights = (sides > 0.5).sum(axis=0) ** 2 + 1e-6  # so the way from a table to its frame counts for little
        return np.asarray(sides @ weights / weights.sum())
    shares = lines.drawn.mean(axis=1)  # with no cell's side to judge it by, it must be about as long as the longest
    return np.asarray((shares / max(shares.max(), 1e-6)) ** 3)


def by_chance(lines: Lines, others: Lines) -> float:
    """How much would be drawn of lines between these: little in a table, and much in a halftone or in noise."""
    between = replace(lines, paths=0.75 * lines.paths[:-1] + 0.25 * lines.paths[1:])
    at = between.crossings(others)
    least = ruling.least_darkness(ruling.along(lines.crests, lines.paths)).mean()
    return float(shares_of(ruling.along(lines.crests, between.paths) > least, at[:, :1], at[:, -1:]).mean())


def writing_of(ink: Mask, level: Lines, upright: Lines) -> Mask:
    """The ink without the rules. This only serves to judge the grid: cells are read with all their ink."""
    return erased(erased(ink, level).T, upright).T


def erased(ink: Mask, lines: Lines) -> Mask:
    """A copy without that of those lines, however thick each is."""
    mask, rows, columns = ink.copy("K"), index(lines.paths, len(ink)), np.arange(ink.shape[1])
    for way in (-1, 1):
        is_rule = np.ones(len(lines), bool)
        for offset in range(ruling.THICKEST):
            mask[np.clip(rows[is_rule] + way * offset, 0, len(mask) - 1), columns] = False
            if offset:
                is_rule &= ruling.along(lines.ink, lines.paths, way * (offset - 1)).mean(axis=1) > 0.5
    return mask


def density_of(lines: Lines, others: Lines, start: float = 0, stop: float = 1) -> Floats:
    """[K - 1, others - 1]: how much of each cell the writing covers, between those shares of its height."""
    sums = cv2.integral(np.ascontiguousarray(lines.ink).view(np.uint8))
    xs, ys = lines.crossings(others), others.crossings(lines).T
    xs, ys = (xs[:-1] + xs[1:]) / 2, (ys[:, :-1] + ys[:, 1:]) / 2
    left, right = index(xs[:, :-1], sums.shape[1]), index(xs[:, 1:], sums.shape[1])
    top, bottom = (index(ys[:-1] + share * np.diff(ys, axis=0), len(sums)) for share in (start, stop))
    inked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(inked / np.maximum((bottom - top) * (right - left), 1))
