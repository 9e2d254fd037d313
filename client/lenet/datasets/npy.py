"""NumPy's `.npy` and `.npz`, read a slice at a time and never by pickle."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from lenet.datasets.arrays import RowByRow, StoredArray
from lenet.datasets.base import ZIP_DAMAGE, reading, unzipped, words
from lenet.errors import DatasetError

MAGIC = npy.MAGIC_PREFIX
_IMAGE_WORDS = {"x", "image", "images", "img", "imgs", "data", "features", "pixels"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "classes", "digits"}


@dataclass(frozen=True)
class _ColumnByColumn(RowByRow):
    """Fortran order, which pandas gives. A row is spread over the whole file, so that has to be at hand."""

    def slices(self, rows: int) -> Iterator[NDArray[Any]]:
        count, size = self.shape[0], self.dtype.itemsize
        with self.opened() as stream, tempfile.TemporaryFile(buffering=0) as copy:
            shutil.copyfileobj(stream, copy)
            columns = math.prod(self.shape[1:])
            if copy.tell() != count * columns * size:
                raise DatasetError(f"{self.name} is cut off, or longer than its header declares; fetch it again")
            for start in range(0, count, rows):
                part = np.empty((columns, min(rows, count - start)), self.dtype)
                for column in range(columns):
                    copy.seek((column * count + start) * size)
                    copy.readinto(part[column].data)
                yield np.ascontiguousarray(part.reshape(*self.shape[:0:-1], -1).T)


def _stored(path: Path, name: str, opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> StoredArray:
    def header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        with reading(name, ValueError, SyntaxError, TypeError, TokenError):  # the header is a Python literal
            read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            return read(stream)

    @contextmanager
    def at_first_row() -> Iterator[IO[bytes]]:
        with opened() as stream:
            header(stream)
            yield stream

    with opened() as stream:
        shape, fortran, dtype = header(stream)
    if min(shape, default=0) < 0 or not dtype.itemsize:
        raise DatasetError(f"{name} is corrupt: it claims to be {dtype} {list(shape)}")
    if dtype.hasobject:
        raise DatasetError(f"{name} holds pickled objects, which are never loaded; save it with a numeric dtype")
    return (_ColumnByColumn if fortran else RowByRow)(path, name, shape, dtype, at_first_row)


def open_npy(path: Path) -> StoredArray:
    return _stored(path, str(path), partial(unzipped, path))


def _split_of(name: str, kinds: set[str]) -> str | None:
    """`test` for `x_test` or `test_images`, and the empty string for `images`; nothing for a name of another kind."""
    found = words(name)
    return "_".join(word for word in found if word not in kinds) if kinds & set(found) else None


def holds_labels(path: Path) -> bool:
    return _split_of(path.stem, _LABEL_WORDS) is not None


def labels_beside(images: Path) -> Path | None:
    """`y_test.npy` for `x_test.npy`, and `labels.npy` for `images.npy`."""
    split = _split_of(images.stem, _IMAGE_WORDS)
    found = [
        path for path in images.parent.glob("*.npy") if _split_of(path.stem, _LABEL_WORDS) == split and path != images
    ]
    return found[0] if split is not None and len(found) == 1 else None


class Archive:
    """The arrays of an `.npz` file."""

    def __init__(self, path: Path, keys: list[str]) -> None:
        self._path, self._keys = path, keys

    def array(self, key: str) -> StoredArray:
        @contextmanager
        def opened() -> Iterator[IO[bytes]]:
            with (
                reading(self._path, *ZIP_DAMAGE),
                zipfile.ZipFile(self._path) as file,
                file.open(f"{key}.npy") as member,
            ):
                yield member

        return _stored(self._path, f"{key} in {self._path}", opened)

    def splits(self) -> dict[str, str]:
        """The key of each split's images. Where names do not tell, any array with long rows may be them."""
        labels = [key for key in self._keys if _split_of(key, _LABEL_WORDS) is not None]
        named = {
            split or key: key
            for key in self._keys
            if key not in labels and (split := _split_of(key, _IMAGE_WORDS)) is not None
        }
        return named or {key: key for key in self._keys if key not in labels and self._could_be_images(key)}

    def _could_be_images(self, key: str) -> bool:
        return math.prod(self.array(key).shape[1:]) >= 8 * 8

    def labels_for(self, images: str) -> StoredArray | None:
        split = _split_of(images, _IMAGE_WORDS)
        found = [key for key in self._keys if _split_of(key, _LABEL_WORDS) == (split or "") and key != images]
        if not found and sorted(self._keys) == ["arr_0", "arr_1"]:  # np.savez(file, images, labels)
            found = [key for key in self._keys if key != images]
        return self.array(found[0]) if len(found) == 1 else None
