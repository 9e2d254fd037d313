"""A template's rules for the columns of a table."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lenet.pages.checks import Entry, checked
from lenet.pages.results import Table
from lenet.pages.template import Limits, Template
from lenet.results import Reason

Place = tuple[int, int]  # a row and a column


def is_meant(template: Template, number: int) -> bool:
    return template.table.number in (None, number)


def fits(template: Template, table: Table) -> bool:
    shape = template.table
    has_columns = shape.columns in (None, table.columns) and all(
        one.number <= table.columns for one in template.columns
    )
    return has_columns and table.rows > shape.header_rows + shape.footer_rows


def limits_in(template: Template, rows: Sequence[int]) -> dict[Place, Limits | None]:
    """For each cell that has a rule, in those rows. A total is not held to the limits of what it adds up."""
    return {
        (row, column.number): None if column.total and row == rows[-1] != rows[0] else column.limits
        for row in rows
        for column in template.columns
    }


def sums_in(template: Template, rows: Sequence[int]) -> list[list[Place]]:
    """In each, the last is the total of the others."""
    numbers = {column.name: column.number for column in template.columns}
    checks = [check for check in template.checks if check.equals in numbers]
    across = [[(row, numbers[name]) for name in check.names] for row in rows for check in checks]
    totals = [column.number for column in template.columns if column.total and len(rows) > 1]
    return across + [[(row, number) for row in rows] for number in totals]


def ruled(template: Template, plain: Table, patterned: Table, min_confidence: float | None) -> Table:
    """`patterned` is the same table, read with the columns' patterns. Those are not for its header and footer."""
    if not fits(template, plain):  # a column may have been missed, and then any rule would be on the wrong one
        return _changed(plain, lambda key, entry: entry.doubted(Reason.NO_FIT))
    rows = range(template.table.header_rows + 1, plain.rows - template.table.footer_rows + 1)
    limits = limits_in(template, rows)
    entries = {
        place: Entry.of(patterned.cell(*place)).within(own) if own else Entry.of(plain.cell(*place))
        for place, own in limits.items()
    }
    entries = checked(entries, sums_in(template, rows), template.decimal_mark, min_confidence)
    names = {column.number: column.name for column in template.columns}
    table = _changed(plain, entries.get)
    cells = (
        replace(cell, id=names[cell.column]) if (cell.row, cell.column) in entries else cell for cell in table.cells
    )
    return replace(table, cells=tuple(cells))


def _changed(table: Table, change: Callable[[Place, Entry], Entry]) -> Table:
    return replace(
        table, cells=tuple(change((cell.row, cell.column), Entry.of(cell)).told(cell) for cell in table.cells)
    )
