"""The same chunks and normalisation on Ray Data. Needs the `ray` extra.

The driver lists the source and stores the rows; workers decode, normalise and run the model, each with a client of
its own. Image files and an `.onnx` model must lie at the same path on every node.
"""

import logging
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Chunk, Dataset
from lenet.errors import DatasetError, DeviceError, LenetError, ModelError, one_line
from lenet.model import shipped
from lenet.readers import Rules
from lenet.runtime.address import is_url
from lenet.scoring.engines import Batches
from lenet.scoring.work import Work

# Chunks go to Ray in waves, so that the driver's memory does not grow with the source.
_CHUNKS_PER_CPU, _MOST_CHUNKS = 16, 512
# With a GPU, Ray wants a batch size, and unless told otherwise starts a process, and so CUDA, for every chunk.
_ON_A_GPU = {"num_gpus": 0.25, "batch_size": 1, "max_calls": 0}


@dataclass(frozen=True)
class _Task:
    model: str | None
    options: dict[str, Any] = field(hash=False, repr=False)  # of `Client`
    rules: Rules
    identity: str
    folder: Path | None
    work: Work = field(compare=False, repr=False)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        return {"result": [pickle.dumps(self._score(pickle.loads(chunk))) for chunk in batch["chunk"]]}

    def _score(self, chunk: Chunk) -> tuple[pa.RecordBatch, str] | LenetError:
        """An error of ours is returned, to reach the user as one line and not inside Ray's traceback."""
        try:
            if self.folder and not self.folder.is_dir():
                raise DatasetError(f"a Ray worker cannot see {self.folder}; mount it at that path on every node")
            client = _client(self)
            if (identity := _identity(client, self.work)) != self.identity:
                raise ModelError(f"a Ray worker has {identity}, not {self.identity}; use one of each on all nodes")
            return self.work.at_once(client, chunk), client.device
        except LenetError as error:
            return type(error)(str(error))


@lru_cache(maxsize=1)
def _client(task: _Task) -> Client:
    """One for each worker process."""
    client = Client(task.model, min_confidence=task.rules.min_confidence, **task.options).pinned()
    client.rules = task.rules
    return client


def _identity(client: Client, work: Work) -> str:
    versions = ", ".join(map(str, [client.reader.version, *work.further_versions(client)]))
    return f"model {work.fingerprint(client)} and preprocessing version {versions}"


@contextmanager
def _connected() -> Iterator[Any]:
    """The Ray that this program already uses, or the cluster at `RAY_ADDRESS`, or else one of our own on loopback."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if private := not os.environ.get("RAY_ADDRESS"):
        # Despite its name, this is what keeps Ray on loopback on every system. It is read at import.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray
    import ray.data

    if ray.is_initialized():
        yield ray
        return
    try:
        if private:
            # Even with the dashboard and usage reports off, that process asks three clouds' metadata services.
            with mock.patch("ray._private.node.Node.start_api_server"):
                ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        else:
            ray.init(logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise LenetError(f"cannot start or reach Ray ({one_line(error)}); check RAY_ADDRESS") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
    finally:
        ray.shutdown()


def on_ray(client: Client, dataset: Dataset, done: int, work: Work) -> Batches:
    # Each node has the shipped model in its own installation.
    model = None if Path(client.model.target) in (shipped.MODEL, shipped.FIELD_MODEL) else client.model.target
    device, settings = "auto" if is_url(client.model.target) else client.device, client.settings
    options = {"device": device, "threads": 1, "timeout": settings.timeout, "ca_file": settings.ca_file}
    options |= {"headers": dict(settings.headers), "fields": client.reads_fields}
    folder = dataset.source.absolute() if dataset.source.is_dir() else None
    task = _Task(model, options, client.rules, _identity(client, work), folder, work)

    with _connected() as ray:
        if device == "cuda" and not ray.cluster_resources().get("GPU"):  # its tasks would wait for ever
            raise DeviceError("Ray has no GPU; add a node with one, or choose the device `cpu`")
        chunks, placement = dataset.chunks_after(done), _ON_A_GPU if device == "cuda" else {"batch_size": None}
        size = min(_CHUNKS_PER_CPU * max(1, int(ray.cluster_resources().get("CPU", 1))), _MOST_CHUNKS)
        while wave := [pa.table({"chunk": [pickle.dumps(chunk)]}) for chunk in islice(chunks, size)]:
            data = ray.data.from_arrow(wave)
            data.context.execution_options.preserve_order = True
            try:
                for row in data.map_batches(task.__call__, **placement).iter_rows():
                    if isinstance(result := pickle.loads(row["result"]), LenetError):
                        raise result
                    yield result
            except ray.exceptions.RayError as error:
                raise LenetError(
                    f"Ray failed ({one_line(error)[-300:]}); the same command goes on from here"
                ) from error
