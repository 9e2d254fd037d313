"""Turning a dataset's chunks into rows. This is the engine for one machine; `ray_engine` is the one for many."""

from collections.abc import Callable, Generator
from contextlib import closing

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.datasets.prepared import prepared_chunks
from lenet.scoring.results import rows_of

# From a client, a dataset and the count of rows already done: the other rows in order, each batch with its device.
Engine = Callable[[Client, Dataset, int], Generator[tuple[pa.RecordBatch, str], None, None]]


def local(client: Client, dataset: Dataset, done: int) -> Generator[tuple[pa.RecordBatch, str], None, None]:
    with (
        closing(prepared_chunks(dataset, client.reader, done)) as chunks,
        closing(client.answer_all(chunks)) as answered,
    ):
        for chunk, answers in answered:
            yield rows_of(chunk, answers), client.device
