"""What the models that take files share: their limits, their threads and their errors. It runs in Triton.

`execute` only admits or refuses a request, and threads answer it later. So no request waits in Triton's queue, small
ones have threads of their own, and large ones take turns on the cores, a few pictures at a time.
"""

import binascii
import json
import re
import string
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import cv2
import numpy as np
import pybase64  # the standard library would hold Python's lock for 8 ms a megabyte
import triton_python_backend_utils as triton
from numpy.typing import NDArray

from lenet import Client, InputError, UnavailableError
from lenet.runtime.transports import NotServedError
from lenet.workers import cores
from lenet_serving.lanes import Lane
from lenet_serving.own_models import client_for

Result = TypeVar("Result")

FORMAT = 2  # of the config
_MOST_BYTES = 64 << 20  # of one request, as in Triton's own limit from 25.06 on
_MOST_PIXELS = 1_000_000_000  # of one request: a few small files can take minutes to unpack
_SMALL_FILES, _SMALL_BYTES = 16, 1 << 20  # at most, in a small request
SMALL_PIXELS = 2_000_000  # likewise, and in one turn of several pictures
_SMALL_REQUESTS, _LARGE_REQUESTS, _LARGE_BYTES = 32, 4, 2 * _MOST_BYTES  # held at once; the first two for each thread
_MOST_THREADS = 8
_HUGE = 50_000_000  # pixels, of a picture that takes so much memory that only one is decoded at a time
# A thread that is back from a library waits this many seconds for Python's lock, hundreds of times for each picture.
_SWITCH_INTERVAL = 0.0005
_DATA_URL, _FROM_URL_SAFE = re.compile(rb"\s*data:[^,]{0,200};base64,"), bytes.maketrans(b"-_", b"+/")


class Picture(NamedTuple):
    file: int  # its place in the request
    content: bytes
    page: int | None  # of a file that has several
    pixels: int


Read = Callable[[list[Picture]], list[Result]]  # a result for each picture


class Endpoint(ABC, Generic[Result]):
    """Triton calls `initialize`, `execute` and `finalize`."""

    parameters: ClassVar[tuple[str, ...]]  # that a request may have
    at_once: ClassVar[int]  # pictures in one turn

    def are_quick(self, files: Sequence[bytes]) -> bool:
        """Whether these few bytes are also little work. Every other request waits for this answer."""
        return False

    @abstractmethod
    def pictures(self, files: Sequence[bytes]) -> list[Picture]: ...

    @abstractmethod
    def reading(self, client: Client, **parameters: Any) -> Read[Result]:
        """Several threads call what this returns."""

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
        self._model = config["parameters"]["lenet.model"]["string_value"]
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
        if unknown := parameters.keys() - {*self.parameters, "binary_data_output"}:  # a misspelt rule would not be kept
            raise InputError(f"the parameters are {' and '.join(self.parameters)}, not {min(unknown)!r}")
        is_small = size <= _SMALL_BYTES and len(values) <= _SMALL_FILES and self.are_quick(list(map(_content, values)))
        answer = partial(self._answer, sender, values, parameters, is_small=is_small)
        if not (self._small if is_small else self._large).take(size, answer):
            raise UnavailableError(f"{self.folder.name} has a full queue")

    def _answer(self, sender: Any, values: list[bytes], parameters: dict[str, Any], *, is_small: bool) -> None:
        try:
            for place, value in enumerate(values):  # in place, so that the base64 is let go
                values[place] = _content(value)
            pictures = self.pictures(values)
            if sum(picture.pixels for picture in pictures) > _MOST_PIXELS:
                raise InputError(f"the request has over {_MOST_PIXELS:,} pixels; send fewer files at once")
            read = self.reading(client_for(self._model), **{name: parameters.get(name) for name in self.parameters})
            turns = _while_wanted(_in_turns(pictures, self.at_once), sender)
            done = list(map(read, turns)) if is_small else self._take_turns(read, turns)
            results: list[list[Result]] = [[] for _ in values]
            for picture, result in zip(pictures, chain.from_iterable(done), strict=True):
                results[picture.file].append(result)
            outputs = [triton.Tensor(name, self.column(name, results)) for name in self._outputs]
            reply = triton.InferenceResponse(outputs)
        except Exception as error:
            reply = _failure(error)
        _send(sender, reply)

    def _take_turns(self, read: Read[Result], turns: Iterable[list[Picture]]) -> list[list[Result]]:
        """A request has one turn in the queue for each thread, and so waits for no other's whole length."""

        def take(pictures: list[Picture]) -> list[Result]:
            with self._one_huge if max(one.pixels for one in pictures) > _HUGE else nullcontext():
                return read(pictures)

        taken: list[Future[list[Result]]] = []
        try:
            for turn in turns:
                taken.append(self._turns.submit(take, turn))
                if len(taken) >= self._threads:
                    taken[-self._threads].result()
            return [turn.result() for turn in taken]
        finally:
            # A request keeps its place in the lane for as long as any of its work goes on.
            wait([turn for turn in taken if not turn.cancel()])


def _while_wanted(turns: Iterable[list[Picture]], sender: Any) -> Iterator[list[Picture]]:
    """Only gRPC tells. Triton does not notice that an HTTP caller has gone."""
    for turn in turns:
        if sender.is_cancelled():
            raise UnavailableError("the caller has hung up")
        yield turn


def texts(values: list[str]) -> NDArray[np.object_]:
    return np.array([[value.encode(errors="backslashreplace")] for value in values], object)


def _in_turns(pictures: list[Picture], at_once: int) -> Iterator[list[Picture]]:
    turn, pixels = list[Picture](), 0
    for picture in pictures:
        if turn and (len(turn) == at_once or pixels + picture.pixels > SMALL_PIXELS):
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
    start = url.end() if (url := _DATA_URL.match(value)) else 0
    text = value[start:].translate(_FROM_URL_SAFE, delete=string.whitespace.encode())
    try:
        return pybase64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except binascii.Error:
        return value


def _failure(error: Exception) -> Any:
    """Uncaught, an error would send its traceback to the caller."""
    message, code = str(error), triton.TritonError.INVALID_ARG
    if isinstance(error, UnavailableError | NotServedError):  # the second, as after a roll-back during the request
        message, code = f"{message.partition(';')[0]}; try again shortly", triton.TritonError.UNAVAILABLE
    elif not isinstance(error, InputError):
        triton.Logger.log_error(repr(error))
        message, code = "the files could not be read; see the server's log", triton.TritonError.INTERNAL
    return triton.InferenceResponse(error=triton.TritonError(message, code))


def _send(sender: Any, reply: Any) -> None:
    sender.send(reply, flags=triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
