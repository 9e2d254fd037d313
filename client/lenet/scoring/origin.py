"""Where results came from. It is kept beside them, in the folder `<out>.review`, for `lenet review`.

The folder's other files are the review's own, and a job that writes the results again leaves them alone.
"""

import glob
import json
import logging
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.datasets.base import Opening, file_hash, reading
from lenet.errors import InputError, one_line
from lenet.files.writing import replacing
from lenet.pages.extraction import Plan

log = logging.getLogger(__name__)

FORMAT = 1
ORIGIN = "origin.json"
STAMPS = "stamps.arrow"  # of the images that are files of their own
CELLS = "cells.arrow"  # for a workbook of pages, which does not say where on the paper its cells are
_STAMP = pa.schema({"path": pa.binary(), "size": pa.int64(), "time": pa.int64()})
_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True)
class Origin:
    opening: Opening | None = None
    hashes: tuple[str, ...] | None = None  # as in `Dataset`; None where the job left no record
    job: str = ""  # at random
    results: str = ""  # the file's hash, as it was written
    model: Path | str | None = None  # a file or run folder, or a server's URL; None for the shipped ones
    fingerprints: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # of a model of characters
    min_confidence: float | None = None  # only if the user set it
    length: str | None = None
    pattern: str | None = None
    template: Path | None = None
    template_digest: str = ""

    @classmethod
    def of(cls, dataset: Dataset, models: list[Client], plan: Plan | None = None) -> Self:
        rules, template = models[0].rules, plan and plan.template
        pattern = plan.pattern if plan else rules.pattern
        return cls(
            dataset.opening,
            tuple(dataset.hashes) if dataset.opening else None,
            uuid.uuid4().hex,
            model=models[0].target,
            fingerprints=tuple(model.card.fingerprint for model in models),
            classes=next((model.card.labels for model in models if not model.reads_fields), ()),
            min_confidence=rules.min_confidence,
            length=str(rules.length) if rules.length else None,
            pattern=str(pattern) if pattern else None,
            template=template.files[0].absolute() if template else None,
            template_digest=template.digest if template else "",
        )

    def save(self, folder: Path) -> None:
        def stored(path: Path) -> dict[str, str]:
            """Results may be moved with their source, or without it."""
            is_near = path.anchor == folder.absolute().anchor
            return {"beside": os.path.relpath(path, folder) if is_near else str(path), "was": str(path)}

        with replacing(folder / ORIGIN) as draft:
            draft.write_text(json.dumps({"format": FORMAT} | asdict(self), indent=1, default=stored) + "\n", "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """One that says nothing, where the job left none."""

        def found(stored: dict[str, Any]) -> Any:
            if "beside" not in stored:
                return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
            beside = Path(os.path.normpath(folder.absolute() / stored["beside"]))
            return beside if is_there(beside) else Path(stored["was"])

        try:
            fields = json.loads((folder / ORIGIN).read_bytes(), object_hook=found)
            if fields.pop("format") > FORMAT:
                raise InputError(f"{folder} has a newer format than {FORMAT}; upgrade lenet-triton")
            return cls(**fields | {"opening": fields["opening"] and Opening(**fields["opening"])})
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            advice = "delete it, and give --source"
            raise InputError(f"{folder / ORIGIN} is damaged ({one_line(error)}); {advice}") from error


def is_there(path: Path) -> bool:
    return path.exists() or next(glob.iglob(str(path), recursive=True), None) is not None  # noqa: PTH207


def folder_of(results: Path) -> Path:
    return results.with_name(f"{results.name}.review")


def are_results(path: Path) -> bool:
    return path.is_file() and folder_of(path).is_dir()


def made_folder(results: Path) -> Path:
    """It is no more open than the results."""
    folder, readers = folder_of(results), results.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
    closed = stat.S_IRWXG * (not readers & stat.S_IRGRP) | stat.S_IRWXO * (not readers & stat.S_IROTH)
    folder.mkdir(0o777 & ~closed, exist_ok=True)
    if folder.stat().st_mode & closed:
        with suppress(PermissionError):  # FAT has no modes
            folder.chmod(folder.stat().st_mode & ~closed)
    return folder


def record(results: Path, origin: Origin, dataset: Dataset, cells: Iterable[pa.RecordBatch] = ()) -> None:
    folder = folder_of(results)
    if os.path.lexists(folder) and not folder.is_dir():
        log.warning("note: %s is in the way, so a review of these results will need --source", folder)
        return
    (made_folder(results) / ORIGIN).unlink(missing_ok=True)
    write_batches(folder / STAMPS, _stamps_of(dataset))
    write_batches(folder / CELLS, cells)
    replace(origin, results=file_hash(results)).save(folder)


def _stamps_of(dataset: Dataset) -> Iterator[pa.RecordBatch]:
    stamps = dataset.stamps()
    while some := list(islice(stamps, _ROWS_AT_ONCE)):
        yield pa.record_batch(list(zip(*some, strict=True)), _STAMP)


def write_batches(path: Path, batches: Iterable[pa.RecordBatch]) -> None:
    """With none, there is no file."""
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        path.unlink(missing_ok=True)
        return
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with (
        replacing(path) as draft,
        draft.open("wb") as file,
        pa.ipc.new_file(file, first.schema, options=options) as out,
    ):
        for batch in chain([first], batches):
            out.write_batch(batch)


def read_batches(path: Path) -> pa.Table | None:
    if not path.exists():
        return None
    with reading(path, pa.ArrowInvalid), path.open("rb") as file:
        return pa.ipc.open_file(file).read_all()
