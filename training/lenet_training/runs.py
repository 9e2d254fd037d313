"""The run folder: `weights.safetensors`, and `run.json` with the model card, recipe, data hashes and metrics."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from lenet.card import Calibration, ModelCard
from lenet.errors import ModelError, one_line
from lenet.files import replacing
from lenet.handwriting import PREPROCESSING, fit
from lenet_training.network import LeNet5
from lenet_training.summary import layers_of

FORMAT = 1
RECORD, WEIGHTS, CHECKPOINT = "run.json", "weights.safetensors", "checkpoint.safetensors"

_PACKAGE = Path(__file__).parent
# A wheel carries the shipped runs inside this package; a checkout has them beside it.
SHIPPED = (_PACKAGE if (_PACKAGE / "pretrained").is_dir() else _PACKAGE.parent) / "pretrained" / "digits"


@dataclass(frozen=True)
class Run:
    network: LeNet5
    card: ModelCard
    record: dict[str, Any]  # how it came to be: recipe, data, metrics, history, environment


def card_for(network: LeNet5, labels: list[str], calibration: Calibration) -> ModelCard:
    shape = (1, fit.SIDE, fit.SIDE)
    card = ModelCard("", tuple(labels), shape, PREPROCESSING, calibration, layers_of(network, shape))
    digest = hashlib.sha256(card.to_json().encode())
    for name, tensor in sorted(network.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return replace(card, fingerprint=digest.hexdigest()[:16])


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
    # The record comes last: it is what marks the run as finished.
    with replacing(folder / RECORD) as draft:
        draft.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def load_run(folder: Path | None = None) -> Run:
    """A finished run, on the CPU and ready for inference; by default the shipped one."""
    folder = folder or SHIPPED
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
        network = LeNet5(card.labels)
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
    return Run(network.eval().requires_grad_(False), card, record)
