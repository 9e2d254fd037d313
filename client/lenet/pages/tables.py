"""From a page's picture to its tables: first what needs no reading model, in any process, and then the reading."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

from lenet.arrays import Pixels
from lenet.pages import doubts
from lenet.pages.crops import MARGIN, Crop, Crops
from lenet.pages.grids import Grid, find_grids
from lenet.pages.outlines import box_around, located
from lenet.pages.results import Cell, Table
from lenet.pages.turning import likeliest_turns, samples_of, turns_of
from lenet.readers import Answers, Prepared, Reader
from lenet.results import Reading
from lenet.vision.thumbnails import to_grey

Answer = Callable[[Prepared], Answers]


@dataclass(frozen=True)
class PreparedTables:
    """Which way is up shows only in the reading. So the cells are prepared for the likeliest turn of the page, a few
    of them for all four, and their pictures are kept in case another is right.
    """

    reader: Reader
    size: tuple[int, int]  # the page's width and height
    grids: list[Grid]
    crops: list[Crops]
    turns: int
    cells: list[Prepared]  # for each table
    samples: Prepared

    def picture(self, cell: Cell) -> Pixels:
        """Upright and grey, with a little of what is around it."""
        return next(one for crops in self.crops if (one := crops.picture(cell.outline)) is not None)


def prepare_tables(reader: Reader, picture: Pixels, zoom: float = 1.0) -> PreparedTables:
    """`picture` and `zoom` are what `decode_with_zoom` gives."""
    grey = to_grey(picture)
    grids = find_grids(grey)
    crops = [Crops.of(grey, grid, zoom) for grid in grids]
    turns = likeliest_turns(grids)
    cells = [reader.prepare(crop.pixels for crop in each.turned(turns)) for each in crops]
    size = round(zoom * grey.shape[1]), round(zoom * len(grey))
    return PreparedTables(reader, size, grids, crops, turns, cells, reader.prepare(samples_of(grids, crops)))


def read_tables(page: PreparedTables, answer: Answer) -> tuple[Table, ...]:
    """In reading order."""
    return tuple(table for (table,) in read_variants(page, answer, [lambda column: answer]))


def read_variants(
    page: PreparedTables, answer: Answer, variants: Sequence[Callable[[int], Answer]]
) -> list[list[Table]]:
    """Each table as each variant reads it, which gives what answers for a column, by its number from 1. `answer` only
    judges which way is up.
    """
    if not page.grids:
        return []
    turns, is_sure = turns_of(
        page.samples, answer, lambda: page.reader.prepare(samples_of(page.grids, page.crops, more=True))
    )

    def read(grid: Grid, crops: Crops, prepared: Prepared) -> Iterator[Table]:
        grid, upright = grid.turned(turns), crops.turned(turns)
        if turns != page.turns:
            prepared = page.reader.prepare(crop.pixels for crop in upright)
        height, width = grid.written.shape
        asked = [[(number, variant(number % width + 1)) for number in range(len(prepared))] for variant in variants]
        known = _readings(prepared, chain.from_iterable(asked))
        for keys in asked:
            readings = doubts.applied([known[key] for key in keys], grid, is_upright=is_sure)
            cells = (
                _cell(reading, crop, number // width, number % width, page.size)
                for number, (reading, crop) in enumerate(zip(readings, upright, strict=True))
            )
            yield Table(height, width, tuple(cells), turns)

    order = _reading_order(page.grids, turns)
    return [list(read(page.grids[number], page.crops[number], page.cells[number])) for number in order]


def _readings(prepared: Prepared, asked: Iterable[tuple[int, Answer]]) -> dict[tuple[int, Answer], Reading]:
    """Of each cell, by its number, and only once by each that is to answer for it."""
    by_answer, known = defaultdict[Answer, list[int]](list), dict[tuple[int, Answer], Reading]()
    for number, answer in dict.fromkeys(asked):
        by_answer[answer].append(number)
    for answer, numbers in by_answer.items():
        readings = answer(_only(prepared, numbers)).predictions([""] * len(numbers))
        known |= {(number, answer): cast(Reading, one) for number, one in zip(numbers, readings, strict=True)}
    return known


def _only(prepared: Prepared, rows: Sequence[int]) -> Prepared:
    inputs = dict(zip(prepared.rows.tolist(), prepared.inputs, strict=True))
    return Prepared(
        prepared.preprocessing,
        [inputs[row] for row in rows if row in inputs],
        prepared.reasons[list(rows)],
        {new: prepared.errors[row] for new, row in enumerate(rows) if row in prepared.errors},
        {new: prepared.placements[row] for new, row in enumerate(rows) if row in prepared.placements},
    )


def _cell(reading: Reading, crop: Crop, row: int, column: int, size: tuple[int, int]) -> Cell:
    characters = located(reading.characters, crop.outline, crop.zoom, MARGIN, size)
    fields = reading.id, reading.status, reading.label, reading.guess, reading.confidence, reading.error, reading.reason
    box = box_around(crop.outline, size)
    return Cell(*fields, characters, box=box, outline=crop.outline, row=row + 1, column=column + 1)


def _reading_order(grids: list[Grid], turns: int) -> list[int]:
    """Downwards, and from the left where tables stand side by side."""
    cosine, sine = math.cos(turns * math.pi / 2), math.sin(turns * math.pi / 2)
    points = [grid.corners.reshape(-1, 2) @ [[cosine, -sine], [sine, cosine]] for grid in grids]
    places, line, middle = {}, 0, -math.inf
    for number in sorted(range(len(grids)), key=lambda number: points[number][:, 1].min()):
        (left, top), (_, bottom) = points[number].min(axis=0), points[number].max(axis=0)
        if top > middle:
            line, middle = line + 1, (top + bottom) / 2
        places[number] = line, left
    return sorted(places, key=places.__getitem__)
