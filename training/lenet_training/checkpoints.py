"""What an unfinished run keeps after each epoch, so that a kill costs at most that epoch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from lenet.errors import TrainingError, one_line
from lenet.files.writing import replacing
from lenet_training.defaults import completed
from lenet_training.recipe import Recipe
from lenet_training.runs import FORMAT

History = list[dict[str, float]]


@dataclass(frozen=True)
class Checkpoint:
    """Each epoch seeds its own random numbers, so the tensors and the count of epochs are the whole state."""

    path: Path
    setting: dict[str, Any]  # the recipe, the data and the run started from: a run goes on only with the same
    inherited: bool = False  # an earlier release began the run

    def save(self, tensors: dict[str, Tensor], history: History) -> None:
        notes = json.dumps({"format": FORMAT, "setting": self.setting, "inherited": self.inherited, "history": history})
        with replacing(self.path) as draft:
            stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
            draft.write_bytes(safetensors.torch.save(stored, {"lenet": notes}))

    def restore(self, tensors: dict[str, Tensor]) -> History:
        """Fill `tensors` in place, and return the epochs done so far: none if there is no checkpoint yet."""
        if not self.path.exists():
            return []
        with _opened(self.path) as (stored, notes):
            before = notes["setting"] | {"recipe": completed(notes["setting"]["recipe"]).model_dump()}
            # A lower rate is how a run goes on after its loss became NaN.
            schedules = before["recipe"]["schedule"], self.setting["recipe"]["schedule"]
            schedules[0]["rate"] = min(schedule["rate"] for schedule in schedules)
            # An earlier release prepared the same data to other pixels, and shipped other runs to start from.
            is_ours = notes["format"] == FORMAT
            if changed := [key for key, value in self.setting.items() if is_ours and before.get(key) != value]:
                raise TrainingError(
                    f"{self.path.parent} holds an unfinished run with other {' and '.join(changed)} settings; "
                    "repeat its command to go on, or choose another --out"
                )
            for name, tensor in tensors.items():
                tensor.copy_(stored.get_tensor(name))
            return list(notes["history"])


def recipe_of_earlier_release(path: Path) -> Recipe | None:
    """That of an unfinished run which one began. Built-in recipes change, so its command may now mean another."""
    if not path.exists():
        return None
    with _opened(path) as (_, notes):
        is_earlier = notes["format"] < FORMAT or notes["inherited"]
        return completed(notes["setting"]["recipe"]) if is_earlier else None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, "pt") as stored:
            notes = json.loads(stored.metadata()["lenet"])
            if notes["format"] > FORMAT:
                raise TrainingError(f"{path} has a newer format than {FORMAT}; upgrade lenet-triton")
            yield stored, notes
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TrainingError(f"{path} is damaged ({one_line(error)}); delete it to start again") from error
