"""The one entry point for inference, whichever backend runs the model."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.backends import open_backend
from lenet.card import ModelCard
from lenet.debug import save_inputs
from lenet.errors import InputError, LenetError, ModelError
from lenet.handwriting import PREPROCESSING
from lenet.images import ImageLike
from lenet.prediction import Answers, Prediction, Status, decide
from lenet.preparing import Prepared, prepare

# How many images `predict_many` takes from its input before it answers. Each is held as 1 kB, whatever its size.
_LOOKAHEAD = 256


class Client:
    """Reads characters with a model in this process or on a Triton server.

    `model` is an `.onnx` file or a URL, `grpc://host:8001[/name[/version]]` or the same with `grpcs`, `http` or
    `https`; by default the shipped model runs in process. `device` is `auto`, `cpu` or `cuda`; one that cannot be
    had is an error. `min_confidence` replaces the model's own line between `ok` and `review`. `timeout` is the
    seconds that one request to a server may take.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        min_confidence: float | None = None,
        timeout: float = 30.0,
    ) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence is a probability, from 0 to 1, not {min_confidence}")
        self._backend = open_backend(model, device, timeout)
        self._pool = ThreadPoolExecutor(self._backend.in_flight, "lenet")
        self._closed = False
        if self.card.preprocessing != PREPROCESSING:
            self.close()
            raise ModelError(f"{model} needs the preprocessing {self.card.preprocessing!r}; upgrade lenet-triton")
        self.min_confidence = self.card.calibration.min_confidence if min_confidence is None else min_confidence

    @property
    def card(self) -> ModelCard:
        """The model's labels, thresholds and fingerprint."""
        return self._backend.card

    @property
    def target(self) -> str:
        """The model's absolute path, or its URL with the version: what opens this very model again."""
        return self._backend.target

    @property
    def device(self) -> str:
        """Where the model really runs: `cpu` or `cuda`."""
        return self._backend.device

    def predict(self, image: ImageLike) -> Prediction:
        """Read one character from a path, bytes, file object, PIL image or array. Raises `InputError` if unreadable."""
        (prediction,) = self.predict_many([image])
        if prediction.status is Status.ERROR:
            raise InputError(prediction.error)
        return prediction

    def predict_many(self, images: Iterable[ImageLike], *, debug: Path | None = None) -> Iterator[Prediction]:
        """Read any number of images, in order and in bounded memory. An unreadable one gives an `error` row.

        With `debug`, the network's input for each image is saved in that folder.
        """
        if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "read"):
            raise InputError("predict_many takes an iterable of images; for one image, call predict")
        return self._stream(enumerate(images), debug)

    def _stream(self, numbered: Iterator[tuple[int, ImageLike]], debug: Path | None) -> Iterator[Prediction]:
        def window(ids: list[str]) -> Iterator[ImageLike]:
            """Each image is read before the next is asked for: its file may then be closed, or its array reused."""
            for row, image in islice(numbered, _LOOKAHEAD):
                ids.append(os.fspath(image) if isinstance(image, str | os.PathLike) else str(row))
                yield image

        while True:
            ids: list[str] = []
            prepared = prepare(window(ids))
            if not ids:
                return
            if debug:
                save_inputs(prepared, ids, Path(debug))
            yield from self.answer(prepared).predictions(ids, self.card.labels)

    def answer(self, prepared: Prepared) -> Answers:
        """The second half of a prediction, for callers that run `lenet.preparing.prepare` themselves."""
        seen = prepared.has_character
        outputs = self.infer(prepared.pixels if seen.all() else prepared.pixels[seen])
        return decide(prepared, outputs, self.card, self.min_confidence)

    def infer(self, batch: Pixels) -> Outputs:
        """Run the bare model on uint8 [N, C, 32, 32], for any N: `probabilities` and `distances`, each [N, classes]."""
        if self._closed:
            raise LenetError("this Client is closed; make a new one")
        shape = self.card.input_shape
        if not isinstance(batch, np.ndarray) or batch.dtype != np.uint8 or batch.shape[1:] != shape:
            got = f"{batch.dtype} {list(batch.shape)}" if isinstance(batch, np.ndarray) else type(batch).__name__
            raise InputError(f"infer takes uint8 [N, {str(shape)[1:-1]}], not {got}; for other images, call predict")
        if not len(batch):
            return {name: np.empty((0, len(self.card.labels)), np.float32) for name in self._backend.outputs}
        # Triton merges small requests but never splits a large one.
        size = self._backend.max_batch_size
        slices = [batch[start : start + size] for start in range(0, len(batch), size)]
        parts = list((self._pool.map if len(slices) > 1 else map)(self._run, slices))
        return {name: np.concatenate([part[name] for part in parts]) for name in self._backend.outputs}

    def _run(self, batch: Pixels) -> Outputs:
        return self._backend.run(np.ascontiguousarray(batch))

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
