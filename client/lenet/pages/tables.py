"""From a page's picture to its tables: first what needs no model, then the reading."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from lenet.arrays import Pixels
from lenet.pages.grids import find_grids
from lenet.pages.outlines import Outline, box_around, cut_out
from lenet.pages.results import Cell, Table
from lenet.readers import Answers, Prepared, Reader
from lenet.vision.thumbnails import to_grey

Answer = Callable[[Prepared], Answers]


@dataclass(frozen=True)
class PreparedTables:
    size: tuple[int, int]
    tables: list[list[tuple[list[Outline], Prepared]]]


def prepare_tables(reader: Reader, picture: Pixels, zoom: float = 1.0) -> PreparedTables:
    grey, tables = to_grey(picture), []
    for grid in find_grids(grey):
        at = grid.corners * zoom
        corners = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], axis=2).swapaxes(0, 1).tolist()
        columns = [[tuple(map(tuple, cell)) for cell in column] for column in corners]
        tables.append([(cells, reader.prepare([cut_out(grey, one, zoom) for one in cells])) for cells in columns])
    return PreparedTables((round(zoom * grey.shape[1]), round(zoom * len(grey))), tables)


def read_tables(page: PreparedTables, answer: Answer, columns: Mapping[int, Answer] | None = None) -> tuple[Table, ...]:
    tables = []
    for table in page.tables:
        cells = []
        for column, (outlines, prepared) in enumerate(table, 1):
            readings = (columns or {}).get(column, answer)(prepared).predictions([""] * len(outlines))
            for row, (one, outline) in enumerate(zip(readings, outlines, strict=True), 1):
                fields = one.id, one.status, one.label, one.guess, one.confidence, one.error, one.reason
                box = box_around(outline, page.size)
                cells.append(Cell(*fields, box=box, outline=outline, row=row, column=column))
        cells.sort(key=lambda cell: (cell.row, cell.column))
        tables.append(Table(cells[-1].row, cells[-1].column, tuple(cells)))
    return tuple(tables)
