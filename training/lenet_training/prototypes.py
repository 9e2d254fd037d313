"""The RBF's prototypes: pictures of the characters, kept as text in `prototypes.txt`."""

from collections.abc import Sequence
from importlib.resources import files

import torch
from torch import Tensor

from lenet.errors import TrainingError

WIDTH, HEIGHT = 7, 12
_PITCH = WIDTH + 2


def _pictures() -> dict[str, list[str]]:
    """The file is blocks of pictures side by side, each under its character, with a blank line between blocks."""
    pictures = {}
    for block in files("lenet_training").joinpath("prototypes.txt").read_text(encoding="utf-8").split("\n\n"):
        header, *rows = block.splitlines()
        for left in range(0, len(header), _PITCH):
            pictures[header[left]] = [row[left : left + WIDTH] for row in rows]
    return pictures


def prototypes_for(labels: Sequence[str]) -> Tensor:
    """[classes, 84]: +1 for ink and -1 for background, row by row."""
    pictures = _pictures()
    if missing := [label for label in labels if label not in pictures]:
        raise TrainingError(f"there is no prototype for {missing}; there are for {''.join(pictures)}")
    return torch.tensor([[1.0 if pixel == "#" else -1.0 for pixel in "".join(pictures[label])] for label in labels])
