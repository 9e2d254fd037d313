"""Backends differ only in how a uint8 batch becomes output arrays."""

import os
from pathlib import Path
from typing import Protocol

from lenet import shipped
from lenet.arrays import Outputs, Pixels
from lenet.backends.address import Address, is_url
from lenet.card import ModelCard
from lenet.errors import DeviceError

DEVICES = ("auto", "cpu", "cuda")


class Backend(Protocol):
    card: ModelCard
    target: str
    device: str
    outputs: list[str]
    max_batch_size: int
    in_flight: int  # how many calls of `run` at once keep it busy

    def run(self, batch: Pixels) -> Outputs:
        """The outputs for 1 to `max_batch_size` images, from the very model that `card` describes."""

    def close(self) -> None: ...


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise DeviceError(f"there is no device {device!r}; choose one of {', '.join(DEVICES)}")


def open_backend(model: str | os.PathLike[str] | None, device: str, timeout: float) -> Backend:
    check_device(device)
    # Each runtime is slow to import, so only the one in use is.
    if isinstance(model, str) and is_url(model):
        from lenet.backends.triton import TritonBackend

        return TritonBackend(Address.parse(model), device, timeout)

    from lenet.backends.embedded import EmbeddedBackend

    return EmbeddedBackend(shipped.MODEL if model is None else Path(model).expanduser(), device)
