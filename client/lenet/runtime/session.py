"""One open model: its backend, and the threads that keep that busy."""

import os
import pkgutil
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.errors import InputError, LenetError, ModelError
from lenet.model import shipped
from lenet.model.card import ModelCard
from lenet.model.preprocessing import ANY, MAX_WIDTH
from lenet.runtime.address import Address, is_url
from lenet.runtime.base import Backend, Deadline, Model, Settings
from lenet.workers import in_order

Job = TypeVar("Job")
Result = TypeVar("Result")

CLOSED = "this Client is closed; make a new one"
_MOST_THREADS = 128  # for all callers together; they are started only as needed
_MOST_SWITCHES = 20  # that one call puts up with
_CALLS_AHEAD = 3
# It needs torch, so it is looked up only for a run folder.
_EXPORTER = "lenet_export.cache:exported"


class Session:
    """Threads may share one."""

    def __init__(self, backend: Backend, timeout: float) -> None:
        self._backend, self._timeout, self._closed = backend, timeout, False
        # Two pools, since a call waits for its slices.
        self._calls, self._slices = ThreadPoolExecutor(_MOST_THREADS), ThreadPoolExecutor(_MOST_THREADS)

    @property
    def model(self) -> Model:
        """The version that answered last."""
        return self._backend.model

    def run(self, batches: Sequence[Pixels], only: Model | None = None) -> tuple[list[Outputs], Model]:
        """The outputs for each batch, of any size, and the one model that gave them all: `only`, if that is given."""
        if self._closed:
            raise LenetError(CLOSED)
        sliced = [_sliced(batch, only or self.model) for batch in batches]
        parts, model = self._run_slices([part for slices in sliced for part in slices], only)
        remaining = iter(parts)
        return [
            _joined(list(islice(remaining, len(slices))), batch, model.card)
            for batch, slices in zip(batches, sliced, strict=True)
        ], model

    def _run_slices(self, slices: list[Pixels], only: Model | None) -> tuple[list[Outputs], Model]:
        """What was answered before a server's switch of version is asked again."""
        model, deadline = only or self.model, Deadline(self._timeout)

        def run(number: int) -> tuple[Outputs, Model]:
            outputs, model = self._backend.run(np.ascontiguousarray(slices[number]), deadline, only)
            if only and model.card != only.card:
                was, now = only.card.fingerprint, model.card.fingerprint
                raise ModelError(f"{only.target} is now model {now}, no longer {was}")
            shape = model.card.output_shape(slices[number].shape)
            if any(name not in outputs or outputs[name].shape != shape for name in model.card.outputs):
                raise ModelError(f"{model.target} gave outputs that do not fit its card; export it again")
            return {name: outputs[name] for name in model.card.outputs}, model

        if len(slices) == 1:
            outputs, model = run(0)
            return [outputs], model
        parts: dict[int, tuple[Outputs, Model]] = {}
        for _ in range(_MOST_SWITCHES):
            wanted = [n for n in range(len(slices)) if n not in parts or parts[n][1].card != model.card]
            if not wanted:
                return [parts[number][0] for number in range(len(slices))], model
            parts |= zip(wanted, self._in_order(self._slices, run, wanted, self._backend.in_flight), strict=True)
            model = parts[wanted[-1]][1]
        raise ModelError(f"{model.target} keeps changing its model; give a version in the URL, or update all replicas")

    def overlapped(self, call: Callable[[Job], Result], jobs: Iterable[Job]) -> Generator[Result, None, None]:
        """`map` for calls that use this session, with several under way at once."""
        return self._in_order(self._calls, call, jobs, _CALLS_AHEAD)

    def _in_order(
        self, pool: ThreadPoolExecutor, work: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
    ) -> Generator[Result, None, None]:
        try:
            yield from in_order(pool, work, jobs, ahead) if ahead > 1 else map(work, jobs)
        except (RuntimeError, CancelledError):  # what a pool raises once it is shut down
            if self._closed:
                raise LenetError(CLOSED) from None
            raise

    def close(self) -> None:
        self._closed = True
        self._backend.close()
        for pool in (self._calls, self._slices):
            pool.shutdown(wait=False, cancel_futures=True)


def open_backend(target: str | os.PathLike[str] | None, usual_name: str, settings: Settings) -> Backend:
    """`target` is a URL, an ONNX file or a run folder. Where it names no model, that is the shipped `usual_name`."""
    # Each runtime is slow to import, so only the one in use is.
    if isinstance(target, str) and is_url(target):
        from lenet.runtime.triton import TritonBackend

        return TritonBackend(Address.parse(target, usual_name), settings)

    from lenet.runtime.embedded import EmbeddedBackend

    path = shipped.graph_of(usual_name) if target is None else Path(target).expanduser()
    return EmbeddedBackend(_exported(path) if path.is_dir() else path, settings)


def _exported(run: Path) -> Path:
    try:
        graph: Path = pkgutil.resolve_name(_EXPORTER)(run)
    except ModuleNotFoundError as error:
        raise ModelError(
            f"{run} is a folder, and to run one as a model needs {error.name}; install the `train` extra, "
            "or give an .onnx file made by `lenet export`"
        ) from error
    return graph


def _sliced(batch: Pixels, model: Model) -> list[Pixels]:
    """Triton merges small requests but never splits a large one."""
    size = min(model.max_batch_size, max(model.max_columns // batch.shape[3], 1))
    return [batch[start : start + size] for start in range(0, len(batch), size)]


def _joined(parts: list[Outputs], batch: Pixels, card: ModelCard) -> Outputs:
    if len(parts) == 1:
        return parts[0]
    none = np.empty((0, *card.output_shape(batch.shape)[1:]), np.float32)
    return {name: np.concatenate([none, *(part[name] for part in parts)]) for name in card.outputs}


def check_batch(batch: object, card: ModelCard) -> None:
    """For a batch that a user made."""
    channels, height, width = card.input_shape
    widths = range(height, MAX_WIDTH + 1) if width == ANY else range(width, width + 1)
    got = type(batch).__name__
    if isinstance(batch, np.ndarray):
        fits = batch.ndim == 4 and batch.shape[1:3] == (channels, height) and batch.shape[3] in widths
        if fits and batch.dtype == np.uint8:
            return
        got = f"{batch.dtype} {list(batch.shape)}"
    wanted = f"{channels}, {height}, {f'{height} to {MAX_WIDTH}' if width == ANY else width}"
    raise InputError(f"infer takes uint8 [N, {wanted}], not {got}; for other images, call predict or read")
