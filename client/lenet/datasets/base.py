"""What every kind of dataset is to those who read it: a stream of chunks, so that none has to fit in memory."""

import bz2
import gzip
import hashlib
import lzma
import math
import re
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from lenet.errors import DatasetError, InputError, one_line
from lenet.files.images import ImageLike

MAX_SIDE = 4096  # of an image in an array or a table; a damaged header must not make us reserve gigabytes
# Chunks of arrays are large, since they mostly take microseconds an image. Files take hundreds, or far more.
_ARRAY_ROWS, _ARRAY_BYTES = 2048, 4 << 20
FILE_ROWS, FILE_BYTES = 256, 8 << 20
# The second stands for encryption and unknown methods, the third for names that are not the UTF-8 they claim to be.
ZIP_DAMAGE = (zipfile.BadZipFile, RuntimeError, UnicodeDecodeError)
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


@dataclass(frozen=True)
class Chunk:
    ids: list[str]
    images: NDArray[Any] | list[ImageLike | InputError]
    truths: list[str] | None  # each empty where its row has no label

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> "Chunk":
        return Chunk(self.ids[rows], self.images[rows], self.truths and self.truths[rows])

    def only(self, mask: list[bool]) -> "Chunk":
        images = self.images[mask] if isinstance(self.images, np.ndarray) else [*compress(self.images, mask)]
        return Chunk([*compress(self.ids, mask)], images, self.truths and [*compress(self.truths, mask)])


@dataclass(frozen=True)
class Opening:
    """How a dataset was opened, as far as its images and their ids depend on that."""

    paths: tuple[Path, ...]
    is_stack: bool = False  # of pages
    split: str | None = None
    usual_split: str | None = None
    label_column: str | None = None  # of the source itself
    transposed: bool | None = None


Stamp = tuple[bytes, int, int]  # a file's path from the source, its size, and its time of change


class Dataset(ABC):
    source: Path
    opening: Opening | None = None  # None for an array in memory
    count: int | None = None  # unknown until the end, for a CSV file
    labels_from: str | None = None  # in words, for the summary
    notes: tuple[str, ...] = ()  # what was passed over or not guessed at
    ids_are_names = False  # of files, as opposed to row numbers or keys
    ids_are_rows = False
    holds_files = False  # and not arrays of pixels
    transposed = False
    part = ""  # which array or column of the file, where there was a choice

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """All rows, in the same order every time. Damage to the whole raises `DatasetError`, if only at the end."""

    def splits(self) -> Iterator[str] | None:
        """Each row's split, where a column gives one."""
        return None

    def files(self) -> list[Path]:
        """What is read, apart from single images."""
        return [self.source]

    @cached_property
    def hashes(self) -> list[str]:
        """Of the files that hold many images: arrays, tables and archives."""
        return list(map(file_hash, self.files()))

    def stamps(self) -> Iterator[Stamp]:
        """For the images that are files of their own, which are too many to hash."""
        return iter(())

    def identity(self) -> str:
        """Changes when the content does."""
        return f"{_joined(self.hashes)} {self.part}"

    def chunks_after(self, rows: int) -> Iterator[Chunk]:
        for chunk in self.chunks():
            if rows < len(chunk):
                yield chunk[rows:]
            rows = max(0, rows - len(chunk))


class Changed(Dataset):
    """Another dataset, with something done to its chunks, perhaps by what some further files say."""

    def __init__(
        self, inner: Dataset, change: Callable[[Iterator[Chunk]], Iterator[Chunk]], files: Sequence[Path] = ()
    ) -> None:
        self._inner, self._change, self._files = inner, change, list(files)
        self.source, self.count, self.labels_from, self.notes = (
            inner.source,
            inner.count,
            inner.labels_from,
            inner.notes,
        )
        self.ids_are_names, self.ids_are_rows = inner.ids_are_names, inner.ids_are_rows
        self.holds_files, self.transposed = inner.holds_files, inner.transposed

    def chunks(self) -> Iterator[Chunk]:
        return self._change(self._inner.chunks())

    def files(self) -> list[Path]:
        return self._inner.files() + self._files

    @cached_property
    def hashes(self) -> list[str]:
        return self._inner.hashes

    def stamps(self) -> Iterator[Stamp]:
        return self._inner.stamps()

    def identity(self) -> str:
        own = f"{_joined(map(file_hash, self._files))} " if self._files else ""
        return self._inner.identity() + own + self.part


def file_hash(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _joined(hashes: Iterable[str]) -> str:
    return hashlib.sha256(bytes.fromhex("".join(hashes))).hexdigest()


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
    except MemoryError as error:  # before the signs of damage, since Arrow's is both
        raise DatasetError(f"there is not enough memory to read {path}; free some, or split the file") from error
    except signs as error:
        raise DatasetError(f"{path} is corrupt or cut off ({one_line(error)}); fetch it again") from error
    except OSError as error:
        raise DatasetError(f"cannot read {error.filename or path}: {error.strerror or one_line(error)}") from error


@contextmanager
def unzipped(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes. Browsers undo gzip and keep the name, so the content decides."""
    with reading(path), path.open("rb") as raw:
        start = raw.peek(6)
        unzip = next((opener for magic, opener in _COMPRESSIONS.items() if start.startswith(magic)), nullcontext)
        with unzip(raw) as stream:
            yield stream


def start_of(path: Path) -> bytes:
    """Enough of the file to tell its kind."""
    with unzipped(path) as stream:
        return stream.read(520)


def words(name: str) -> list[str]:
    """Of `x_test`, `xTest` or `X test`, in lower case."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
