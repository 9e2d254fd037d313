"""The rows of a result, and the kinds of file that hold them."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lenet.datasets import Chunk
from lenet.readers.answers import REASONS, Answers
from lenet.results import Character, Reason, Status
from lenet.scoring import workbook

# A spreadsheet runs a cell that starts so as a formula. The apostrophe is here so that the escape can be undone.
_FORMULA = r"^(\s*[=+\-@]|['\t\r])"
# And it turns a file named 007 or 1-2 into a number or a date.
_NUMBER = r"^[\d\s.,:/%eE+-]+$"
# An answer such as -7 is no formula: the number that a spreadsheet makes of it is the one that was written.
_NEGATIVE = r"^-[\d.,]*\d$"
CHARACTER = pa.struct([("text", pa.string()), ("confidence", pa.float64()), ("box", pa.list_(pa.int32()))])
_NEEDS_QUOTES = r'[",;\t\r\n]'  # where the list separator is a semicolon, spreadsheets split at that


def rows_of(chunk: Chunk, answers: Answers) -> pa.RecordBatch:
    """The fields of `Prediction` or `Reading`, and `truth` where the dataset has labels."""
    guesses, errors = pa.array(answers.guesses, pa.string()), [""] * len(chunk)
    for row, error in answers.errors.items():
        errors[row] = error.encode(errors="backslashreplace").decode()
    columns = {
        "id": pa.array(chunk.ids, pa.string()),
        "status": pa.array([reason.status.value for reason in REASONS]).take(answers.reasons),
        "label": pc.if_else(answers.accepted, guesses, ""),
        "guess": guesses,
        "confidence": pa.array(answers.confidences),
        "error": pa.array(errors, pa.string()),
        "reason": pa.array([reason.value for reason in REASONS]).take(answers.reasons),
    }
    if answers.characters is not None:
        columns["characters"] = pa.array(list(map(as_structs, answers.characters)), pa.list_(CHARACTER))
    return pa.record_batch(columns | ({} if chunk.truths is None else {"truth": pa.array(chunk.truths, pa.string())}))


def as_structs(characters: tuple[Character, ...]) -> list[tuple[object, ...]]:
    return [(one.text, one.confidence, one.box) for one in characters]


def with_reasons(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The rows that a job of format 1 stored have none, and get the plainest for their status."""
    if "reason" in batch.schema.names or "status" not in batch.schema.names:
        return batch
    plainest = {reason.status: reason.value for reason in reversed(Reason)}
    reasons = pa.array([plainest[Status(status)] for status in batch["status"].to_pylist()], pa.string())
    return batch.add_column(batch.schema.get_field_index("error") + 1, "reason", reasons)


def _matching(column: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(pc.unique(column), pattern)).as_py())


def _flat(batch: pa.RecordBatch) -> pa.RecordBatch:
    """With `characters` and `box` as JSON, for files whose cells cannot hold a list."""
    for number, field in enumerate(batch.schema):
        if pa.types.is_list(field.type):
            texts = ["" if value is None else json.dumps(value) for value in batch[number].to_pylist()]
            batch = batch.set_column(number, field.name, pa.array(texts, pa.string()))
    return batch


def _write_workbook(batches: Iterator[pa.RecordBatch], path: Path, ids_are_names: bool) -> None:
    workbook.write(map(_flat, batches), path)


def _write_csv(batches: Iterator[pa.RecordBatch], path: Path, ids_are_names: bool) -> None:
    with path.open("wb") as file:
        for batch in map(_flat, batches):
            if not file.tell():
                file.write(",".join(batch.schema.names).encode() + b"\n")
            quoted = False
            for number, name in enumerate(batch.schema.names):
                column, is_name = batch.column(number), name in ("id", "file", "field")
                risky = f"{_FORMULA}|{_NUMBER}" if is_name and ids_are_names else _FORMULA
                if column.type == pa.string() and _matching(column, f"{risky}|{_NEEDS_QUOTES}"):
                    is_risky = pc.match_substring_regex(column, risky)
                    if not is_name:
                        is_risky = pc.and_not(is_risky, pc.match_substring_regex(column, _NEGATIVE))
                    escaped = pc.if_else(is_risky, pc.binary_join_element_wise("'", column, ""), column)
                    batch, quoted = batch.set_column(number, name, escaped), True
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
            pyarrow.csv.write_csv(batch, file, options)


def _write_json_lines(batches: Iterator[pa.RecordBatch], path: Path, ids_are_names: bool) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for batch in batches:
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())


def _write_parquet(batches: Iterator[pa.RecordBatch], path: Path, ids_are_names: bool) -> None:
    import pyarrow.parquet

    first = next(batches)
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


WRITERS: dict[str, Callable[[Iterator[pa.RecordBatch], Path, bool], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    workbook.SUFFIX: _write_workbook,
}
