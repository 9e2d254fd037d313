"""The one entry point for inference, whichever backend runs the model."""

import copy
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.backends import open_backend
from lenet.backends.base import Deadline, Model, Settings
from lenet.card import ModelCard
from lenet.debug import save_inputs
from lenet.errors import InputError, LenetError, ModelError
from lenet.handwriting import PREPROCESSING
from lenet.images import ImageLike
from lenet.prediction import Answers, Prediction, Status, decide
from lenet.preparing import Prepared, prepare
from lenet.workers import in_order

Tag = TypeVar("Tag")

# `predict_many` answers this many images at a time. Each is held as 1 kB, whatever its size.
WINDOW = 256
TIMEOUT = 60.0  # seconds: enough for a restart of 30, and for noticing it
_MOST_THREADS = 128  # for all callers together; they are started only as needed
_MOST_SWITCHES = 20  # that one call puts up with


class Client:
    """Reads characters with a model in this process or on a Triton server. Threads may share one.

    `model` is an `.onnx` file or a URL, `grpc://host:8001[/name[/version]]` or the same with `grpcs`, `http` or
    `https`; by default the shipped model runs in process. `device` is `auto`, `cpu` or `cuda`; one that cannot be
    had is an error. `min_confidence` replaces the model's own line between `ok` and `review`. `threads` limits the
    cores that a model uses in process.

    For a server, `timeout` is how many seconds a call may go on, retries included, without any part of it
    succeeding. `ca_file` is the authority to trust for TLS, and `headers` go with every request.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        min_confidence: float | None = None,
        threads: int | None = None,
        timeout: float = TIMEOUT,
        ca_file: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is a probability, from 0 to 1, not {min_confidence}")
        self.settings = Settings(device, threads, timeout, os.fspath(ca_file) if ca_file else None, dict(headers or {}))
        self._backend = open_backend(model, self.settings)
        self._min_confidence, self._closed = min_confidence, False
        self._only: Model | None = None
        # Two pools, since a window waits for its slices.
        self._windows, self._slices = ThreadPoolExecutor(_MOST_THREADS), ThreadPoolExecutor(_MOST_THREADS)

    @property
    def model(self) -> Model:
        """The version that answered last. Without a version in its URL, a client follows the server's switches."""
        return self._only or self._backend.model

    @property
    def card(self) -> ModelCard:
        """The model's labels, thresholds and fingerprint."""
        return self.model.card

    @property
    def device(self) -> str:
        """Where the model really runs: `cpu` or `cuda`."""
        return self.model.device

    @property
    def min_confidence(self) -> float:
        return self._threshold_for(self.card)

    def _threshold_for(self, card: ModelCard) -> float:
        return card.calibration.min_confidence if self._min_confidence is None else self._min_confidence

    def pinned(self) -> Self:
        """This client, but keeping to the present model: its calls fail rather than take another's answers."""
        twin = copy.copy(self)
        twin._only = self.model
        return twin

    def predict(self, image: ImageLike) -> Prediction:
        """Read one character from a path, bytes, file object, PIL image or array. Raises `InputError` if unreadable."""
        (prediction,) = self.answer(prepare([image])).predictions([id_of(image, 0)])
        if prediction.status is Status.ERROR:
            raise InputError(prediction.error)
        return prediction

    def predict_many(self, images: Iterable[ImageLike], *, debug: Path | None = None) -> Iterator[Prediction]:
        """Read any number of images, in order and in bounded memory. An unreadable one gives an `error` row.

        With `debug`, the network's input for each image is saved in that folder.
        """
        check_is_many(images)
        return (row for ids, answers in self.answer_all(_windows(images, debug)) for row in answers.predictions(ids))

    def answer(self, prepared: Prepared) -> Answers:
        """The second half of a prediction, for callers that run `lenet.preparing.prepare` themselves."""
        seen = prepared.has_character
        outputs, model = self._infer(prepared.pixels if seen.all() else prepared.pixels[seen])
        if model.card.preprocessing != PREPROCESSING:
            raise ModelError(
                f"{model.target} needs the preprocessing {model.card.preprocessing!r}; upgrade lenet-triton"
            )
        return decide(prepared, outputs, model.card, self._threshold_for(model.card))

    def answer_all(self, batches: Iterable[tuple[Tag, Prepared]]) -> Generator[tuple[Tag, Answers], None, None]:
        """`answer` for each, in order, with several under way at once."""
        return in_order(self._windows, lambda item: (item[0], self.answer(item[1])), batches, ahead=3)

    def infer(self, batch: Pixels) -> Outputs:
        """Run the bare model on uint8 [N, C, 32, 32], for any N: `probabilities` and `distances`, each [N, classes]."""
        return self._infer(batch)[0]

    def _infer(self, batch: Pixels) -> tuple[Outputs, Model]:
        if self._closed:
            raise LenetError("this Client is closed; make a new one")
        model = self.model
        shape = model.card.input_shape
        if not isinstance(batch, np.ndarray) or batch.dtype != np.uint8 or batch.shape[1:] != shape:
            got = f"{batch.dtype} {list(batch.shape)}" if isinstance(batch, np.ndarray) else type(batch).__name__
            raise InputError(f"infer takes uint8 [N, {str(shape)[1:-1]}], not {got}; for other images, call predict")
        if not len(batch):
            return {name: np.empty((0, len(model.card.labels)), np.float32) for name in model.outputs}, model
        deadline, size = Deadline(self.settings.timeout), model.max_batch_size

        def run(start: int) -> tuple[Outputs, Model]:
            return self._backend.run(np.ascontiguousarray(batch[start : start + size]), deadline, self._only)

        if len(batch) <= size:
            return run(0)
        # Triton merges small requests but never splits a large one.
        starts = range(0, len(batch), size)
        parts: dict[int, tuple[Outputs, Model]] = {}
        # All rows of one call come from one model: what was answered before a switch is asked again.
        for _ in range(_MOST_SWITCHES):
            wanted = [start for start in starts if start not in parts or parts[start][1].card != model.card]
            if not wanted:
                return {
                    name: np.concatenate([parts[start][0][name] for start in starts]) for name in model.outputs
                }, model
            parts |= zip(wanted, in_order(self._slices, run, wanted, self._backend.in_flight), strict=True)
            model = parts[wanted[-1]][1]
        raise ModelError(f"{model.target} keeps changing its model; give a version in the URL, or update all replicas")

    def close(self) -> None:
        self._closed = True
        self._backend.close()
        for pool in (self._windows, self._slices):
            pool.shutdown(wait=False, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def id_of(image: ImageLike, row: int) -> str:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else str(row)


def check_is_many(images: object) -> None:
    if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "read"):
        raise InputError("predict_many takes an iterable of images; for one image, call predict")


def _windows(images: Iterable[ImageLike], debug: Path | None) -> Iterator[tuple[list[str], Prepared]]:
    numbered = enumerate(images)

    def window(ids: list[str]) -> Iterator[ImageLike]:
        """Each image is read before the next is asked for: its file may then be closed, or its array reused."""
        for row, image in islice(numbered, WINDOW):
            ids.append(id_of(image, row))
            yield image

    while True:
        ids: list[str] = []
        prepared = prepare(window(ids))
        if not ids:
            return
        if debug:
            save_inputs(prepared, ids, Path(debug))
        yield ids, prepared
