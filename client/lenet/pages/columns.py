"""A template's rules for the columns of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from lenet.pages.checks import Entry, checked
from lenet.pages.results import Table
from lenet.pages.template import Template
from lenet.results import Reason


def is_meant(template: Template, number: int) -> bool:
    return template.table.number in (None, number)


def fits(template: Template, table: Table) -> bool:
    shape = template.table
    has_columns = shape.columns in (None, table.columns) and all(
        one.number <= table.columns for one in template.columns
    )
    return has_columns and table.rows > shape.header_rows + shape.footer_rows


def ruled(template: Template, plain: Table, patterned: Table, min_confidence: float | None) -> Table:
    """`patterned` is the same table, read with the columns' patterns. Those are not for its header and footer."""
    if not fits(template, plain):  # a column may have been missed, and then any rule would be on the wrong one
        return _changed(plain, lambda key, entry: entry.doubted(Reason.NO_FIT))
    rows = range(template.table.header_rows + 1, plain.rows - template.table.footer_rows + 1)
    numbers = {column.name: column.number for column in template.columns}
    entries: Mapping[tuple[int, int], Entry] = {
        (row, column.number): Entry.of(patterned.cell(row, column.number))
        for row in rows
        for column in template.columns
    }
    limits = {column.number: column.limits for column in template.columns}
    totals = [column.number for column in template.columns if column.total and len(rows) > 1]
    # A total is not held to the pattern and range of what it adds up.
    entries = {
        (row, number): Entry.of(plain.cell(row, number))
        if number in totals and row == rows[-1]
        else entry.within(limits[number])
        for (row, number), entry in entries.items()
    }
    checks = [check for check in template.checks if check.equals in numbers]
    sums: list[Sequence[tuple[int, int]]] = [
        [(row, numbers[name]) for name in check.names] for row in rows for check in checks
    ]
    sums += [[(row, number) for row in rows] for number in totals]
    entries = checked(entries, sums, template.decimal_mark, min_confidence)
    names = {number: name for name, number in numbers.items()}
    table = _changed(plain, entries.get)
    cells = (
        replace(cell, id=names[cell.column]) if (cell.row, cell.column) in entries else cell for cell in table.cells
    )
    return replace(table, cells=tuple(cells))


def _changed(table: Table, change: Callable[[tuple[int, int], Entry], Entry]) -> Table:
    return replace(
        table, cells=tuple(change((cell.row, cell.column), Entry.of(cell)).told(cell) for cell in table.cells)
    )
