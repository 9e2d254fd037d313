"""Parquet, with a column for each pixel or one column of images, as Hugging Face has it."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lenet.datasets import columns
from lenet.datasets.base import FILE_ROWS, Chunk, Dataset, as_text, numbered, reading, rows_per_chunk
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike, Named


def _holds_images(kind: pa.DataType) -> bool:
    is_file = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(is_file or is_list or (pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0))


class ParquetDataset(Dataset):
    def __init__(self, path: Path, label_column: str | None) -> None:
        self.source = path
        with self._opened() as file:
            schema, self.count = file.schema_arrow, file.metadata.num_rows
            if not self.count:
                raise DatasetError(f"{path} holds no images")
            names = [name for name in schema.names if not name.startswith("__index_level_")]
            whole = [n for n, name in enumerate(names) if _holds_images(schema.field(name).type)]
            if len(whole) > 1 and (named := columns.find(names, ("image", "img"))) in whole:
                whole = [named]
            if len(whole) > 1:
                raise DatasetError(f"{path} has several columns of images: {', '.join(names[n] for n in whole)}")
            if whole:
                layout = columns.Layout(
                    whole, columns.label_among(names, label_column, path), columns.find(names, columns.ID_NAMES)
                )
            elif (found := columns.by_names(names, label_column, path)) is not None:
                layout = found
            else:
                rows = self._numbers(next(file.iter_batches(200, columns=names)), range(len(names)))
                layout = columns.by_values(rows, label_column, path, columns.find(names, columns.ID_NAMES))
        self._names, self._layout, self.part = names, layout, f"label {layout.label}"
        self._classes: dict[object, str] = {}
        if layout.label is not None:
            self.labels_from = f"column {names[layout.label]!r}"
            # Hugging Face stores class numbers, with their names in the metadata and -1 for none.
            features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
            classes = features.get(names[layout.label], {}).get("names", [])
            self._classes = {-1: ""} | dict(enumerate(classes))

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        # Without a buffer size, a whole row group is held at once.
        with reading(self.source, pa.ArrowException), self.source.open("rb") as file:
            yield pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)

    def _numbers(self, batch: pa.RecordBatch, which: Any) -> NDArray[Any]:
        return np.stack(
            [batch.column(n).cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False) for n in which]
        ).T

    def _image(self, value: Any, row: int) -> ImageLike | InputError:
        if isinstance(value, dict):
            value = value["bytes"]
        if value is None:
            return InputError(f"row {row} holds no image")
        if isinstance(value, bytes):
            return Named(value, f"row {row}")
        try:
            pixels = np.array(value, np.float32)
        except (TypeError, ValueError):
            return InputError(f"row {row} holds no array of pixels")
        return (
            pixels.reshape(math.isqrt(pixels.size), -1)
            if pixels.ndim == 1 and columns.is_square(pixels.size)
            else pixels
        )

    def chunks(self) -> Iterator[Chunk]:
        layout, done = self._layout, 0
        whole = len(layout.pixels) == 1
        with self._opened() as file:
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
                labels = None if layout.label is None else batch.column(layout.label).to_pylist()
                yield Chunk(ids, images, labels and [as_text(self._classes.get(label, label)) for label in labels])
                done += len(batch)
