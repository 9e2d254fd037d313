"""What a job does with each chunk. It holds no model, so an engine can send it to another machine."""

from typing import Any

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Chunk
from lenet.datasets.prepared import Preparing
from lenet.scoring.results import rows_of


class Work:
    """That of `score`: an answer for each image."""

    task, unit = "scoring", "rows"  # as progress and messages call them

    def models(self, client: Client) -> list[Client]:
        return [client]

    def fingerprint(self, client: Client) -> str:
        return "+".join(model.card.fingerprint for model in self.models(client))

    def choices(self) -> dict[str, Any]:
        """What the rows depend on, besides the source and the client's rules."""
        return {"command": None}

    def further_versions(self, client: Client) -> list[int]:
        """Of the code that the rows depend on, besides the client's preprocessing."""
        return []

    def preparer(self, client: Client) -> Preparing[Any]:
        return client.reader

    def rows(self, client: Client, chunk: Chunk, prepared: Any) -> pa.RecordBatch:
        """One for each of the chunk's."""
        return rows_of(chunk, client.answer(prepared))

    def at_once(self, client: Client, chunk: Chunk) -> pa.RecordBatch:
        return self.rows(client, chunk, self.preparer(client).prepare(chunk.images))
