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
from lenet.pages.results import Cell, Located, Page, Table
from lenet.results import Character, Prediction, Reading, Reason, Status

__all__ = [
    "AsyncClient",
    "Cell",
    "Character",
    "Client",
    "DatasetError",
    "DeadlineError",
    "DeviceError",
    "InputError",
    "LenetError",
    "Located",
    "ModelCard",
    "ModelError",
    "Page",
    "Prediction",
    "Reading",
    "Reason",
    "RefusedError",
    "ServerError",
    "Status",
    "Table",
    "UnavailableError",
]
