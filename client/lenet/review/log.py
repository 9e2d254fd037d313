"""The log of corrections: JSON lines that are only ever added to, each on disk before it counts.

A correction names its picture by content and its cell by place, so it outlasts the results that it was made for.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from lenet.errors import InputError

FORMAT = 1
LOG = "corrections.jsonl"
_ABANDONED = b" \n"  # ends a line that was cut short, once another follows


class Kind(StrEnum):
    TEXT = "text"
    BLANK = "blank"
    ILLEGIBLE = "illegible"
    UNDO = "undo"  # takes back the latest that still stands for the same picture and place


@dataclass(frozen=True, slots=True)
class Correction:
    kind: Kind
    text: str
    image: str  # its id in the source
    sha256: str  # see `Lookup.digest`
    box: list[int] | None  # of a cell or field on a page
    results: str  # `Results.token`
    row: int  # in those results, from 0
    guess: str  # the model's, as it was shown
    status: str  # likewise
    time: str


def read_log(path: Path) -> Iterator[tuple[int, Correction | None]]:
    """Each line's number and correction; None for a damaged one, which costs no other."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                fields = json.loads(line)
                if fields.pop("format") > FORMAT:
                    raise InputError(f"{path} has a newer format than {FORMAT}; upgrade lenet-triton")
                correction = Correction(**fields | {"kind": Kind(fields["kind"])})
                if not _is_sound(correction):
                    raise ValueError(correction)
            except (ValueError, KeyError, TypeError, AttributeError):
                # A line without its end was being written at a kill, and was never confirmed.
                if line.strip() and line.endswith(b"\n") and not line.endswith(_ABANDONED):
                    yield number, None
            else:
                yield number, correction


def _is_sound(one: Correction) -> bool:
    has_box = one.box is None or (len(one.box) == 4 and all(type(side) is int for side in one.box))
    return (
        has_box
        and type(one.row) is int
        and all(type(text) is str for text in (one.text, one.image, one.sha256, one.guess))
    )


def append(path: Path, correction: Correction) -> None:
    """Raises `OSError` if it is not safely stored, and leaves the log as it was."""
    line = json.dumps({"format": FORMAT} | asdict(correction)).encode() + b"\n"
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        line = _ABANDONED * (file.read(1) not in (b"", b"\n")) + line
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
            if not size:
                _sync_folder(path.parent)
        except OSError:
            with suppress(OSError):
                file.truncate(size)
            raise


def _sync_folder(folder: Path) -> None:
    """So that a new file's name survives a power cut. Windows cannot, and need not."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
