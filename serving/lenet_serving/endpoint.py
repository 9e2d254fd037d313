"""What the models that take files share: their limits, their threads and their errors. It runs in Triton.

`execute` only admits or refuses a request, and threads answer it later. So no request waits in Triton's queue, small
ones have threads of their own, and large ones take turns on the cores, a few pictures at a time.
"""

import base64
import binascii
import json
import re
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import cv2
import numpy as np
import triton_python_backend_utils as triton
from numpy.typing import NDArray

from lenet import Client, InputError, LenetError, UnavailableError
from lenet.files import pdf
from lenet.files.images import pixels_in
from lenet.workers import cores, in_order
from lenet_serving.lanes import Lane
from lenet_serving.served import client_for

Result = TypeVar("Result")

FORMAT = 2  # of the config
_MOST_BYTES = 64 << 20  # of one request, as in Triton's own limit from 25.06 on
_MOST_PIXELS = 1_000_000_000  # of one request: a few small files can take minutes to unpack
_SMALL_FILES, _SMALL_BYTES, _SMALL_PIXELS = 16, 1 << 20, 2_000_000  # at most, in a small request or in one turn
_SMALL_REQUESTS, _LARGE_REQUESTS, _LARGE_BYTES = 32, 4, 2 * _MOST_BYTES  # held at once; the first two for each thread
_MOST_THREADS = 8
_HUGE = 50_000_000  # pixels. A picture takes up to 8 bytes for each, so only one such is decoded at a time.
# A thread that is back from a library waits this many seconds for Python's lock, hundreds of times for each picture.
_SWITCH_INTERVAL = 0.0005


class Picture(NamedTuple):
    file: int  # its place in the request
    content: bytes
    page: int | None  # of a file that has several
    pixels: int


class _HungUpError(LenetError):
    """Only gRPC tells. Triton does not notice that an HTTP caller has gone."""


class Endpoint(ABC, Generic[Result]):
    """Triton calls `initialize`, `execute` and `finalize`."""

    parameters: ClassVar[tuple[str, ...]]  # that a request may have
    at_once: ClassVar[int]  # pictures in one turn

    @abstractmethod
    def pictures(self, files: Sequence[bytes]) -> list[Picture]: ...

    @abstractmethod
    def reading(self, client: Client, **parameters: Any) -> Callable[[list[Picture]], list[Result]]:
        """What gives a result for each of some pictures. Several threads call it."""

    @abstractmethod
    def column(self, name: str, results: list[list[Result]]) -> NDArray[Any]:
        """An output [N, 1], from each file's results."""

    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        if int(config["parameters"]["lenet.format"]["string_value"]) > FORMAT:
            raise triton.TritonModelException(
                f"{config['name']} has a format newer than {FORMAT}; upgrade lenet-triton"
            )
        self.folder = Path(arguments["model_repository"])
        self._model = self.folder.with_name(config["parameters"]["lenet.model"]["string_value"])
        self._outputs = [output["name"] for output in config["output"]]  # an older repository lists fewer
        self._threads = min(cores(), _MOST_THREADS)
        small, large = _SMALL_REQUESTS * self._threads, _LARGE_REQUESTS * self._threads
        self._small = Lane(self._threads, small, small * _SMALL_BYTES)
        self._large, self._turns = Lane(large, large, _LARGE_BYTES), ThreadPoolExecutor(self._threads)
        self._one_huge = threading.Lock()
        cv2.setNumThreads(1)
        sys.setswitchinterval(_SWITCH_INTERVAL)

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            try:
                self._admit(request, sender)
            except Exception as error:
                _send(sender, _failure(error))

    def finalize(self) -> None:
        self._small.drain()
        self._large.drain()

    def _admit(self, request: Any, sender: Any) -> None:
        values = triton.get_input_tensor_by_name(request, "file").as_numpy().ravel().tolist()
        if (size := sum(map(len, values))) > _MOST_BYTES:
            raise InputError(f"the request has over {_MOST_BYTES >> 20} MiB; send fewer files at once")
        parameters = json.loads(request.parameters() or "{}")
        for name in parameters.keys() - {*self.parameters, "binary_data_output"}:
            raise InputError(f"{self.folder.name} takes the parameters {' and '.join(self.parameters)}, not {name!r}")
        is_small = size <= _SMALL_BYTES and _is_small(values)
        answer = partial(self._answer, sender, values, parameters, is_small=is_small)
        if not (self._small if is_small else self._large).take(size, answer):
            raise UnavailableError(f"{self.folder.name} has a full queue; try again shortly")

    def _answer(self, sender: Any, values: list[bytes], parameters: dict[str, Any], *, is_small: bool) -> None:
        def take_turn(pictures: list[Picture]) -> list[Result]:
            with self._one_huge if max(one.pixels for one in pictures) > _HUGE else nullcontext():
                if not is_small and sender.is_cancelled():
                    raise _HungUpError
                return read(pictures)

        try:
            for place, value in enumerate(values):  # in place, so that the base64 is let go
                values[place] = _content(value)
            pictures = self.pictures(values)
            if sum(picture.pixels for picture in pictures) > _MOST_PIXELS:
                raise InputError(f"the request has over {_MOST_PIXELS:,} pixels; send fewer files at once")
            results: list[list[Result]] = [[] for _ in values]
            with client_for(self._model) as client:
                read = self.reading(client, **{name: parameters.get(name) for name in self.parameters})
                turns = _in_turns(pictures, self.at_once)
                done = map(take_turn, turns) if is_small else in_order(self._turns, take_turn, turns, self._threads)
                for picture, result in zip(pictures, (one for turn in done for one in turn), strict=True):
                    results[picture.file].append(result)
            reply = triton.InferenceResponse(
                [triton.Tensor(name, self.column(name, results)) for name in self._outputs]
            )
        except Exception as error:
            reply = _failure(error)
        _send(sender, reply)


def texts(values: list[str]) -> NDArray[np.object_]:
    return np.array([[value.encode(errors="backslashreplace")] for value in values], object)


def _is_small(values: list[bytes]) -> bool:
    """No PDF is: even its size cannot be read while another is being drawn."""
    if len(values) > _SMALL_FILES:
        return False
    files = list(map(_content, values))
    return not any(file.startswith(pdf.START) for file in files) and sum(map(pixels_in, files)) <= _SMALL_PIXELS


def _in_turns(pictures: list[Picture], at_once: int) -> Iterator[list[Picture]]:
    turn, pixels = list[Picture](), 0
    for picture in pictures:
        if turn and (len(turn) == at_once or pixels + picture.pixels > _SMALL_PIXELS):
            yield turn
            turn, pixels = [], 0
        turn.append(picture)
        pixels += picture.pixels
    yield turn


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


def _failure(error: Exception) -> Any:
    """Uncaught, an error would send its traceback to the caller."""
    codes: dict[type, str] = {InputError: "INVALID_ARG", UnavailableError: "UNAVAILABLE", _HungUpError: "CANCELLED"}
    if type(error) in codes:
        cause = triton.TritonError(str(error), getattr(triton.TritonError, codes[type(error)]))
    else:
        triton.Logger.log_error(repr(error))
        cause = triton.TritonError("the files could not be read; see the server's log")
    return triton.InferenceResponse(error=cause)


def _send(sender: Any, reply: Any) -> None:
    sender.send(reply, flags=triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
