"""The network's answers from PyTorch, in the form that every other backend gives them."""

import torch
from torch import Tensor

from lenet.arrays import Outputs, Pixels
from lenet.model.card import DISTANCES, PROBABILITIES
from lenet_training.network import Network

_PIXELS_AT_ONCE = 256 * 32 * 32


@torch.no_grad()
def values_of(network: Network, images: Pixels) -> Tensor:
    """The last layer's values on the CPU, computed on the network's device and in its precision."""
    weight, size = next(network.parameters()), max(_PIXELS_AT_ONCE // (images.shape[2] * images.shape[3]), 1)
    return torch.cat([network(batch.to(weight)).cpu() for batch in torch.split(torch.tensor(images), size)])


def logits_of(values: Tensor, temperature: float | Tensor, *, distances: bool) -> Tensor:
    return values * ((-1 if distances else 1) / temperature)


def named_outputs(values: Tensor, temperature: float, *, distances: bool) -> dict[str, Tensor]:
    """Classes compete along the last axis. A finder's maps [N, maps, H, W] do not compete."""
    logits = logits_of(values, temperature, distances=distances)
    probabilities = logits.sigmoid() if values.ndim == 4 else logits.softmax(dim=-1)
    return {PROBABILITIES: probabilities} | ({DISTANCES: values} if distances else {})


def outputs_from(values: Tensor, temperature: float, *, distances: bool) -> Outputs:
    return {name: output.numpy() for name, output in named_outputs(values, temperature, distances=distances).items()}


def outputs_of(network: Network, images: Pixels, temperature: float) -> Outputs:
    return outputs_from(values_of(network, images), temperature, distances=network.gives_distances)
