"""From a path to the reader of its kind, with only the chosen split and with the labels that it holds itself."""

import glob
import zipfile
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from lenet.datasets import formats, idx, npy, records, shards
from lenet.datasets.arrays import ArrayDataset
from lenet.datasets.base import ZIP_DAMAGE, Dataset, reading, start_of
from lenet.datasets.image_files import IMAGE_START, Folder, Glob, ImageFiles, OneFile, Tar, Zip
from lenet.datasets.pixel_csv import PixelCsv
from lenet.datasets.splits import Choice, folder_part, note_on, split_of
from lenet.errors import DatasetError
from lenet.files import pdf, tiff

_TAR_MAGIC, _TAR_MAGIC_AT = b"ustar", 257


@dataclass(frozen=True)
class Opener:
    choice: Choice
    own_labels: bool
    label_column: str | None

    def open(self, path: Path) -> Dataset:
        if path.is_file():
            return self._file(path)
        if path.is_dir():
            splits = idx.splits_in(path)
            return self._file(self.choice.among(splits)) if splits else self._listed(Folder(path))
        if glob.has_magic(str(path)):
            return self._listed(Glob(path))
        cause = "it is not a regular file" if path.exists() else "No such file or directory"
        raise DatasetError(f"cannot read {path}: {cause}")

    def _file(self, path: Path) -> Dataset:
        start = start_of(path)
        if start.startswith((b"PK\3\4", b"PK\5\6")):
            return self._zip(path)
        if start.startswith(_TAR_MAGIC, _TAR_MAGIC_AT):
            return self._images(Tar(path))
        if start.startswith((pdf.START, *tiff.STARTS)):
            return OneFile(path)
        if IMAGE_START.match(start):
            raise DatasetError(f"{path} is one image; use `lenet predict`, or give its folder")
        if start.startswith(b"\0\0"):
            beside = idx.labels_beside(path) if self.own_labels else None
            return ArrayDataset(idx.open_idx(path, idx.IMAGES), idx.open_idx(beside, idx.LABELS) if beside else None)
        if start.startswith(npy.MAGIC):
            beside = npy.labels_beside(path) if self.own_labels else None
            return ArrayDataset(npy.open_npy(path), npy.open_npy(beside) if beside else None)
        if start.startswith(records.PARQUET_MAGIC):
            from lenet.datasets.parquet import ParquetDataset  # PyArrow is slow to import

            return ParquetDataset(path, self.label_column)
        return PixelCsv(path, self.label_column)

    def _zip(self, path: Path) -> Dataset:
        with reading(path, *ZIP_DAMAGE), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            formats.refuse_if_known(path, b"", names)
            if records.is_workbook(names):
                return PixelCsv(path, self.label_column)
            if not names or not all(name.endswith(".npy") for name in names):
                return self._images(Zip(path, archive))
        arrays = npy.Archive(path, [name.removesuffix(".npy") for name in names])
        splits = arrays.splits()
        key = self.choice.among(
            {key: key for key in splits.values()} if self.choice.asked in splits.values() else splits
        )
        return ArrayDataset(arrays.array(key), arrays.labels_for(key) if self.own_labels else None)

    def _listed(self, folder: Folder) -> Dataset:
        if folder.count and not shards.are_numbered_shards(folder.others()):
            return self._images(folder)
        if names := shards.data_files(folder.others()):
            return self._shards(folder, names)
        for name in islice(folder.others(), 20):
            formats.refuse_if_known(folder.source / name, start_of(folder.source / name))
        if isinstance(folder, Glob):
            raise DatasetError("; ".join([f"no images match {self.choice.source}", *folder.notes]))
        return self._images(folder)

    def _images(self, images: ImageFiles) -> ImageFiles:
        if not images.count:
            packed = not isinstance(images, Folder) and next(images.others(), None) is not None
            advice = ["if it holds arrays or tables, unpack it"] * packed
            raise DatasetError("; ".join([f"{images.source} holds no images", *images.notes, *advice]))
        parts = {folder_part(f"{folder}/") for folder in {name.rpartition("/")[0] for name in images.ids()}}
        if (kept := self.choice.kept(parts)) != parts:
            images.keep(lambda name: folder_part(name) in kept)
            images.notes += note_on(parts, kept)
        return images

    def _shards(self, folder: Folder, names: list[str]) -> Dataset:
        parts = set(map(shards.part_of, names))
        kept = self.choice.kept(parts, is_plain=split_of)
        names = [name for name in names if shards.part_of(name) in kept]
        if not isinstance(folder, Glob):
            shards.check_complete(names, folder.source)
        if shards.TAR.search(names[0]):
            dataset: Dataset = self._images(Tar(folder.source, names))
        elif len(names) == 1:
            dataset = self._file(folder.source / names[0])
        else:
            openers = [replace(self, choice=replace(self.choice)) for _ in names]
            found = [opener._file(folder.source / name) for opener, name in zip(openers, names, strict=True)]
            dataset, self.choice.asked = shards.Shards(folder.source, found), openers[0].choice.asked
        dataset.notes += note_on(parts, kept)
        return dataset
