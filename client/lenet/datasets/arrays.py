"""Images and labels as two arrays, whichever format holds them."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lenet.datasets.base import MAX_SIDE, Chunk, Dataset, as_text, numbered, rows_per_chunk
from lenet.datasets.columns import is_square
from lenet.errors import DatasetError

_MOST_ONE_HOT = 100_000  # classes


class StoredArray(Protocol):
    @property
    def path(self) -> Path | None: ...
    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...

    def slices(self, rows: int) -> Iterator[NDArray[Any]]: ...


@dataclass(frozen=True)
class RowByRow:
    """An array whose rows follow one another in a stream, which `opened` gives at the first of them."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    opened: Callable[[], AbstractContextManager[IO[bytes]]]

    def slices(self, rows: int) -> Iterator[NDArray[Any]]:
        count, size = self.shape[0], math.prod(self.shape[1:]) * self.dtype.itemsize
        with self.opened() as stream:
            for start in range(0, count, rows):
                wanted = min(rows, count - start) * size
                if len(data := stream.read(wanted)) < wanted:
                    done = start + len(data) // size
                    raise DatasetError(f"{self.name} is cut off after {done:,} of {count:,}; fetch it again")
                yield np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])
            # Reading to the end is also what checks a compressed stream's checksum.
            if stream.read(1):
                raise DatasetError(f"{self.name} goes on after the {count:,} items that its header declares")


@dataclass(frozen=True)
class InMemory:
    """An array of the caller's."""

    array: NDArray[Any]
    name: str

    @property
    def path(self) -> None:
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def slices(self, rows: int) -> Iterator[NDArray[Any]]:
        return (np.ascontiguousarray(self.array[start : start + rows]) for start in range(0, len(self.array), rows))

    def content_hash(self) -> str:
        digest = hashlib.sha256(f"{self.dtype} {self.shape}".encode())
        for part in self.slices(rows_per_chunk(self.shape[1:], self.dtype.itemsize)):
            digest.update(part.tobytes())
        return digest.hexdigest()


def image_shape(array: StoredArray) -> tuple[int, ...]:
    """The shape of one image: rows of a flat array are square."""
    count, *shape = array.shape or (0,)
    if not count:
        raise DatasetError(f"{array.name} holds no images")
    if len(shape) == 1 and is_square(shape[0]) and (count != shape[0] or count == 28 * 28):
        shape = [math.isqrt(shape[0])] * 2
    one_picture = len(shape) == 2 and shape[1] <= 4
    if len(shape) not in (2, 3) or one_picture or array.dtype.kind not in "buif":
        raise DatasetError(
            f"{array.name} is {array.dtype} {list(array.shape)}, but images are numbers [N, H, W], "
            "with or without channels, or [N, H * W] with H = W; save any labels apart"
        )
    if not all(0 < side <= MAX_SIDE for side in shape) or (len(shape) == 3 and min(shape[0], shape[2]) > 4):
        raise DatasetError(f"{array.name} claims images of {shape}; the limit is {MAX_SIDE} a side and 4 channels")
    return tuple(shape)


def truths_in(labels: StoredArray, rows: int) -> Iterator[list[str]]:
    if not labels.shape or not all(labels.shape) or math.prod(labels.shape[1:]) > _MOST_ONE_HOT:
        raise DatasetError(f"{labels.name} is {list(labels.shape)}, but labels are [N], or one-hot [N, classes]")
    for part in labels.slices(rows):
        part = part.reshape(len(part), -1)
        if part.shape[1] > 1 and not (np.count_nonzero(part, axis=1) == 1).all():
            raise DatasetError(f"{labels.name} is {list(labels.shape)}, but labels are [N], or one-hot [N, classes]")
        values, places = np.unique(part[:, 0] if part.shape[1] == 1 else part.argmax(axis=1), return_inverse=True)
        yield np.array([as_text(value) for value in values.tolist()], object)[places].tolist()


class ArrayDataset(Dataset):
    ids_are_rows = True

    def __init__(self, images: StoredArray, labels: StoredArray | None) -> None:
        self._images, self._labels, self._shape = images, labels, image_shape(images)
        self.source, self.count = images.path or Path(images.name), images.shape[0]
        self.part = images.name.removesuffix(str(images.path))
        if labels:
            if not (found := labels.shape[0] if labels.shape else 0):
                raise DatasetError(f"{labels.name} holds no labels")
            if found != self.count:
                raise DatasetError(
                    f"{labels.name} holds {found:,} labels but {images.name} holds {self.count:,} images"
                )
            self.labels_from = labels.name

    def files(self) -> list[Path]:
        return sorted({array.path for array in (self._images, self._labels) if array and array.path})

    def identity(self) -> str:
        return self._images.content_hash() if isinstance(self._images, InMemory) else super().identity()

    def chunks(self) -> Iterator[Chunk]:
        rows = rows_per_chunk(self._shape, self._images.dtype.itemsize)
        truths = truths_in(self._labels, rows) if self._labels else None
        for number, images in enumerate(self._images.slices(rows)):
            ids = numbered(number * rows, len(images))
            yield Chunk(ids, images.reshape(-1, *self._shape), next(truths) if truths else None)
        if truths:
            next(truths, None)  # on to the end of that file too, and its checks
