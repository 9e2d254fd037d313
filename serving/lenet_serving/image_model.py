"""The model `<name>_image`, which takes image files and gives what `Client.predict` or `read` would. It runs in Triton.

Every repository's `model.py` imports `TritonPythonModel` from here, so this module's name is part of that format.

The network runs in this process, on the CPU: it takes a fiftieth of the time of decoding and normalising, and
outputs and thresholds then come from one file, so that no switch of version can fall between them.
"""

import base64
import binascii
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton
from numpy.typing import NDArray

from lenet import Client, InputError, LenetError, Prediction
from lenet.files.images import pixels_in
from lenet.model import repository

_MOST_BYTES = 64 << 20  # of one request, as in Triton's own limit from 25.06 on
_MOST_PIXELS = 1_000_000_000  # of one request: a few small files can take minutes to unpack


def _column(name: str, rows: list[Prediction]) -> NDArray[Any]:
    values = [getattr(row, name) for row in rows]
    if name == "confidence":
        return np.array(values, np.float32)[:, None]
    if name == "characters":
        values = [json.dumps(list(map(asdict, characters))) for characters in values]
    return np.array([[value.encode(errors="backslashreplace")] for value in values], object)


def _content(value: bytes) -> bytes:
    """JSON cannot hold bytes, so a file may come as base64 of either alphabet, or as a `data:` URL. No image file is
    valid base64 itself.
    """
    if not value.isascii():
        return value
    text = b"".join(re.sub(rb"\A\s*data:[^,]{0,200};base64,", b"", value).split())
    try:
        return base64.b64decode(text + b"=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except binascii.Error:
        return value


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        name = config["parameters"]["lenet.model"]["string_value"]
        self._outputs = [output["name"] for output in config["output"]]  # an older repository lists fewer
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
            rows = list(self._client.answer_many(files))
        except InputError as error:
            return triton.InferenceResponse(error=triton.TritonError(str(error), triton.TritonError.INVALID_ARG))
        except Exception as error:  # uncaught, it would send a traceback to the caller
            triton.Logger.log_error(repr(error))
            return triton.InferenceResponse(
                error=triton.TritonError("the images could not be read; see the server's log")
            )
        return triton.InferenceResponse([triton.Tensor(name, _column(name, rows)) for name in self._outputs])
