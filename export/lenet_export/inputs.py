"""The batches on which backends are compared."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from lenet import ModelCard
from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.datasets.prepared import prepared_chunks
from lenet.errors import InputError
from lenet.files.images import decode
from lenet.model import shipped
from lenet.model.preprocessing import HANDWRITING, SIDE
from lenet.progress import Progress, silent
from lenet.readers import READERS
from lenet.vision.thumbnails import scaled, thumbnail, to_grey

# One window, odd widths, and a long line. The widths of fields are otherwise multiples of 16.
_WIDTHS = (SIDE, 37, 134, 1024)
_THUMBNAILS = 64


def probes(shape: tuple[int, ...]) -> Pixels:
    """Inputs that digits are not: black, white and noise reach the weights that only see MNIST's empty margin."""
    noise = np.random.default_rng(0).integers(0, 256, (6, *shape), np.uint8)
    return np.concatenate([np.zeros_like(noise[:1]), np.full_like(noise[:1], 255), noise])


def batches_from(
    data: Path | None, card: ModelCard, progress: Progress = silent, split: str | None = None
) -> Iterator[Pixels]:
    """A dataset as the model takes it; by default the bundled digits and the probes. A batch of one comes first,
    since a graph whose batch axis is frozen passes at one size.
    """
    if card.preprocessing not in READERS:
        yield from _thumbnails(data)
        return
    in_rows = data is None and card.geometry is not None
    dataset, done = open_dataset(data or shipped.MNIST_SAMPLE, split=split, usual_split="test"), 0
    reader, is_first = READERS[HANDWRITING if in_rows else card.preprocessing], True
    with closing(prepared_chunks(dataset, reader)) as chunks:
        for chunk, prepared in chunks:
            batches = reader.batch(prepared)
            for batch in _side_by_side(batches[0]) if in_rows else batches:
                yield from filter(len, np.split(batch, [int(is_first)]))
                is_first = False
            done += len(chunk)
            progress("verifying", done, dataset.count)
    if data is None:
        for width in _WIDTHS[1:3] if in_rows else (SIDE,):
            yield probes((*card.input_shape[:2], width))


def _thumbnails(data: Path | None) -> Iterator[Pixels]:
    """For a finder: some images, each in a few shapes."""
    chunk = next(iter(open_dataset(data or shipped.MNIST_SAMPLE, usual_split="test").chunks()))
    greys = [to_grey(decode(image)) for image in chunk.images[:_THUMBNAILS] if not isinstance(image, InputError)]
    for count, size in ((1, (48, 48)), (len(greys), (48, 48)), (len(greys), (112, 32))):
        yield np.stack([thumbnail(scaled(grey, *size), size[0] * size[1]) for grey in greys[:count]])[:, None]
    yield probes((1, 64, 80))


def _side_by_side(digits: Pixels) -> Iterator[Pixels]:
    """Digits [N, 1, 32, 32] as one long line, cut into fields of each width."""
    for part, width in zip(np.array_split(digits, len(_WIDTHS)), _WIDTHS, strict=True):
        line = np.hstack(list(part[:, 0, :, 6:-6]))
        yield np.stack(np.hsplit(line[:, : line.shape[1] // width * width], line.shape[1] // width))[:, None]
