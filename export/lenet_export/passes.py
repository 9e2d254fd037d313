"""Rewrites that make a network of the paper's kind quicker to run, and leave what it computes unchanged.

In such a network every stage between the input's scaling and the RBF is a convolution, most often followed by
`gain * tanh`. Each pass takes and returns a list of those, in float64, so that rounding happens once, at the end.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lenet.model.vectors import NARROW, WIDE
from lenet_training.layers import RBF, Columns, Linear, Scale, SparseConv2d, Squash, Subsample
from lenet_training.network import Network, parts_of
from lenet_training.ops import dense_kernels

Pair = tuple[int, int]  # rows, columns

# For layers of these shapes (weights, then stride), the blocks that were measured to be quickest on each processor.
_LENET5 = (6, 1, 5, 5, 1, 1), (6, 6, 2, 2, 2, 2), (16, 6, 5, 5, 1, 1), (16, 16, 2, 2, 2, 2)
_FAST = (6, 1, 6, 6, 2, 2), (16, 6, 6, 6, 2, 2)
_BLOCKS: dict[tuple[tuple[int, ...], ...], dict[int, tuple[Pair, ...]]] = {
    _LENET5: {WIDE: ((4, 2), (2, 1), (2, 1)), NARROW: ((2, 2), (1, 1), (1, 2))},
    _FAST: {WIDE: ((2, 1),), NARROW: ((2, 2),)},
}


@dataclass(frozen=True)
class Convolution:
    stage: str
    weight: Tensor  # [out, in, height, width]
    bias: Tensor
    squashed: bool
    stride: Pair = (1, 1)
    block: Pair = (1, 1)  # how many neighbouring positions of a map lie side by side, as channels


def as_convolutions(network: Network) -> list[Convolution] | None:
    """Each stage's weighted sum as a dense convolution; or nothing, if the network has other kinds of layer.

    C3 gains kernels of zeros. Subsampling is a 2x2 convolution of stride 2 whose kernels are constant and lie on the
    diagonal. A full connection is a convolution whose kernels are as large as its input.
    """
    first, *stages, last = network
    if not isinstance(first, Scale) or not isinstance(last, RBF):
        return None
    layers, shape = [], network.table[0].shape
    for row, stage in zip(network.table[1:], stages, strict=False):
        layer, activation = parts_of(stage)
        if isinstance(layer, Columns) and activation is None and shape[1] == 1:
            continue
        is_weighted = isinstance(layer, nn.Conv2d | Linear | SparseConv2d | Subsample)
        if not is_weighted or not isinstance(activation, Squash | None) or any(getattr(layer, "padding", ())):
            return None
        if max(getattr(layer, "dilation", (1,))) > 1:
            return None
        weight, bias = layer.get_parameter("weight").detach().double(), layer.get_parameter("bias").detach().double()
        stride = (layer.stride[0], layer.stride[1]) if isinstance(layer, nn.Conv2d) else (1, 1)
        if isinstance(layer, Subsample):
            weight, stride = torch.diag(weight)[:, :, None, None].repeat(1, 1, 2, 2), (2, 2)
        elif isinstance(layer, SparseConv2d):
            weight = dense_kernels(weight, layer.table)
        elif isinstance(layer, Linear):
            weight = weight.view(len(weight), -1, *(shape[1:] if len(shape) == 3 else (1, 1)))
        layers.append(Convolution(row.name, weight, bias, activation is not None, stride))
        shape = row.shape
    return layers


def fold_constants(layers: list[Convolution]) -> list[Convolution]:
    """Move the input's scaling and the constants of f into the weights, so that a bare tanh follows each layer.

    With no padding, S (W (g x + c) + b) = (S g W) x + S (b + c sum W). For C1, g and c are the input's scaling; for
    the others g is the amplitude that the layer before no longer applies. The last layer's is left to the caller.
    """
    folded = []
    gain, offset = Scale.GAIN, Scale.BACKGROUND
    for layer in layers:
        slope, bias = Squash.SLOPE if layer.squashed else 1, layer.bias + offset * layer.weight.sum(dim=(1, 2, 3))
        folded.append(replace(layer, weight=slope * gain * layer.weight, bias=slope * bias))
        gain, offset = gain_of(layer), 0.0
    return folded


def gain_of(layer: Convolution) -> float:
    """After `fold_constants`, the stage's true output is the layer's times this."""
    return Squash.AMPLITUDE if layer.squashed else 1.0


def fuse_subsampling(layers: list[Convolution]) -> list[Convolution]:
    """Merge a convolution that is not squashed with the subsampling after it.

    Both are linear, so together they are one convolution, whose kernel is the sum of four shifted copies: 5x5 at
    every place becomes 6x6 at every fourth, which is 36 multiply-adds in place of 104.
    """
    fused = layers[:1]
    for layer in layers[1:]:
        before = fused[-1]
        if before.squashed or layer.stride != (2, 2) or layer.weight.shape != (len(before.bias),) * 2 + (2, 2):
            fused.append(layer)
            continue
        weight = F.conv_transpose2d(layer.weight, before.weight, stride=before.stride)
        bias = layer.bias + layer.weight.sum(dim=(2, 3)) @ before.bias
        fused[-1] = replace(layer, weight=weight, bias=bias, stride=(2 * before.stride[0], 2 * before.stride[1]))
    return fused


def blocks_for(layers: list[Convolution], vector_bits: int) -> dict[str, Pair]:
    """The blocks that were found quickest, if the first layers have shapes for which any were measured."""
    for shapes, blocks in _BLOCKS.items():
        if tuple((*layer.weight.shape, *layer.stride) for layer in layers[: len(shapes)]) == shapes:
            return {layer.stage: block for layer, block in zip(layers, blocks[vector_bits], strict=False)}
    return {}


def compute_in_blocks(layers: list[Convolution], blocks: Mapping[str, Pair]) -> list[Convolution]:
    """Compute a block of neighbouring positions at once, as channels.

    A runtime fills its vector registers with output channels, and C1's six leave most lanes idle. Shifted copies of
    each kernel, applied at a longer stride, give the same sums in more channels: with blocks of 4x2, C1 becomes an 8x6
    convolution to 48 channels, which are three whole vectors. The next layer reads that layout by having its kernels
    rearranged in the same way, which turns S2 into a 1x1 convolution.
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
        rewritten.append(replace(layer, weight=weight, bias=bias, stride=stride, block=(rows, columns)))
        read = (rows, columns)
    return rewritten


def to_blocks(maps: Tensor, block: Pair) -> Tensor:
    """[N, C, H, W] in the layout of `compute_in_blocks`: [N, rows * columns * C, H / rows, W / columns]."""
    rows, columns = block
    return torch.cat(
        [maps[:, :, row::rows, column::columns] for row in range(rows) for column in range(columns)], dim=1
    )
