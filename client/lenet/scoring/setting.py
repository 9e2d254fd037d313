"""All that a job's rows depend on, and whether those that are stored can be continued."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lenet.client import Client
from lenet.datasets import Dataset
from lenet.errors import InputError, LenetError
from lenet.model import probe
from lenet.model.preprocessing import FIELD, HANDWRITING, PREPROCESSINGS
from lenet.scoring.work import Work

# 2 added the preprocessing, the model's response and file, and the rows' reasons.
FORMAT = 2
# Format 1 does not name its preprocessing. These are the models that were shipped with it.
_PREPROCESSING_OF = {"698adad97d61c58c": HANDWRITING, "e75dbc7b571215d9": FIELD}
_SAME_CONFIDENCE = 1e-3


def read_setting(path: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        newer = stored["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise LenetError(f"{path} is damaged; add --restart to begin again") from error
    if newer:
        raise LenetError(f"{path.parent} has a newer format than {FORMAT}; upgrade lenet-triton")
    return stored


class Setting:
    def __init__(self, client: Client, dataset: Dataset, work: Work) -> None:
        self._client, self._dataset, self._work, rules = client, dataset, work, client.rules
        self._choices = {  # the user's, who can change them back
            "source": dataset.identity(),
            "way of reading": [dataset.labels_from is not None, dataset.transposed],
            "model": work.fingerprint(client),
            "least confidence": client.min_confidence,
            "length": rules.length and str(rules.length),
            "pattern": rules.pattern and str(rules.pattern),
        } | work.choices()
        self._response = self._probed()

    def _probed(self) -> list[float]:
        models = self._work.models(self._client)
        return [value for model in models for value in probe.response(model.infer(probe.probe(model.card)))]

    def model_has_changed(self) -> bool:
        """Since this run of the job began: a server reloads a file that is replaced under it."""
        return not probe.agree(self._response, self._probed())

    def to_json(self) -> str:
        reader, file = self._client.reader, self._client.model.unsealed_sha256
        found = {"preprocessing": [reader.preprocessing, reader.version], "file": file, "response": self._response}
        further = {"further versions": self._work.further_versions(self._client)}
        return json.dumps({"format": FORMAT, **self._choices, **found, **further}, indent=1) + "\n"

    def why_outdated(self, stored: dict[str, Any], first_rows: pa.RecordBatch, folder: Path) -> str:
        """Why this release cannot continue the rows that were made with the `stored` setting; empty if it can.

        Raises where it is the user who changed something.
        """
        implied = _PREPROCESSING_OF.get(stored.get("model", ""), self._client.reader.preprocessing), 1
        name, version = stored.get("preprocessing", implied)
        if name not in PREPROCESSINGS or version > PREPROCESSINGS[name].version:
            raise LenetError(f"{folder} was begun by a later release; upgrade lenet-triton, or add --restart")
        if version < PREPROCESSINGS[name].version:
            return "this release prepares images in another way than the one that began the job"
        if changed := self._changes(stored):
            raise InputError(
                f"the {' and the '.join(changed)} changed since the job in {folder} began; "
                "change that back to go on, or add --restart to begin again"
            )
        if stored.get("further versions", []) != self._work.further_versions(self._client):
            return "this release cuts pages in another way than the one that began the job"
        if "response" not in stored and not self._gives(first_rows):
            return "the model no longer gives the rows that the job began with"
        return ""

    def _changes(self, stored: dict[str, Any]) -> list[str]:
        changed = [key for key, value in self._choices.items() if stored.get(key) != value]
        files = {stored.get("file"), self._client.model.unsealed_sha256} - {None}
        is_same = len(files) < 2 and probe.agree(stored.get("response", self._response), self._response)
        return changed if is_same or "model" in changed else [*changed, "model"]

    def _gives(self, rows: pa.RecordBatch) -> bool:
        chunk = next(self._dataset.chunks())[: len(rows)]
        again, rows = self._work.at_once(self._client, chunk), rows[: len(chunk)]
        are_as_sure = np.allclose(rows["confidence"], again["confidence"], rtol=0, atol=_SAME_CONFIDENCE)
        return are_as_sure and bool(rows["guess"].equals(again["guess"]))
