"""A model in a Triton repository: which version is live, and which card a reply belongs to.

A model's config lists the versions to load, and Triton answers with the highest of them. Those below it stay
loaded, so that a job that began on one can finish on it. A running server notices a changed config by itself.
"""

import json
import re
from pathlib import Path

from lenet.arrays import Outputs
from lenet.errors import ModelError
from lenet.model.card import KEY, ModelCard
from lenet.model.preprocessing import MAX_WIDTH, SIDE

CONFIG, GRAPH, LOCK = "config.pbtxt", "model.onnx", ".lock"
FINGERPRINT = "fingerprint"  # an output, INT64 [N, 1], which repositories of format 1 lack
MOST_PIXELS = SIDE * MAX_WIDTH * 9 // 8  # of one image: the widest line, when a reader has stretched it
_POLICY = re.compile(r"^(version_policy\s*\{\s*specific\s*\{\s*versions:\s*\[)([\d,\s]+)", re.MULTILINE)


def as_number(fingerprint: str) -> int:
    return int.from_bytes(bytes.fromhex(fingerprint), signed=True)


def fingerprint_in(outputs: Outputs) -> str:
    """Of the card that the graph was exported with, or nothing if the reply does not say."""
    return int(outputs[FINGERPRINT][0, 0]).to_bytes(8, signed=True).hex() if FINGERPRINT in outputs else ""


def read_config(model: Path) -> str:
    config = (model / CONFIG).read_text(encoding="utf-8") if (model / CONFIG).is_file() else ""
    if KEY not in config:
        raise ModelError(f"{model} is not a model that `lenet export` made; check the repository and --name")
    if not _POLICY.search(config):
        raise ModelError(
            f"{model / CONFIG} must have a line such as: version_policy {{ specific {{ versions: [1] }} }}"
        )
    return config


def live_version(config: str) -> int:
    policy = _POLICY.search(config)
    assert policy is not None
    return max(map(int, re.findall(r"\d+", policy[2])))


def versions_with_cards(config: str) -> set[int]:
    return set(map(int, re.findall(rf'"{re.escape(KEY)}\.(\d+)"', config)))


def cards_in(config: str, model: Path) -> dict[int, ModelCard]:
    """By version. They are ASCII, for which JSON and protobuf's text format quote alike."""
    found = re.findall(rf'"{re.escape(KEY)}\.(\d+)"[^"]*("(?:[^"\\]|\\.)*")', config)
    return {int(version): ModelCard.from_json(json.loads(quoted), model) for version, quoted in found}


def with_live(config: str, model: Path, version: int) -> str:
    """The config in which `version` is the live one."""
    complete = sorted(n for n in versions_with_cards(config) if (model / str(n) / GRAPH).is_file())
    if version not in complete:
        raise ModelError(f"{model} has no version {version}, only {', '.join(map(str, complete))}")
    return _POLICY.sub(lambda policy: policy[1] + ", ".join(str(n) for n in complete if n <= version), config)
