"""The model `<name>_image`, which takes image files and gives what `Client.predict` or `read` would. It runs in Triton.

Every repository's `model.py` imports `TritonPythonModel` from here, so this module's name is part of that format.

The network runs in this process, on the CPU: it takes a fiftieth of the time of decoding and normalising, and
outputs and thresholds then come from one file, so that no switch of version can fall between them.
"""

import base64
import binascii
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from lenet import Client, InputError, LenetError, Reading
from lenet.files.images import pixels_in
from lenet.model import repository

_MOST_BYTES = 64 << 20  # of one request, as in Triton's own limit from 25.06 on
_MOST_PIXELS = 1_000_000_000  # of one request: a few small files can take minutes to unpack
_TEXTS = ("label", "guess", "status", "error")


def _content(value: bytes) -> bytes:
    """JSON cannot hold bytes, so a file may come as base64. No image file is valid base64 itself."""
    try:
        return base64.b64decode(b"".join(value.split()), validate=True) if value.isascii() else value
    except binascii.Error:
        return value


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        name = json.loads(arguments["model_config"])["parameters"]["lenet.model"]["string_value"]
        self._model = Path(arguments["model_repository"]).parent / name
        self._opened: tuple[Path, int] | None = None
        self._follow_live_version()

    def _follow_live_version(self) -> None:
        path = self._model / str(repository.live_version(repository.read_config(self._model))) / repository.GRAPH
        if (wanted := (path, path.stat().st_mtime_ns)) != self._opened:
            self._client, self._opened = Client(path, device="cpu", threads=1), wanted

    def execute(self, requests: list[Any]) -> list[Any]:
        try:
            self._follow_live_version()
        except (LenetError, OSError) as error:  # as Triton does, go on with the version that is loaded
            triton.Logger.log_error(str(error))
        return [self._respond(request) for request in requests]

    def _respond(self, request: Any) -> Any:
        try:
            values = triton.get_input_tensor_by_name(request, "file").as_numpy().ravel().tolist()
            if sum(map(len, values)) > _MOST_BYTES:
                raise InputError(f"the request has over {_MOST_BYTES >> 20} MiB; send fewer files at once")
            files = list(map(_content, values))
            if sum(map(pixels_in, files)) > _MOST_PIXELS:
                raise InputError(f"the request has over {_MOST_PIXELS:,} pixels; send fewer files at once")
            client = self._client
            rows = list(client.read_many(files) if client.reads_fields else client.predict_many(files))
        except InputError as error:
            return triton.InferenceResponse(error=triton.TritonError(str(error), triton.TritonError.INVALID_ARG))
        except Exception as error:  # uncaught, it would send a traceback to the caller
            triton.Logger.log_error(repr(error))
            return triton.InferenceResponse(
                error=triton.TritonError("the images could not be read; see the server's log")
            )
        tensors = [
            triton.Tensor(name, np.array([[getattr(row, name).encode()] for row in rows], object)) for name in _TEXTS
        ]
        confidences = np.array([[row.confidence] for row in rows], np.float32)
        if readings := [row for row in rows if isinstance(row, Reading)]:
            texts = [[json.dumps(asdict(reading)["characters"]).encode()] for reading in readings]
            tensors.append(triton.Tensor("characters", np.array(texts, object)))
        return triton.InferenceResponse([*tensors, triton.Tensor("confidence", confidences)])
