"""IDX, the format of MNIST: a header with the shape, then the bytes. Images and labels are separate files."""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from lenet.arrays import Pixels
from lenet.datasets.chunk import Chunk
from lenet.errors import DatasetError, one_line

_GZIP, _UNSIGNED_BYTES = b"\x1f\x8b", b"\x00\x00\x08"
_MAX_SIDE = 4096  # a damaged header must not make us reserve gigabytes
_CHUNK_BYTES = 1 << 20


@contextmanager
def _opened(path: Path, rank: int) -> Iterator[tuple[IO[bytes], tuple[int, ...]]]:
    """The stream at its first item, and the shape. Browsers unzip and keep the name, so the content decides."""
    kind = "images" if rank == 3 else "labels"
    try:
        with path.open("rb") as raw, gzip.open(raw) if raw.peek(2).startswith(_GZIP) else raw as stream:
            header = stream.read(4 + 4 * rank)
            if rank == 3 and header.startswith(_UNSIGNED_BYTES + b"\x01"):
                raise DatasetError(f"{path} holds labels; give the images file, and its labels are found beside it")
            if not header.startswith(_UNSIGNED_BYTES + bytes([rank])) or len(header) < 4 + 4 * rank:
                raise DatasetError(f"{path} is not an IDX file of 8-bit {kind}")
            shape = struct.unpack(f">{rank}I", header[4:])
            if not shape[0]:
                raise DatasetError(f"{path} holds no {kind}")
            if not all(0 < side <= _MAX_SIDE for side in shape[1:]):
                raise DatasetError(f"{path} claims images of {shape[1]} by {shape[2]}; the limit is {_MAX_SIDE} a side")
            yield stream, shape  # type: ignore[misc]
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DatasetError(f"{path} is corrupt or cut off ({one_line(error)}); fetch it again") from error
    except OSError as error:
        raise DatasetError(f"cannot read {path}: {error.strerror}") from error


def _shape(path: Path, rank: int) -> tuple[int, ...]:
    with _opened(path, rank) as (_, shape):
        return shape


def _items(path: Path, rank: int, step: int) -> Iterator[Pixels]:
    with _opened(path, rank) as (stream, (count, *shape)):
        size = math.prod(shape)
        for start in range(0, count, step):
            wanted = min(step, count - start) * size
            data = stream.read(wanted)
            if len(data) < wanted:
                raise DatasetError(
                    f"{path} is cut off after {start + len(data) // size:,} of {count:,}; fetch it again"
                )
            yield np.frombuffer(data, np.uint8).reshape(-1, *shape)
        # Reading to the end is also what checks gzip's checksum.
        if stream.read(1):
            raise DatasetError(f"{path} goes on after the {count:,} items that its header declares")


def _plain_name(path: Path) -> str:
    """`T10K-images.idx3-ubyte.gz` and `t10k-images-idx3-ubyte` are one name."""
    return re.sub(r"[\W_]+|gz$|idx\d?|ubyte", "", path.name.lower())


def labels_beside(images: Path) -> Path | None:
    name = _plain_name(images)
    if "images" not in name:
        return None
    wanted = "labels".join(name.rsplit("images", 1))
    found = [path for path in images.parent.iterdir() if _plain_name(path) == wanted and path.is_file()]
    return min(found, key=lambda path: (path.suffix != images.suffix, path.name), default=None)


def find_images(folder: Path, split: str) -> Path | None:
    """The images file of MNIST's `train` or `t10k` part in a folder, under any of its usual spellings."""
    found = (path for path in sorted(folder.iterdir()) if _plain_name(path) == f"{split}images" and path.is_file())
    return next(found, None)


class IdxDataset:
    def __init__(self, images: Path, labels: Path | None = None) -> None:
        self.images = images
        self.count, *sides = _shape(images, 3)
        self.labels = labels or labels_beside(images)
        self._step = max(1, _CHUNK_BYTES // max(math.prod(sides), 1024))
        if self.labels and (found := _shape(self.labels, 1)[0]) != self.count:
            raise DatasetError(f"{self.labels} holds {found:,} labels but {images} holds {self.count:,} images")

    def chunks(self) -> Iterator[Chunk]:
        labels = _items(self.labels, 1, self._step) if self.labels else None
        for number, images in enumerate(_items(self.images, 3, self._step)):
            first = number * self._step
            truths = list(map(str, next(labels).tolist())) if labels else None
            yield Chunk(list(map(str, range(first, first + len(images)))), images, truths)
        if labels:
            next(labels, None)  # on to the end of that file too, and its checks
