"""Training LeNet-5 and its descendants from recipes. Needs the `train` extra."""

from lenet_training.api import train
from lenet_training.runs import Run, load_run

__all__ = ["Run", "load_run", "train"]
