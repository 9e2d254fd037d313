"""Folding batch normalisation into the layer beside it."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn

from lenet_training.layers import SparseConv2d, Subsample
from lenet_training.network import Network, parts_of

_Norm = nn.BatchNorm1d | nn.BatchNorm2d


@torch.no_grad()
def fold_batch_norm(network: Network) -> tuple[Network, set[str]]:
    """A copy that computes the same, and the names of the stages whose own outputs have changed.

    At inference a normalisation is g x + c for each channel. After a weighted sum, g (W x + b) + c is a sum with the
    weights g W and the bias g b + c. Before one that has no padding, W (g x + c) + b has the weights W g and the
    bias b + W c. Between two activations it stays as it is.
    """
    folded, changed = copy.deepcopy(network).double(), set()
    for first, second in pairwise(layer.name for layer in network.table):
        (before, activation), (after, _) = (parts_of(folded.get_submodule(name)) for name in (first, second))
        if activation is not None:
            continue
        if isinstance(after, _Norm) and isinstance(before, nn.Conv2d | nn.Linear | SparseConv2d | Subsample):
            gain, offset = _affine(after)
            before.get_parameter("bias").mul_(gain).add_(offset)
            if isinstance(before, SparseConv2d):
                gain = gain.repeat_interleave(before.table.sum(dim=1))
            before.weight.mul_(gain.view(-1, *(1,) * (before.weight.ndim - 1)))
            _remove(folded, second)
        elif isinstance(before, _Norm) and isinstance(after, nn.Conv2d | nn.Linear):
            if any(getattr(after, "padding", ())):
                continue
            gain, offset = _affine(before)
            by_channel = after.weight.view(len(after.weight), len(gain), -1)
            after.get_parameter("bias").add_(by_channel.sum(dim=2) @ offset)
            by_channel.mul_(gain[:, None])
            _remove(folded, first)
        else:
            continue
        changed.add(first)
    return folded.float(), changed


def _affine(norm: _Norm) -> tuple[Tensor, Tensor]:
    gain = norm.weight / (norm.get_buffer("running_var") + norm.eps).sqrt()
    return gain, norm.bias - gain * norm.get_buffer("running_mean")


def _remove(network: Network, name: str) -> None:
    network.set_submodule(
        f"{name}.sum" if isinstance(network.get_submodule(name), nn.Sequential) else name, nn.Identity()
    )
