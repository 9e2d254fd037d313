"""What every kind of dataset is to those who read it: a stream of chunks, so that none has to fit in memory."""

import gzip
import hashlib
import lzma
import math
import re
import unicodedata
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

from numpy.typing import NDArray

from lenet.errors import DatasetError, InputError, one_line
from lenet.files.images import ImageLike

MAX_SIDE = 4096  # of an image in an array or a table; a damaged header must not make us reserve gigabytes
# Chunks of arrays are large, since they mostly take microseconds an image. Files take a millisecond or far more.
_ARRAY_ROWS, _ARRAY_BYTES = 2048, 4 << 20
FILE_ROWS, FILE_BYTES = 128, 8 << 20


@dataclass(frozen=True)
class Chunk:
    ids: list[str]
    images: NDArray[Any] | list[ImageLike | InputError]
    truths: list[str] | None  # each empty where its row has no label

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> "Chunk":
        return Chunk(self.ids[rows], self.images[rows], self.truths and self.truths[rows])


class Dataset(ABC):
    source: Path
    count: int | None = None  # unknown until the end, for a CSV file
    labels_from: str | None = None  # in words, for the summary
    notes: tuple[str, ...] = ()  # what was passed over or not guessed at
    ids_are_names = False  # of files, as opposed to row numbers or keys
    transposed = False
    part = ""  # which array or column of the file, where there was a choice

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """All rows, in the same order every time. Damage to the whole raises `DatasetError`, if only at the end."""

    def files(self) -> list[Path]:
        """What is read, apart from single images."""
        return [self.source]

    def identity(self) -> str:
        """Changes when the content does."""
        return f"{content_hash(self.files())} {self.part}"

    def chunks_after(self, rows: int) -> Iterator[Chunk]:
        for chunk in self.chunks():
            if rows < len(chunk):
                yield chunk[rows:]
            rows = max(0, rows - len(chunk))


def content_hash(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def rows_per_chunk(shape: tuple[int, ...], item_bytes: int = 1) -> int:
    return max(1, min(_ARRAY_ROWS, _ARRAY_BYTES // max(math.prod(shape) * item_bytes, 1)))


def numbered(first: int, count: int) -> list[str]:
    return list(map(str, range(first, first + count)))


def as_text(value: object) -> str:
    """A label as it is written, without what tools put around it to keep it text: '007, ="007", '007' and b'007'."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if quoted := re.fullmatch(r"b?'(.+)'|=\"(.+)\"|'([-\d].*)", text):
        return quoted[1] or quoted[2] or quoted[3]
    return "" if text in ("nan", "NaN") else text


@lru_cache(maxsize=4096)
def as_class(text: str) -> str:
    """The name of a class, however a tool wrote it: 7, 7.0, "7,0" and 7e+00 are one. "007" is another."""
    is_float = re.fullmatch(r"\d+([.,]\d+|([.,]\d+)?[eE][+-]?\d\d?)", text)
    return str(int(number)) if is_float and (number := float(text.replace(",", "."))) % 1 == 0 else text


@contextmanager
def reading(path: Path | str, *damage: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong in reading a file into one line. `damage` lists a library's own errors for a bad file."""
    signs: tuple[type[Exception], ...] = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, *damage)
    try:
        yield
    except signs as error:
        raise DatasetError(f"{path} is corrupt or cut off ({one_line(error)}); fetch it again") from error
    except OSError as error:
        raise DatasetError(f"cannot read {error.filename or path}: {error.strerror or one_line(error)}") from error


@contextmanager
def unzipped(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes. Browsers undo gzip and keep the name, so the content decides."""
    with (
        reading(path),
        path.open("rb") as raw,
        gzip.open(raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw as stream,
    ):
        yield cast(IO[bytes], stream)
