"""A dataset as the network's input."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Protocol, TypeVar

from lenet.datasets.base import Chunk, Dataset
from lenet.readers.prepared import Images
from lenet.workers import Crew, ahead

Ready = TypeVar("Ready", covariant=True)


class Preparing(Protocol[Ready]):
    """A reader, or its like for whole pages."""

    def prepare(self, images: Images) -> Ready: ...

    def prepare_at_once(self, images: Images) -> Ready | None: ...


def prepared_chunks(
    dataset: Dataset,
    reader: Preparing[Ready],
    skip: int = 0,
    most_cores: int | None = None,
    *,
    may_be_short: bool = False,
) -> Generator[tuple[Chunk, Ready], None, None]:
    """Each chunk's ids and labels, with its images prepared; all but the first `skip` rows, in order.

    Three things overlap: a thread reads, a process on each core normalises, and the caller does its own work.
    """
    waiting: deque[Chunk] = deque()

    def jobs() -> Iterator[Images]:
        for chunk in dataset.chunks_after(skip):
            waiting.append(Chunk(chunk.ids, [], chunk.truths))
            yield chunk.images

    crew = Crew(type(reader).prepare, reader, reader.prepare_at_once, most_cores)
    results = crew.results_for_a_caller(jobs()) if may_be_short else crew.results(jobs())
    with closing(results if most_cores == 1 else ahead(results)) as stream:
        for prepared in stream:
            yield waiting.popleft(), prepared
