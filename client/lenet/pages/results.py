"""What users get back for a page."""

from dataclasses import dataclass, field

from lenet.pages.outlines import Outline
from lenet.results import Reading, Reason
from lenet.vision.box import Box


@dataclass(frozen=True, slots=True, kw_only=True)
class Located(Reading):
    """A reading and its place. Its characters' boxes are in the page's pixels too."""

    box: Box  # in the pixels of the page as it was given, however it lay there
    outline: Outline  # from which `lenet.pages.outlines.cut_out` gives its upright picture


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell(Located):
    row: int  # from 1, when the table is upright
    column: int


@dataclass(frozen=True, slots=True)
class Table:
    rows: int
    columns: int
    cells: tuple[Cell, ...]  # row by row, one for each row and column
    turns: int = 0  # quarter turns anticlockwise that make its page upright

    def cell(self, row: int, column: int) -> Cell:
        """Each from 1."""
        if not (1 <= row <= self.rows and 1 <= column <= self.columns):
            raise IndexError(f"a table of {self.rows} by {self.columns} has no row {row} and column {column}")
        return self.cells[(row - 1) * self.columns + column - 1]


@dataclass(frozen=True, slots=True)
class Page:
    file: str
    number: int  # from 1
    tables: tuple[Table, ...] = ()  # in reading order
    fields: dict[str, Located] = field(default_factory=dict)  # by the template's names
    error: str = ""  # why it lacks them, in words
    reason: Reason = Reason.NONE  # and as `no_table`, `no_fit` or `unreadable`
