"""The paper's two criteria for an RBF output, and the mix of them that training minimises."""

import torch
from torch import Tensor
from torch.nn import functional as F


def map_loss(distances: Tensor, classes: Tensor, rubbish_distance: float, temperature: float) -> Tensor:
    """The maximum a posteriori criterion, y_right + log(exp(-j) + sum_i exp(-y_i)), with y = distance / temperature.

    The constant j competes as one more class, the rubbish class, whose number is one past the last real class.
    `distances` is [N, classes] and `classes` [N].
    """
    with_rubbish = F.pad(distances, (0, 1), value=rubbish_distance)
    return F.cross_entropy(-with_rubbish / temperature, classes)


def distance_loss(distances: Tensor, classes: Tensor) -> Tensor:
    """The mean distance to the right prototype. Rubbish has none and counts as zero."""
    return torch.gather(F.pad(distances, (0, 1)), 1, classes[:, None]).mean()
