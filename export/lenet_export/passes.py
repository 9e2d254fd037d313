"""Rewrites that make LeNet-5 quicker to run and leave what it computes unchanged.

Every stage from C1 to F6 is `gain * tanh(convolution)`. Each pass takes and returns a list of those, in float64, so
that rounding happens once, at the end.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lenet_training.layers import Scale, SparseConv2d, Squash, Subsample
from lenet_training.network import LeNet5
from lenet_training.ops import dense_kernels

Pair = tuple[int, int]  # rows, columns

# Found by measuring. Larger blocks are quicker still with AVX-512, but slower with AVX2.
BLOCKS = {"C1": (2, 2), "C3": (2, 1)}


@dataclass(frozen=True)
class Convolution:
    stage: str
    weight: Tensor  # [out, in, height, width]
    bias: Tensor
    stride: Pair = (1, 1)
    block: Pair = (1, 1)  # how many neighbouring places of a map lie side by side, as channels


def as_convolutions(network: LeNet5) -> list[Convolution]:
    """Each stage's weighted sum as a dense convolution.

    C3 gains kernels of zeros. Subsampling is a 2x2 convolution of stride 2 whose kernels are constant and lie on the
    diagonal. F6 is a 1x1 convolution of C5's 1x1 maps.
    """
    layers = []
    for name, stage in network.named_children():
        if not isinstance(stage, nn.Sequential):
            continue
        layer = stage.get_submodule("sum")
        weight, bias = layer.get_parameter("weight").detach().double(), layer.get_parameter("bias").detach().double()
        if isinstance(layer, Subsample):
            layers.append(Convolution(name, torch.diag(weight)[:, :, None, None].repeat(1, 1, 2, 2), bias, (2, 2)))
        elif isinstance(layer, SparseConv2d):
            layers.append(Convolution(name, dense_kernels(weight, layer.table), bias))
        else:
            layers.append(Convolution(name, weight[:, :, None, None] if weight.ndim == 2 else weight, bias))
    return layers


def fold_constants(layers: list[Convolution]) -> list[Convolution]:
    """Move the input's scaling and the constants of f into the weights, so that a bare tanh follows each layer.

    With no padding, S (W (g x + c) + b) = (S g W) x + S (b + c sum W). For C1, g and c are the input's scaling; for
    the others g is the amplitude that the layer before no longer applies. The last layer's is left to the caller.
    """
    folded = []
    gain, offset = Scale.GAIN, Scale.BACKGROUND
    for layer in layers:
        bias = layer.bias + offset * layer.weight.sum(dim=(1, 2, 3))
        folded.append(replace(layer, weight=Squash.SLOPE * gain * layer.weight, bias=Squash.SLOPE * bias))
        gain, offset = Squash.AMPLITUDE, 0.0
    return folded


def compute_in_blocks(layers: list[Convolution], blocks: Mapping[str, Pair] = BLOCKS) -> list[Convolution]:
    """Compute a block of neighbouring places at once, as channels.

    A runtime fills its vector registers with output channels, and C1's six leave most lanes idle. Shifted copies of
    each kernel, applied at a longer stride, give the same sums in more channels: C1 becomes a 6x6 convolution of
    stride 2 to 24 channels. The next layer reads that layout by having its kernels rearranged in the same way, which
    turns S2 into a 1x1 convolution.
    """
    rewritten, read = [], (1, 1)
    for layer in layers:
        rows, columns = blocks.get(layer.stage, (1, 1))
        down, across = layer.stride
        height, width = (
            math.ceil((size + step * (count - 1)) / unit) * unit
            for size, step, count, unit in zip(layer.weight.shape[2:], layer.stride, (rows, columns), read, strict=True)
        )
        copies = [
            F.pad(layer.weight, (left, width - layer.weight.shape[3] - left, top, height - layer.weight.shape[2] - top))
            for top in range(0, rows * down, down)
            for left in range(0, columns * across, across)
        ]
        weight, bias = to_blocks(torch.cat(copies), read), layer.bias.repeat(rows * columns)
        stride = (down * rows // read[0], across * columns // read[1])
        rewritten.append(Convolution(layer.stage, weight, bias, stride, (rows, columns)))
        read = (rows, columns)
    return rewritten


def to_blocks(maps: Tensor, block: Pair) -> Tensor:
    """[N, C, H, W] in the layout of `compute_in_blocks`: [N, rows * columns * C, H / rows, W / columns]."""
    rows, columns = block
    return torch.cat(
        [maps[:, :, row::rows, column::columns] for row in range(rows) for column in range(columns)], dim=1
    )
