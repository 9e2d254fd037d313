"""What an unfinished run keeps after each pass, so that a kill costs at most that pass."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from lenet.errors import TrainingError, one_line
from lenet.files.writing import replacing
from lenet_training.recipes import completed
from lenet_training.runs import FORMAT

History = list[dict[str, float]]


@dataclass(frozen=True)
class Checkpoint:
    """Each pass seeds its own random numbers, so the tensors and the count of passes are the whole state."""

    path: Path
    setting: dict[str, Any]  # the recipe, the data and the run started from: a run goes on only with the same

    def save(self, tensors: dict[str, Tensor], history: History) -> None:
        notes = json.dumps({"format": FORMAT, "setting": self.setting, "history": history})
        with replacing(self.path) as draft:
            stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
            draft.write_bytes(safetensors.torch.save(stored, {"lenet": notes}))

    def restore(self, tensors: dict[str, Tensor]) -> History:
        """Fill `tensors` in place, and return the passes done so far: none if there is no checkpoint yet."""
        if not self.path.exists():
            return []
        try:
            with safetensors.safe_open(self.path, "pt") as stored:
                notes = json.loads(stored.metadata()["lenet"])
                if notes["format"] > FORMAT:
                    raise TrainingError(f"{self.path} has a newer format than {FORMAT}; upgrade lenet-triton")
                before = notes["setting"] | {"recipe": completed(notes["setting"]["recipe"]).model_dump()}
                # A lower rate is how a run goes on after its loss became NaN.
                schedules = before["recipe"]["schedule"], self.setting["recipe"]["schedule"]
                schedules[0]["rate"] = min(schedule["rate"] for schedule in schedules)
                if changed := [key for key, value in self.setting.items() if before.get(key) != value]:
                    raise TrainingError(
                        f"{self.path.parent} holds an unfinished run with other {' and '.join(changed)} settings; "
                        "repeat its command to go on, or choose another --out"
                    )
                for name, tensor in tensors.items():
                    tensor.copy_(stored.get_tensor(name))
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise TrainingError(f"{self.path} is damaged ({one_line(error)}); delete it to start again") from error
        return list(notes["history"])
