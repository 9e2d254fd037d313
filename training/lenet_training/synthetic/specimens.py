"""Real handwriting to compose scenes from: pictures of single characters, and the paths of pens."""

import gzip
import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.errors import DatasetError, one_line

Points = NDArray[np.complex128]  # x + iy, with y downwards
Strokes = list[Points]

_UNIPEN = re.compile(r'^\.SEGMENT[^"\n]*"(.)"', re.MULTILINE)
_SIGNS = {"plus": "+"}  # other sets' names for them
_SMALLEST_PATH = 40  # units of the tablet; lower ones are slips of the pen


@dataclass(frozen=True)
class Specimens:
    """By label. Each set of pictures, [N, H, W] with ink bright, is kept apart, so that a small one is drawn too."""

    pictures: dict[str, list[Pixels]] = field(default_factory=dict)
    paths: dict[str, list[Strokes]] = field(default_factory=dict)

    @classmethod
    def of(cls, images: Pixels, labels: Sequence[str]) -> Self:
        names = np.array(labels)
        return cls({str(label): [images[names == label]] for label in np.unique(names)})

    @classmethod
    def joined(cls, parts: Iterable["Specimens"]) -> Self:
        pictures, paths = defaultdict[str, list[Pixels]](list), defaultdict[str, list[Strokes]](list)
        for part in parts:
            for label, sets in part.pictures.items():
                pictures[label] += sets
            for label, strokes in part.paths.items():
                paths[label] += strokes
        return cls(dict(pictures), dict(paths))

    def split(self, share: float) -> tuple["Specimens", "Specimens"]:
        """The last `share` of each is held out. Sets tend to be stored writer by writer, so those are other hands."""
        halves = Specimens(), Specimens()
        for label, sets in self.pictures.items():
            for images in sets:
                for half, part in zip(halves, np.split(images, [round((1 - share) * len(images))]), strict=True):
                    if len(part):
                        half.pictures.setdefault(label, []).append(part)
        for label, paths in self.paths.items():
            first = round((1 - share) * len(paths))
            halves[0].paths[label], halves[1].paths[label] = paths[:first], paths[first:]
        return halves


def read_specimens(folder: Path) -> tuple[Specimens, dict[str, str]]:
    """Every `.npz` of `images` (dark on light) and `labels`, and every gzipped UNIPEN file; and each one's SHA-256."""
    files = sorted(path for pattern in ("*.npz", "*.gz") for path in folder.glob(pattern))
    if not files:
        raise DatasetError(f"{folder} holds no specimens: those are .npz files, and UNIPEN files ending in .gz")
    parts = []
    for file in files:
        try:
            parts.append(_pictures(file) if file.suffix == ".npz" else _paths(file))
        except (OSError, EOFError, ValueError, KeyError, BadZipFile, zlib.error) as error:
            raise DatasetError(f"cannot read specimens from {file}: {one_line(error)}") from error
    return Specimens.joined(parts), {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def _pictures(file: Path) -> Specimens:
    with file.open("rb") as opened, np.load(opened) as arrays:
        images, labels = arrays["images"], [_SIGNS.get(str(label), str(label)) for label in arrays["labels"]]
    if images.dtype != np.uint8 or images.ndim != 3 or len(images) != len(labels):
        raise ValueError("it needs `images`, uint8 [N, H, W], and N `labels`")
    return Specimens.of(images.max(axis=(1, 2), keepdims=True) - images, labels)


def _paths(file: Path) -> Specimens:
    _, *parts = _UNIPEN.split(gzip.decompress(file.read_bytes()).decode("latin-1"))
    if not parts:
        raise ValueError("it has no UNIPEN segment")
    paths = defaultdict(list)
    for label, segment in zip(parts[::2], parts[1::2], strict=True):
        numbers = (np.array(down.partition(".PEN_UP")[0].split(), float) for down in segment.split(".PEN_DOWN")[1:])
        strokes = [stroke[::2] - 1j * stroke[1::2] for stroke in numbers if len(stroke) > 2]
        if strokes and np.ptp(np.concatenate(strokes).imag) > _SMALLEST_PATH:
            paths[label].append(strokes)
    return Specimens(paths=dict(paths))
