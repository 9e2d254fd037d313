"""Read handwritten digits and numbers with LeNet-5, in this process or on a Triton server. Never imports torch."""

from lenet.async_client import AsyncClient
from lenet.client import Client
from lenet.errors import (
    DatasetError,
    DeadlineError,
    DeviceError,
    InputError,
    LenetError,
    ModelError,
    RefusedError,
    ServerError,
    UnavailableError,
)
from lenet.model.card import ModelCard
from lenet.results import Character, Prediction, Reading, Reason, Status

__all__ = [
    "AsyncClient",
    "Character",
    "Client",
    "DatasetError",
    "DeadlineError",
    "DeviceError",
    "InputError",
    "LenetError",
    "ModelCard",
    "ModelError",
    "Prediction",
    "Reading",
    "Reason",
    "RefusedError",
    "ServerError",
    "Status",
    "UnavailableError",
]
