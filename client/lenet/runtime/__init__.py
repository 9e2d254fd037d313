"""The places where a model can run."""

import os
from pathlib import Path

from lenet.model import shipped
from lenet.runtime.address import Address, is_url
from lenet.runtime.base import Backend, Settings


def open_backend(model: str | os.PathLike[str] | None, settings: Settings, *, fields: bool) -> Backend:
    """`fields` chooses between the two shipped models, where `model` names none."""
    name, path = (shipped.FIELD_MODEL_NAME, shipped.FIELD_MODEL) if fields else (shipped.MODEL_NAME, shipped.MODEL)
    # Each runtime is slow to import, so only the one in use is.
    if isinstance(model, str) and is_url(model):
        from lenet.runtime.triton import TritonBackend

        return TritonBackend(Address.parse(model, name), settings)

    from lenet.runtime.embedded import EmbeddedBackend

    return EmbeddedBackend(path if model is None else Path(model).expanduser(), settings)
