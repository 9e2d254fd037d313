"""The network's answers from PyTorch, in the form that every other backend gives them."""

import torch
from torch import Tensor

from lenet.arrays import Outputs, Pixels
from lenet.card import DISTANCES, PROBABILITIES
from lenet_training.network import LeNet5


@torch.no_grad()
def distances_of(network: LeNet5, images: Pixels) -> Tensor:
    """[N, classes] on the CPU, computed on the network's device and in its precision."""
    weight = next(network.parameters())
    return torch.cat([network(batch.to(weight)).cpu() for batch in torch.split(torch.tensor(images), 256)])


def outputs_from(distances: Tensor, temperature: float) -> Outputs:
    return {PROBABILITIES: torch.softmax(-distances / temperature, dim=1).numpy(), DISTANCES: distances.numpy()}
