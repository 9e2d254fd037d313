"""The one entry point for inference, whichever backend runs the model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.backends import open_backend
from lenet.card import ModelCard
from lenet.debug import save_input
from lenet.errors import InputError, LenetError, ModelError
from lenet.handwriting import PREPROCESSING, Glyph, normalise
from lenet.images import ImageLike, decode
from lenet.prediction import Prediction, Status, decide

# How many images `predict_many` takes from its input before it answers. Each is held as 1 kB, whatever its size.
_LOOKAHEAD = 256

# An image made ready for the network, nothing for a blank one, or why it could not be read.
Prepared = Glyph | InputError | None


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
    def device(self) -> str:
        """Where the model really runs: `cpu` or `cuda`."""
        return self._backend.device

    def predict(self, image: ImageLike) -> Prediction:
        """Read one character from a path, bytes, file object, PIL image or array. Raises `InputError` if unreadable."""
        return self.answer([_id_of(image, 0)], [normalise(decode(image))])[0]

    def predict_many(self, images: Iterable[ImageLike], *, debug: Path | None = None) -> Iterator[Prediction]:
        """Read any number of images, in order and in bounded memory. An unreadable one gives an `error` row.

        With `debug`, the network's input for each image is saved in that folder.
        """
        if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "read"):
            raise InputError("predict_many takes an iterable of images; for one image, call predict")
        return self._stream(((_id_of(image, row), prepare(image)) for row, image in enumerate(images)), debug)

    def _stream(self, prepared: Iterator[tuple[str, Prepared]], debug: Path | None) -> Iterator[Prediction]:
        while window := list(islice(prepared, _LOOKAHEAD)):
            for name, item in window:
                if debug and not isinstance(item, InputError):
                    save_input(item, Path(debug), name)
            yield from self.answer([name for name, _ in window], [item for _, item in window])

    def answer(self, ids: Sequence[str], prepared: Sequence[Prepared]) -> list[Prediction]:
        """The second half of `predict_many`, for callers that run `prepare` themselves."""
        batch = np.array([item.pixels for item in prepared if isinstance(item, Glyph)], np.uint8)
        outputs = self.infer(batch.reshape(-1, *self.card.input_shape))
        decisions = iter(decide(outputs, self.card, self.min_confidence))
        predictions = []
        for name, item in zip(ids, prepared, strict=True):
            if item is None:
                predictions.append(Prediction(name, Status.BLANK))
            elif isinstance(item, InputError):
                predictions.append(Prediction(name, Status.ERROR, error=str(item)))
            else:
                status, guess, confidence = next(decisions)
                # However clear the middle character is, it is not the answer to a picture of several.
                if status is Status.OK and not item.alone:
                    status = Status.REVIEW
                predictions.append(Prediction(name, status, guess if status is Status.OK else "", guess, confidence))
        return predictions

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
        parts = [self._backend.run(np.ascontiguousarray(batch[i : i + size])) for i in range(0, len(batch), size)]
        return {name: np.concatenate([part[name] for part in parts]) for name in self._backend.outputs}

    def close(self) -> None:
        self._closed = True
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def prepare(image: ImageLike) -> Prepared:
    """The first half of `predict_many`: decode and normalise one image. Bad input is returned, not raised."""
    try:
        return normalise(decode(image))
    except InputError as error:
        # A fresh error, because the caught one's traceback would keep the whole picture in memory.
        return InputError(str(error))


def _id_of(image: ImageLike, row: int) -> str:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else str(row)
