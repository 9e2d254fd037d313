"""Read handwritten digits with LeNet-5, in this process or on a Triton server. Never imports torch."""

from lenet.card import ModelCard
from lenet.client import Client
from lenet.errors import DatasetError, DeviceError, InputError, LenetError, ModelError, ServerError
from lenet.prediction import Prediction, Status

__all__ = [
    "Client",
    "DatasetError",
    "DeviceError",
    "InputError",
    "LenetError",
    "ModelCard",
    "ModelError",
    "Prediction",
    "ServerError",
    "Status",
]
