"""The server's own models, called from code that runs inside it. So an endpoint's networks share their device, their
dynamic batching and their metrics with every other caller's.

The calls go to the server's gRPC port, as any client's do. Triton's way of calling a model from within, BLS, does not
say which version answered, and in release 24.10 a call that fails can crash the server.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np

from lenet import Client
from lenet.arrays import Floats, Pixels
from lenet.model.card import PROBABILITIES
from lenet.readers import readers_with
from lenet.runtime.address import Address
from lenet.runtime.base import Settings
from lenet.runtime.headers import Headers
from lenet.runtime.sessions import Sessions
from lenet.runtime.transports import Transport, open_transport
from lenet.runtime.triton import TritonBackend
from lenet_serving import finders, launch

# A server that is so slow, or is stopping, had better tell its caller, who can try another.
_SETTINGS = Settings("auto", threads=None, timeout=10, ca_file=None, headers=Headers({}))


def client_for(name: str) -> Client:
    """For one request: it keeps to the versions that are live now. Its connections are shared, so it is not closed."""
    return Client.of(Sessions(str(_address_of(name)), _SETTINGS, _refreshed), _READERS).pinned()


def _address_of(name: str) -> Address:
    return Address.parse(os.environ[launch.OWN_URL], name)


@cache
def _backend(address: Address) -> TritonBackend:
    return TritonBackend(address, _SETTINGS)


@cache
def _transport(address: Address) -> Transport:
    return open_transport(address, _SETTINGS)


def _refreshed(target: object, usual_name: str, settings: Settings) -> TritonBackend:
    backend = _backend(Address.parse(str(target), usual_name))
    backend.refresh()
    return backend


def _find(finder: Path, thumbnails: Pixels) -> Floats:
    transport, size = _transport(_address_of(finders.NAMES[finder])), finders.MAX_BATCH_SIZE
    parts = (thumbnails[start : start + size] for start in range(0, len(thumbnails), size))
    return np.concatenate([transport.infer("", part, _SETTINGS.timeout)[0][PROBABILITIES] for part in parts])


_READERS = readers_with(_find)
