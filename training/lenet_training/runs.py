"""The run folder: weights, learning curves, and `run.json` with the model card, recipe, data hashes and metrics."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from lenet.errors import ModelError, one_line
from lenet.files.writing import StrPath, replacing
from lenet.model.card import Calibration, ModelCard
from lenet_training.curves import curves_picture
from lenet_training.defaults import completed
from lenet_training.network import Network
from lenet_training.recipe import Recipe

# 2 lists the layers in the recipe; see `completed`. 3 has a card of that format.
FORMAT = 3
RECORD, WEIGHTS, CURVES, CHECKPOINT = "run.json", "weights.safetensors", "curves.png", "checkpoint.safetensors"

_PACKAGE = Path(__file__).parent
# A wheel carries the shipped runs inside this package; a checkout has them beside it.
_PRETRAINED = (_PACKAGE if (_PACKAGE / "pretrained").is_dir() else _PACKAGE.parent) / "pretrained"
SHIPPED = {name: _PRETRAINED / name for name in ("digits", "field", "character-finder", "quick-finder", "line-finder")}


@dataclass(frozen=True)
class Run:
    network: Network
    card: ModelCard
    record: dict[str, Any]  # how it came to be: recipe, data, metrics, history, environment
    as_loaded: str = ""  # what `card_for` gave then, which for a card of an older format is not its fingerprint

    @property
    def recipe(self) -> Recipe:
        return completed(self.record["recipe"])


def card_for(network: Network, calibration: Calibration) -> ModelCard:
    card = network.card(calibration)
    digest = hashlib.sha256(card.to_json().encode())
    for name, tensor in sorted(network.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return replace(card, fingerprint=digest.hexdigest()[:16])


def current(run: Run) -> Run:
    """With a card that describes its network: its own, unless that was trained further."""
    card = card_for(run.network, run.card.calibration)
    return run if card.fingerprint == run.as_loaded else replace(run, card=card)


def save_run(run: Run, folder: Path) -> None:
    weights = safetensors.torch.save({name: t.cpu().contiguous() for name, t in run.network.state_dict().items()})
    record = {
        "format": FORMAT,
        "card": json.loads(run.card.to_json()),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        **run.record,
    }
    with replacing(folder / WEIGHTS) as draft:
        draft.write_bytes(weights)
    with replacing(folder / CURVES) as draft:
        draft.write_bytes(curves_picture(run.record["history"]))
    # The record comes last: it is what marks the run as finished.
    with replacing(folder / RECORD) as draft:
        draft.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def load_run(run: StrPath | None = None) -> Run:
    """A finished run, with its network on the CPU and in evaluation mode: a folder, or else a shipped run's name."""
    folder = SHIPPED["digits"] if run is None else Path(run).expanduser()
    if not (folder / RECORD).is_file() and not (folder / CHECKPOINT).is_file():
        folder = SHIPPED.get(str(run), folder)
    if not (folder / RECORD).is_file():
        if (folder / CHECKPOINT).is_file():
            raise ModelError(f"the run {folder} is unfinished; repeat its `lenet train` command to go on")
        raise ModelError(f"{folder} is not a run folder (it has no {RECORD}); make one with `lenet train`")
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if (found := record.pop("format")) > FORMAT:
            raise ModelError(f"the run {folder} has format {found}, newer than {FORMAT}; upgrade lenet-triton")
        card = ModelCard.from_json(json.dumps(record.pop("card")), folder)
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != record.pop("weights_sha256"):
            raise ModelError(f"{folder / WEIGHTS} is not the file that {RECORD} describes; restore it from a copy")
        network = Network(completed(record["recipe"]).layers, card.labels, card.preprocessing)
        network.load_state_dict(safetensors.torch.load(weights))
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise ModelError(f"the run {folder} is damaged ({one_line(error)}); restore it from a copy") from error
    return Run(network.eval(), card, record, card_for(network, card.calibration).fingerprint)
