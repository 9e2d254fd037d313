"""The pictures of a grid's cells, with their rules and the edges of their neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lenet.arrays import Pixels
from lenet.pages.grids import Grid
from lenet.pages.outlines import Outline, Point, cut_out
from lenet.vision.thumbnails import scaled

MARGIN = 0.15  # of a cell's shorter side, all round: writing crosses the rules
_ENOUGH = 96  # pixels of that side; the network sees writing at 20


@dataclass(frozen=True, slots=True)
class Crop:
    pixels: Pixels
    outline: Outline
    zoom: float  # pixels of the page for one of these

    def turned(self, turns: int) -> Self:
        """By quarters, anticlockwise."""
        pixels = np.ascontiguousarray(np.rot90(self.pixels, turns))
        return type(self)(pixels, self.outline[turns:] + self.outline[:turns], self.zoom)


@dataclass(frozen=True)
class Crops:
    shape: tuple[int, ...]  # rows and columns
    cells: list[Crop]  # row by row

    @classmethod
    def of(cls, grey: Pixels, grid: Grid, zoom: float) -> Self:
        if (factor := int(min(grid.cell_size) // _ENOUGH)) > 1:  # warping alone would skip thin strokes
            grey = grey[: len(grey) // factor * factor, : grey.shape[1] // factor * factor]
            grey = scaled(grey, grey.shape[1] // factor, len(grey) // factor)
        at, zoom = (grid.corners * zoom).round(1), zoom * max(factor, 1)
        corners = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], axis=2).reshape(-1, 4, 2)
        outlines = (tuple((x, y) for x, y in cell) for cell in corners.tolist())
        return cls(grid.written.shape, [Crop(cut_out(grey, one, zoom, MARGIN), one, zoom) for one in outlines])

    def turned(self, turns: int) -> list[Crop]:
        """Row by row, once the page is turned."""
        order = np.rot90(np.arange(len(self.cells)).reshape(self.shape), turns)
        return [self.cells[number].turned(turns) for number in order.ravel()]

    @cached_property
    def _by_corners(self) -> dict[frozenset[Point], Crop]:
        return {frozenset(crop.outline): crop for crop in self.cells}

    def picture(self, outline: Outline) -> Pixels | None:
        crop = self._by_corners.get(frozenset(outline))
        return crop.turned(crop.outline.index(outline[0])).pixels if crop else None
