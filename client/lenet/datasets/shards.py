"""A folder or glob of data files, which are one dataset end to end, or its splits."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from lenet.datasets import npy
from lenet.datasets.base import Chunk, Dataset, numbered
from lenet.datasets.image_files import LABEL_TABLE
from lenet.datasets.splits import folder_part, split_of
from lenet.errors import DatasetError

TAR = re.compile(r"\.(tar|tgz|tar\.(gz|bz2|xz))$", re.I)
# A folder is taken to hold the first of these kinds that it has. The others are likely to be notes or copies.
_KINDS = (
    re.compile(r"\.(parquet|pq)$", re.I),
    TAR,
    *(re.compile(rf"\.{end}$", re.I) for end in ("npz", "npy", r"[ct]sv(\.gz)?")),
)
_NUMBERING = re.compile(r"([-_]?\d+(-of-\d+(-[0-9a-f]+)?)?)?(\.[a-z][a-z0-9]*)+$", re.I)
_ONE_OF = re.compile(r"(.*?)\d+-of-(\d{1,9})(-[0-9a-f]+)?\.parquet")  # as Hugging Face names them


def are_numbered_shards(names: Iterable[str]) -> bool:
    """Beside these, a picture is the dataset's logo and not its content."""
    return any(map(_ONE_OF.fullmatch, names))


def data_files(names: Iterable[str]) -> list[str]:
    """Of one kind, and in the order of their numbers."""
    names = [name for name in names if not LABEL_TABLE.search(name)]
    names = [name for name in names if not (name.endswith(".npy") and npy.holds_labels(Path(name)))]
    found = next(filter(None, ([name for name in names if kind.search(name)] for kind in _KINDS)), [])
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def part_of(name: str) -> str:
    """`test` for `test-00000-of-00002.parquet` or `test/0.parquet`; empty for a file of no split."""
    stem = _NUMBERING.sub("", name.rpartition("/")[2])
    return folder_part(name) or (stem if split_of(stem) else "")


def check_complete(names: Sequence[str], folder: Path) -> None:
    sets = Counter((match[1], int(match[2])) for name in names if (match := _ONE_OF.fullmatch(name)))
    for (start, expected), found in sets.items():
        if found < expected:
            raise DatasetError(
                f"{folder} holds {found:,} of the {expected:,} shards {start}*; fetch the rest, or name these by a glob"
            )


class Shards(Dataset):
    """Row numbers go on from one file to the next."""

    def __init__(self, source: Path, parts: Sequence[Dataset]) -> None:
        self.source, self._parts, first = source, parts, parts[0]
        if odd := next((part for part in parts if (part.labels_from is None) != (first.labels_from is None)), None):
            raise DatasetError(f"only one of {first.source} and {odd.source} has labels; give one of them, or a glob")
        counts = [part.count for part in parts if part.count is not None]
        self.count = sum(counts) if len(counts) == len(parts) else None
        self.labels_from, self.holds_files = first.labels_from, first.holds_files
        self.ids_are_rows = all(part.ids_are_rows for part in parts)

    def files(self) -> list[Path]:
        return [path for part in self._parts for path in part.files()]

    @cached_property
    def hashes(self) -> list[str]:
        return [digest for part in self._parts for digest in part.hashes]

    def identity(self) -> str:
        return hashlib.sha256(" ".join(part.identity() for part in self._parts).encode()).hexdigest()

    def splits(self) -> Iterator[str] | None:
        found = [splits for part in self._parts if (splits := part.splits()) is not None]
        if found and len(found) < len(self._parts):
            raise DatasetError(f"only some files of {self.source} have a column of splits; give one, or a glob")
        return chain.from_iterable(found) if found else None

    def chunks(self) -> Iterator[Chunk]:
        done = 0
        for part in self._parts:
            for chunk in part.chunks():
                yield replace(chunk, ids=numbered(done, len(chunk))) if part.ids_are_rows else chunk
                done += len(chunk)
