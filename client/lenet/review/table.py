"""The rows of `score` or `extract`, read back from any of their formats."""

import json
from collections.abc import Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from lenet.datasets.base import reading, start_of
from lenet.datasets.records import PARQUET_MAGIC
from lenet.datasets.text import SAMPLE, Text
from lenet.errors import InputError, one_line
from lenet.results import Reason, Status
from lenet.scoring import origin, workbook
from lenet.scoring.pages.rows import ROW
from lenet.scoring.results import WRITERS, with_reasons

MOST_ROWS = 2_000_000  # all are held in memory
_TYPES = {field.name: field.type for field in ROW} | {"truth": pa.string(), workbook.ANSWERED_BY: pa.string()}
_NEEDED = ("id", "status", "label", "guess", "confidence", "error")
_NEEDED_FOR_PAGES = ("file", "page", "table", "row", "column", "field", "box", "outline")


def read_results(path: Path) -> pa.Table:
    """With the types that a job gave its columns. A column that was added since is kept."""
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} is not a file of results; give the --out of `lenet score` or `lenet extract`")
    try:
        table = _table(path)
        needed = _NEEDED + _NEEDED_FOR_PAGES * is_of_pages(table)
        if missing := [name for name in needed if table.column_names.count(name) != 1]:
            advice = "; a workbook of pages needs the folder that was written beside it" * workbook.is_workbook(path)
            raise InputError(f"{path} is not what `score` or `extract` wrote: it needs one column {missing[0]}{advice}")
        if not len(table):
            raise InputError(f"{path} has no rows")
        _check_count(path, len(table))
        table = pa.Table.from_batches([_typed(batch, path) for batch in table.to_batches()]).combine_chunks()
    except pa.ArrowException as error:
        raise InputError(f"{path} is not what `score` or `extract` wrote: {one_line(error)}") from error
    return _in_reading_order(table) if is_of_pages(table) else table


def is_of_pages(table: pa.Table) -> bool:
    return "outline" in table.column_names


def _check_count(path: Path, count: int) -> None:
    if count > MOST_ROWS:
        raise InputError(f"{path} has over {MOST_ROWS:,} rows; to review them, score the source in parts")


def _table(path: Path) -> pa.Table:
    start = start_of(path)
    if workbook.is_workbook(path) and (cells := origin.read_batches(origin.folder_of(path) / origin.CELLS)):
        return cells
    with reading(path), path.open("rb") as file:
        if start.startswith(PARQUET_MAGIC):
            from pyarrow.parquet import ParquetFile

            _check_count(path, (parquet := ParquetFile(file)).metadata.num_rows)
            return parquet.read()
        if start.startswith(b'{"'):
            try:
                names = list(json.loads(file.readline()))
            except ValueError as error:
                raise InputError(f"{path} is not JSON lines: {one_line(error)}") from error
            file.seek(0)
            return _from_json(file, pa.schema({name: _TYPES[name] for name in names if name in _TYPES}))
    return _from_text(path)


def _from_json(source: object, schema: pa.Schema) -> pa.Table:
    return pyarrow.json.read_json(source, parse_options=pyarrow.json.ParseOptions(explicit_schema=schema))


def _from_text(path: Path) -> pa.Table:
    rows = Text(path).exact_rows()
    headers = ([name.strip().lower() for name in row] for row in islice(rows, SAMPLE))  # a title may stand above
    names = next((header for header in headers if "status" in header), [])
    cells = list(zip_longest(*islice(rows, MOST_ROWS + 1), fillvalue=""))
    count = len(cells[0]) if cells else 0
    columns = [pa.array(column, pa.string()) for column in cells] + [pa.repeat("", count)] * (len(names) - len(cells))
    if not workbook.is_workbook(path):  # what keeps a spreadsheet from running a cell
        columns = [pc.replace_substring_regex(column, "^'", "", max_replacements=1) for column in columns]
    kept = [(name, column) for name, column in zip(names, columns, strict=False) if name]
    return pa.table([column for _, column in kept], [name for name, _ in kept])


def _typed(batch: pa.RecordBatch, path: Path) -> pa.RecordBatch:
    for number, name in enumerate(batch.schema.names):
        try:
            column = _as(batch[number], _TYPES[name]) if name in _TYPES else batch[number]
        except pa.ArrowException as error:
            raise InputError(f"{path} has a `{name}` that no job gives: {one_line(error)}") from error
        if name == "confidence":
            column = pc.if_else(pc.is_finite(column).fill_null(False), column, 0.0)
        if known := {"status": Status, "reason": Reason}.get(name):
            column = pc.utf8_lower(pc.utf8_trim_whitespace(column))
            if odd := set(pc.unique(column).to_pylist()) - set(map(str, known)):
                row = batch["id"][pc.index(column, min(odd)).as_py()].as_py()
                raise InputError(f"{path} has the {name} {min(odd)!r} in the row {row!r}, which no job gives")
        batch = batch.set_column(number, name, column)
    return with_reasons(batch)


def _as(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        return column.cast(kind).fill_null("")
    if column.type != pa.string():
        return column.cast(kind)
    column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)
    if not pa.types.is_list(kind):  # a spreadsheet may have saved it with a decimal comma
        return pc.replace_substring(pc.utf8_trim_whitespace(column), ",", ".").cast(kind)
    lines = pc.binary_join_element_wise('{"value":', column.fill_null("null"), "}\n", "")
    return _from_json(pa.BufferReader(lines.buffers()[2]), pa.schema({"value": kind}))["value"].combine_chunks()


def _in_reading_order(table: pa.Table) -> pa.Table:
    """Should someone have sorted them."""
    places = [table[name].fill_null(0).to_numpy() for name in ("column", "row", "table", "page")]
    return table.take(np.lexsort([*places, table["file"].combine_chunks().dictionary_encode().indices.to_numpy()]))


def patched(table: pa.Table, numbers: Sequence[int] | NDArray[np.int64], patch: pa.Table) -> pa.Table:
    """With the rows of `patch` at those numbers, in the columns that it has."""
    order = np.arange(len(table))
    order[np.asarray(numbers, np.int64)] = len(table) + np.arange(len(patch))
    for name in patch.column_names:
        column = pa.chunked_array(table[name].chunks + patch[name].chunks).take(order)
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table
