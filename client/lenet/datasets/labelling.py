"""Giving a dataset the labels that the user names, or failing that those that lie among its images."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from lenet.datasets import idx, npy
from lenet.datasets.arrays import InMemory, StoredArray, truths_in
from lenet.datasets.base import Chunk, Dataset, as_text, start_of
from lenet.datasets.image_files import LABEL_TABLE, Folder, ImageFiles
from lenet.datasets.label_tables import LabelTable
from lenet.datasets.labels import ByName, InOrder, Row, by_id, doubt_about_folders, folder_of, labelled
from lenet.datasets.splits import Choice, note_on
from lenet.errors import DatasetError
from lenet.files.images import as_array

FOLDERS = "folders"  # as `labels`: take each image's folder name, evident or not
NONE = "none"  # as `labels`: do without, even if the source has some
FOLDER_NAMES = "folder names"


class _Tables:
    """Tables of labels by the folder that each is for. An image goes to the nearest one above it."""

    def __init__(self, tables: dict[str, ByName], source: Path) -> None:
        self.by_folder = tables
        for folder, table in tables.items():
            table.above = (source.absolute() / folder).parts[:0:-1]

    def row_of(self, name: str) -> Row | None:
        folder = name
        while folder:
            folder = folder.rpartition("/")[0]
            if folder in self.by_folder:
                return self.by_folder[folder].row_of(name.removeprefix(f"{folder}/") if folder else name)
        return None

    def label_of(self, name: str) -> str:
        return row.label if (row := self.row_of(name)) else ""

    def split_of(self, name: str) -> str:
        return row.split if (row := self.row_of(name)) else ""


@dataclass(frozen=True)
class Labeller:
    choice: Choice
    column: str | None
    classes: Collection[str]
    fields: bool
    for_training: bool

    def from_file(self, dataset: Dataset, path: Path) -> Dataset:
        start = start_of(path)
        if start.startswith((b"\0\0", npy.MAGIC)):
            stored = npy.open_npy(path) if start.startswith(npy.MAGIC) else idx.open_idx(path, idx.LABELS)
            table: ByName | InOrder = _in_order(stored)
        else:
            table = LabelTable(path, self.column, fields=self.fields).read()
        if isinstance(table, InOrder):
            return labelled(_with_an_order(dataset, table), table.attach, table.name, [path], self.column)
        if not isinstance(dataset, ImageFiles):
            dataset.notes += table.notes
            return labelled(dataset, partial(_by_key, table, dataset.ids_are_rows), str(path), [path], self.column)
        tables = _Tables({"": table}, dataset.source)
        # A mismatch is found before the job, not at its end.
        count, first = _without_rows(dataset, tables)
        if count == dataset.count or (count and not self.for_training):
            raise table.lacks(first)
        return self._from_tables(dataset, tables, count, first)

    def found(self, images: ImageFiles) -> Dataset:
        if images.has_class_files:
            digest = hashlib.sha256()
            for name in images.ids():
                digest.update(f"{images.class_of(name)}\0".encode())
            return labelled(images, partial(by_id, images.class_of), ".cls files", part=digest.hexdigest())
        doubt = doubt_about_folders(images.ids(), set(self.classes))
        try:
            found = self._fitting_tables(images, must_list_all=doubt is None)
        except DatasetError as error:
            # A table that nobody asked for does not stop a job that can do without it.
            if (self.for_training and doubt is not None) or self.column:
                raise
            images.notes += (f"a table of labels was passed over: {error}",)
        else:
            if found:
                return self._from_tables(images, *found)
        if doubt is None or self.for_training:
            return from_folders(images)
        if doubt:
            images.notes += (
                f"folder names were not taken as labels, since {doubt}; to take them, add --labels {FOLDERS}",
            )
        return images

    def _fitting_tables(self, images: ImageFiles, *, must_list_all: bool) -> tuple[_Tables, int, str] | None:
        if not (tables := self._tables_among(images)):
            return None
        for name in images.left_out():  # a row that fits an image of another split too is for only one of them
            tables.row_of(name)
        count, first = _without_rows(images, tables)
        if count == images.count or (count and must_list_all):
            raise next(iter(tables.by_folder.values())).lacks(first)
        return tables, count, first

    def _tables_among(self, images: ImageFiles) -> _Tables | None:
        tables: dict[str, ByName] = {}
        # In one folder, `labels` goes before `metadata`.
        for name in sorted(filter(LABEL_TABLE.search, images.others()), key=str.lower):
            folder, _, file = name.rpartition("/")
            if folder and not images.has_any_in(folder):
                continue
            if not isinstance(images, Folder):
                images.notes += (f"{name} is not read inside an archive; unpack it, and give it as --labels",)
                break
            if folder in tables:
                images.notes += (f"{name} was passed over, for {tables[folder].path.name}",)
                continue
            table = LabelTable(images.source / name, self.column, fields=self.fields)
            if table.is_results and not self.for_training:
                images.notes += (f"{name} was not taken as labels, since it holds a model's answers",)
            elif file.lower().startswith("metadata") and not table.names_its_label:
                images.notes += (f"{name} has no column `label`; to take another, add --label-column",)
            elif isinstance(read := table.read(), ByName):
                tables[folder] = read
            else:
                raise _needs_names(read)
        return _Tables(tables, images.source) if tables else None

    def _from_tables(self, images: ImageFiles, tables: _Tables, unlisted: int, first: str) -> Dataset:
        used = list(tables.by_folder.values())
        images.notes += tuple(note for table in used for note in (*table.notes, table.spare_rows()) if note)
        if unlisted:
            images.notes += (f"images without a row in the labels: {unlisted:,}, such as {first}",)
            if self.for_training:
                images.keep(lambda name: tables.row_of(name) is not None)
        if any(table.has_splits for table in used):
            parts = set(map(tables.split_of, images.ids()))
            kept = self.choice.kept(parts)
            images.keep(lambda name: tables.split_of(name) in kept)
            images.notes += note_on(parts, kept)
        paths = [table.path for table in used]
        origin = str(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        return labelled(images, partial(by_id, tables.label_of), origin, paths, self.column)


def from_folders(dataset: Dataset) -> Dataset:
    if not dataset.ids_are_names:
        raise DatasetError(f"{dataset.source} has no folders to take labels from")
    return labelled(dataset, partial(by_id, folder_of), FOLDER_NAMES)


def from_values(dataset: Dataset, values: object) -> Dataset:
    array = as_array(values) if hasattr(values, "detach") else np.asarray(values)
    if array.dtype == object:  # texts from pandas, or a list with None in it
        array = np.array([as_text(value) for value in array.ravel()]).reshape(array.shape)
    stored = InMemory(array, "the array of labels")
    labels = _in_order(stored)
    return labelled(_with_an_order(dataset, labels), labels.attach, labels.name, part=stored.content_hash())


def _in_order(array: StoredArray) -> InOrder:
    return InOrder(array.name, lambda: chain.from_iterable(truths_in(array, 4096)))


def _needs_names(labels: InOrder) -> DatasetError:
    return DatasetError(f"{labels.name} does not say which file has which label; give a table of file,label")


def _with_an_order(dataset: Dataset, labels: InOrder) -> Dataset:
    if dataset.ids_are_names:
        raise _needs_names(labels)
    return dataset


def _without_rows(images: ImageFiles, tables: _Tables) -> tuple[int, str]:
    """How many images no table lists, and the first of them."""
    unlisted = (name for name in images.ids() if tables.row_of(name) is None)
    first = next(unlisted, "")
    return bool(first) + sum(1 for _ in unlisted), first


def _by_key(table: ByName, ids_are_rows: bool, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Any row number fits a longer table too, so there a spare row shows that the table is for other data."""

    def label_of(name: str) -> str:
        if (row := table.row_of(name)) is None:
            raise table.lacks(name)
        return row.label

    yield from by_id(label_of, chunks)
    if ids_are_rows and (spare := table.spare_rows()):
        raise DatasetError(spare)
