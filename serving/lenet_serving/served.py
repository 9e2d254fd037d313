"""The server's own models, called from code that runs inside it. So an endpoint's networks share their device, their
dynamic batching and their metrics with every other caller's.
"""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import triton_python_backend_utils as triton

from lenet import Client, ModelError, UnavailableError
from lenet.arrays import Floats, Outputs, Pixels
from lenet.client import TIMEOUT
from lenet.model import repository
from lenet.model.card import INPUT, PROBABILITIES
from lenet.model.preprocessing import MAX_WIDTH
from lenet.readers import readers_with
from lenet.runtime.base import Deadline, Model, Settings
from lenet.runtime.headers import Headers
from lenet.runtime.sessions import Sessions
from lenet_serving import finders

_SETTINGS = Settings("auto", None, TIMEOUT, None, Headers({}))
_configs: dict[Path, str] = {}
_cards = lru_cache(maxsize=8)(repository.cards_in)


def client_for(model: Path) -> Client:
    """A client of the model in that folder of the repository, which keeps to the version that is live now."""

    def backend(target: str | os.PathLike[str] | None, usual_name: str, settings: Settings) -> _Backend:
        return _Backend(Path(target) if target else model.with_name(usual_name))

    return Client.of(Sessions(model, _SETTINGS, backend), _READERS)


class _Backend:
    in_flight = 2

    def __init__(self, folder: Path) -> None:
        """Triton reads a config up to a second after it is written, and until then an older version is the live one."""
        config, self._name = _config_of(folder), folder.name
        cards, live = _cards(config, folder), repository.live_version(config)
        for version in sorted(cards, reverse=True):
            if version <= live and triton.is_model_ready(self._name, str(version)):
                break
        else:
            raise UnavailableError(f"{self._name} is not loaded; try again, or see the server's log")
        # Few columns at once, since other callers' requests wait for each batch.
        self.model = Model(cards[version], "", self._name, str(version), repository.max_batch_size(config), MAX_WIDTH)

    def run(self, batch: Pixels, deadline: Deadline, only: Model | None) -> tuple[Outputs, Model]:
        outputs = _infer(self._name, int(self.model.version), batch)
        if repository.fingerprint_in(outputs) not in ("", self.model.card.fingerprint):
            raise UnavailableError(f"version {self.model.version} of {self._name} is not the model in its config")
        return outputs, self.model

    def close(self) -> None:
        """It holds nothing."""


def _config_of(folder: Path) -> str:
    """As Triton does, go on with the last one where an edit has broken it."""
    try:
        _configs[folder] = repository.read_config(folder)
    except (ModelError, OSError):
        if folder not in _configs:
            raise
    return _configs[folder]


def _find(finder: Path, thumbnails: Pixels) -> Floats:
    parts = np.split(thumbnails, range(finders.MAX_BATCH_SIZE, len(thumbnails), finders.MAX_BATCH_SIZE))
    return np.concatenate([_infer(finders.NAMES[finder], 1, part)[PROBABILITIES] for part in parts])


def _infer(name: str, version: int, batch: Pixels) -> Outputs:
    request = triton.InferenceRequest(
        model_name=name,
        model_version=version,
        inputs=[triton.Tensor(INPUT, batch)],
        requested_output_names=[],
        preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0),  # NumPy cannot read a GPU's
    )
    reply = request.exec()
    if not reply.has_error():
        return {tensor.name(): tensor.as_numpy().copy() for tensor in reply.output_tensors()}
    cause = reply.error().message()
    if triton.is_model_ready(name, str(version)) and "stopping" not in cause:
        raise ModelError(f"{name} failed: {cause}")
    raise UnavailableError(f"{name} was unloaded during the request; try again")


_READERS = readers_with(_find)
