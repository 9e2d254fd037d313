"""What a backend is: the way in which a uint8 batch becomes output arrays, and nothing more."""

import math
import time
from dataclasses import dataclass, field
from typing import Protocol

from lenet.arrays import Outputs, Pixels
from lenet.errors import DeviceError, InputError
from lenet.model.card import ModelCard
from lenet.runtime.headers import Headers

DEVICES = ("auto", "cpu", "cuda")


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise DeviceError(f"there is no device {device!r}; choose one of {', '.join(DEVICES)}")


@dataclass(frozen=True)
class Settings:
    """The arguments of `Client` that concern the backend."""

    device: str
    threads: int | None
    timeout: float
    ca_file: str | None
    headers: Headers = field(repr=False)

    def __post_init__(self) -> None:
        check_device(self.device)
        if not 0 < self.timeout < math.inf or (self.threads is not None and self.threads < 1):
            raise InputError("timeout and threads must be numbers above 0")


@dataclass(frozen=True)
class Model:
    """One version of a model, where it runs."""

    card: ModelCard
    device: str
    target: str  # the absolute path, or the URL with the version: what opens this very model again
    version: str
    max_batch_size: int
    max_columns: int  # of all the images of a batch together
    unsealed_sha256: str | None = None  # of a file in this process that has no seal to show a change


class Deadline:
    """When a call gives up. A large call has its time again with each part that succeeds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.renew()

    def renew(self) -> None:
        self._end = time.monotonic() + self.seconds

    def left(self) -> float:
        return self._end - time.monotonic()


class Backend(Protocol):
    model: Model  # the one that answered last
    in_flight: int  # how many calls of `run` at once keep it busy

    def run(self, batch: Pixels, deadline: Deadline, only: Model | None) -> tuple[Outputs, Model]:
        """The outputs for 1 to `max_batch_size` images, and the model that gave them. `only` is the one to ask."""

    def close(self) -> None: ...
