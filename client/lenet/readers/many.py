"""Any iterable of images as the network's input: in order, in bounded memory, and on every core if that pays."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from lenet.errors import InputError
from lenet.files.detached import detached, size_of
from lenet.files.images import Decoded, ImageLike, Named, path_of
from lenet.readers.base import Reader
from lenet.readers.debug import save_inputs
from lenet.readers.prepared import Images, Prepared, cause_of
from lenet.workers import Crew

CHUNK, _CHUNK_BYTES = 256, 4 << 20  # a chunk ends at either


def name_or_row(image: ImageLike, row: int) -> str:
    """The `id` of its answer."""
    return image.name if isinstance(image, Named) else path_of(image) or str(row)


def prepared_many(
    images: Iterable[ImageLike], reader: Reader, most_cores: int | None, debug: Path | None
) -> Generator[tuple[list[str], Prepared], None, None]:
    """Each chunk's ids, and its images prepared. `images` is only ever advanced in the caller's thread."""
    waiting: deque[list[str]] = deque()

    def jobs() -> Iterator[Images]:
        for ids, chunk in _slices(images) if isinstance(images, np.ndarray) else _chunks(images):
            waiting.append(ids)
            yield chunk

    def shortcut(chunk: Images) -> Prepared | None:
        """Large pictures take longer to send than to prepare."""
        last = chunk[-1] if isinstance(chunk, list) else None
        is_large = isinstance(last, Decoded) and size_of(last) >= _CHUNK_BYTES
        return reader.prepare(chunk) if is_large else reader.prepare_at_once(chunk)

    with closing(Crew(type(reader).prepare, reader, shortcut, most_cores).results_for_a_caller(jobs())) as stream:
        for prepared in stream:
            if debug:
                save_inputs(prepared, waiting[0], debug)
            yield waiting.popleft(), prepared


def _slices(images: np.ndarray) -> Iterator[tuple[list[str], Images]]:
    """An array of numbers stays one, since a reader may take that at once."""
    if images.dtype.kind not in "buif" or images.ndim < 2 or images[:CHUNK].nbytes > _CHUNK_BYTES:
        yield from _chunks(images)
        return
    for start in range(0, len(images), CHUNK):
        part = images[start : start + CHUNK]
        yield list(map(str, range(start, start + len(part)))), part


def _chunks(images: Iterable[ImageLike]) -> Iterator[tuple[list[str], Images]]:
    ids, chunk, size = list[str](), list[Any](), 0
    for row, image in enumerate(images):
        ids.append(name_or_row(image, row))
        try:
            chunk.append(detached(image))
        except Exception as error:
            chunk.append(InputError(cause_of(error)))
        size += size_of(chunk[-1])
        if len(ids) == CHUNK or size >= _CHUNK_BYTES:
            yield ids, chunk
            ids, chunk, size = [], [], 0
    if ids:
        yield ids, chunk
