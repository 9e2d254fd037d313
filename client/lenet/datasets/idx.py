"""IDX, the format of MNIST: a header with the shape, then the bytes. Images and labels are separate files."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from lenet.datasets.arrays import RowByRow
from lenet.datasets.base import unzipped, words
from lenet.errors import DatasetError

MAGIC = b"\x00\x00\x08"  # then the rank
IMAGES, LABELS = 3, 1


def open_idx(path: Path, rank: int) -> RowByRow:
    size = 4 + 4 * rank

    @contextmanager
    def opened() -> Iterator[IO[bytes]]:
        with unzipped(path) as stream:
            stream.read(size)
            yield stream

    with unzipped(path) as stream:
        header = stream.read(size)
    if rank == IMAGES and header.startswith(MAGIC + bytes([LABELS])):
        raise DatasetError(f"{path} holds labels; give the images file, and its labels are found beside it")
    if not header.startswith(MAGIC + bytes([rank])) or len(header) < size:
        raise DatasetError(f"{path} is not an IDX file of 8-bit {'images' if rank == IMAGES else 'labels'}")
    return RowByRow(path, str(path), struct.unpack(f">{rank}I", header[4:]), np.dtype(np.uint8), opened)


def _plain_name(path: Path) -> str:
    """`T10K-images.idx3-ubyte.gz` and `t10k-images-idx3-ubyte` are one name."""
    return re.sub(r"[\W_]+|gz$|idx\d?|ubyte", "", path.name.lower())


def labels_beside(images: Path) -> Path | None:
    name = _plain_name(images)
    if "images" not in name:
        return None
    wanted = "labels".join(name.rsplit("images", 1))
    # Kaggle's copy of MNIST has each file in a folder of the same name.
    nearby = images.parent.parent.glob("*ubyte*/*") if _plain_name(images.parent) == name else images.parent.iterdir()
    found = [path for path in nearby if _plain_name(path) == wanted and path.is_file()]
    return min(found, key=lambda path: (path.suffix != images.suffix, path.name), default=None)


def splits_in(folder: Path) -> dict[str, Path]:
    """The images files of a folder that holds MNIST or the like, by split. torchvision keeps them two levels down."""
    files = (
        path for place in ("", "raw/", "MNIST/raw/") for path in sorted(folder.glob(f"{place}*[uU][bB][yY][tT][eE]*"))
    )
    found: dict[str, Path] = {}
    for path in files:
        if path.is_file() and _plain_name(path).endswith("images"):
            found.setdefault("-".join(words(path.name.lower().rpartition("images")[0])).replace("t10k", "test"), path)
    return found
