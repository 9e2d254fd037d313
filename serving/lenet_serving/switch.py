"""Making another version of a model the live one: a roll-out, or a roll-back."""

from pathlib import Path

from lenet import Client
from lenet.files.writing import locked, replacing
from lenet.model import repository


def switch(root: Path, name: str, version: int) -> str:
    """Return the version's fingerprint. It is opened first, since Triton will not start over a damaged one."""
    model = root / name
    repository.read_config(model)
    with locked(root / repository.LOCK):
        config = repository.with_live(repository.read_config(model), model, version)
        with Client(model / str(version) / repository.GRAPH, device="cpu") as client:
            fingerprint = client.card.fingerprint
        with replacing(model / repository.CONFIG, drafts=root) as draft:
            draft.write_text(config, encoding="utf-8")
    return fingerprint
