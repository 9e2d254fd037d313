"""Finding the writing that is meant, with a small network that was trained on composed scenes.

It takes a thumbnail, and gives the ink of that writing without rules, paper and neighbours, and some verdicts on the
picture. Where the writing is small in the thumbnail, it looks again at a closer view. Most pictures of a character
are plain enough for a still smaller network, which is asked first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.vision import mnist
from lenet.vision.box import Box
from lenet.vision.thumbnails import thumbnail

Network = Callable[[Pixels], Floats]  # thumbnails [N, 1, H, W] to probabilities [N, maps, H / 2, W / 2]


class Verdict(StrEnum):
    WRITING = "writing"  # there is some
    LIGHT = "light"  # its ink is lighter than its paper
    PAGE = "page"
    STRUCK_OUT = "struck_out"
    SEVERAL = "several"  # characters, or lines; the ink is that of the most prominent
    CUT_OFF = "cut_off"


# The network's maps are half the thumbnail's size. The first four are the ink of each 2x2 block, and a verdict is the
# highest value in its map.
INK_MAPS = ("ink 1", "ink 2", "ink 3", "ink 4")
_VERDICTS = tuple(Verdict)
MAPS = (*INK_MAPS, *map(str, _VERDICTS))
# The weightiest first, each with the probability from which it is raised.
# A missed doubt costs more than a needless one, but a page gets no guess.
DOUBTS = {Verdict.PAGE: 0.5, Verdict.STRUCK_OUT: 0.25, Verdict.SEVERAL: 0.25, Verdict.CUT_OFF: 0.25}

FEWEST_ROWS = 6  # writing that fills fewer rows of a thumbnail is looked for in a finer one
_SHRINK, _MOST_AREA = 3, 192 * 192  # of that
_SPECK = 4  # pixels of the picture, under which nothing can be read
_TRACE = 0.25  # of the darkest ink; less is not counted to its extent
_CLOSER_LOOKS = 2
_FAINTEST, _SURE = 0.2, 0.9  # the least verdict of `writing` that is not blank, and one that needs no finer look
# When the quick finder is believed. With these, synthetic scenes are read as well as by the full one alone.
_SLIGHTEST_DOUBT = 0.15
_FIRM = 0.6  # the ink's mean, weighted by itself
_STANDS_OUT = 48  # levels from a thumbnail's median
_AROUND_INK = np.ones((5, 5), np.uint8)
_PIXELS_AT_ONCE = 16 * 48 * 48  # so that a batch stays in the processor's cache


@dataclass(frozen=True)
class Sight:
    """How closely a finder looks."""

    area: int  # of a thumbnail
    enough: int  # rows of a thumbnail that the writing must fill, or it gets a closer look
    margins: tuple[float, float]  # of that view, sideways and up and down, in heights of the writing
    # Squares of these sides are first seen at their own size. Their character fills them, so more would show no more.
    icons: tuple[int, ...] = ()

    def first_area(self, view: Box) -> int:
        return view.width**2 if view.width == view.height and view.width in self.icons else self.area


CHARACTER_SIGHT = Sight(48 * 48, 24, (0.3, 0.3), icons=mnist.SIDES)
LINE_SIGHT = Sight(60 * 60, 11, (1.5, 0.7))
STRIP_SIGHT = Sight(90 * 90, 22, (1.5, 0.5))  # the ink itself is read, so it must be sharp


class Finding(NamedTuple):
    ink: Floats  # from 0 to 1, in a map that covers `view`
    view: Box
    verdicts: dict[Verdict, float]  # probabilities
    extent: Box  # of the ink, in its map
    doubt: Verdict | None

    @classmethod
    def of(cls, ink: Floats, view: Box, verdicts: dict[Verdict, float]) -> Self:
        raised = [doubt for doubt, least in DOUBTS.items() if verdicts[doubt] > least]
        return cls(ink, view, verdicts, Box.of_ink(ink, _TRACE), raised[0] if raised else None)

    @property
    def is_sure(self) -> bool:
        return self.verdicts[Verdict.WRITING] > 0.5

    @property
    def is_writing(self) -> bool:
        """Or may be: a number that goes missing as a blank is worse than a blank that is looked at."""
        if self.verdicts[Verdict.WRITING] < _FAINTEST:
            return False
        return self.doubt is Verdict.PAGE or self.extent.size * self.view.height >= _SPECK * len(self.ink)

    @property
    def is_light(self) -> bool:
        return self.verdicts[Verdict.LIGHT] > 0.5


@dataclass(frozen=True)
class Finder:
    network: Network
    sight: Sight
    quick: Network | None = None  # a cheaper one, which is asked first

    def find(self, pictures: Sequence[Pixels]) -> list[Finding | None]:
        """For each grey picture; nothing where it is blank."""
        views = {row: Box(0, 0, grey.shape[1], len(grey)) for row, grey in enumerate(pictures)}
        found = self._look(pictures, views, self.sight.first_area)
        lost = {row: view for row, view in views.items() if self._may_be_lost(found[row])}
        found |= self._look(pictures, lost, _finer_area)
        for _ in range(_CLOSER_LOOKS):
            views = {row: view for row in views if (view := self._closer(found[row], pictures[row]))}
            for row, finding in self._look(pictures, views, lambda view: self.sight.area).items():
                found[row] = _refined(found[row], finding)
        return [found[row] if found[row].is_writing else None for row in range(len(pictures))]

    def _may_be_lost(self, finding: Finding) -> bool:
        """Whether small writing may have faded from the thumbnail of a large picture."""
        is_clear = finding.verdicts[Verdict.WRITING] > _SURE and finding.extent.height >= FEWEST_ROWS
        return _finer_area(finding.view) > 2 * self.sight.area and finding.doubt is not Verdict.PAGE and not is_clear

    def _look(
        self, pictures: Sequence[Pixels], views: dict[int, Box], area: Callable[[Box], float]
    ) -> dict[int, Finding]:
        thumbnails = {row: thumbnail(pictures[row][view.slices], area(view)) for row, view in views.items()}
        found = {}
        if self.quick:
            most = 2 * self.sight.area  # a finer look is for what is hard to find
            small = {row: one for row, one in thumbnails.items() if one.size <= most and _has_margin(one)}
            found = {row: one for row, one in _findings(self.quick, small, views) if _is_plain(one, small[row])}
        others = {row: one for row, one in thumbnails.items() if row not in found}
        return found | dict(_findings(self.network, others, views))

    def _closer(self, finding: Finding, grey: Pixels) -> Box | None:
        """The view for another look, if one would show more."""
        if finding.verdicts[Verdict.WRITING] < _FAINTEST or finding.doubt is Verdict.PAGE:
            return None
        extent, view, (rows, columns) = finding.extent, finding.view, finding.ink.shape
        # A dash is wide and low, and a closer view would not make it any higher.
        size = max(extent.height, min(extent.width / 2, 2 * extent.height))
        if size >= self.sight.enough:
            return None
        across, down = view.width / columns, view.height / rows
        sideways, upwards = (margin * size * down + 1.5 * down for margin in self.sight.margins)
        sideways = max(sideways, (size * down - extent.width * across) / 2)
        closer = Box(
            max(int(view.left + across * extent.left - sideways), 0),
            max(int(view.top + down * extent.top - upwards), 0),
            min(int(view.left + across * extent.right + sideways) + 1, grey.shape[1]),
            min(int(view.top + down * extent.bottom + upwards) + 1, len(grey)),
        )
        return closer if closer.width * closer.height < 0.7 * view.width * view.height else None


def _findings(network: Network, thumbnails: dict[int, Pixels], views: dict[int, Box]) -> Iterator[tuple[int, Finding]]:
    by_shape = defaultdict(list)
    for row, small in thumbnails.items():
        by_shape[small.shape].append(row)
    for (height, width), rows in by_shape.items():
        size = max(_PIXELS_AT_ONCE // (height * width), 1)
        for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
            maps = network(np.array([thumbnails[row] for row in batch])[:, None])
            verdicts = maps[:, len(INK_MAPS) :].max(axis=(2, 3)).tolist()
            for row, ink, shares in zip(batch, ink_of(maps), verdicts, strict=True):
                yield row, Finding.of(ink, views[row], dict(zip(_VERDICTS, shares, strict=True)))


def _has_margin(small: Pixels) -> bool:
    """Rules, neighbours and cut-off writing reach the edge, and to ask the quick finder about those is time lost."""
    darkest, lightest, _, _ = cv2.minMaxLoc(np.concatenate((small[0], small[-1], small[:, 0], small[:, -1])))
    return max(128 - darkest, lightest - 128) < _STANDS_OUT


def _is_plain(finding: Finding, small: Pixels) -> bool:
    """Whether the quick finder has no doubt, gives firm ink, and has left out nothing that stands out."""
    if finding.verdicts[Verdict.WRITING] < _SURE or max(map(finding.verdicts.__getitem__, DOUBTS)) > _SLIGHTEST_DOUBT:
        return False
    if cv2.norm(finding.ink, cv2.NORM_L2SQR) < _FIRM * cv2.norm(finding.ink, cv2.NORM_L1):
        return False
    paper = cv2.erode((finding.ink < _FAINTEST).view(np.uint8), _AROUND_INK)
    darkest, lightest, _, _ = cv2.minMaxLoc(small, paper)
    return (lightest - 128 if finding.is_light else 128 - darkest) < _STANDS_OUT


def _finer_area(view: Box) -> float:
    return min(view.width * view.height / _SHRINK**2, _MOST_AREA)


def _refined(wide: Finding, close: Finding) -> Finding:
    """Only the wider view shows the picture's edges, and all that it holds."""
    verdicts = close.verdicts | {Verdict.CUT_OFF: wide.verdicts[Verdict.CUT_OFF]}
    verdicts[Verdict.SEVERAL] = max(verdicts[Verdict.SEVERAL], wide.verdicts[Verdict.SEVERAL])
    return Finding.of(close.ink, close.view, verdicts)


def ink_of(maps: Floats) -> Floats:
    """[N, maps, H / 2, W / 2] to [N, H, W]."""
    count, _, height, width = maps.shape
    ink = np.empty((count, 2 * height, 2 * width), np.float32)
    for number in range(len(INK_MAPS)):  # several times quicker than one transposition
        ink[:, number // 2 :: 2, number % 2 :: 2] = maps[:, number]
    return ink
