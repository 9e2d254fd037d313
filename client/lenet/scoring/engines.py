"""Turning a dataset's chunks into rows. This is the engine for one machine; `ray_engine` is the one for many."""

from collections.abc import Callable, Generator
from contextlib import closing

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.datasets.prepared import prepared_chunks
from lenet.scoring.work import Work

Batches = Generator[tuple[pa.RecordBatch, str], None, None]  # each with its device
# Given the count of rows already done, it makes the other rows in order.
Engine = Callable[[Client, Dataset, int, Work], Batches]


def local(client: Client, dataset: Dataset, done: int, work: Work) -> Batches:
    with (
        closing(prepared_chunks(dataset, work.preparer(client), done, client.settings.threads)) as chunks,
        closing(client.overlapped(lambda chunk: work.rows(client, *chunk), chunks)) as batches,
    ):
        for batch in batches:
            yield batch, client.device
