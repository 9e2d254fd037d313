"""Labels that are not in the dataset itself: the names of its folders, a list, or a table of file and label."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from lenet.datasets.base import Changed, Chunk, Dataset, as_class
from lenet.datasets.index import scratch_database
from lenet.datasets.splits import plain_split
from lenet.errors import DatasetError

_UPLOADED = re.compile(r"^(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-")  # what Label Studio puts before a file's name


def labelled(
    dataset: Dataset,
    attach: Callable[[Iterator[Chunk]], Iterator[Chunk]],
    origin: str,
    files: Sequence[Path] = (),
    part: str | None = None,
) -> Dataset:
    """`part` is what else decides the labels, beside the content of `files`."""
    result = Changed(dataset, attach, files)
    result.labels_from, result.part = origin, part or ""
    return result


def by_id(label_of: Callable[[str], str], chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    return (replace(chunk, truths=list(map(label_of, chunk.ids))) for chunk in chunks)


def as_classes(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    return (replace(chunk, truths=chunk.truths and list(map(as_class, chunk.truths))) for chunk in chunks)


def folder_of(name: str) -> str:
    return name.rpartition("/")[0].rpartition("/")[2]


def doubt_about_folders(ids: Iterable[str], classes: Collection[str]) -> str | None:
    """Why the folders' names are not evidently labels: empty if nobody would think so, and nothing if they are."""
    known, stray = set(), None
    for name in ids:
        if (folder := folder_of(name)) in classes:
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

    def __init__(self, name: str, values: Callable[[], Iterator[str]]) -> None:
        self.name, self._values = name, values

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


def _loose_key(name: str) -> str:
    """The same for spellings that differ in case, in what a URL or an upload does to a name, or as 0012 does from the
    12 that a spreadsheet makes of it.
    """
    file, _, folders = _key(unquote(name).rpartition("?d=")[2]).casefold().partition("/")
    file = re.sub(r"[^-\w.]", "", file.replace(" ", "_"))
    return re.sub(r"^0+(?=\d+$)", "", file).replace(".jpeg", ".jpg").replace(".tiff", ".tif") + "/" + folders


class Row(NamedTuple):
    line: int
    name: str
    label: str
    split: str


class ByName:
    """A table of `file,label`. A file may be given with more or fewer of its folders, and without its extension."""

    def __init__(self, path: Path, rows: Iterable[Row]) -> None:
        self.path = path
        self.notes: tuple[str, ...] = ()
        self.above: Sequence[str] = ()  # the folders in which the images' names start, the nearest first
        self._index = scratch_database(
            self,
            "CREATE TABLE labels (key TEXT PRIMARY KEY, loose TEXT, used TEXT, line INTEGER, name TEXT, label TEXT, "
            "split TEXT) WITHOUT ROWID",
        )
        for row in rows:
            key, loose = _key(row.name), _loose_key(_UPLOADED.sub("", row.name))
            insert = "INSERT OR IGNORE INTO labels VALUES (?, ?, NULL, ?, ?, ?, ?)"
            if key and not self._index.execute(insert, (key, loose, *row)).rowcount:
                first, other = self._index.execute("SELECT line, label FROM labels WHERE key = ?", (key,)).fetchone()
                if other != row.label:
                    raise DatasetError(f"{path} gives {row.name} two labels, on lines {first} and {row.line}")
        self._index.execute("CREATE INDEX by_loose ON labels (loose)")
        (self.has_splits,) = self._index.execute("SELECT count(*) > 0 FROM labels WHERE split != ''").fetchone()

    def _where(self, condition: str, *values: str) -> list[Row]:
        select = f"SELECT line, name, label, split FROM labels WHERE {condition} LIMIT 2"
        return list(map(Row._make, self._index.execute(select, values)))

    def _candidates(self, name: str) -> list[Row]:
        for column, spelt in (("key", _key), ("loose", _loose_key)):
            for key in dict.fromkeys((spelt(name), spelt(re.sub(r"\.\w+$", "", name)))):
                if found := self._where(f"{column} = ?", key):
                    return found
                # "0" is the character after "/", so this is every longer path that ends in this one.
                if key and (found := self._where(f"{column} > ? AND {column} < ?", key, key[:-1] + "0")):
                    return found
                while key := key[: key.rfind("/", 0, -1) + 1]:
                    if found := self._where(f"{column} = ?", key):
                        return found
        return []

    def row_of(self, name: str) -> Row | None:
        found, longer = self._candidates(name), name
        for folder in self.above:
            if len(found) > 1:
                found = self._candidates(longer := f"{folder}/{longer}") or found
        if len(found) > 1:
            lines = " and ".join(str(row.line) for row in sorted(found))
            raise DatasetError(f"lines {lines} of {self.path} both fit {name}; give paths from the source")
        if not found or self._is_of_another_split(found[0], name):
            return None
        row, key = found[0], _key(found[0].name)
        if not self._index.execute("UPDATE labels SET used = ? WHERE key = ? AND used IS NULL", (name, key)).rowcount:
            (used,) = self._index.execute("SELECT used FROM labels WHERE key = ?", (key,)).fetchone()
            if used != name:
                raise DatasetError(
                    f"line {row.line} of {self.path} fits both {used} and {name}; give paths from the source"
                )
        return row

    def _is_of_another_split(self, row: Row, name: str) -> bool:
        """The row for `train/1.png` says nothing of `1.png` in the folder `test`."""
        theirs = _key(row.name).split("/")[1:]
        ours = [*_key(name).split("/")[1:-1], *self.above]
        pairs = ((plain_split(one), plain_split(other)) for one, other in zip(theirs, ours, strict=False))
        return any(one and other and one != other for one, other in pairs)

    def lacks(self, name: str) -> DatasetError:
        advice = "add one, with an empty label if there is none"
        return DatasetError("; ".join([f"{self.path} has no row for {name}", advice, *self.notes]))

    def spare_rows(self) -> str | None:
        """In words, the rows that no image has asked for."""
        unused = "SELECT count(*), min(line), name FROM labels WHERE used IS NULL"
        count, line, name = self._index.execute(unused).fetchone()
        return f"line {line} of {self.path} is for {name!r}, which the source lacks ({count:,} such)" if count else None
