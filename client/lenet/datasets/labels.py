"""Labels that are not in the dataset itself: the names of its folders, a table, or an array."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

from lenet.datasets import columns
from lenet.datasets.arrays import StoredArray, truths_in
from lenet.datasets.base import Chunk, Dataset, as_class, as_text, content_hash
from lenet.datasets.index import scratch_database
from lenet.datasets.text import SAMPLE, Text
from lenet.errors import DatasetError

_KEY_NAMES = ("file", "filename", "filepath", "path", "imagepath", "image", "img", *columns.ID_NAMES)

_REST_OF_NUMBER = re.compile(r"[\d.-]+")


class Labels(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> Path | None: ...

    def attach(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]: ...


class Changed(Dataset):
    """Another dataset, with something done to its chunks."""

    def __init__(
        self, inner: Dataset, change: Callable[[Iterator[Chunk]], Iterator[Chunk]], file: Path | None = None
    ) -> None:
        self._inner, self._change, self._file = inner, change, file
        self.source, self.count, self.ids_are_names = inner.source, inner.count, inner.ids_are_names
        self.labels_from, self.notes = inner.labels_from, inner.notes

    def chunks(self) -> Iterator[Chunk]:
        return self._change(self._inner.chunks())

    def files(self) -> list[Path]:
        return self._inner.files() + ([self._file] if self._file else [])

    def identity(self) -> str:
        return self._inner.identity() + (f"{content_hash([self._file])} {self.part}" if self._file else "")


def labelled(dataset: Dataset, labels: Labels, column: str | None = None) -> Dataset:
    result = Changed(dataset, labels.attach, labels.path)
    result.labels_from, result.part = labels.name, column or ""
    return result


def as_classes(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    return (replace(chunk, truths=chunk.truths and list(map(as_class, chunk.truths))) for chunk in chunks)


def _folder_of(name: str) -> str:
    return name.rpartition("/")[0].rpartition("/")[2]


class FolderNames:
    name, path = "folder names", None

    def attach(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        return (replace(chunk, truths=[_folder_of(name) for name in chunk.ids]) for chunk in chunks)


def doubt_about_folders(ids: Iterable[str], classes: Collection[str]) -> str | None:
    """Why the folders' names are not evidently labels: empty if nobody would think so, and nothing if they are."""
    known, stray = set(), None
    for name in ids:
        if (folder := _folder_of(name)) in classes:
            known.add(folder)
        else:
            stray = stray or name
    if not known:
        return ""
    if stray:
        return f"{stray} is not in a folder named for a class"
    if len(known) == 1:
        return "there is only one"
    return "they may just be numbered" if known == {str(n + 1) for n in range(len(known))} and len(known) < 9 else None


class InOrder:
    """One label for each row, in the dataset's order."""

    def __init__(self, path: Path, values: Callable[[], Iterator[str]]) -> None:
        self.name, self.path, self._values = str(path), path, values

    @classmethod
    def of(cls, array: StoredArray) -> "InOrder":
        return cls(array.path, lambda: chain.from_iterable(truths_in(array, 4096)))

    def attach(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        values, done = self._values(), 0
        for chunk in chunks:
            truths = list(islice(values, len(chunk)))
            done += len(truths)
            if len(truths) < len(chunk):
                raise DatasetError(f"{self.name} holds {done:,} labels, and there are more images")
            yield replace(chunk, truths=truths)
        if more := sum(1 for _ in values):
            raise DatasetError(f"{self.name} holds {done + more:,} labels but there are {done:,} images")


def _key(name: str) -> str:
    """A path from its end, so that two paths to one file share a start. macOS and Windows spell paths their own way."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return "".join(f"{part}/" for part in reversed(parts) if part not in ("", "."))


class ByName:
    """A table of `file,label`. A file may be given with more or fewer of its folders, and without its extension."""

    def __init__(self, path: Path, rows: Iterable[tuple[int, str, str]], *, spare_rows: bool) -> None:
        self.name, self.path, self._spare_rows = str(path), path, spare_rows
        self._index = scratch_database(
            self,
            "CREATE TABLE labels (key TEXT PRIMARY KEY, line INTEGER, name TEXT, label TEXT, used TEXT) WITHOUT ROWID",
        )
        for line, name, label in rows:
            key = _key(name)
            if not self._index.execute(
                "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?, NULL)", (key, line, name, label)
            ).rowcount:
                first, other = self._index.execute("SELECT line, label FROM labels WHERE key = ?", (key,)).fetchone()
                if other != label:
                    raise DatasetError(f"{path} gives {name} two labels, on lines {first} and {line}")

    def _candidates(self, name: str) -> list[tuple[str, int, str, str | None]]:
        select = "SELECT key, line, label, used FROM labels WHERE "
        for key in dict.fromkeys((_key(name), _key(re.sub(r"\.\w+$", "", name)))):
            if found := self._index.execute(select + "key = ?", (key,)).fetchall():
                return found
            # "0" is the character after "/", so this is every longer path that ends in this one.
            if found := self._index.execute(select + "key > ? AND key < ? LIMIT 2", (key, key[:-1] + "0")).fetchall():
                return found
            while key := key[: key.rfind("/", 0, -1) + 1]:
                if found := self._index.execute(select + "key = ?", (key,)).fetchall():
                    return found
        return []

    def label_of(self, name: str) -> str:
        found = self._candidates(name)
        if not found:
            raise DatasetError(f"{self.name} has no row for {name}; add one, with an empty label if there is none")
        key, line, label, used = found[0]
        if len(found) > 1:
            raise DatasetError(
                f"lines {line} and {found[1][1]} of {self.name} both fit {name}; give paths from the source"
            )
        if used is None:
            self._index.execute("UPDATE labels SET used = ? WHERE key = ?", (name, key))
        elif used != name:
            raise DatasetError(f"line {line} of {self.name} fits both {used} and {name}; give paths from the source")
        return label

    def check_all_used(self) -> None:
        count, line, name = self._index.execute(
            "SELECT count(*), min(line), name FROM labels WHERE used IS NULL"
        ).fetchone()
        if count and not self._spare_rows:
            raise DatasetError(f"line {line} of {self.name} is for {name!r}, which the source lacks ({count:,} such)")

    def attach(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        yield from (replace(chunk, truths=list(map(self.label_of, chunk.ids))) for chunk in chunks)
        self.check_all_used()


def read_table(path: Path, chosen: str | None, *, spare_rows: bool, fields: bool) -> ByName | InOrder:
    """`file,label` with or without a header, or a single column of labels."""
    text = Text(path)
    sample = list(islice(text.rows(), SAMPLE))
    # Titles may come before the header. Without a header, the table starts at its first full row.
    header, header_line = next(
        ((cells, line) for line, cells in sample[:10] if _is_header(cells, chosen, text.width)), (None, 0)
    )
    start = header_line + 1 if header else next((line for line, cells in sample if len(cells) >= min(text.width, 2)), 0)
    width = max(len(header or ()), text.width)
    key = columns.find(header or (), _KEY_NAMES)
    label = columns.label_among(header or [""] * width, chosen, path)
    named = len(header) if header else min(width, 2)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, cells in text.rows():
            if line < start or cells == header:
                continue
            # The comma of 12,50 parts the cells, unless it is quoted, and what is left would be a wrong label.
            if fields and text.delimiter == "," and any(map(_REST_OF_NUMBER.fullmatch, cells[named:])):
                raise DatasetError(f"line {line} of {path} has too many cells; put a label with a comma in quotes")
            yield line, cells + [""] * width

    if width == 1:
        return InOrder(path, lambda: (as_text(cells[0]) for _, cells in rows()))
    if key is None or label is None or key == label:
        if width > 2:
            raise DatasetError(f"{path} needs the columns `file` and `label`; name another label with --label-column")
        # Where no name tells, the file is the longer of the two.
        lengths = [sum(len(cells[n]) for _, cells in sample if len(cells) == 2) for n in (0, 1)]
        label = label if label is not None else 1 - key if key is not None else int(lengths[0] * 2 >= lengths[1])
        key = 1 - label
    return ByName(path, ((line, cells[key], as_text(cells[label])) for line, cells in rows()), spare_rows=spare_rows)


def _is_header(cells: list[str], chosen: str | None, width: int) -> bool:
    # A "y" may be a label, and an empty cell a missing one.
    names = {*_KEY_NAMES, *columns.LABEL_NAMES, columns.plain(chosen or "")} - {"", "y"}
    return len(cells) >= min(width, 2) and any(columns.plain(cell) in names for cell in cells)
