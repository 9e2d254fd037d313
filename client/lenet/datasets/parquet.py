"""Parquet, with a column for each pixel or one column of images or of their paths, as Hugging Face has it."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lenet.datasets import columns
from lenet.datasets.base import FILE_ROWS, Chunk, Dataset, as_text, numbered, reading, rows_per_chunk
from lenet.datasets.image_files import IMAGE_NAME
from lenet.errors import DatasetError, InputError
from lenet.files.images import SMALLEST_FLAT_SIDE, ImageLike, Named

_SAMPLE = 200  # rows from which the form of a table is judged


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    # Without a buffer size, a whole row group is held at once. Damaged names and metadata raise `ValueError`.
    with reading(path, pa.ArrowException, ValueError), path.open("rb") as file:
        yield pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _holds_images(kind: pa.DataType) -> bool:
    is_file = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    return bool(is_file or _is_list(kind) or (pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0))


def _holds_paths(column: pa.Array) -> bool:
    """By its first values: names of image files, bare or in Hugging Face's cells."""
    values = (value for value in column.slice(0, 8).to_pylist() if value is not None)
    paths = [value["bytes"] or value.get("path") if isinstance(value, dict) else value for value in values]
    return any(isinstance(path, str) and IMAGE_NAME.search(path) for path in paths)


class ParquetDataset(Dataset):
    def __init__(self, path: Path, label_column: str | None) -> None:
        self.source = path
        with opened(self.source) as file:
            schema, self.count = file.schema_arrow, file.metadata.num_rows
            self._names = [name for name in schema.names if not name.startswith("__index_level_")]
            if not self.count or (first := next(file.iter_batches(_SAMPLE, columns=self._names), None)) is None:
                raise DatasetError(f"{path} holds no images")
            self._layout = layout = self._layout_of(first, label_column)
            self._is_whole = len(layout.pixels) == 1
            column = first.column(layout.pixels[0])
            self.holds_files = self._is_whole and not _is_list(column.type)
            self._has_paths = self.holds_files and _holds_paths(column)
            self.part, self.ids_are_rows = f"label {layout.label}", layout.key is None
            self.labels_from = layout.labels_from(self._names)
            # Hugging Face stores class numbers, with their names in the metadata and -1 for none.
            features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
            classes = [] if layout.label is None else features.get(self._names[layout.label], {}).get("names", [])
            self._classes: dict[object, str] = {-1: ""} | dict(enumerate(classes))

    def _layout_of(self, first: pa.RecordBatch, label_column: str | None) -> columns.Layout:
        names, path = self._names, self.source
        label = columns.label_among(names, label_column, path)
        whole = [n for n, column in enumerate(first.columns) if n != label and _holds_images(column.type)]
        if not whole and len(names) < SMALLEST_FLAT_SIDE**2:
            whole = [
                n
                for n, column in enumerate(first.columns)
                if not pa.types.is_nested(column.type) and _holds_paths(column)
            ]
        if len(whole) > 1 and (named := columns.find(names, ("image", "img"))) in whole:
            whole = [named]
        if len(whole) > 1:
            raise DatasetError(f"{path} has several columns of images: {', '.join(names[n] for n in whole)}")
        if whole:
            one_hot = columns.class_columns(names) if label is None else {}
            key, split = (columns.find(names, wanted) for wanted in (columns.ID_NAMES, columns.SPLIT_NAMES))
            return columns.Layout(whole, label, key, one_hot, split)
        if (found := columns.by_names(names, label_column, path)) is not None:
            return found
        rows = np.array([list(map(columns.number, column.to_pylist())) for column in first.columns]).T
        return columns.by_values(rows, label_column, path, names)

    def _values(self, column: int) -> Iterator[Any]:
        with opened(self.source) as file:
            for batch in file.iter_batches(FILE_ROWS, columns=[self._names[column]], use_threads=False):
                yield from batch.column(0).to_pylist()

    def splits(self) -> Iterator[str] | None:
        return None if self._layout.split is None else map(as_text, self._values(self._layout.split))

    def identity(self) -> str:
        """With the size and time of change of each file that it names, as for a folder."""
        if not self._has_paths:
            return super().identity()
        digest = hashlib.sha256()
        for image in map(self._image, self._values(self._layout.pixels[0]), count()):
            if isinstance(image, Named) and isinstance(image.content, str):
                with suppress(OSError, ValueError):
                    status = Path(image.content).stat()
                    digest.update(f"{image.name} {status.st_size} {status.st_mtime_ns}".encode())
        return f"{super().identity()} {digest.hexdigest()}"

    def _numbers(self, batch: pa.RecordBatch, which: Any) -> NDArray[Any]:
        return np.stack(
            [batch.column(n).cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False) for n in which]
        ).T

    def _image(self, value: Any, row: int) -> ImageLike | InputError:
        if isinstance(value, dict):
            value = value.get("bytes") or value.get("path")
        if value is None:
            return InputError(f"row {row} holds no image")
        if isinstance(value, bytes):
            return Named(value, f"row {row}")
        if isinstance(value, str):  # a path, from the table's own folder
            return Named(str(self.source.absolute().parent / value.replace("\\", "/")), value)
        try:
            pixels = np.array(value, np.float32)
        except (TypeError, ValueError):
            return InputError(f"row {row} holds no array of pixels")
        return (
            pixels.reshape(math.isqrt(pixels.size), -1)
            if pixels.ndim == 1 and columns.is_square(pixels.size)
            else pixels
        )

    def _truth(self, cells: tuple[Any, ...]) -> str:
        if self._layout.one_hot:
            return self._layout.truth(cells)
        if isinstance(label := cells[0], list):  # one-hot, in a single cell
            return columns.hot_class(label, numbered(0, len(label))) if len(label) != 1 else as_text(label[0])
        return as_text(self._classes.get(label, label) if isinstance(label, int | float) else label)

    def chunks(self) -> Iterator[Chunk]:
        layout, done = self._layout, 0
        whole = self._is_whole
        with opened(self.source) as file:
            size = FILE_ROWS if whole else rows_per_chunk(layout.shape, 4)
            for batch in file.iter_batches(size, columns=self._names, use_threads=False):
                images: NDArray[Any] | list[ImageLike | InputError]
                if whole:
                    values = batch.column(layout.pixels[0]).to_pylist()
                    images = [self._image(value, row) for row, value in enumerate(values, done)]
                else:
                    images = np.ascontiguousarray(self._numbers(batch, layout.pixels)).reshape(-1, *layout.shape)
                ids = (
                    numbered(done, len(batch))
                    if layout.key is None
                    else list(map(str, batch.column(layout.key).to_pylist()))
                )
                labels = zip(*(batch.column(n).to_pylist() for n in layout.label_columns), strict=True)
                yield Chunk(ids, images, list(map(self._truth, labels)) if self.labels_from else None)
                done += len(batch)
        if done != self.count:
            raise DatasetError(f"{self.source} is corrupt: it holds {done:,} of the {self.count:,} rows it declares")
