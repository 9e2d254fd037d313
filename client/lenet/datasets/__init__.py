"""Datasets as people have them, for scoring and for training alike. One module reads each kind."""

import glob
import os
import re
import zipfile
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from string import digits
from typing import TypeVar

from lenet.datasets import emnist, idx, npy
from lenet.datasets.arrays import ArrayDataset, StoredArray
from lenet.datasets.base import Chunk, Dataset, reading, unzipped
from lenet.datasets.image_files import IMAGE_START, Folder, Glob, ImageFiles, Tar, Zip
from lenet.datasets.labels import (
    ByName,
    Changed,
    FolderNames,
    InOrder,
    as_classes,
    doubt_about_folders,
    labelled,
    read_table,
)
from lenet.datasets.pixel_csv import PixelCsv
from lenet.errors import DatasetError

__all__ = ["FOLDERS", "Chunk", "Dataset", "open_dataset"]

FOLDERS = "folders"  # as `labels`: take each image's folder name, evident or not
_TAR = re.compile(rb".{257}ustar|BZh|\xfd7zXZ", re.DOTALL)
Part = TypeVar("Part")


def open_dataset(
    source: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    split: str | None = None,
    usual_split: str | None = None,
    label_column: str | None = None,
    transposed: bool | None = None,
    classes: Collection[str] = tuple(digits),
    fields: bool = False,
) -> Dataset:
    """Open a folder, glob, archive, array file or table. Its kind is taken from the content, not the name.

    `labels` replaces any that the source has. Where the source has several parts, `split` picks one, or failing
    that `usual_split`. `classes` are the folder names that count as labels. `transposed` defaults to whether the
    file is named as EMNIST's are. The labels of `fields` stay as written, so that 12.00 is not 12.
    """
    path = Path(source).expanduser()
    dataset = _open(path, _Choice(split, usual_split), own_labels=labels is None, label_column=label_column)
    source_file = dataset.source
    if labels is not None:
        dataset = _with_labels(dataset, labels, label_column, fields=fields)
    elif isinstance(dataset, ImageFiles):
        if (doubt := doubt_about_folders(dataset.ids(), set(classes))) is None:
            dataset = labelled(dataset, FolderNames())
        elif doubt:
            dataset.notes += (
                f"folder names were not taken as labels, since {doubt}; to take them, add --labels {FOLDERS}",
            )
    if not fields and dataset.labels_from not in (None, FolderNames.name):
        dataset = Changed(dataset, as_classes)
    is_emnist = emnist.is_emnist(source_file) and not dataset.ids_are_names
    if is_emnist:
        dataset = Changed(dataset, partial(emnist.as_characters, source_file))
    if transposed and dataset.ids_are_names:
        raise DatasetError("only arrays and tables can be transposed")
    if is_emnist if transposed is None else transposed:
        dataset = Changed(dataset, emnist.upright)
        dataset.transposed = True
        dataset.notes += ("the images were transposed, as EMNIST's must be",)
    return dataset


class _Choice:
    def __init__(self, asked: str | None, usual: str | None) -> None:
        self.asked, self._usual = asked, usual

    def among(self, parts: Mapping[str, Part], source: Path) -> Part:
        if not parts:
            raise DatasetError(f"{source} holds no array of images")
        if self.asked is None and len(parts) == 1:
            return next(iter(parts.values()))
        wanted = (self.asked or self._usual or "").replace("t10k", "test")
        if found := [part for name, part in parts.items() if wanted in (name, part)]:
            return found[0]
        raise DatasetError(f"{source} holds the parts {', '.join(sorted(parts))}; choose one with --split")


def _start_of(path: Path) -> bytes:
    with unzipped(path) as stream:
        return stream.read(512)


def _open(path: Path, choice: _Choice, *, own_labels: bool, label_column: str | None) -> Dataset:
    if path.is_dir() and (splits := idx.splits_in(path)):
        path, choice = choice.among(splits, path), _Choice(None, None)
    start = _start_of(path) if path.is_file() else b""
    if start.startswith(b"PK"):
        with reading(path, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if names and all(name.endswith(".npy") for name in names):
                arrays = npy.Archive(path, [name.removesuffix(".npy") for name in names])
                key = choice.among(arrays.splits(), path)
                return ArrayDataset(arrays.array(key), arrays.labels_for(key) if own_labels else None)
            if "[Content_Types].xml" in names or "mimetype" in names:
                raise DatasetError(f"{path} is a spreadsheet or a document; save a table as CSV UTF-8")
            if choice.asked is None:
                return Zip(path, archive)
    if choice.asked is not None:
        raise DatasetError(f"{path} has no parts to choose among; leave out --split")
    if path.is_dir():
        return Folder(path)
    if not path.is_file():
        if glob.has_magic(str(path)):
            return Glob(path)
        raise DatasetError(
            f"cannot read {path}: {'it is not a regular file' if path.exists() else 'No such file or directory'}"
        )
    if _TAR.match(start):
        return Tar(path)
    if start.startswith(b"\0\0"):
        beside = idx.labels_beside(path) if own_labels else None
        return ArrayDataset(idx.open_idx(path, idx.IMAGES), idx.open_idx(beside, idx.LABELS) if beside else None)
    if start.startswith(npy.MAGIC):
        beside = npy.labels_beside(path) if own_labels else None
        return ArrayDataset(npy.open_npy(path), npy.open_npy(beside) if beside else None)
    if IMAGE_START.match(start):
        raise DatasetError(f"{path} is one image; use `lenet predict`, or give its folder")
    # With --labels, the label column named is that table's.
    label_column = label_column if own_labels else None
    if start.startswith(b"PAR1"):
        from lenet.datasets.parquet import ParquetDataset  # PyArrow is slow to import

        return ParquetDataset(path, label_column)
    return PixelCsv(path, label_column)


def _with_labels(
    dataset: Dataset, labels: str | os.PathLike[str], label_column: str | None, *, fields: bool
) -> Dataset:
    path = Path(labels).expanduser()
    if labels == FOLDERS and not path.is_file():
        if not dataset.ids_are_names:
            raise DatasetError(f"{dataset.source} has no folders to take labels from")
        return labelled(dataset, FolderNames())
    start = _start_of(path)
    stored: StoredArray | None = None
    if start.startswith((b"\0\0", npy.MAGIC)):
        stored = npy.open_npy(path) if start.startswith(npy.MAGIC) else idx.open_idx(path, idx.LABELS)
    table = (
        InOrder.of(stored)
        if stored
        else read_table(path, label_column, spare_rows=isinstance(dataset, Glob), fields=fields)
    )
    if isinstance(dataset, ImageFiles):
        if not isinstance(table, ByName):
            raise DatasetError(f"{path} does not say which file has which label; give a table of file,label")
        for name in dataset.ids():  # so that a mismatch is found before the job, not at its end
            table.label_of(name)
        table.check_all_used()
    return labelled(dataset, table, label_column)
