"""Any image of a dataset, by its id."""

import io
import tempfile
import threading
import weakref
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.datasets.base import Dataset
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike, Named
from lenet.progress import Progress, silent

_TWICE = -1


@dataclass(frozen=True, slots=True)
class _Spooled:
    """Where an image's bytes are, and what they are: a file, or an array with that type and shape."""

    start: int
    size: int
    kind: Named | tuple[np.dtype[Any], tuple[int, ...]]


class Lookup:
    """Compressed archives and tables can only be read from their start, so the images in them are copied once, to a
    temporary file without a name. Threads may share it.
    """

    def __init__(self, dataset: Dataset, progress: Progress = silent) -> None:
        self._source, self._rows = dataset.source, dict[str, int]()
        self._starts, self._chunks = [0], list[_Spooled | list[Any]]()
        self._spool, self._seeking = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        for chunk in dataset.chunks():
            for row, name in enumerate(chunk.ids, self._starts[-1]):
                self._rows[name] = _TWICE if name in self._rows else row
            self._starts.append(self._starts[-1] + len(chunk))
            is_array = isinstance(chunk.images, np.ndarray)
            self._chunks.append(self._kept(chunk.images) if is_array else list(map(self._kept, chunk.images)))
            progress("opening", self._starts[-1], dataset.count)

    def _kept(self, image: Any) -> Any:
        kind: Named | tuple[np.dtype[Any], tuple[int, ...]]
        if isinstance(image, np.ndarray):
            content, kind = image.tobytes(), (image.dtype, image.shape)
        elif isinstance(image, Named) and isinstance(image.content, bytes):
            content, kind = image.content, replace(image, content=b"")
        else:
            return image
        try:
            start = self._spool.tell()
            self._spool.write(content)
            self._spool.flush()
        except OSError as error:
            where = f"{self._source} to {tempfile.gettempdir()}"
            raise DatasetError(f"cannot copy the images of {where}: {error.strerror}; set TMPDIR") from error
        return _Spooled(start, len(content), kind)

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def __getitem__(self, name: str) -> ImageLike:
        """Raises `InputError` where the dataset had one in its stead, or has two of that name."""
        if (row := self._rows[name]) == _TWICE:
            raise InputError(f"{self._source} holds several images called {name}")
        number = bisect_right(self._starts, row) - 1
        chunk, row = self._chunks[number], row - self._starts[number]
        image = _row_of(chunk, row) if isinstance(chunk, _Spooled) else chunk[row]
        if isinstance(image, InputError):
            raise InputError(str(image))
        return self._restored(image) if isinstance(image, _Spooled) else image

    def _restored(self, image: _Spooled) -> Named | NDArray[Any]:
        with self._seeking:
            self._spool.seek(image.start, io.SEEK_SET)
            content = self._spool.read(image.size)
        if isinstance(image.kind, Named):
            return replace(image.kind, content=content)
        return np.frombuffer(content, image.kind[0]).reshape(image.kind[1])


def _row_of(array: _Spooled, row: int) -> _Spooled:
    assert not isinstance(array.kind, Named)
    dtype, (count, *shape) = array.kind
    size = array.size // count
    return _Spooled(array.start + row * size, size, (dtype, tuple(shape)))
