"""The one entry point for inference, whichever backend runs the model."""

import copy
import os
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar, cast

import numpy as np

from lenet.arrays import Floats, Outputs, Pixels
from lenet.debug import save_inputs
from lenet.errors import InputError, LenetError, ModelError
from lenet.fields.batching import slid_in_each_view
from lenet.fields.counting import with_touching_digits_in_doubt
from lenet.fields.reading import Reading, Readings, read_all
from lenet.files.images import ImageLike
from lenet.model.card import PROBABILITIES, ModelCard
from lenet.prediction import Answers, Prediction, Status, check_finite, decide
from lenet.preparing import Prepared, prepare
from lenet.preprocessing import FIELD, SIDE
from lenet.readers.decoding import Length, LengthLike
from lenet.runtime import open_backend
from lenet.runtime.base import Deadline, Model, Settings
from lenet.vision.fields.strip import MAX_WIDTH
from lenet.workers import in_order

Tag = TypeVar("Tag")

# `predict_many` answers this many images at a time. Each is held as 1 kB whatever its size, a field as a few.
WINDOW = 256
TIMEOUT = 60.0  # seconds: enough for a restart of 30, and for noticing it
_MOST_THREADS = 128  # for all callers together; they are started only as needed
_MOST_SWITCHES = 20  # that one call puts up with


class Client:
    """Reads characters and whole numbers with a model in this process or on a Triton server. Threads may share one.

    `model` is an `.onnx` file or a URL, `grpc://host:8001[/name[/version]]` or the same with `grpcs`, `http` or
    `https`; by default the shipped model runs in process. `device` is `auto`, `cpu` or `cuda`; one that cannot be
    had is an error. `min_confidence` replaces the model's own line between `ok` and `review`. `threads` limits the
    cores that a model uses in process.

    Where `model` names no file and no model, `predict` uses `lenet5`, and `read` opens `lenet5_field` when it is first
    called. With `fields`, the client opens that one alone.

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
        fields: bool = False,
    ) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is a probability, from 0 to 1, not {min_confidence}")
        self.settings = Settings(device, threads, timeout, os.fspath(ca_file) if ca_file else None, dict(headers or {}))
        self._backend = open_backend(model, self.settings, fields=fields)
        self.length: Length | None = None  # see `for_fields`
        self._target, self._companions, self._opening = model, list[Client](), threading.Lock()
        self._min_confidence, self._closed = min_confidence, False
        self._only: Model | None = None
        # Two pools, since a window waits for its slices.
        self._windows, self._slices = ThreadPoolExecutor(_MOST_THREADS), ThreadPoolExecutor(_MOST_THREADS)
        if fields and not self.reads_fields:
            self.close()
            raise ModelError(
                f"{self.model.target} reads single characters; for whole numbers, name a model of fields, or no model"
            )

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
    def reads_fields(self) -> bool:
        return self.card.preprocessing == FIELD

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

    def for_fields(self, length: LengthLike | None = None) -> "Client":
        """The client that `read` uses, which also serves for `lenet.scoring.score`. It is closed with this one."""
        self._check_open()
        with self._opening:
            if not self.reads_fields and not self._companions:
                options = asdict(self.settings)
                self._companions.append(
                    Client(self._target, min_confidence=self._min_confidence, fields=True, **options)
                )
        twin = copy.copy(self if self.reads_fields else self._companions[0])
        twin.length = self.length if length is None else Length.of(length)
        return twin

    def predict(self, image: ImageLike) -> Prediction:
        """Read one character from a path, bytes, file object, PIL image or array. Raises `InputError` if unreadable."""
        self._check_reads_characters()
        return self._answer_one(image)

    def predict_many(self, images: Iterable[ImageLike], *, debug: Path | None = None) -> Iterator[Prediction]:
        """Read any number of images, in order and in bounded memory. An unreadable one gives an `error` row.

        With `debug`, the network's input for each image is saved in that folder.
        """
        self._check_reads_characters()
        return self._answer_many(images, debug)

    def read(self, image: ImageLike, *, length: LengthLike | None = None) -> Reading:
        """Read a whole number, as `predict` does a character. `length`, as 5 or (4, 6), is how many digits it has."""
        return cast(Reading, self.for_fields(length)._answer_one(image))

    def read_many(
        self, images: Iterable[ImageLike], *, length: LengthLike | None = None, debug: Path | None = None
    ) -> Iterator[Reading]:
        """`read` for each image, in the manner of `predict_many`."""
        return cast(Iterator[Reading], self.for_fields(length)._answer_many(images, debug))

    def _answer_one(self, image: ImageLike) -> Prediction:
        (prediction,) = self.answer(prepare([image], self.card.preprocessing)).predictions([id_of(image, 0)])
        if prediction.status is Status.ERROR:
            raise InputError(prediction.error)
        return prediction

    def _answer_many(self, images: Iterable[ImageLike], debug: Path | None) -> Iterator[Prediction]:
        check_is_many(images)
        windows = _windows(images, self.card.preprocessing, debug)
        return (row for ids, answers in self.answer_all(windows) for row in answers.predictions(ids))

    def answer(self, prepared: Prepared) -> Answers | Readings:
        """The second half of a prediction, for callers that run `lenet.preparing.prepare` themselves."""
        model = self._taking(prepared, self.model)
        if prepared.preprocessing != FIELD:
            seen = prepared.has_character
            outputs, model = self._infer(prepared.pixels if seen.all() else prepared.pixels[seen])
            answers = decide(prepared, outputs, self._taking(prepared, model).card, self._threshold_for(model.card))
            return with_touching_digits_in_doubt(answers, prepared)

        def run(batches: list[Pixels]) -> Iterator[Floats]:
            nonlocal model
            parts, model = self._run_all(batches)
            for outputs in parts:
                check_finite(outputs, self._taking(prepared, model).card)
                yield outputs[PROBABILITIES]

        views = slid_in_each_view([strip.pixels for strip in prepared.strips.values()], run, model.max_batch_size)
        return read_all(prepared, views, model.card.labels, self._threshold_for(model.card), self.length)

    @staticmethod
    def _taking(prepared: Prepared, model: Model) -> Model:
        if model.card.preprocessing != prepared.preprocessing:
            raise ModelError(
                f"{model.target} needs the preprocessing {model.card.preprocessing!r}, and the images had "
                f"{prepared.preprocessing!r}; if the server's model has changed, call again"
            )
        return model

    def answer_all(
        self, batches: Iterable[tuple[Tag, Prepared]]
    ) -> Generator[tuple[Tag, Answers | Readings], None, None]:
        """`answer` for each, in order, with several under way at once."""
        return in_order(self._windows, lambda item: (item[0], self.answer(item[1])), batches, ahead=3)

    def infer(self, batch: Pixels) -> Outputs:
        """Run the bare model on uint8 [N, C, 32, 32], for any N: `probabilities` and, from an RBF, `distances`, each
        [N, classes]. A model of fields takes [N, 1, 32, W] and gives [N, places, classes].
        """
        return self._infer(batch)[0]

    def _infer(self, batch: Pixels) -> tuple[Outputs, Model]:
        model = self.model
        _check_batch(batch, model.card.input_shape)
        # Triton merges small requests but never splits a large one.
        size = max(model.max_batch_size * SIDE // batch.shape[3], 1)
        parts, model = self._run_all([batch[start : start + size] for start in range(0, len(batch), size)])
        if len(parts) == 1:
            return parts[0], model
        none = np.empty((0, *model.output_shape(batch)[1:]), np.float32)
        return {name: np.concatenate([none, *(part[name] for part in parts)]) for name in model.outputs}, model

    def _run_all(self, batches: list[Pixels]) -> tuple[list[Outputs], Model]:
        """All from one model: what was answered before a switch is asked again."""
        self._check_open()
        model, deadline = self.model, Deadline(self.settings.timeout)

        def run(number: int) -> tuple[Outputs, Model]:
            return self._backend.run(np.ascontiguousarray(batches[number]), deadline, self._only)

        if len(batches) == 1:
            outputs, model = run(0)
            return [outputs], model
        parts: dict[int, tuple[Outputs, Model]] = {}
        for _ in range(_MOST_SWITCHES):
            wanted = [n for n in range(len(batches)) if n not in parts or parts[n][1].card != model.card]
            if not wanted:
                return [parts[number][0] for number in range(len(batches))], model
            parts |= zip(wanted, in_order(self._slices, run, wanted, self._backend.in_flight), strict=True)
            model = parts[wanted[-1]][1]
        raise ModelError(f"{model.target} keeps changing its model; give a version in the URL, or update all replicas")

    def _check_open(self) -> None:
        if self._closed:
            raise LenetError("this Client is closed; make a new one")

    def _check_reads_characters(self) -> None:
        if self.reads_fields:
            raise ModelError(f"{self.model.target} reads whole fields; use `read` in place of `predict`")

    def close(self) -> None:
        self._closed = True
        self._backend.close()
        for companion in self._companions:
            companion.close()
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
        raise InputError("this takes an iterable of images; for one image, call predict or read")


def _check_batch(batch: object, shape: tuple[int, ...]) -> None:
    widths = range(SIDE, MAX_WIDTH + 1) if shape[2] < 0 else shape[2:]
    got = type(batch).__name__
    if isinstance(batch, np.ndarray):
        if batch.dtype == np.uint8 and batch.ndim == 4 and batch.shape[1:3] == shape[:2] and batch.shape[3] in widths:
            return
        got = f"{batch.dtype} {list(batch.shape)}"
    wanted = f"{shape[0]}, {shape[1]}, {f'{SIDE} to {MAX_WIDTH}' if shape[2] < 0 else shape[2]}"
    raise InputError(f"infer takes uint8 [N, {wanted}], not {got}; for other images, call predict or read")


def _windows(
    images: Iterable[ImageLike], preprocessing: str, debug: Path | None
) -> Iterator[tuple[list[str], Prepared]]:
    numbered = enumerate(images)

    def window(ids: list[str]) -> Iterator[ImageLike]:
        """Each image is read before the next is asked for: its file may then be closed, or its array reused."""
        for row, image in islice(numbered, WINDOW):
            ids.append(id_of(image, row))
            yield image

    while True:
        ids: list[str] = []
        prepared = prepare(window(ids), preprocessing)
        if not ids:
            return
        if debug:
            save_inputs(prepared, ids, Path(debug))
        yield ids, prepared
